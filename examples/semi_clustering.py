"""The Pregel paper's semi-clustering: each vertex keeps the best few overlapping clusters that it is in.

pregel run examples/semi_clustering.py:SemiClustering sample:karate --undirected --top 3
"""

from typing import NamedTuple

import pregel

BOUNDARY_FACTOR = 0.25


class Cluster(NamedTuple):
    score: float
    members: list
    inner: float
    boundary: float


def scored(members, inner, boundary):
    pairs = len(members) * (len(members) - 1) / 2
    return Cluster((inner - BOUNDARY_FACTOR * boundary) / pairs if pairs else 0.0, members, inner, boundary)


class SemiClustering(pregel.Vertex):
    largest = 4
    kept = 3
    rounds = 4

    value = []

    def compute(self, messages):
        if self.superstep == 0:
            candidates = [self.joining(scored([], 0.0, 0.0))]
        else:
            heard = [cluster for clusters in messages for cluster in clusters]
            open_to_me = [c for c in heard if self.id not in c.members and len(c.members) < self.largest]
            candidates = heard + [self.joining(cluster) for cluster in open_to_me]
        self.value = self.best(self.value + [cluster for cluster in candidates if self.id in cluster.members])
        if self.superstep < self.rounds:
            self.send_to_neighbors(self.best(candidates))
        self.vote_to_halt()

    def joining(self, cluster):
        inner, boundary = cluster.inner, cluster.boundary
        for target, weight in self.edges:
            if target in cluster.members:
                inner, boundary = inner + weight, boundary - weight
            elif target != self.id:
                boundary += weight
        return scored(sorted([*cluster.members, self.id]), inner, boundary)

    def best(self, clusters):
        chosen = []
        for cluster in sorted(clusters, key=lambda cluster: (-cluster.score, cluster.members)):
            if len(chosen) == self.kept:
                break
            if all(cluster.members != other.members for other in chosen):
                chosen.append(cluster)
        return chosen

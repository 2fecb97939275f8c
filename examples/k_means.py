"""Lloyd's k-means as a partition program: each worker handles all its points at once, as arrays.

The points are the vertices' `x` and `y` attributes, from a vertex file or from NetworkX.

python examples/k_means.py
"""

import networkx as nx
import numpy as np

import pregel


class KMeans(pregel.PartitionProgram):
    centres = ((0.0, 0.0), (1.0, 1.0))
    aggregators = {"moved": pregel.Sum()}

    def step(self, partition, messages):
        if partition.superstep == 0:
            self.points = np.column_stack([partition.state.pop("x"), partition.state.pop("y")]).astype(float)
            self.centres = np.array(self.centres, float)
        elif partition.aggregated("moved") == 0:
            partition.vote_to_halt()
            return
        else:
            sums, counts = (sum(parts) for parts in zip(*messages, strict=True))
            self.centres[counts > 0] = sums[counts > 0] / counts[counts > 0, None]

        nearest = ((self.points[:, None] - self.centres) ** 2).sum(axis=2).argmin(axis=1)
        partition.aggregate("moved", np.count_nonzero(nearest != partition.state.get("cluster", -1)))
        partition.state["cluster"] = nearest

        sums = np.zeros_like(self.centres)
        np.add.at(sums, nearest, self.points)
        for peer in partition.peers:
            partition.send(peer, (sums, np.bincount(nearest, minlength=len(self.centres))))


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    points = np.concatenate([rng.normal(centre, 0.5, (1000, 2)) for centre in ((0, 0), (4, 1), (2, 5))])
    graph = nx.Graph()
    graph.add_nodes_from((id, {"x": x, "y": y}) for id, (x, y) in enumerate(points.tolist()))
    result = pregel.run(KMeans, graph, params={"centres": points[[0, 1000, 2000]]}, workers=2)
    print(f"cluster sizes after {result.supersteps} supersteps: {np.bincount(result.array('cluster')).tolist()}")

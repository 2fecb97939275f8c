"""Shortest paths without negative weights, as a partition program.

Each partition runs Dijkstra's search as far as its own edges go, and then tells its peers what it found for their
vertices. So a path costs a superstep where it changes partition, and not at every edge.

The parent of a vertex is the sender of its least (distance, level, sender), where the level counts the edges since the
distance last grew. That does not depend on the order of the search, and cannot lead round a cycle of weight zero.
"""

import heapq
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import pregel
from pregel.algorithms.loops import run_loop

NO_PARENT = -1


class Dijkstra(pregel.PartitionProgram):
    source: pregel.Id

    aggregators = {"searching": pregel.Any()}

    def step(self, partition: pregel.Partition, messages: Sequence[Any]) -> None:
        own = slice(partition.start, partition.start + len(partition.ids))
        if partition.superstep == 0:
            self.start(partition, own)
            self.publish(partition, own)
        elif not partition.aggregated("searching"):
            self.publish(partition, own)
            partition.vote_to_halt()
            return
        best = self.distances, self.levels, self.parents
        for offers in messages:
            run_loop(partition, accept, *offers, *best, self.changed)
        weights = np.empty(0) if partition.weights is None else partition.weights
        run_loop(partition, search, own.start, partition.offsets, partition.targets, weights, *best, self.changed)
        for peer in partition.peers:
            first, stop = partition.bounds[peer : peer + 2]
            if len(vertices := first + np.flatnonzero(self.changed[first:stop])):
                partition.send(peer, (vertices, *(column[vertices] for column in best)))
                partition.aggregate("searching", True)
                self.changed[vertices] = False

    def start(self, partition: pregel.Partition, own: slice) -> None:
        """The arrays cover the whole graph. For a peer's vertex they hold the best that was found here."""
        if has_negative_weight(partition):
            raise pregel.InputError("Dijkstra's search cannot use a negative weight; ShortestPaths can")
        size = partition.num_vertices
        self.distances, self.changed = np.full(size, math.inf), np.zeros(size, bool)
        self.levels, self.parents = np.zeros(size, np.int32), np.full(size, NO_PARENT, np.int32)
        source = np.flatnonzero(partition.all_ids == np.fromiter([self.source], partition.all_ids.dtype))[0]
        self.distances[source], self.changed[source] = 0.0, own.start <= source < own.stop

    def publish(self, partition: pregel.Partition, own: slice) -> None:
        parents, found = np.full(len(partition.ids), None), self.parents[own] != NO_PARENT
        parents[found] = partition.all_ids[self.parents[own][found]]
        partition.state.update(value=self.distances[own].copy(), parent=parents)


def has_negative_weight(partition: pregel.Partition) -> bool:
    return partition.weights is not None and bool(partition.weights.min(initial=0) < 0)


def accept(
    vertices: Any, offered: Any, at_levels: Any, senders: Any, distances: Any, levels: Any, parents: Any, changed: Any
) -> None:
    for k, vertex in enumerate(vertices):
        if (offered[k], at_levels[k], senders[k]) < (distances[vertex], levels[vertex], parents[vertex]):
            changed[vertex] |= (offered[k], at_levels[k]) < (distances[vertex], levels[vertex])
            distances[vertex], levels[vertex], parents[vertex] = offered[k], at_levels[k], senders[k]


def search(
    first: int, offsets: Any, targets: Any, weights: Any, distances: Any, levels: Any, parents: Any, changed: Any
) -> None:
    """Go on from the changed vertices of this partition. Afterwards only those of its peers are marked as changed."""
    stop = first + len(offsets) - 1
    queue = [(distances[vertex], vertex - first) for vertex in range(first, stop) if changed[vertex]]
    heapq.heapify(queue)
    while queue:
        here, row = heapq.heappop(queue)
        vertex = first + row
        if not changed[vertex]:
            continue
        changed[vertex] = False
        for edge in range(offsets[row], offsets[row + 1]):
            target, distance = targets[edge], here + (weights[edge] if len(weights) else 1.0)
            if distance > distances[target]:
                continue
            level = levels[vertex] + 1 if distance == here else 0
            if distance < distances[target] or level < levels[target]:
                distances[target], levels[target], parents[target], changed[target] = distance, level, vertex, True
                if first <= target < stop:
                    heapq.heappush(queue, (distance, target - first))
            elif level == levels[target] and vertex < parents[target]:
                parents[target] = vertex
                changed[target] |= not first <= target < stop

"""Messages in columns, and the plan that tells each vertex which of them are its own."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pregel.graphs.adjacency import BLOCK, LOW, Adjacency, cuts, pack, run_starts, spans
from pregel.model.interpreter import payload_size

OUT, IN = LOW, LOW - 1
"""Targets that mean a broadcast, along the sender's outgoing or incoming edges."""

NO_WORDS: NDArray[np.int64] = np.empty(0, np.int64)
OBJECT_ROW_BYTES = 96


class Batch(NamedTuple):
    """Messages in the order in which they were sent. A broadcast is one row, however many receive it."""

    routes: NDArray[np.int64]
    """The sender's position above, the target's below."""
    body: NDArray[Any]
    """Interpreted, an object for each message. Compiled, a row of 64-bit words."""
    heap: NDArray[np.int64] = NO_WORDS
    """Compiled messages' lists, one message after another. The last word of a row says how many words are its own."""

    @property
    def targets(self) -> NDArray[np.int64]:
        return self.routes & LOW

    def take(self, rows: NDArray[Any]) -> "Batch":
        body, heap = self.body.take(rows, axis=0), self.heap
        if len(heap):
            lengths = self.body[:, -1]
            starts, lengths = (np.cumsum(lengths) - lengths)[rows], lengths[rows]
            pieces = map(slice, ends := cuts(lengths, BLOCK // 8), ends[1:])
            heap = np.concatenate([NO_WORDS, *(heap[spans(starts[piece], lengths[piece])] for piece in pieces)])
        return Batch(self.routes.take(rows), body, heap)

    def sizes(self) -> NDArray[np.int64]:
        """The bytes of memory that each message takes."""
        if self.body.dtype == object:
            return np.fromiter(map(payload_size, self.body), np.int64, len(self.body)) + (OBJECT_ROW_BYTES - 40)
        fixed = 8 + 8 * self.body.shape[1]
        return fixed + 8 * self.body[:, -1] if len(self.heap) else np.full(len(self.routes), fixed)

    @staticmethod
    def join(batches: Sequence["Batch"]) -> "Batch":
        if len(batches) == 1:
            return batches[0]
        routes, bodies, heaps = zip(*batches, strict=True)
        return Batch(np.concatenate(routes), np.concatenate(bodies), np.concatenate(heaps))


def same(these: NDArray[np.int64], those: NDArray[np.int64]) -> bool:
    """Whether two batches have equal routes."""
    return these is those or (len(these) == len(those) and bool((these == those).all()))


class Plan(NamedTuple):
    """`vertices[k]`, counted from the worker's first, receives the rows `rows[offsets[k]:offsets[k + 1]]`."""

    vertices: NDArray[np.uint32]
    offsets: NDArray[np.int64]
    rows: NDArray[np.uint32]


NO_MAIL = Plan(np.empty(0, np.uint32), np.zeros(1, np.int64), np.empty(0, np.uint32))


class Receivers(NamedTuple):
    """For each kind of broadcast, the edges by which a worker's vertices receive it."""

    owned: range
    edges: dict[int, Adjacency]


def plan_by_sorting(routes: NDArray[np.int64], receivers: Receivers, vertices: range) -> Plan:
    """Plan the delivery to some of a worker's vertices, at the cost of sorting their messages."""
    targets = routes & LOW
    direct = np.flatnonzero(targets < IN)
    parts = [pack(targets[direct] - receivers.owned.start, direct)]
    for kind, edges in receivers.edges.items():
        rows = np.flatnonzero(targets == kind)
        if len(rows):
            reached = edges.transposed if len(vertices) == len(edges) else edges.rows(vertices).transposed
            senders = routes[rows] >> 32
            lengths = reached.offsets[senders + 1] - reached.offsets[senders]
            ends = reached.ends[spans(reached.offsets[senders], lengths)]
            parts.append(pack(ends + np.uint32(vertices.start), np.repeat(rows, lengths)))
    keys = np.concatenate(parts)
    keys.sort()
    starts = np.flatnonzero(run_starts(keys >> 32))
    return Plan((keys[starts] >> 32).astype(np.uint32), np.append(starts, len(keys)), keys.astype(np.uint32))

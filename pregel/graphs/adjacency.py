"""Edges as sorted columns. On its way there an edge is one int64 key: its row above, its other end below."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pregel.transport import Comm

Keys = NDArray[np.int64]
Weights = NDArray[np.float64] | None
Edges = tuple[Keys, Weights]

LOW = 0xFFFFFFFF
BLOCK = 1 << 18  # edges handled at a time, so that temporary arrays stay small


def pack(high: NDArray[Any], low: NDArray[Any]) -> Keys:
    keys = high.astype(np.int64)
    keys <<= 32
    keys |= low
    return keys


def spans(starts: NDArray[Any], lengths: NDArray[Any]) -> NDArray[np.int64]:
    """The ranges start, start + 1, ... of the given lengths, one after another."""
    ends = np.cumsum(lengths, dtype=np.int64)
    indices: NDArray[np.int64] = np.repeat(starts - ends + lengths, lengths)
    indices += np.arange(len(indices))
    return indices


def cuts(sizes: NDArray[np.int64], limit: int) -> list[int]:
    """Where to cut a sequence so that each piece is within the limit, or is a single item. Includes both ends."""
    totals, ends = np.cumsum(sizes), [0]
    while ends[-1] < len(sizes):
        before = totals[ends[-1] - 1] if ends[-1] else 0
        ends.append(max(int(np.searchsorted(totals, before + limit, "right")), ends[-1] + 1))
    return ends


def run_starts(keys: NDArray[Any], weights: Weights = None) -> NDArray[np.bool_]:
    """Marks each sorted entry that differs from the one before."""
    first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    if weights is not None:
        first[1:] |= weights[1:] != weights[:-1]
    return first


@dataclass(frozen=True, eq=False)
class Adjacency:
    """Compressed rows: row r has the ends `ends[offsets[r]:offsets[r + 1]]`, sorted by end and then by weight."""

    offsets: NDArray[np.int64]
    ends: NDArray[np.uint32]
    weights: Weights
    width: int
    """Every end is below this."""

    @classmethod
    def build(cls, edges: Edges, rows: range, width: int, distinct: bool = False) -> "Adjacency":
        """Sort edges into rows. Without weights this works in place and peaks at 12 bytes an edge."""
        keys, weights = edges
        if weights is None:
            keys.sort()
            keys = _drop_repeats(keys) if distinct else keys
        else:
            keys, weights, _ = _sort_weighted(keys, weights)
            if distinct:
                first = run_starts(keys, weights)
                keys, weights = keys[first], weights[first]
        offsets = np.searchsorted(keys, np.arange(rows.start, rows.stop + 1) << 32)
        return cls(offsets, keys.astype(np.uint32), weights, width)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def rows(self, rows: range) -> "Adjacency":
        """Some consecutive rows, numbered from zero again, without weights."""
        offsets = self.offsets[rows.start : rows.stop + 1]
        return Adjacency(offsets - offsets[0], self.ends[offsets[0] : offsets[-1]], None, self.width)

    def row_sums(self, values: NDArray[np.int64]) -> NDArray[np.int64]:
        """For each row, the sum of `values` over its ends."""
        sums = np.zeros(len(self), np.int64)
        for keys, _ in self.blocks():
            np.add.at(sums, keys >> 32, values[keys & LOW])
        return sums

    def blocks(self, first_row: int = 0, flipped: bool = False) -> Iterator[Edges]:
        """The edges as keys again, with rows numbered from `first_row`. Flipped, ends and rows change places."""
        for start in range(0, len(self.ends), BLOCK):
            part = slice(start, start + BLOCK)
            low, high = np.searchsorted(self.offsets, [start, part.stop], "right")
            lengths = np.diff(self.offsets[low - 1 : high + 1].clip(start, part.stop))
            rows = np.repeat(np.arange(len(lengths)) + (first_row + low - 1), lengths)
            keys = pack(self.ends[part], rows) if flipped else pack(rows, self.ends[part])
            yield keys, None if self.weights is None else self.weights[part]

    @cached_property
    def transposed(self) -> "Adjacency":
        """For each end, the rows that have it."""
        edges = join(((keys, None) for keys, _ in self.blocks(flipped=True)), weighted=False)
        return Adjacency.build(edges, range(self.width), len(self))

    @cached_property
    def end_counts(self) -> NDArray[np.int64]:
        """How often each end occurs."""
        counts = np.zeros(self.width, np.int64)
        for start in range(0, len(self.ends), BLOCK):
            np.add.at(counts, self.ends[start : start + BLOCK], 1)
        return counts


def join(parts: Iterable[Edges], weighted: bool) -> Edges:
    """Concatenate edges as they come. A bytearray grows in place, so they are never held twice."""
    all_keys, all_weights = bytearray(), bytearray()
    for keys, weights in parts:
        all_keys += keys.data
        if weighted:
            all_weights += (np.ones(len(keys)) if weights is None else np.ascontiguousarray(weights, float)).data
    return np.frombuffer(all_keys, np.int64), np.frombuffer(all_weights) if weighted else None


def route(comm: Comm, bounds: NDArray[np.int64], parts: Iterable[Edges]) -> Iterator[Edges]:
    """Send each edge to the worker that owns its row, and yield those that arrive here."""
    limits = bounds << 32

    def rounds() -> Iterator[list[Any]]:
        for keys, weights in parts:
            if comm.size > 1 and weights is None:
                keys.sort()
            elif comm.size > 1 and weights is not None:
                order = np.argsort(keys)
                keys, weights = keys[order], weights[order]
            cuts = [0, *np.searchsorted(keys, limits[1:-1]), len(keys)]
            yield [[keys[part], None if weights is None else weights[part]] for part in map(slice, cuts, cuts[1:])]

    for _, (keys, weights) in comm.stream(rounds()):
        yield keys, weights


def mirror(edges: Edges, forward: int) -> Edges:
    """Merge the first `forward` edges with the flipped ones after them. An edge pairs off with one mirror image."""
    keys, weights, order = _sort_weighted(edges[0], np.zeros(len(edges[0])) if edges[1] is None else edges[1])
    starts = np.flatnonzero(run_starts(keys, weights))
    ahead = np.add.reduceat(order < forward, starts, dtype=np.int64)
    kept = np.repeat(starts, np.maximum(ahead, np.diff(starts, append=len(keys)) - ahead))
    return keys[kept], None if edges[1] is None else weights[kept]


def _sort_weighted(keys: Keys, weights: NDArray[np.float64]) -> tuple[Keys, NDArray[np.float64], NDArray[np.intp]]:
    order = np.argsort(keys)
    keys = keys[order]
    parallel = ~run_starts(keys)
    parallel[:-1] |= parallel[1:]
    among = order[parallel]
    order[parallel] = among[np.lexsort((np.signbit(weights[among]), weights[among], keys[parallel]))]
    return keys, weights[order], order


def _drop_repeats(keys: Keys) -> Keys:
    kept = 0
    for start in range(0, len(keys), BLOCK):
        block = keys[start : start + BLOCK]
        first = run_starts(block)
        first[0] = not kept or block[0] != keys[kept - 1]
        block = block[first]
        keys[kept : kept + len(block)] = block
        kept += len(block)
    return keys[:kept]

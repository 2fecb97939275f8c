"""Adds up float messages for kernels that want their sum. Each receiver's are added in the order of their senders.

Receiver by receiver, every message is a random read, every addition waits for the one before, and every loop ends in
a mispredicted branch. So a plan that keeps being used is sorted into tiles: for a run of receivers whose sums fit in
the cache, the messages are read once, in order, in one flat loop.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pregel.compiler.encoding import Words, pointer
from pregel.engine.batch import Plan
from pregel.graphs.adjacency import cuts
from pregel.native import adding as slots
from pregel.native import library

_SIDE = 1 << 16  # rows in a tile, and the most receivers
_RECEIVERS = 1 << 15
_SORTED_AT_ONCE = 1 << 20
_TILE_FROM_USE = 8  # sorting costs about what so many uses would save
_TILE_FROM_MESSAGES = 4  # for each receiver


class Adder:
    def __init__(self, vertices: int, may_reorder: bool) -> None:
        """`may_reorder` says that nobody else reads a plan's rows."""
        self._code = library.load("", ("add_by_receiver", "add_by_tile"), slots)
        self._frame = np.zeros(slots.FRAME_SIZE, np.int64)
        self._sums = np.empty(vertices)
        self._may_reorder = may_reorder
        self._offsets: Words | None = None  # of the last plan; holding its rows would keep them alive
        self._uses = 0
        self._tiles: tuple[Words, Words] | None = None

    def add_up(self, plan: Plan, body: Words) -> NDArray[np.float64]:
        """A sum for each of the plan's vertices."""
        if plan.offsets is not self._offsets:
            self._offsets, self._uses, self._tiles = plan.offsets, 0, None
        self._uses += 1
        receivers = len(plan.vertices)
        if self._uses == _TILE_FROM_USE and self._may_reorder and len(plan.rows) > _TILE_FROM_MESSAGES * receivers:
            self._tiles = _sort_into_tiles(plan, len(body))
        offsets, corners = self._tiles or (plan.offsets, plan.offsets)
        arrays: list[NDArray[Any]] = [offsets, plan.rows, body, self._sums, corners]
        self._frame[:] = len(offsets) - 1, *map(pointer, arrays)
        if self._tiles:
            self._sums[:receivers] = -0.0  # the one float that changes nothing that is added to it
        self._code.functions["add_by_tile" if self._tiles else "add_by_receiver"](pointer(self._frame))
        return self._sums


def _sort_into_tiles(plan: Plan, rows: int) -> tuple[Words, Words]:
    """Overwrite the plan's rows with the tiles' entries. Returns where each tile's begin, and the tiles' corners."""
    counts, first_rows = np.diff(plan.offsets), np.arange(0, rows, _SIDE)
    starts, corners = [], []
    for low, high in pairwise(sorted({*cuts(counts, _SORTED_AT_ONCE), *range(0, len(counts), _RECEIVERS)})):
        entries = plan.rows[plan.offsets[low] : plan.offsets[high]]
        keys = np.left_shift(entries, 16, dtype=np.int64)
        keys |= np.repeat(np.arange(high - low, dtype=np.uint16), counts[low:high])
        keys.sort()
        entries[:] = keys
        starts.append(plan.offsets[low] + np.searchsorted(keys, first_rows << 16))
        corners.append(np.column_stack([first_rows, np.full(len(first_rows), low)]))
    return np.concatenate([*starts, plan.offsets[-1:]]), np.concatenate(corners)

"""Adds up float messages for kernels that want their sum. Each receiver's are added in the order of their senders.

Receiver by receiver, every addition waits for the one before and every loop ends in a mispredicted branch. So a plan
that keeps being used is braided: receivers with about as many messages are added up side by side, and the messages
that most of them read are moved together, where they stay in the cache.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pregel.compiler.encoding import Words, pointer
from pregel.engine.batch import Plan
from pregel.graphs.adjacency import cuts
from pregel.native import adding as slots
from pregel.native import library

_BRAID_FROM_USE = 6  # braiding costs about what so many uses would save
_BRAID_FROM_MESSAGES = 4  # for each receiver
_BRAIDED_AT_ONCE = 1 << 20


class _Braid(NamedTuple):
    receivers: NDArray[np.uint32]
    lengths: NDArray[np.uint32]
    places: NDArray[np.uint32]
    body: Words


class Adder:
    def __init__(self, vertices: int, may_braid: bool) -> None:
        """`may_braid` says that nobody else reads a plan's rows."""
        self._code = library.load("", ("add_by_receiver", "braid", "place_messages", "add_braided"), slots)
        self._frame = np.zeros(slots.FRAME_SIZE, np.int64)
        self._sums = np.empty(vertices + 1)  # the last is for the receivers that only fill a group
        self._may_braid = may_braid
        self._offsets: Words | None = None  # of the last plan, whose rows should not be kept alive
        self._uses = 0
        self._braid: _Braid | None = None

    def add_up(self, plan: Plan, bodies: list[Words]) -> NDArray[np.float64]:
        """A sum for each of the plan's vertices."""
        if plan.offsets is not self._offsets:
            self._offsets, self._uses, self._braid = plan.offsets, 0, None
        self._uses += 1
        if (
            self._may_braid
            and self._uses == _BRAID_FROM_USE
            and len(plan.rows) > _BRAID_FROM_MESSAGES * len(plan.vertices)
        ):
            self._braid = self._make_braid(plan, sum(map(len, bodies)))
        if not self._braid:
            body = np.concatenate(bodies)
            self._call(
                "add_by_receiver", len(plan.vertices), OFFSETS=plan.offsets, ROWS=plan.rows, BODY=body, SUMS=self._sums
            )
            return self._sums
        receivers, lengths, places, body = self._braid
        for arrived in bodies:
            self._call("place_messages", len(arrived), ORIGIN=arrived, PLACES=places, BODY=body)
            places = places[len(arrived) :]
        self._call(
            "add_braided",
            len(lengths) // slots.STRANDS,
            RECEIVERS=receivers,
            LENGTHS=lengths,
            ROWS=plan.rows,
            SUMS=self._sums,
        )
        return self._sums

    def _make_braid(self, plan: Plan, messages: int) -> _Braid:
        """Rewrites the plan's rows, a piece at a time."""
        places = _most_read_first(plan.rows, messages)
        counts, pieces = np.diff(plan.offsets), []
        for low, high in pairwise(cuts(counts, _BRAIDED_AT_ONCE)):
            order, filling = low + np.argsort(-counts[low:high]), (0, (low - high) % slots.STRANDS)
            lengths, starts = np.pad(counts[order].astype(np.uint32), filling), plan.offsets[order] - plan.offsets[low]
            rows = plan.rows[plan.offsets[low] : plan.offsets[high]]
            self._call(
                "braid",
                len(lengths) // slots.STRANDS,
                ORIGIN=rows.copy(),
                OFFSETS=starts,
                LENGTHS=lengths,
                PLACES=places,
                ROWS=rows,
            )
            pieces.append((np.pad(order.astype(np.uint32), filling, constant_values=len(self._sums) - 1), lengths))
        receivers, lengths = map(np.concatenate, zip(*pieces, strict=True))
        return _Braid(receivers, lengths, places, np.empty(messages, np.int64))

    def _call(self, function: str, count: int, **arrays: NDArray[Any]) -> None:
        self._frame[slots.COUNT] = count
        for name, array in arrays.items():
            self._frame[getattr(slots, name)] = pointer(array)
        self._code.functions[function](pointer(self._frame))


def _most_read_first(rows: NDArray[np.uint32], messages: int) -> NDArray[np.uint32]:
    """A new place for each message, judging by a sample of the rows."""
    readers = np.zeros(messages, np.uint32)
    np.add.at(readers, rows[:: 1 + len(rows) // messages], np.uint32(1))
    order = np.argsort(~readers.clip(0, 255).astype(np.uint8), kind="stable")
    readers[order] = np.arange(messages, dtype=np.uint32)
    return readers

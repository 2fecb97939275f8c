"""The messages that wait at a worker for the next superstep: in memory while they fit, and otherwise on disk."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pregel.engine.batch import IN, Batch, Receivers
from pregel.graphs.adjacency import cuts
from pregel.memory import Extent, SpillFile
from pregel.model.interpreter import Codec

_ROW_OVERHEAD = 32  # bytes that sorting and planning take for each message, for a moment


class _Block(NamedTuple):
    """Spilled messages whose targets lie from `lowest` to `highest`."""

    lowest: int
    highest: int
    extent: Extent


class Mailbox:
    """Holds an eighth of the budget at most: two mailboxes are alive at a time, and sorting one takes copies.

    `planning_bytes` is what the runner needs to plan one delivery, that is, one message to one vertex.
    """

    def __init__(
        self, receivers: Receivers, budget: int, planning_bytes: int, folder: Callable[[], Path], codec: Codec
    ) -> None:
        self.receivers = receivers
        self.rows = self.size = self.spilled_bytes = self.bytes_read = 0
        self._share = budget // 8
        self._planning_bytes = planning_bytes
        self._folder, self._codec = folder, codec
        self._held: list[tuple[int, Batch]] = []  # each with the number of its first row: sender's rank above
        self._held_bytes = 0
        self._rows: dict[int, int] = {}
        self._file: SpillFile | None = None
        self._blocks: list[_Block] = []

    def received_from(self, peer: int) -> int:
        return self._rows.get(peer, 0)

    def add(self, peer: int, batch: Batch, size: int) -> None:
        """Take a worker's next batch, which needs `size` bytes."""
        self._held.append(((peer << 48) + self.received_from(peer), batch))
        self._rows[peer] = self.received_from(peer) + len(batch.routes)
        self.rows += len(batch.routes)
        self.size += size
        self._held_bytes += size
        if self._held_bytes > self._share:
            self._spill()

    def open(self, deliveries: int) -> Iterator[tuple[range, list[Batch]]]:
        """Ranges that cover the worker's vertices, each with the messages for it in the order of their senders.

        `deliveries` is how many must be planned within the budget, at most. One vertex's messages always come together.
        """
        everyone = range(len(self.receivers.owned))
        if self._file is None and deliveries * self._planning_bytes <= self._share:
            self._held.sort(key=lambda held: held[0])
            yield everyone, [batch for _, batch in self._held]
            return
        self._spill()
        if not self._blocks:
            yield everyone, []
            return
        for vertices in self._ranges():
            yield vertices, self._read(vertices)

    def _spill(self) -> None:
        """Write what is held as one run, sorted by target, in blocks that can be read alone."""
        if not self._held:
            return
        if self._file is None:
            self._file = SpillFile(self._folder())
            self._load = np.zeros(len(self.receivers.owned), np.int64)  # bytes of direct messages, by target
            self._broadcasts = {  # by sender: how many, and their bytes
                kind: np.zeros((2, edges.width), np.int64) for kind, edges in self.receivers.edges.items()
            }
        numbers = np.concatenate([first + np.arange(len(batch.routes)) for first, batch in self._held])
        run = Batch.join([batch for _, batch in self._held])
        self._held, self._held_bytes = [], 0
        targets, sizes = run.targets, run.sizes() + _ROW_OVERHEAD
        direct = targets < IN
        np.add.at(self._load, targets[direct] - self.receivers.owned.start, sizes[direct])
        for kind, (counts, volumes) in self._broadcasts.items():
            rows = np.flatnonzero(targets == kind)
            np.add.at(counts, run.routes[rows] >> 32, 1)
            np.add.at(volumes, run.routes[rows] >> 32, sizes[rows])
        order = np.argsort(targets)
        starts = cuts(sizes[order], max(self._share // 64, 1 << 14))
        for start, stop in pairwise(sorted({*starts, int(np.count_nonzero(direct))})):
            rows = order[start:stop]
            extent = self._file.append(self._codec.dumps((numbers[rows], run.take(rows))))
            self._blocks.append(_Block(int(targets[rows[0]]), int(targets[rows[-1]]), extent))
        self.spilled_bytes = self._file.size

    def _ranges(self) -> Iterator[range]:
        load = self._load.copy()
        shared = sum(int(volumes.sum()) for _, volumes in self._broadcasts.values()) <= self._share
        for kind, (counts, volumes) in self._broadcasts.items():
            if counts.any():  # if all broadcasts fit together, no receiver needs to pay for their bodies
                load += self.receivers.edges[kind].row_sums(counts * self._planning_bytes + (0 if shared else volumes))
        return map(range, ends := cuts(load, self._share), ends[1:])

    def _read(self, vertices: range) -> list[Batch]:
        assert self._file
        lowest, highest = self.receivers.owned[vertices[0]], self.receivers.owned[vertices[-1]]
        heard: dict[int, NDArray[np.bool_]] = {}
        for kind, edges in self.receivers.edges.items():
            if self._broadcasts[kind][0].any():
                heard[kind] = np.zeros(edges.width, bool)
                heard[kind][edges.rows(vertices).ends] = True
        numbers, batches = [], []
        for block in self._blocks:
            if block.lowest >= IN or (block.lowest <= highest and block.highest >= lowest):
                number, batch = self._codec.loads(self._file.read(block.extent))
                self.bytes_read += block.extent[1]
                targets = batch.targets
                wanted = (targets >= lowest) & (targets <= highest)
                for kind, senders in heard.items():
                    wanted |= (targets == kind) & senders[batch.routes >> 32]
                numbers.append(number[wanted])
                batches.append(batch.take(np.flatnonzero(wanted)))
        if not batches:
            return []
        joined = Batch.join(batches)
        batches.clear()
        return [joined.take(np.argsort(np.concatenate(numbers)))]

"""A kernel loaded on one worker, with all the memory that it works on."""

import mmap
import resource
import sys
from collections.abc import Collection, Hashable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pregel.compiler import Kernel, mail
from pregel.compiler.encoding import Codec, Image, Reading, Words, address, pointer
from pregel.compiler.types import UNSET, Type, containers
from pregel.datasets.limits import physical_memory
from pregel.graphs.ids import IdTable
from pregel.model.aggregators import ExactSum
from pregel.model.columns import Column
from pregel.native import SUPPORT, library, runtime

_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0
_YOUNG_WORDS = 1 << 19  # garbage allowed beyond twice what is live


def reserve(huge_pages: bool = False) -> Words:
    """A very long array that costs memory only where it is written. Huge pages are quicker to get, 2 MB at a time."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    size = physical_memory() // 2 if limit == resource.RLIM_INFINITY else limit // 16
    memory = mmap.mmap(-1, size & ~7, mmap.MAP_PRIVATE | _NO_RESERVE)
    if huge_pages:
        with suppress(AttributeError, OSError):  # not every system has them
            memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.int64)


class Channel:
    """Rows that the kernel writes, and Python takes."""

    def __init__(self, frame: Words, slot: int, type: Type) -> None:
        self.type, self.width = type, mail.row_width(type)
        self._slots, self._body = frame[slot : slot + mail.CHANNEL_SLOTS], reserve()
        self._heap = reserve() if any(containers(type)) else np.empty(0, np.int64)
        self._start = address(self._heap)
        self._slots[:] = (
            0,
            len(self._body) // max(self.width, 1),
            pointer(self._body),
            self._start,
            self._start + len(self._heap),
        )

    def take(self) -> tuple[Words, Words]:
        """The rows and their containers. Both are overwritten when the kernel next runs."""
        rows, _, _, top, _ = self._slots.tolist()
        self._slots[mail.ROWS], self._slots[mail.ARENA] = 0, self._start
        return self._body[: rows * self.width].reshape(rows, self.width), self._heap[: top - self._start]


class Machine:
    def __init__(self, kernel: Kernel, ids: IdTable, owned: range) -> None:
        self.kernel, self.owned = kernel, owned
        self.codec = Codec(ids, kernel.texts, kernel.symbols)
        self.frame = np.zeros(kernel.frame_size + 1, np.int64)
        self._address = pointer(self.frame)
        self._held: dict[Hashable, Any] = {}  # keeps alive what the frame points to
        self._load()
        self.state: dict[str, Words] = {}
        self._collects = "collect" in kernel.entries
        self._heap = self._spare = np.empty(0, np.int64)
        if self._collects:
            self._spare = reserve(huge_pages=True)
            self._use_heap(reserve(huge_pages=True))
        if "scratch" in kernel.needs:
            scratch = self._held["scratch"] = reserve()
            start = address(scratch)
            self.frame[runtime.SCRATCH : runtime.SCRATCH_START + 1] = start, start + len(scratch), start
        self.frame[runtime.VERTICES] = len(ids)
        if words := kernel.widest_dense * len(ids):
            pool = self._held["dense"] = np.zeros(2 * runtime.DENSE_TABLES * words, np.int64)
            self.frame[runtime.DENSE_POOL], self.frame[runtime.DENSE_WORDS] = address(pool), words
        self.set(first=owned.start, owned=len(owned), num_vertices=len(ids))
        for text, code in self.codec.codes.items():
            self.frame[kernel.slots.get(("text", text), -1)] = code

    def _load(self) -> None:
        kernel = self.kernel
        self._code = library.load(kernel.source, kernel.entries, *SUPPORT)
        self.channels = {
            name: Channel(self.frame, kernel.slots["channel", name], t) for name, t in kernel.channels.items()
        }

    def __getitem__(self, name: str) -> int:
        return self.frame.item(self.kernel.slots[name])

    def set(self, **numbers: int) -> None:
        """Put numbers in the frame. Those that the kernel does not use go to a spare slot."""
        for name, number in numbers.items():
            self.frame[self.kernel.slots.get(name, -1)] = number

    def point(self, **arrays: NDArray[Any] | None) -> None:
        for name, array in arrays.items():
            if array is not None and name in self.kernel.slots:
                self._held[name] = array
                self.frame[self.kernel.slots[name]] = pointer(array)

    def call(self, entry: str) -> int:
        return self._code.functions[entry](self._address)

    def set_input(self, key: str, value: Any) -> None:
        """Raises `DoesNotFitError` if the kernel's type for it is too narrow."""
        type, image = self.kernel.inputs[key], Image()
        width, slot = len(type.kinds), self.kernel.slots[key]
        self.codec.write(image, image.reserve(width), value, type)
        if not image.pointers:
            self.frame[slot : slot + width] = image.words
            return
        room = sum(6 * image.words[handle + runtime.COUNT] + 32 for handle, _ in image.tables)
        block = np.empty(len(image.words) + room, np.int64)
        image.place(block)
        self.frame[slot : slot + width] = block[:width]
        # State may still point into an earlier value, which must then stay.
        self._held[key, len(self._held) if any(c.cell.kept for c in containers(type)) else 0] = block
        # Index its sets and dicts now, in its own block: an index on the heap would not outlast a collection.
        arena = self.frame[runtime.HEAP : runtime.HEAP + 2]
        before, arena[:] = arena.copy(), (address(block) + len(image.words), address(block) + len(block))
        indexer = library.load("", ("index_table",), *SUPPORT)
        for handle, table in image.tables:
            self.frame[runtime.KEY : runtime.KEY + 3] = address(block) + handle, table.width, table.key_words
            indexer.functions["index_table"](self._address)
        arena[:] = before

    def set_state(self, starts: Mapping[str, Any], given: Mapping[str, NDArray[Any]], missing: Any) -> None:
        """Take each vertex's values from `given`. Where that has `missing`, it gets its own copy of the start."""
        count, image, listed = len(self.owned), Image(), {}
        for name, type in self.kernel.state.items():
            start, width = starts.get(name, UNSET), len(type.kinds)
            if name not in given:
                template = Image()
                self.codec.write(template, template.reserve(width), start, type)
                self.state[name] = self._repeat(template, count, width)
            elif (rows := self.codec.write_numbers(given[name], type)) is not None:
                self.state[name] = rows
            else:
                listed[name] = first = image.reserve(width * count)
                shared = image.seen
                for index, value in enumerate(given[name].tolist()):
                    # Only a checkpoint's objects may be shared between attributes. All else is copied.
                    image.seen = shared if missing is not None and value is not missing else {}
                    self.codec.write(image, first + index * width, start if value is missing else value, type)
                image.seen = shared
        block = self._place(image, 1)[0]
        for name, first in listed.items():
            width = len(self.kernel.state[name].kinds)
            self.state[name] = block[first : first + width * count].reshape(count, width).copy()
        self.point(**{f"state_{number}": self.state[name] for number, name in enumerate(self.kernel.state)})
        self._set_heap_limit()

    def _repeat(self, template: Image, count: int, width: int) -> Words:
        if template.pointers:
            return self._place(template, count)[:, :width].copy()
        return np.array([template.words], np.int64).repeat(count, axis=0)

    def _place(self, image: Image, copies: int) -> Words:
        size = len(image.words) * copies
        block = self._allocate(size) if image.pointers else np.empty(size, np.int64)
        image.place(block, copies)
        return block.reshape(copies, len(image.words))

    def columns(self, only: Collection[str] | None = None) -> dict[str, Column]:
        types = {name: type for name, type in self.kernel.state.items() if not only or name in only}
        return {
            name: self.codec.read_column(self.state[name], t, Reading(self._read_memory)) for name, t in types.items()
        }

    def values(self, unset: Any) -> dict[str, NDArray[Any]]:
        """All state as Python's values, with containers that are shared between attributes still shared."""
        reading = Reading(self._read_memory, unset)
        return {name: self.codec.read(self.state[name], type, reading) for name, type in self.kernel.state.items()}

    def take_contributions(self) -> dict[str, list[Any]]:
        """What the vertices have given to aggregators since the last call."""
        taken: dict[str, list[Any]] = {}
        for name, channel in self.channels.items():
            if name != mail.MESSAGE:
                taken[name.removeprefix("contribution ")] = self.codec.read_packed(
                    *channel.take(), channel.type
                ).tolist()
        for name in self.kernel.sums:
            slot = self.kernel.slots["sum", name]
            slots = self.frame[slot : slot + mail.BINS + runtime.SUM_WORDS]
            taken.setdefault(name, []).append(slots.item(mail.WHOLE))
            if slots[mail.HAS_FLOATS]:
                bins = slots[mail.BINS :]
                units = sum(bins.item(k) << (max(k // 2, 1) - 1 + 26 * (k % 2)) for k in np.flatnonzero(bins).tolist())
                taken[name].append(ExactSum(units, slots.view(np.float64).item(mail.UNBOUNDED)))
                bins[:] = 0
            slots[: mail.BINS] = 0
        return taken

    @property
    def heap_words(self) -> int:
        return self.frame.item(runtime.HEAP) - address(self._heap) if self._collects else 0

    def collect_garbage(self) -> int:
        """If the heap has grown enough, keep only what the state holds. Returns a trip code."""
        if not self._collects or self.frame[runtime.HEAP] <= self["heap_limit"]:
            return 0
        old = self._heap
        self._use_heap(self._spare)
        self._spare = old
        self.set(old_heap=address(old), old_heap_end=address(old) + len(old))
        code = self.call("collect")
        self._set_heap_limit()
        return code

    def _use_heap(self, heap: Words) -> None:
        self._heap = heap
        self.frame[runtime.HEAP : runtime.HEAP + 2] = address(heap), address(heap) + len(heap)

    def _allocate(self, size: int) -> Words:
        start = self.frame[runtime.HEAP] - address(self._heap)
        self.frame[runtime.HEAP] += size
        return self._heap[start : start + size]

    def _set_heap_limit(self) -> None:
        top = int(self.frame[runtime.HEAP])
        self.set(heap_limit=2 * top - address(self._heap) + len(self.owned) + _YOUNG_WORDS)

    def _read_memory(self, addresses: Words) -> Words:
        """State lies on the heap, or in an input that it was assigned from."""
        words = np.empty(len(addresses), np.int64)
        for block in (self._heap, *(block for key, block in self._held.items() if isinstance(key, tuple))):
            offsets = addresses - address(block)
            inside = (offsets >= 0) & (offsets < len(block))
            words[inside] = block[offsets[inside]]
        return words

"""Memory budgets, and the file that takes what does not fit in them."""

import gc
import re
import resource
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pregel.datasets.limits import physical_memory
from pregel.errors import InputError

Extent = tuple[int, int]
"""The offset and length of a block in a spill file."""

SMALLEST_BUDGET = 1 << 16


def resident() -> int:
    """The bytes of memory that this process holds: now on Linux, and at its peak elsewhere."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


@contextmanager
def collector_paused() -> Iterator[None]:
    """For making millions of containers, none of them garbage. Python would scan them again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def budget(memory: int | str | None, workers: int) -> int:
    """Bytes for each worker's messages: a number, a size such as `256M`, or by default a share of the machine."""
    if memory is None:
        return min(physical_memory() // (4 * workers), 1 << 30)
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*([kmgt]?)(i?b)?\s*", str(memory).lower())
    if not match:
        raise InputError(f"memory must be a size such as 256M or 2G, not {memory!r}")
    size = int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))
    if size < SMALLEST_BUDGET:
        raise InputError(f"memory must be at least 64K, not {memory!r}; a size without a unit is in bytes")
    return size


class SpillFile:
    """Blocks of bytes on disk. The file has no name, so it goes away with its owner, however that ends."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)
        self.size = 0

    def append(self, block: Any) -> Extent:
        """Write bytes or a contiguous array."""
        self._file.seek(self.size)
        extent = (self.size, self._file.write(block))
        self.size += extent[1]
        return extent

    def read(self, extent: Extent) -> bytes:
        self._file.seek(extent[0])
        return self._file.read(extent[1])

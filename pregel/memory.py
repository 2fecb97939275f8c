"""Memory budgets, and the file that takes what does not fit in them."""

import os
import re
import tempfile
import weakref
from pathlib import Path
from typing import Any

from pregel.errors import InputError

Extent = tuple[int, int]
"""The offset and length of a block in a spill file."""

SMALLEST_BUDGET = 1 << 16


def physical_memory() -> int:
    """The bytes of memory on this machine, or this container's limit if that is lower."""
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    return min(total, int(text)) if text.isdigit() else total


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

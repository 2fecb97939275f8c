"""Sizes that are refused before any work is done."""

import os
from pathlib import Path

from pregel.errors import InputError

MOST_VERTICES = 2**31 - 1
MOST_COLUMNS = 10_000
LONGEST_LINE = 256 << 20

_BYTES_A_VERTEX = 48  # less than any run needs, so that only what cannot fit is refused


def physical_memory() -> int:
    """The bytes of memory on this machine, or this container's limit if that is lower."""
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    return min(total, int(text)) if text.isdigit() else total


def check_fits(what: str, needed: int) -> None:
    if needed > (memory := physical_memory()):
        raise InputError(
            f"{what} would need over {needed / 1e9:,.1f} GB of memory, and there are {memory / 1e9:,.1f} GB"
        )


def check_vertex_count(name: str, count: int) -> None:
    if count > MOST_VERTICES:
        raise InputError(f"{name} declares {count:,} vertices, and the limit is {MOST_VERTICES:,}")
    check_fits(f"the {count:,} vertices that {name} declares", count * _BYTES_A_VERTEX)

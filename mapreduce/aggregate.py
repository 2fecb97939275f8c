"""Hadoop's `aggregate` reducer: a mapper's line `LongValueSum:key<TAB>1` names the function that reduces it."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import groupby
from operator import add, itemgetter
from typing import Any

from pregel.errors import ProgramError


def _histogram(values: Iterable[bytes]) -> str:
    """The number of distinct values, then the least, median, greatest, mean and deviation of their counts."""
    seen: Counter[bytes] = Counter()
    for value in values:
        name, tab, count = value.rpartition(b"\t")
        seen[name if tab else value] += int(count) if tab else 1
    counts = sorted(seen.values())
    figures = len(counts), counts[0], counts[len(counts) // 2], counts[-1]
    return "\t".join(map(str, (*figures, statistics.fmean(counts), statistics.pstdev(counts))))


_FUNCTIONS: dict[bytes, Callable[[Iterable[bytes]], Any]] = {
    b"LongValueSum": lambda values: sum(map(int, values)),
    b"LongValueMax": lambda values: max(map(int, values)),
    b"LongValueMin": lambda values: min(map(int, values)),
    b"DoubleValueSum": lambda values: reduce(add, map(float, values)),
    b"StringValueMax": max,
    b"StringValueMin": min,
    b"UniqValueCount": lambda values: len(set(values)),
    b"ValueHistogram": _histogram,
}


def aggregate(records: Iterable[tuple[bytes, bytes]]) -> Iterator[tuple[bytes, bytes]]:
    for key, group in groupby(records, itemgetter(0)):
        function, colon, name = key.partition(b":")
        shown = key.decode(errors="replace")
        if not colon or function not in _FUNCTIONS:
            known = ", ".join(f"{name.decode()}:" for name in _FUNCTIONS)
            raise ProgramError(f"aggregate cannot reduce the key {shown!r:.80}; a key starts with one of {known}")
        try:
            value = _FUNCTIONS[function](map(itemgetter(1), group))
        except ValueError as error:
            raise ProgramError(f"aggregate needs numbers for the key {shown!r:.80}: {error}") from None
        yield name, value if isinstance(value, bytes) else str(value).encode()

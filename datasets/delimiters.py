"""Tell a text table's delimiter from its first rows."""

import re
from collections.abc import Iterable

from pregel.datasets.cells import SPACE, first_rows, is_number
from pregel.datasets.columns import named_ends
from pregel.errors import InputError

Table = list[list[str]]

NAMES = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "pipe", SPACE: "space"}
"""In order of preference: the earlier a mark, the less likely it is to be part of a name."""

_QUOTED = re.compile(r'(?<![^\s,;|])"((?:[^"]++|"")*+)"(?![^\s,;|])')
_URL = re.compile(r"<?[a-z]+://")


def find_delimiter(text: str, given: str | None = None) -> str:
    """The delimiter that was given, or else the one that makes the rows look most like edges."""
    if given is not None:
        names = {name: delimiter for delimiter, name in NAMES.items()} | {"\\t": "\t"}
        delimiter = names.get(given.lower(), given)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter.isalnum() or delimiter in '"\r\n':
            raise InputError(f"the delimiter must be one punctuation mark, 'tab' or 'space', not {given!r}")
        return delimiter
    text = _QUOTED.sub(lambda cell: "'" + re.sub(r'[\s,;|"]', "_", cell[1]), text)
    tables = {mark: [row for _, row in first_rows(text, mark, count=200)] for mark in NAMES}
    spaced = tables.pop(SPACE)
    shares = {mark: _share(len(row) > 1 for row in table) for mark, table in tables.items()}

    def merit(mark: str) -> tuple[bool, ...]:
        table, share = tables[mark], shares[mark]
        linked = share == max(shares.values()) and _linked(table)
        return share >= 0.5 and _named(table), share > 0.5, linked, _agreement(table) > 0.8, share == 0.5

    best = max(shares, key=merit)
    if shares[best] < 0.5:
        return SPACE
    if best == "\t":
        return SPACE if _tabs_only_align(tables[best], spaced) else best
    return SPACE if _is_inside_cells(best, tables[best], spaced) else best


def usual_width(table: Iterable[list[str]]) -> int:
    """The most common number of cells; on a tie, that of the earlier row."""
    widths = [len(row) for row in table]
    return max(dict.fromkeys(widths), key=widths.count, default=0)


def _tabs_only_align(tabbed: Table, spaced: Table) -> bool:
    """Whether tabs are repeated or mixed with spaces, so that any run of either separates two cells."""
    numbers = all(cell.isdigit() for row in spaced for cell in row[:2])
    if numbers and any(" " in cell for row in tabbed for cell in row[:2]):
        return True
    share = _share(len(row) > 1 for row in tabbed)
    # A stray row without a tab, among names with spaces, is a bad row and no sign of this.
    return _agreement(spaced) == 1 and _agreement(tabbed) < 1 and (share == 1 or share < 0.9 or numbers)


def _is_inside_cells(mark: str, table: Table, spaced: Table) -> bool:
    """Whether a mark belongs to the cells of rows that spaces separate: `a b 1,5`, NetworkX's dicts, or URLs."""
    marked = [row for row in spaced if any(mark in cell for cell in row)]
    later = [row for row in marked if len(row) > 2 and mark not in row[0] + row[1]]
    if marked and later == marked and all(row[2].startswith("{") or is_number(row[2]) for row in later):
        return True
    if _named(table) or _linked(table) or any(cell.endswith(mark) for row in marked for cell in row[:2]):
        return False
    return _agreement(spaced) == 1 and (_named(spaced) or _linked(spaced))


def _named(table: Table) -> bool:
    return any(named_ends(row[:100]) for row in table[:5])


def _linked(table: Table) -> bool:
    """Whether the first two columns hold the same kind of thing."""
    pairs = [row[:2] for row in table if len(row) > 1]
    if not {source for source, _ in pairs}.isdisjoint(target for _, target in pairs):
        return True
    return any(all(map(_URL.match, pair)) for pair in pairs)


def _share(flags: Iterable[bool]) -> float:
    values = list(flags)
    return sum(values) / len(values) if values else 0.0


def _agreement(table: Table) -> float:
    width = usual_width(table)
    return _share(len(row) == width > 1 for row in table)

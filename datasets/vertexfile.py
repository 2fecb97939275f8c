"""Files with a vertex in each row: vertex lists with attributes, seeds and lists of ids."""

from __future__ import annotations

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Any

from pregel.datasets import cells, ids
from pregel.datasets.cells import SPACE, BadRow, is_number, show
from pregel.datasets.columns import simplify
from pregel.datasets.files import File, LineSplit, Location, expand, line_splits
from pregel.datasets.layout import is_saved_comment
from pregel.datasets.source import Chunk, ReadOptions, Split

_ID_NAME = re.compile("(node|vertex|user)?(id|name)s?|nodes?|vertex|vertices")
_VALUE_NAME = re.compile("label|class|community|category|group|value")
_WHOLE_LINE = "\n"


@dataclass(frozen=True)
class EdgeHints:
    """What the head of the edge list says about the vertex file that goes with it."""

    ids: Set[str] = frozenset()
    spaced: bool = False
    header: bool = False


@dataclass(frozen=True)
class _Table:
    delimiter: str
    skip: int
    header: list[str]
    first: int
    """The column of ids: the first, but for empty ones and row numbers with no name."""
    width: int
    numeric: Set[int]
    decimal: str | None

    def rows(self, block: bytes, most: int = 0) -> Iterator[cells.Row]:
        for index, row in cells.rows(cells.decode(block), self.delimiter, most):
            if row != self.header and not is_saved_comment(row):
                if len(row) <= self.first or not row[self.first]:
                    raise BadRow(index, "the id is empty")
                cells.check_text(index, *row)
                yield index, row


@dataclass(frozen=True)
class VertexSplit:
    lines: LineSplit
    table: _Table

    @property
    def size(self) -> int:
        return self.lines.size

    def chunks(self) -> Iterator[Chunk]:
        return cells.parse_blocks(self.lines, self._read, self.table.skip)

    def _read(self, block: bytes) -> Chunk:
        table = self.table
        if table.width == 1 and (numbers := ids.integer_rows(block, b"", 1)) is not None:
            return Chunk(vertices=numbers.ravel())
        named = dict(enumerate(table.header)) if table.header else {table.first + 1: "value"}
        names = {at: name for at, name in named.items() if name and table.first < at < table.width}
        vertices: list[str] = []
        attributes: dict[str, list[Any]] = {name: [] for name in names.values()}
        columns = {name: at for at, name in reversed(names.items())}
        for index, row in table.rows(block, table.width if table.delimiter == SPACE and table.width > 1 else 0):
            if table.header and any(row[table.width :]):
                raise BadRow(index, f"found {len(row)} columns under a header of {table.width}")
            vertices.append(row[table.first])
            for name, at in columns.items():
                cell = row[at] if at < len(row) else ""
                attributes[name].append(self._number(index, cell) if at in table.numeric else cell or None)
        return Chunk(vertices=ids.text_ids(vertices)[0], attributes=attributes)

    def _number(self, index: int, cell: str) -> Any:
        if ids.PLAIN_INTEGER.fullmatch(cell):
            return int(cell)
        if is_number(cell):
            return cells.to_weight(index, cell, self.table.decimal, "," if self.table.delimiter == ";" else ".")
        return float(cell) if _is_special_float(cell) else cell or None


def vertex_splits(file: File, options: ReadOptions, hints: EdgeHints) -> list[Split]:
    file = file.as_text(options.encoding)
    head = cells.head(file)
    table = _find_table(head, hints, options.decimal)
    return [VertexSplit(lines, table) for lines in ([LineSplit(file)] if '"' in head else line_splits([file]))]


def read_ids(path: Location, encoding: str | None = None) -> list[str]:
    """The first column of a file, as text."""
    found: list[str] = []
    for file, table in _tables(path, encoding, pairs=False):

        def parse(block: bytes, table: _Table = table) -> list[str]:
            return [row[table.first] for _, row in table.rows(block)]

        for part in cells.parse_blocks(LineSplit(file), parse, table.skip):
            found += part
    return found


def read_labels(path: Location, encoding: str | None = None) -> dict[str, str]:
    """The labels in a file's second column by the ids in its first, both as text. An empty label is no label."""
    labels: dict[str, str] = {}
    for file, table in _tables(path, encoding, pairs=True):

        def parse(block: bytes, table: _Table = table) -> None:
            most = 2 if table.delimiter == SPACE and len(table.header) <= 2 else 0
            for index, row in table.rows(block, most):
                if len(row) < table.first + 2:
                    raise BadRow(index, f"expected an id and a label, and found {show(row[table.first])} alone")
                vertex, label = row[table.first : table.first + 2]
                if label and labels.setdefault(vertex, label) != label:
                    raise BadRow(index, f"{show(vertex)} has two labels, {show(labels[vertex])} and {show(label)}")

        list(cells.parse_blocks(LineSplit(file), parse, table.skip))
    return labels


def _tables(path: Location, encoding: str | None, pairs: bool) -> Iterator[tuple[File, _Table]]:
    for file in expand(path):
        file = file.as_text(encoding)
        yield file, _find_table(cells.head(file), EdgeHints(spaced=pairs), None)


def _find_table(head: str, hints: EdgeHints, decimal: str | None) -> _Table:
    declared = bool(re.match(r"sep=.\r?\n", head))
    head = "#" + head if declared else head
    delimiter = cells.find_delimiter(head)
    lines = [row[0] for _, row in cells.first_rows(head, _WHOLE_LINE)]
    table = [row for row in cells.first_rows(head, delimiter) if not is_saved_comment(row[1])]
    whole_ids = sum(line in hints.ids for line in lines) > sum(row[0] in hints.ids for _, row in table)
    if whole_ids or (delimiter == SPACE and not hints.spaced and not _spaced_columns(table, hints)):
        delimiter, table = _WHOLE_LINE, cells.first_rows(head, _WHOLE_LINE)
    rows = [row for _, row in table]
    at = _find_header(rows, delimiter, hints)
    header, data = ([], rows) if at is None else (rows[at], rows[at + 1 :])
    data = [row for row in data if row != header]
    width = len(header) or cells.usual_width(data)
    columns = [[row[at] for row in data if at < len(row) and row[at]] for at in range(width)]
    first = next((at for at, cell in enumerate(header or columns) if cell), 0)
    numeric = {at for at, column in enumerate(columns) if at > first and all(map(_is_quantity, column))}
    decimal = decimal or cells.decimal_mark(cell for at in numeric for cell in columns[at])
    return _Table(delimiter, int(declared) if at is None else table[at][0] + 1, header, first, width, numeric, decimal)


def _spaced_columns(table: list[cells.Row], hints: EdgeHints) -> bool:
    """Whether spaces separate columns, as in `7 red`, and are not part of names, as in `New York`."""
    rows = [row for _, row in table]
    if any(row[0] in hints.ids for row in rows) or (rows and len(rows[0]) > 1 and _is_id_name(rows[0][0])):
        return True
    data = rows[1:] or rows
    return all(row[0].isdigit() for row in data) or all(len(row) > 1 and is_number(row[1]) for row in data)


def _find_header(rows: list[list[str]], delimiter: str, hints: EdgeHints) -> int | None:
    width = cells.usual_width([list(filter(None, row)) for row in rows[1:]])
    titles = next((at for at, row in enumerate(rows[:30]) if sum(map(bool, row)) >= min(width, 2)), 0)
    for at, row in enumerate(rows[: titles + 3]):
        filled = list(filter(None, row))
        if filled[0] in hints.ids or is_number(filled[0]):
            break
        over_values = at == 0 and len(filled) > 1 and not any(other[1:2] == row[1:2] for other in rows[1:])
        named = _is_id_name(filled[0]) or (over_values and _VALUE_NAME.fullmatch(simplify(filled[1])))
        if named and not any(map(is_number, row)) and (at <= titles or width > 1):
            return at
    if len(rows) < titles + 2:
        return None
    row, below = rows[titles], [other for other in rows[titles + 1 :] if other != rows[titles]]
    if row[0] in hints.ids or any(map(is_number, row)):
        return None
    for at, cell in enumerate(row):
        values = [other[at] for other in below if at < len(other) and other[at]]
        if at == 0 and not all(map(is_number, hints.ids)):
            continue  # beside ids that are names, a name above numbers is one more of them
        if cell and not _is_special_float(cell) and values and all(map(is_number, values)):
            return titles
    recurs = any(cell and cell in other[at : at + 1] for other in below for at, cell in enumerate(row))
    return titles if hints.header and len(row) > 1 and delimiter != SPACE and not recurs else None


def _is_id_name(cell: str) -> bool:
    return bool(_ID_NAME.fullmatch(simplify(cell)))


def _is_quantity(cell: str) -> bool:
    """A number, and not a code such as 007 that would lose its zeros."""
    return _is_special_float(cell) or (is_number(cell) and not re.match(r"0\d|\+", cell) and len(cell) < 300)


def _is_special_float(cell: str) -> bool:
    return cell in ("inf", "-inf", "nan", "Infinity", "-Infinity", "NaN")

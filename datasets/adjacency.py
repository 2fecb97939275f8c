"""Formats that give each vertex a line: adjacency lists, Giraph's JSON and METIS."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pregel.datasets import cells, ids
from pregel.datasets.cells import SPACE, BadRow, show
from pregel.datasets.columns import simplify
from pregel.datasets.edgelist import check_numbered
from pregel.datasets.files import File, LineSplit, line_splits
from pregel.datasets.objects import check_vertex_count
from pregel.datasets.source import Chunk, ReadOptions, Source
from pregel.errors import InputError

_HEADER = re.compile("(node|vertex|id|source|user)(id)? (neighbou?rs?|friends|targets|adjacent|adjacency|links)")


@dataclass(frozen=True)
class AdjacencySplit:
    lines: LineSplit
    delimiter: str
    inner: str | None
    """What separates the neighbours, where they share the second cell as in `id<TAB>a,b,c`."""
    colon: bool
    skip: int

    @property
    def size(self) -> int:
        return self.lines.size

    def chunks(self) -> Iterator[Chunk]:
        return cells.parse_blocks(self.lines, self._read, self.skip)

    def _read(self, block: bytes) -> Chunk:
        vertices, counts, targets = [], [], []
        for index, row in cells.rows(cells.decode(block), self.delimiter):
            if self.colon:
                row = [row[0].removesuffix(":"), *row[1 + (row[1:2] == [":"]) :]]
            if not row[0]:
                raise BadRow(index, "the id is empty")
            neighbors = row[1:]
            if self.inner:
                neighbors = [part.strip(cells.PADDING) for cell in neighbors for part in cell.split(self.inner)]
            neighbors = list(filter(None, neighbors))
            cells.check_text(index, row[0], " ".join(neighbors))
            vertices.append(row[0])
            counts.append(len(neighbors))
            targets += neighbors
        sources = [vertex for vertex, count in zip(vertices, counts, strict=True) for _ in range(count)]
        vertex_ids, target_ids = ids.text_ids(vertices, targets)
        source_ids = np.repeat(vertex_ids, counts) if isinstance(vertex_ids, np.ndarray) else ids.strings(sources)
        return Chunk(source_ids, target_ids, vertices=vertex_ids)


def plan_adjacency(file: File, head: str, options: ReadOptions) -> Source:
    lines = [row[0] for _, row in cells.first_rows(head.replace('"', "'"), "\n")]
    tabbed = [row for _, row in cells.first_rows(head, "\t")]
    inner = None
    if options.delimiter:
        delimiter = cells.find_delimiter(head, options.delimiter)
    elif any(len(row) > 1 for row in tabbed):
        delimiter = "\t"
        pairs = all(len(row) <= 2 for row in tabbed)
        if pairs and any("," in row[-1] for row in tabbed if len(row) == 2):
            inner = ","
        elif not any(" " in row[0] for row in tabbed if len(row) > 1):
            spaced = {cell for row in tabbed for cell in row[1:] if " " in cell}
            vertices = {row[0] for row in tabbed}
            if any(all(word in vertices or word.isdigit() for word in cell.split()) for cell in spaced):
                delimiter = SPACE
    elif any(re.match(r"[^\s,]+:?\s+[^\s,]+,", line) for line in lines) and not any(
        re.match(r"[^\s,]+,", line) for line in lines
    ):
        delimiter, inner = SPACE, ","
    else:
        longer = [line for line in lines if re.search(r"[\s,;]", line)]
        delimiter = next((mark for mark in ";," if 2 * sum(mark in line for line in longer) > len(longer)), SPACE)
    table = cells.first_rows(head, delimiter)
    if delimiter in "\t " and all(ids.PLAIN_INTEGER.fullmatch(row[0]) for _, row in table):
        inner = ","  # no comma need show in the first rows
    colon = bool(table) and all(row[0].endswith(":") or row[1:2] == [":"] for _, row in table)
    named = bool(table) and bool(_HEADER.fullmatch(" ".join(map(simplify, table[0][1]))))
    skip = table[0][0] + 1 if table and (named if options.header is None else options.header) else 0
    splits = [AdjacencySplit(lines, delimiter, inner, colon, skip) for lines in line_splits([file])]
    details = {"format": "adjacency list", "delimiter": cells.DELIMITER_NAMES.get(delimiter, delimiter)}
    return Source(file.name, splits, details=details)


def lists_neighbors(head: str) -> bool:
    """Whether the rows are `id<TAB>a,b,c`, and not edges to names with commas in them."""
    table = [row for _, row in cells.first_rows(head, "\t")]
    lists = [row[1].split(",") for row in table if len(row) == 2 and "," in row[1]]
    if not lists or '"' in head or any(len(row) > 2 or "," in row[0] for row in table):
        return False
    vertices = {row[0] for row in table}
    parts = [part.strip() for parts in lists for part in parts]
    numbered = all(part.isdigit() for part in parts if part) and sum(map(str.isdigit, vertices)) >= len(vertices) - 1
    tight = sum(not re.search(r"[\s/]", "".join(parts)) for parts in lists)
    return numbered or 2 * sum(part in vertices for part in parts) > len(parts) or 2 * tight >= len(table)


@dataclass(frozen=True)
class GiraphSplit:
    """Lines of `[id, value, [[target, weight], ...]]`."""

    lines: LineSplit
    weighted: bool

    @property
    def size(self) -> int:
        return self.lines.size

    def chunks(self) -> Iterator[Chunk]:
        return cells.parse_blocks(self.lines, self._read)

    def _read(self, block: bytes) -> Chunk:
        vertices, values, sources, targets, weights = [], [], [], [], []
        for index, line in enumerate(cells.decode(block).split("\n")):
            if (line := line.strip(cells.PADDING))[:1] in "#%":
                continue
            cells.check_text(index, line)
            try:
                vertex, value, edges = json.loads(line)
                vertices.append(_json_id(vertex))
                values.append(value)
                for target, weight in edges:
                    sources.append(vertices[-1])
                    targets.append(_json_id(target))
                    if self.weighted and not math.isfinite(weight):
                        raise ValueError
                    weights.append(weight)
            except (ValueError, TypeError, OverflowError, RecursionError):
                raise BadRow(index, f"expected [id, value, [[target, weight], ...]] and found {show(line)}") from None
        source_ids, target_ids, vertex_ids = ids.text_ids(sources, targets, vertices)
        numbers = np.array(weights, np.float64) if self.weighted else None
        return Chunk(source_ids, target_ids, numbers, vertex_ids, {"value": values})


def _json_id(value: Any) -> str:
    if type(value) not in (int, str) or not str(value).encode():
        raise TypeError
    return str(value)


def plan_giraph(file: File, head: str, options: ReadOptions) -> Source:
    weighted = options.weighted is not False
    splits = [GiraphSplit(lines, weighted) for lines in line_splits([file])]
    return Source(file.name, splits, weights="named" if weighted else "none", details={"format": "Giraph JSON"})


@dataclass(frozen=True)
class MetisSplit:
    """A whole METIS file: a vertex is known by its line, so the file cannot be cut."""

    lines: LineSplit
    skip: int
    vertex_count: int
    edge_count: int
    leading: int
    """The numbers before a vertex's neighbours: its size and its weights."""
    has_weights: bool
    weighted: bool
    both_ways: bool

    @property
    def size(self) -> int:
        return self.lines.size

    def chunks(self) -> Iterator[Chunk]:
        vertex, listed, loops, balance = -self.skip, 0, 0, 0

        def read(block: bytes) -> Chunk:
            nonlocal vertex, listed, loops, balance
            sources, targets, weights = [], [], []
            for index, line in enumerate(cells.decode(block).split("\n")[:-1]):
                row = line.split()
                if row and row[0].startswith(("%", "#")):
                    continue
                vertex += 1
                if not row:
                    continue
                if vertex > self.vertex_count:
                    raise BadRow(index, f"the header declares only {self.vertex_count:,} vertices")
                neighbors = row[self.leading :: 1 + self.has_weights]
                if self.has_weights and (len(row) - self.leading) % 2:
                    raise BadRow(index, "the last neighbour has no weight")
                check_numbered(index, neighbors, self.vertex_count)
                sources += [vertex] * len(neighbors)
                targets += map(int, neighbors)
                if self.weighted:
                    weights += [cells.to_weight(index, cell) for cell in row[self.leading + 1 :: 2]]
            tails, heads = np.array(sources, np.int64), np.array(targets, np.int64)
            listed, loops = listed + len(tails), loops + int(np.count_nonzero(tails == heads))
            balance += int((tails - heads).sum())
            keep = slice(None) if self.both_ways else tails <= heads
            return Chunk(tails[keep], heads[keep], np.array(weights, np.float64)[keep] if self.weighted else None)

        yield from cells.parse_blocks(self.lines, read, self.skip)
        if balance or not listed <= 2 * self.edge_count <= listed + loops:
            raise InputError(
                f"{self.lines.name} declares {self.edge_count:,} edges, which METIS lists at both of their ends, but "
                f"its {listed:,} neighbours do not pair up so; the file is cut short, or needs another --format"
            )
        for start in range(1, self.vertex_count + 1, 1 << 18):
            yield Chunk(vertices=np.arange(start, min(start + (1 << 18), self.vertex_count + 1)))


def plan_metis(file: File, head: str, options: ReadOptions) -> Source:
    index, row = next(iter(cells.first_rows(head, SPACE, count=1)), (0, []))
    if not re.fullmatch(r"[0-9]{1,30} [0-9]{1,30}( [01]{1,3}( [0-9]{1,6})?)?", " ".join(row)):
        raise cells.line_error(file.name, index + 1, "expected METIS's `vertices edges [format]`; see --format")
    check_vertex_count(file.name, int(row[0]))
    sizes, vertex_weights, edge_weights = (flag == "1" for flag in (row[2] if len(row) > 2 else "").zfill(3))
    leading = sizes + vertex_weights * (int(row[3]) if len(row) > 3 else 1)
    weighted = edge_weights and options.weighted is not False
    split = MetisSplit(
        LineSplit(file), index + 1, int(row[0]), int(row[1]), leading, edge_weights, weighted, bool(options.directed)
    )
    return Source(file.name, [split], False, True, "named" if weighted else "none", details={"format": "METIS"})

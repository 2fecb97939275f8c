"""From whatever a user passes as a graph to a `Source`: choose the reader, and apply the options."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pregel.datasets import adjacency, catalog, cells, declared, documents, objects
from pregel.datasets.columns import named_ends
from pregel.datasets.edgelist import EdgeSplit
from pregel.datasets.files import File, LineSplit, Scratch, expand, line_splits
from pregel.datasets.layout import Layout, find_layout
from pregel.datasets.source import ReadOptions, Source
from pregel.datasets.vertexfile import EdgeHints, vertex_splits
from pregel.errors import InputError

FORMATS = {
    "edges": ("edgelist", "edge-list", "csv", "tsv", "snap"),
    "adjacency": ("adjlist", "adj"),
    "graphalytics": ("ve",),
    "konect": (),
    "mtx": ("matrix-market", "matrixmarket"),
    "dimacs": ("gr",),
    "metis": (),
    "giraph": (),
    "jsonl": ("ndjson",),
    "parquet": (),
    "graphml": (),
    "gml": (),
    "gexf": (),
    "pajek": ("net",),
    "npy": (),
    "matrix": (),
}
"""The formats, with the other names that they answer to."""

_TEXT_READERS = {
    "adjacency": adjacency.plan_adjacency,
    "giraph": adjacency.plan_giraph,
    "metis": adjacency.plan_metis,
    "konect": declared.plan_konect,
    "mtx": declared.plan_matrix_market,
    "dimacs": declared.plan_dimacs,
}
_COMMENTS = r"(?:\s*+[#%][^\n]*+)*+\s*+"
_SIGNATURES = {
    "mtx": declared.MATRIX_MARKET,
    "konect": declared.KONECT,
    "dimacs": declared.DIMACS,
    "graphml": re.compile(r"(?s)\s*<.{0,4000}?(?<=<)graphml\b"),
    "gexf": re.compile(r"(?s)\s*<.{0,4000}?(?<=<)gexf\b"),
    "pajek": re.compile(_COMMENTS + r"(?i:\*(network\b|vertices\s+\d))"),
    "gml": re.compile(_COMMENTS + r"(?:(?:Creator|Version)[^\n]*+\s*+)*graph\s*\["),
    "giraph": re.compile(_COMMENTS + r'\[\s*(-?\d+|"[^"\n]*")\s*,[^\n]*?,\s*+\['),
    "jsonl": re.compile(r'\s*\{\s*"[^"\n]*"\s*:'),
}
_SUFFIXES = {".adjlist": "adjacency", ".adj": "adjacency", ".metis": "metis", ".mtx": "mtx", ".parquet": "parquet"}
_STATED_DIRECTION = re.compile(r"[#%]+[ \t]*(un)?directed(?=[ \t]*(graph\b|network\b|[,;:.(\r\n]))", re.IGNORECASE)


def plan(graph: object, options: ReadOptions, scratch: Scratch) -> Source:
    """Decide how to read a graph, from no more than the head of each edge list.

    `scratch` gives a private folder for copies of streams and downloads, which must outlive the splits.
    """
    options = _checked(options)
    hints = EdgeHints()
    if isinstance(graph, Iterable) and not isinstance(graph, str | bytes | Sequence) and not _reader_of(graph):
        if isinstance(graph, Mapping) and callable(graph):
            graph = graph()  # NetworkX's G.edges, which on a multigraph would give keys in the place of weights
        elif isinstance(graph, Mapping) or hasattr(graph, "read"):
            raise _not_a_graph(graph)
        graph = list(graph)
    if isinstance(graph, str | os.PathLike):
        graph = [graph]
    if reader := _reader_of(graph):
        source: Source = reader(graph, options)
    elif not isinstance(graph, Sequence) or isinstance(graph, bytes):
        raise _not_a_graph(graph)
    elif graph and all(isinstance(item, str | os.PathLike) for item in graph):
        source, hints = _plan_paths(list(map(os.fspath, graph)), options, scratch)
    else:
        source = objects.from_edges(graph, options)
    if options.weighted and source.weights == "none" and source.splits:
        raise InputError(f"{source.name} has no weights; leave out --weighted, or name their column with --columns")
    if options.vertices is not None:
        files = expand(options.vertices, scratch)
        splits = [*source.splits, *(split for file in files for split in vertex_splits(file, options, hints))]
        source = replace(source, splits=splits, details={**source.details, "vertex file": _names(files)})
    if options.directed is not None:
        source = replace(source, directed=options.directed, direction_stated=True)
    return replace(source, multigraph=source.multigraph or options.multigraph)


def _checked(options: ReadOptions) -> ReadOptions:
    if options.decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark must be '.' or ',', not {options.decimal!r}")
    if options.format is None:
        return options
    for name, others in FORMATS.items():
        if options.format.lower() in (name, *others):
            return replace(options, format=name)
    raise InputError(f"there is no format {options.format!r}; the formats are {', '.join(FORMATS)}")


def _not_a_graph(graph: object) -> InputError:
    return InputError(
        "a graph is a path, a NetworkX graph, a list of edges, a table, a NumPy array or a SciPy matrix, "
        f"not {type(graph).__name__}"
    )


def _reader_of(graph: object) -> Any:
    """The reader for another library's object. A library that was never imported cannot have made it."""
    if "networkx" in sys.modules and isinstance(graph, sys.modules["networkx"].Graph):
        return objects.from_networkx
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(graph):
        return objects.from_sparse
    if isinstance(graph, np.ndarray):
        return objects.from_array
    if hasattr(type(graph), "__arrow_c_stream__"):
        from pregel.datasets.tables import from_table

        return from_table
    return None


def _plan_paths(paths: list[str], options: ReadOptions, scratch: Scratch) -> tuple[Source, EdgeHints]:
    sources, files = [], []
    for path in paths:
        scheme, _, name = path.partition(":")
        if scheme == "sample" and not os.path.exists(path):
            sources.append(objects.from_networkx(catalog.sample(name), options, path))
        elif scheme == "snap" and not os.path.exists(path):
            files += [replace(file, name=path) for file in expand(catalog.snap(name), scratch)]
        else:
            files += expand(path, scratch)
    like, hints = None, EdgeHints()
    for file in _edge_files(files, scratch):
        source, layout, head = _plan_file(file, options, like)
        if (
            layout
            and like
            and layout.header
            and like.header
            and not options.columns
            and ((named_ends(layout.header) is None) != (named_ends(like.header) is None))
        ):
            raise InputError(
                f"{file.name} has the columns {list(layout.header)} and an earlier file {list(like.header)}; "
                "give a table of vertices as --vertices, or choose the columns with --columns"
            )
        if layout and not like:
            like, hints = layout, _hints(head, layout)
        if file.suffix == ".e" or options.format == "graphalytics":
            source = _with_companions(source, file, files, options, hints, scratch)
        if file.name in catalog.UNMARKED_UNDIRECTED:
            source = replace(source, directed=False, direction_stated=True)
        sources.append(source)
    return _join(sources, options), hints


def _plan_file(file: File, options: ReadOptions, like: Layout | None) -> tuple[Source, Layout | None, str]:
    magic = file.start(6)
    format = options.format or ("parquet" if re.match(rb"PAR1[\x00-\x1f]", magic) and magic[4] not in b"\t\r\n" else "")
    if magic == b"\x93NUMPY" or format == "npy":
        return _plan_npy(file, options), None, ""
    if format == "parquet" or (not format and file.suffix == ".parquet"):
        from pregel.datasets.tables import plan_parquet

        return plan_parquet(file, options), None, ""
    if format == "matrix":
        raise InputError(f"the format 'matrix' is for NumPy arrays; save {file.name} as an edge list or Matrix Market")
    text = file.as_text(options.encoding)
    head = cells.head(text)
    format = format or _guess_format(file, head, options)
    if format == "jsonl":
        from pregel.datasets.jsonlines import plan_json_lines

        return plan_json_lines(text, head, options), None, ""
    if format in documents.TITLES or format in _TEXT_READERS:
        if options.columns:
            raise InputError(f"{file.name} is in the format {format}, which has no --columns; see --format")
        if format in documents.TITLES:
            return documents.plan_document(file, format, options), None, ""
        return _TEXT_READERS[format](text, head, options), None, ""
    layout = find_layout(text, head, options, like)
    comments = re.match(_COMMENTS, head)
    stated = [_STATED_DIRECTION.match(line.strip() + "\n") for line in comments[0].split("\n")] if comments else []
    direction = next(filter(None, stated), None)
    source = Source(file.name, [], not (direction and direction[1]), bool(direction), details={"format": "edge list"})
    if layout:
        # A quoted cell may hold line ends, so a byte range could begin inside one.
        lines = [LineSplit(text)] if '"' in head[comments.end() if comments else 0 :] else line_splits([text])
        details = {**source.details, **layout.describe()}
        details |= {"compression": file.compression} if file.compression else {}
        details |= {"encoding": text.encoding} if text.encoding and not text.encoding.startswith("utf-8") else {}
        splits = [EdgeSplit(part, layout) for part in lines]
        source = replace(source, splits=splits, weights=layout.roles.weights, details=details)
    return source, layout, head


def _guess_format(file: File, head: str, options: ReadOptions) -> str:
    if options.columns and not _SIGNATURES["jsonl"].match(head):
        return "edges"
    for format, signature in _SIGNATURES.items():
        if signature.match(head) and (format != "dimacs" or _has_dimacs_rows(head)):
            return format
    if re.match(r"(?i)\s*<(!doctype|html|\?xml)", head):
        raise InputError(f"{file.name} is a web page or other XML, and not a graph in a format known here")
    if re.match(r'\s*(\[\s*[\[{]|\{\s*["\r\n])', head) or (file.suffix == ".json" and head.strip()):
        raise InputError(f"{file.name} is one JSON document; the JSON known here has an edge or a vertex on each line")
    if file.suffix == ".graph":
        # People give edge lists this ending too. Theirs has no line for each vertex that a first row would declare.
        table = [row for _, row in cells.first_rows(head, cells.SPACE)]
        numbers = all(cell.isdigit() or cells.is_number(cell) for row in table for cell in row)
        if table and numbers and (len({len(row) for row in table}) > 1 or table[0][0] == str(len(table) - 1)):
            return "metis"
    return _SUFFIXES.get(file.suffix) or ("adjacency" if adjacency.lists_neighbors(head) else "edges")


def _has_dimacs_rows(head: str) -> bool:
    return all(re.match(r"\s*($|[c#%]|[pn]\s|[ae]\s+\S+\s)", line) for line in head.split("\n")[:100][:-1]) or bool(
        re.search(r"^p\s+(sp|edge|col|max|min)\s", head, re.MULTILINE)
    )


def _plan_npy(file: File, options: ReadOptions) -> Source:
    with file.open() as stream:
        try:
            array = np.lib.format.read_array(stream, allow_pickle=False)
        except (ValueError, MemoryError) as error:
            raise InputError(f"cannot read {file.name} as a NumPy array: {error}") from None
    return objects.from_array(array, replace(options, format=None) if options.format == "npy" else options, file.name)


def _edge_files(files: list[File], scratch: Scratch) -> list[File]:
    """Graphalytics' vertex and properties files stand for the edge file beside them."""
    found: list[File] = []
    for file in files:
        edges = _sibling(file, ".e", files, scratch) if file.suffix in (".v", ".properties") else None
        if not edges or edges not in [*files, *found]:
            found.append(edges or file)
    return found


def _sibling(file: File, suffix: str, given: list[File], scratch: Scratch) -> File | None:
    def renamed(name: str) -> str:
        return re.sub(r"\.(e|v|properties)(?=(\.\w+)?$)", suffix, name)

    for other in given:
        if other is not file and other.name == renamed(file.name):
            return other
    for name in (renamed(file.name), str(Path(renamed(file.name)).with_suffix(""))):
        if name != file.name and suffix in Path(name).suffixes and os.path.isfile(name):
            return expand(name, scratch)[0]
    return None


def _with_companions(
    source: Source, file: File, given: list[File], options: ReadOptions, hints: EdgeHints, scratch: Scratch
) -> Source:
    details = {**source.details, "format": "Graphalytics"}
    if options.vertices is None and (vertices := _sibling(file, ".v", given, scratch)):
        source = replace(source, splits=[*source.splits, *vertex_splits(vertices, options, hints)])
        details["vertex file"] = vertices.name
    if properties := _sibling(file, ".properties", given, scratch):
        stated = re.search(r"(?im)^[^#\n]*\.directed\s*=\s*(true|false)", cells.head(properties.as_text()))
        if stated:
            source = replace(source, directed=stated[1].lower() == "true", direction_stated=True)
    return replace(source, details=details)


def _hints(head: str, layout: Layout) -> EdgeHints:
    table = [row for index, row in cells.first_rows(head, layout.delimiter, count=20_000) if index >= layout.skip]
    ids = {row[at] for row in table for at in (layout.roles.source, layout.roles.target) if at < len(row)}
    return EdgeHints(ids, layout.delimiter == cells.SPACE and '"' not in head, bool(layout.header))


def _join(sources: list[Source], options: ReadOptions) -> Source:
    parts = [source for source in sources if source.splits] or sources
    first = parts[0]
    stated = next((part for part in parts if part.direction_stated), first)
    for part in parts:
        if (part.weights == "none") != (first.weights == "none"):
            has, lacks = (first, part) if part.weights == "none" else (part, first)
            raise InputError(f"{has.name} has weights and {lacks.name} has none; --unweighted reads both without")
        if part.direction_stated and part.directed != stated.directed and options.directed is None:
            raise InputError(f"only one of {stated.name} and {part.name} is directed; give --directed or --undirected")
    return Source(
        _names(sources),
        [split for part in parts for split in part.splits],
        stated.directed,
        stated.direction_stated,
        "named" if any(part.weights == "named" for part in parts) else first.weights,
        any(part.multigraph for part in parts),
        first.details,
    )


def _names(inputs: Sequence[Source] | Sequence[File]) -> str:
    return (
        " and ".join(item.name for item in inputs)
        if len(inputs) < 3
        else f"{inputs[0].name} and {len(inputs) - 1} more"
    )

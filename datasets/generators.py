"""Seeded synthetic graphs, with no loops and no repeated edges."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pregel.datasets.limits import MOST_VERTICES, check_fits
from pregel.datasets.writers import check_output, write_table
from pregel.errors import InputError

KINDS = ("kronecker", "grid", "random")
_BYTES_AN_EDGE = 48


def generate(
    kind: str,
    size: int,
    path: str | os.PathLike[str] | None = None,
    *,
    degree: int = 16,
    weights: bool = False,
    seed: int = 0,
) -> dict[str, NDArray[np.int64]]:
    """The columns `source`, `target` and, if asked for, `weight` (1 to 255); also written to `path`, if given.

    - `kronecker`: Graph500's skewed graph on 2**size possible vertices, from `degree` draws for each.
    - `grid`: a size x size lattice, with each edge in both directions.
    - `random`: `size` possible vertices and `degree` edges for each, or all that there can be, chosen uniformly.
    """
    kind = "kronecker" if kind == "kron" else kind
    if kind not in KINDS:
        raise InputError(f"there is no generator {kind!r}; the generators are {', '.join(KINDS)}")
    if size < 1 or degree < 1 or seed < 0:
        raise InputError("the size and the degree must be at least 1, and the seed at least 0")
    count = {"kronecker": 2 ** min(size, 64), "grid": size * size, "random": size}[kind]
    if count > MOST_VERTICES:
        meaning = ", since it stands for 2**size of them" if kind == "kronecker" else ""
        raise InputError(f"a {kind} graph of size {size:,} is past the limit of {MOST_VERTICES:,} vertices{meaning}")
    edges = {"kronecker": count * degree, "grid": count * 4, "random": count * min(degree, count - 1)}[kind]
    check_fits(f"a {kind} graph of size {size:,}", edges * _BYTES_AN_EDGE)
    if path is not None:
        check_output(path)
    random = np.random.default_rng(seed)
    if kind == "kronecker":
        sources, targets = _kronecker(size, edges, random)
    else:
        sources, targets = _grid(size) if kind == "grid" else _uniform(size, edges, random)
    columns = {"source": sources, "target": targets}
    if weights:
        columns["weight"] = random.integers(1, 256, len(sources))
    if path is not None:
        write_table(columns, path)
    return columns


def _kronecker(scale: int, draws: int, random: np.random.Generator) -> tuple[Any, Any]:
    # Each level picks a quadrant of the matrix; a key holds the row's bits above the column's.
    quadrants = np.repeat([0, 1, 1 << scale, (1 << scale) + 1], [57, 19, 19, 5])
    keys = np.zeros(draws, np.int64)
    for start in range(0, draws, 1 << 16):
        part = keys[start : start + (1 << 16)]
        for _ in range(scale):
            part <<= 1
            part |= quadrants.take(random.integers(0, 100, len(part), np.uint8))
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) != 0]
    random.shuffle(keys)
    rows, columns = np.divmod(keys, 1 << scale)
    names, keep = random.permutation(1 << scale), rows != columns  # so that an id says nothing about a degree
    return names[rows[keep]], names[columns[keep]]


def _grid(side: int) -> tuple[Any, Any]:
    cells = np.arange(side * side)
    left, above = cells[cells % side != side - 1], cells[:-side]
    return np.concatenate([left, above, left + 1, above + side]), np.concatenate([left + 1, above + side, left, above])


def _uniform(count: int, edges: int, random: np.random.Generator) -> tuple[Any, Any]:
    sources, others = np.divmod(random.choice(count * (count - 1), edges, replace=False), max(count - 1, 1))
    return sources, others + (others >= sources)

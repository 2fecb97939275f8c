"""Read a source into plain Python values, by the rules that the engine applies to chunks."""

import pickle
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pregel.datasets import ReadOptions, Source, plan


@dataclass
class Loaded:
    source: Source
    edges: list
    vertices: set
    attributes: dict

    @property
    def pairs(self):
        return [edge[:2] for edge in self.edges]


def load(graph, **options):
    with tempfile.TemporaryDirectory() as scratch:
        source = plan(graph, ReadOptions(**options), lambda: Path(scratch))
        chunks = [chunk for split in source.splits for chunk in pickle.loads(pickle.dumps(split)).chunks()]
    columns = [column for chunk in chunks for column in (chunk.sources, chunk.targets, chunk.vertices)]
    text = any(not isinstance(column, np.ndarray) for column in columns)

    def values(column):
        return [str(value) if text else value for value in column.tolist()]

    edges, vertices, attributes = [], set(), {}
    for chunk in chunks:
        if len(chunk.sources):
            assert (chunk.weights is None) == (source.weights == "none")
        weights = [] if chunk.weights is None else [chunk.weights.tolist()]
        edges += zip(values(chunk.sources), values(chunk.targets), *weights, strict=True)
        vertices.update(values(chunk.sources), values(chunk.targets), values(chunk.vertices))
        for name, column in chunk.attributes.items():
            attributes.setdefault(name, {}).update(zip(values(chunk.vertices), column, strict=True))
    return Loaded(source, edges, vertices, attributes)


def save(folder, content, name="g.txt"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path

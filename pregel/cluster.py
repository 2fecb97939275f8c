"""Workers that stay alive between runs, and the graphs that they hold."""

import time
import weakref
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from itertools import count
from math import isqrt
from typing import Any, Self, TypeVar

from pregel import datasets
from pregel.datasets.source import Source
from pregel.graph import Graph
from pregel.graphs import loading, store
from pregel.graphs.ids import IdTable
from pregel.progress import Progress, ignore
from pregel.transport import Group, Listener, usable_cores

T = TypeVar("T")


class Cluster:
    """Worker processes; by default one for each usable core. `workers=0` uses the calling process."""

    def __init__(self, workers: int | None = None) -> None:
        self.group = Group(usable_cores() if workers is None else workers)
        self._first_group = self.group  # its folder holds inputs that had to be copied
        self._may_grow = False
        self._keys = count()
        self._unused: list[int] = []

    @classmethod
    def sized_by_input(cls) -> Self:
        """One worker, or more if the first graph that it loads is large enough to repay starting them."""
        cluster = cls(1)
        cluster._may_grow = True
        return cluster

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.group.close()
        self._first_group.close()

    def load(self, data: Any, *, progress: Progress | None = None, **options: Any) -> Graph:
        """Read a graph now, with the options of `Graph.read`. Runs on the result pay for no more loading."""
        started = time.perf_counter()
        graph = copy(Graph(data, **options))
        source = datasets.plan(graph.data, graph.options, lambda: self._first_group.folder)
        if self._may_grow:
            self._may_grow = False
            workers = min(usable_cores(), 1 + isqrt(sum(split.size for split in source.splits) >> 19))
            if workers > 1:
                self.group.stop()
                self.group = Group(workers)
        graph._loaded = LoadedGraph(self, source, graph._views, progress or ignore)
        graph._loaded.seconds = time.perf_counter() - started
        return graph


class LoadedGraph:
    """The caller's handle on a graph's partitions. It holds the ids, but no edges."""

    def __init__(self, cluster: Cluster, source: Source, views: frozenset[str], progress: Progress) -> None:
        self.cluster, self.source = cluster, source
        self.seconds = 0.0
        self._key = next(cluster._keys)
        self._base = self._form(views)  # views asked for before loading cost nothing extra
        self._generation: int | None = None
        self._descriptions: dict[store.Form, dict[str, Any]] = {}
        weakref.finalize(self, cluster._unused.append, self._key)
        self.ids = self._load(progress)

    def call(
        self, views: frozenset[str], function: Callable[..., T], *arguments: Any, listener: Listener | None = None
    ) -> list[T]:
        """Run `function(comm, partition, *arguments)` on every worker. If they were restarted, load again first."""
        if self._generation != self.cluster.group.generation:
            self._load(ignore)
        return self.cluster.group.call(
            store.apply, self._key, self._form(views), function, arguments, listener=listener
        )

    def describe(self, views: frozenset[str]) -> dict[str, Any]:
        form = self._form(views)
        if form not in self._descriptions:
            self._descriptions[form] = {
                "name": self.source.name,
                **self.call(views, store.describe)[0],
                "weights": self.source.weights,
                "details": dict(self.source.details),
            }
        return dict(self._descriptions[form])

    def degrees(self, views: frozenset[str]) -> dict[str, Any]:
        return self.call(views, store.degrees)[0]

    def _form(self, views: frozenset[str]) -> store.Form:
        dropped = "unweighted" in views or ("named weights" in views and self.source.weights != "named")
        return store.Form(
            self.source.directed and "undirected" not in views, self.source.weights != "none" and not dropped
        )

    def _load(self, progress: Progress) -> IdTable:
        group, source = self.cluster.group, self.source
        progress({"event": "loading", "name": source.name, "bytes": sum(split.size for split in source.splits)})
        outline = replace(
            source, splits=(), directed=self._base.directed, weights=source.weights if self._base.weighted else "none"
        )
        unused, self.cluster._unused[:] = list(self.cluster._unused), []
        ids, *_ = group.call(
            store.load,
            self._key,
            unused,
            outline,
            each=loading.deal(source.splits, group.size),
            listener=lambda rank, event: progress(event),
        )
        self._generation = group.generation
        return IdTable(ids)

"""The graphs that a worker keeps between calls, each in the forms that have been asked for."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pregel.datasets.source import Source, Split
from pregel.graphs import loading
from pregel.graphs.partition import Partition
from pregel.transport import Comm

T = TypeVar("T")


class Form(NamedTuple):
    directed: bool
    weighted: bool
    simple: bool = False


def load(comm: Comm, key: int, unused: list[int], source: Source, splits: Sequence[tuple[int, Split]]) -> Any:
    """Load a graph, after forgetting those that the caller no longer has. The first worker returns the ids."""
    for old in unused:
        comm.store.pop(("graph", old), None)
    partition = loading.load(comm, source, splits)
    comm.store["graph", key] = {Form(partition.directed, partition.weighted): partition}
    return None if comm.rank else partition.ids.array


def apply(comm: Comm, key: int, form: Form, function: Callable[..., T], arguments: Sequence[Any]) -> T:
    forms: dict[Form, Partition] = comm.store["graph", key]
    if (whole := form._replace(simple=False)) not in forms:
        partition = next(iter(forms.values()))
        partition = partition if form.weighted else partition.unweighted()
        forms[whole] = partition if form.directed else partition.undirected(comm)
    if form not in forms:
        forms[form] = forms[whole].simple()
    return function(comm, forms[form], *arguments)


def describe(comm: Comm, partition: Partition) -> dict[str, Any]:
    return partition.describe(comm)


def degrees(comm: Comm, partition: Partition) -> dict[str, Any]:
    """For each kind of degree: its maximum, and how many vertices have 0, 1, 2-3, 4-7 and so on."""
    sides = {"out": partition.out, "in": partition.inward(comm)} if partition.directed else {"all": partition.out}
    found = {}
    for name, edges in sides.items():
        degree = np.diff(edges.offsets)
        highest = max(comm.share(int(degree.max(initial=0))))
        counts = np.sum(comm.share(np.bincount(np.frexp(degree)[1], minlength=highest.bit_length() + 1)), axis=0)
        bins = [{"from": 1 << k >> 1, "to": (1 << k) - 1, "vertices": int(n)} for k, n in enumerate(counts)]
        found[name] = {"max": highest, "distribution": bins}
    return found

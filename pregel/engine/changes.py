"""Rebuilds a partition after vertices have changed the graph. It costs a pass over the partition's edges."""

import numpy as np
from numpy.typing import NDArray

from pregel.graphs.adjacency import LOW, Adjacency, join, pack
from pregel.graphs.ids import IdTable
from pregel.graphs.partition import Partition
from pregel.model.changes import Verdict


def change_graph(old: Partition, verdict: Verdict) -> tuple[Partition, NDArray[np.int64]]:
    """The new partition, and each old vertex's index in it (-1 if removed). No vertex moves to another worker."""
    ids, bounds, moved = old.ids, old.bounds, np.arange(len(old.ids))
    if verdict.removed_vertices or verdict.born:
        listed = old.ids.array.tolist()
        ids = IdTable.of([*(id for id in listed if id not in verdict.removed_vertices), *verdict.born])
        moved = np.array([-1 if id in verdict.removed_vertices else ids.positions[id] for id in listed], np.int64)
        inner = [ids.count_below(listed[bound]) if bound < len(listed) else len(ids) for bound in bounds[1:-1]]
        bounds = np.array([0, *inner, len(ids)], np.int64)
    owned = range(*bounds[old.rank : old.rank + 2].tolist())

    keys, weights = join(old.out.blocks(old.owned.start), old.weighted)
    cut = [old.ids.positions[source] << 32 | old.ids.positions[target] for source, target in verdict.removed_edges]
    sources, targets = moved[keys >> 32], moved[keys & LOW]
    kept = (sources >= 0) & (targets >= 0) & ~np.isin(keys, np.array(cut, np.int64))
    added = [edge for edge in verdict.added_edges if ids.positions[edge[0]] in owned]
    parts = [
        (pack(sources[kept], targets[kept]), None if weights is None else weights[kept]),
        (
            np.array([ids.positions[source] << 32 | ids.positions[target] for source, target, _ in added], np.int64),
            np.array([weight for _, _, weight in added], float),
        ),
    ]
    # As in a file: without weights a repeated edge is one edge, and with weights each is its own.
    multigraph = old.multigraph or old.weighted
    weighted = old.weighted or any(weight != 1.0 for _, _, weight in verdict.added_edges)
    out = Adjacency.build(join(parts, weighted), owned, len(ids), distinct=not multigraph)
    places = moved[old.owned]
    partition = Partition(ids, bounds, old.rank, out, True, multigraph, old.rows, {})
    return partition, np.where(places < 0, -1, places - owned.start)

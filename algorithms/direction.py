"""Some algorithms are about undirected graphs, while an edge list is directed unless it says otherwise."""

from typing import Any

import pregel


def ignore_direction_unless_asked(data: Any, directed: bool | None) -> tuple[pregel.Graph, bool]:
    """The graph to run on, and whether direction counts: only if `directed`, or else the graph's options, say so."""
    graph = pregel.Graph(data)
    directed = graph.options.directed is True if directed is None else directed
    return graph if directed else graph.undirected(), directed

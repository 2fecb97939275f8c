"""Graph algorithms, each a short program on the public API. The functions take `pregel.run`'s keywords too."""

from pregel.algorithms.pagerank import PageRank, pagerank

__all__ = ["PageRank", "pagerank"]

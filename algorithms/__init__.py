"""Graph algorithms, each a short program on the public API. The functions take `pregel.run`'s keywords too."""

from pregel.algorithms.bfs import BreadthFirst, bfs
from pregel.algorithms.components import SmallestLabel, UnionFind, components
from pregel.algorithms.dijkstra import Dijkstra
from pregel.algorithms.friends_of_friends import AdamicAdar, Jaccard, MutualFriends, friends_of_friends
from pregel.algorithms.k_core import KCore, k_core
from pregel.algorithms.label_propagation import Communities, DirectedCommunities, SynchronousLabels, label_propagation
from pregel.algorithms.pagerank import PageRank, pagerank
from pregel.algorithms.seeded_labels import DirectedSeededLabels, SeededLabels
from pregel.algorithms.shortest_paths import ShortestPaths, shortest_paths
from pregel.algorithms.strong_components import SmallestBothWays, StrongComponents
from pregel.algorithms.triangles import DirectedTriangles, Triangles, triangles

__all__ = [
    "AdamicAdar",
    "BreadthFirst",
    "Communities",
    "Dijkstra",
    "DirectedCommunities",
    "DirectedSeededLabels",
    "DirectedTriangles",
    "Jaccard",
    "KCore",
    "MutualFriends",
    "PageRank",
    "SeededLabels",
    "ShortestPaths",
    "SmallestBothWays",
    "SmallestLabel",
    "StrongComponents",
    "SynchronousLabels",
    "Triangles",
    "UnionFind",
    "bfs",
    "components",
    "friends_of_friends",
    "k_core",
    "label_propagation",
    "pagerank",
    "shortest_paths",
    "triangles",
]

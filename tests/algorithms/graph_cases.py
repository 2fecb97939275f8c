"""Seeded graphs with all that real files have: loops, repeats, isolated vertices, and no edges at all."""

import random

import networkx as nx
import pytest

SEEDS = range(30)
every_seed = pytest.mark.parametrize("seed", SEEDS)


def messy_graph(seed, weight=None):
    """Odd seeds give string ids. `weight` draws a weight from a `random.Random`."""
    chance = random.Random(seed)
    size = chance.choice([1, 2, 5, 12, 30])
    ids = chance.sample(range(-5, 200), size)
    ids = [f"v{id}" for id in ids] if seed % 2 else ids
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(ids)
    for _ in range(chance.choice([0, size, size, 2 * size, 5 * size])):
        graph.add_edge(chance.choice(ids), chance.choice(ids), **({"weight": weight(chance)} if weight else {}))
    return graph


def simple(graph, kind=nx.Graph):
    plain = kind()
    plain.add_nodes_from(graph)
    plain.add_edges_from((a, b) for a, b in graph.edges() if a != b)
    return plain


def read_snap(path, kind):
    return nx.read_edgelist(path, nodetype=int, create_using=kind)


def rows(result):
    """All of a result, down to the types and the last bits."""
    return repr({name: column.tolist() for name, column in result.table().items()})

"""LDBC Graphalytics' validation cases, and the figures that data sets publish."""

import json
from collections import Counter

import numpy as np
import pytest

import pregel
from pregel import algorithms

GRAPHALYTICS = {
    "bfs": (algorithms.bfs, "distance"),
    "sssp": (algorithms.shortest_paths, "distance"),
    "cdlp": (lambda graph, **options: algorithms.label_propagation(graph, synchronous=True, **options), "label"),
    "pr": (algorithms.pagerank, "rank"),
    "lcc": (algorithms.triangles, "clustering"),
    "wcc": (algorithms.components, "component"),
}
TOLERANCES = {"relative 1e-4": {"rel": 1e-4}, "absolute 1e-6": {"abs": 1e-6}, "exact": {"abs": 0}}


@pytest.mark.parametrize("mode", ["interpreted", "compiled"])
@pytest.mark.parametrize("number", range(24))
def test_graphalytics(corpus, number, mode):
    folder = corpus / "graphalytics"
    case = json.loads((folder / "params.json").read_text())["cases"][number]
    if case["format"] == "adjacency":
        graph = pregel.Graph.read(folder / case["input"], format="adjacency", directed=case["directed"])
    else:
        graph = pregel.Graph.read(folder / case["edges"], vertices=folder / case["vertices"], directed=case["directed"])
    function, column = GRAPHALYTICS[case["algorithm"]]
    found = function(graph, workers=0, mode=mode, **case["params"]).column(column)
    lines = map(str.split, (folder / case["expected"]).read_text().strip().splitlines())
    expected = {int(id): None if text in ("Infinity", str(2**63 - 1)) else float(text) for id, text in lines}
    if case["compare"] == "same partition":
        assert found == {id: min(other for other in expected if expected[other] == expected[id]) for id in expected}
    else:
        close = TOLERANCES[case["compare"]]
        assert found == {id: value and pytest.approx(value, **close) for id, value in expected.items()}


@pytest.mark.parametrize(
    ("name", "vertices", "edges", "weak", "strong", "triangles", "clustering"),
    [
        ("wiki-Vote", 7_115, 103_689, 7_066, 1_300, 608_389, 0.1409),
        ("facebook_combined", 4_039, 88_234, 4_039, None, 1_612_010, 0.6055),
        ("email-Eu-core", 1_005, 25_571, 986, 803, 105_461, 0.3994),
    ],
)
def test_snap_figures(corpus, clusters, name, vertices, edges, weak, strong, triangles, clustering):
    graph = clusters[1].load(corpus / f"snap/{name}.txt", directed=strong is not None)
    assert (graph.info()["vertices"], graph.info()["edges"]) == (vertices, edges)
    assert max(Counter(algorithms.components(graph).values.values()).values()) == weak
    assert max(Counter(algorithms.components(graph, strong=True).values.values()).values()) == (strong or weak)
    result = algorithms.triangles(graph, directed=False)
    assert result.array("triangles").sum() == 3 * triangles
    assert round(result.array("clustering").mean(), 4) == clustering


@pytest.mark.parametrize(("name", "clustering"), [("tech-RL-caida", 0.158173), ("socfb-Northwestern25", 0.237991)])
def test_published_clustering(corpus, name, clustering):
    result = algorithms.triangles(corpus / f"large/{name}.edges.gz", workers=0)
    assert result.array("clustering").mean() == pytest.approx(clustering, abs=1e-6)


def test_world_highways(corpus, clusters):
    from scipy.sparse import csgraph, csr_array

    path = corpus / "large/world_highways.tsv.gz"
    roads = clusters[1].load(path)
    for strong in (False, True):
        assert len(set(algorithms.components(roads, strong).values.values())) == 1_198
    depths = [depth for depth in algorithms.bfs(roads, 0).values.values() if depth is not None]
    assert (len(depths), max(depths)) == (328_167, 691)
    sources, targets, lengths = np.loadtxt(path, skiprows=1, unpack=True)
    expected = csgraph.dijkstra(csr_array((lengths, (sources.astype(np.int32), targets.astype(np.int32)))), indices=0)
    found = algorithms.shortest_paths(roads, 0)
    assert found.array("distance").tolist() == [None if km == np.inf else km for km in expected[found.ids].tolist()]


def test_giraph_distances(corpus):
    lines = map(str.split, (corpus / "formats/tiny_graph.sssp-from-1.txt").read_text().strip().splitlines())
    expected = {int(id): float(distance) for id, distance in lines}
    assert algorithms.shortest_paths(corpus / "formats/tiny_graph.txt", 1, workers=0).values == expected

"""Vertex programs on the MapReduce engine, against their oracles and against the BSP engine."""

import os
import shutil
import signal
from pathlib import Path

import networkx as nx
import pytest
from programs import CASES, SearchTree, SmallestLabel, TextbookPageRank, fingerprint, make_graph

import pregel
from pregel.algorithms import pagerank
from pregel.mapreduce import vertex_files


def cut_small_graphs_too(comm):
    vertex_files.default_partitions = lambda size: 4


@pytest.fixture(scope="module")
def cluster():
    """Workers that cut any graph into four parts, so that its records really are shuffled."""
    with pregel.Cluster(3) as cluster:
        cluster.group.call(cut_small_graphs_too)
        yield cluster


def on_both(cls, graph, rounds_alike=True, **options):
    bsp = pregel.run(cls, graph, mode="interpreted", **options)
    jobs = pregel.run(cls, graph, engine="mapreduce", **options)
    assert fingerprint(jobs) == fingerprint(bsp) or not rounds_alike
    for figure in ("active", "messages"):
        assert [step[figure] for step in jobs.stats["steps"]] == [step[figure] for step in bsp.stats["steps"]]
    return jobs, bsp


@pytest.mark.parametrize(("number", "case"), list(enumerate(CASES)), ids=[case.name for case in CASES])
def test_the_suite_gives_the_same_answers(cluster, number, case):
    graph = case.graph(string_ids=number % 2)
    adds_floats = case.name == "Hits"
    result, _ = on_both(case.cls, cluster.load(graph), not adds_floats, params=case.params(graph))
    case.check(graph, result)


class Upheaval(pregel.Vertex):
    """Does everything at random, and writes down all that it sees."""

    weights = (1.0,)
    on_missing = "create"
    aggregators = {"order": pregel.Aggregator(lambda ids, id: [*ids, id], [])}

    def __init__(self):
        self.value = [("born", self.superstep)]

    def compute(self, messages):
        self.value.append((self.num_vertices, list(messages), self.edges, self.in_edges, self.aggregated("order")[-3:]))
        self.aggregate("order", self.id)
        for _ in range(3 if self.superstep < 5 else 0):
            other = self.random.choice([*self.neighbors, self.random.randrange(-9, 70), f"v{self.random.randrange(3)}"])
            self.random.choice(
                [
                    lambda other: self.send(other, [self.id]),
                    lambda other: self.send_to_neighbors(self.id),
                    lambda other: self.send_to_in_neighbors(b"back"),
                    lambda other: self.add_edge(other, self.random.choice(self.weights)),
                    self.remove_edge,
                    self.add_vertex,
                    lambda other: self.random() < 0.3 and self.remove(),
                ]
            )(other)
        if self.superstep > 4 or self.random() < 0.5:
            self.vote_to_halt()


class DroppingUpheaval(Upheaval):
    on_missing = "drop"

    def combiner(a, b):  # associative, but the order shows
        return (*(a if type(a) is tuple else [a]), *(b if type(b) is tuple else [b]))


@pytest.mark.parametrize("cls", [Upheaval, DroppingUpheaval])
@pytest.mark.parametrize("kind", ["directed", "undirected"])
@pytest.mark.parametrize("seed", range(3))
def test_changes_to_the_graph_have_the_same_effect(cluster, cls, kind, seed):
    graph = cluster.load(make_graph(kind, False, vertices=20, edges=40), weighted=seed == 2)
    result, _ = on_both(cls, graph, seed=seed, params={"weights": (1.0, 1.0, 2.5) if seed else (1.0,)})
    assert any(seen[0] != ("born", 0) for seen in result.values.values())


def test_removing_every_vertex_leaves_an_empty_result(cluster):
    class Vanish(pregel.Vertex):
        def compute(self, messages):
            self.send_to_neighbors(1)
            self.remove()

    assert on_both(Vanish, cluster.load([(1, 2), (2, 3)]))[0].values == {}


def test_state_may_refer_to_its_own_vertex(cluster):
    class Machine(pregel.Vertex):
        def compute(self, messages):
            vars(self).get("next", self.speak)(messages)

        def speak(self, messages):
            self.send_to_neighbors(self.id)
            self.add_edge(1)
            self.next = self.listen

        def listen(self, messages):
            self.value = list(messages)
            self.vote_to_halt()

    result = pregel.run(Machine, cluster.load([(1, 2), (2, 3)]), engine="mapreduce", max_supersteps=3)
    assert result.values == {1: [], 2: [1], 3: [2]}


def sources_of(vertex):
    try:
        return [edge.source for edge in vertex.in_edges]
    except Exception:
        return "swallowed"


def test_incoming_edges_are_there_even_if_only_a_helper_names_them(cluster):
    class Late(pregel.Vertex):
        def compute(self, messages):
            if self.superstep == 2:
                self.value = sources_of(self)
                self.vote_to_halt()

    assert on_both(Late, cluster.load([(1, 2), (3, 2)]))[0].values == {1: [], 2: [1, 3], 3: []}


def test_starting_values_and_ids_of_any_type(cluster):
    class Pass(pregel.Vertex):
        def compute(self, messages):
            if self.superstep == 0:
                self.send_to_neighbors(self.value)
            self.heard = list(messages)
            self.vote_to_halt()

    graph = nx.DiGraph([((0, 1), "a"), (2.5, "a"), ("a", frozenset({1}))])
    graph.nodes[2.5]["value"] = [7]
    assert on_both(Pass, cluster.load(graph))[0].column("heard")["a"] == [[7], None]
    assert on_both(Pass, cluster.load(graph), initial={"value": {(0, 1): 3}})[0].column("heard")["a"] == [None, 3]


def test_the_trace_the_cap_and_the_statistics_match(cluster):
    graph, events = cluster.load(make_graph("undirected", False, edges=400)), []
    with pytest.warns(pregel.PregelWarning, match="max_supersteps=3"):
        jobs, bsp = on_both(SearchTree, graph, trace=9, max_supersteps=3, progress=events.append)
    traces = [event["text"] for event in events if event["event"] == "trace"]
    assert traces[: len(traces) // 2] == traces[len(traces) // 2 :] and traces[-1].count("Hop(") > 2
    assert (jobs.stats["engine"], jobs.mode, jobs.halted) == ("mapreduce", "interpreted", False)
    assert jobs.stats.keys() == bsp.stats.keys() and jobs.stats["seconds"].keys() == bsp.stats["seconds"].keys()
    assert jobs.stats["steps"][0].keys() >= bsp.stats["steps"][0].keys()


def test_every_job_moves_the_whole_graph_and_the_combiner_thins_the_messages(cluster):
    steps = pagerank(cluster.load(nx.complete_graph(30)), iterations=2, engine="mapreduce").stats["steps"]
    assert [(step["messages"], step["records_shuffled"]) for step in steps] == [(870, 30 + 4 * 30)] * 3
    assert all(min(step["bytes_read"], step["bytes_written"]) > step["bytes_shuffled"] > 870 for step in steps)


def test_a_combiner_rounds_alike_on_any_number_of_workers():
    graph = nx.gnm_random_graph(700, 6000, seed=1)
    results = [pagerank(graph, iterations=3, engine="mapreduce", workers=workers) for workers in (0, 2)]
    assert results[0].values == results[1].values
    assert results[0].stats["steps"][0]["records_shuffled"] > 2 * 700, "several map tasks combined"
    assert results[0].values == pytest.approx(
        pagerank(graph, iterations=3, workers=0, mode="interpreted").values, 1e-12
    )


class Faulty(pregel.Vertex):
    fault = None

    def combiner(a, b):
        return a + b

    def compute(self, messages):
        if self.id == 3 and self.superstep == 0:
            self.fault(self)
        self.vote_to_halt()


@pytest.mark.parametrize(
    "fault",
    [
        lambda vertex: 1 / 0,
        lambda vertex: vertex.send(99, 1),
        lambda vertex: vertex.send([1], 1),
        lambda vertex: vertex.add_edge(99),
        lambda vertex: (vertex.send(1, 1), vertex.send(1, "a")),
    ],
)
def test_errors_read_the_same(cluster, fault):
    graph, said = cluster.load([(1, 2), (2, 3)]), []
    for engine in ("bsp", "mapreduce"):
        with pytest.raises(pregel.ProgramError) as caught:
            pregel.run(Faulty, graph, {"fault": fault}, engine=engine, mode="interpreted")
        said.append(str(caught.value))
    assert said[0] == said[1]


def test_a_run_leaves_no_files_on_its_workers(cluster):
    pregel.run(SmallestLabel, cluster.load([(1, 2)]), engine="mapreduce")
    assert cluster.group.call(lambda comm: [path for path in comm.folder.rglob("*") if path.is_file()]) == [[], [], []]


class Fragile(TextbookPageRank):
    marker = scratch = None

    def compute(self, messages):
        if self.superstep == 3 and self.id == 30 and not Path(self.marker).exists():
            Path(self.marker).touch()
            for folder in self.scratch or ():
                shutil.rmtree(folder)
            os.kill(os.getpid(), signal.SIGKILL)
        super().compute(messages)


@pytest.mark.parametrize("disks_lost", [False, True])
def test_a_killed_worker_changes_nothing(tmp_path, disks_lost):
    graph, events = make_graph("directed", False), []
    with pregel.Cluster(2) as cluster:
        params = {"marker": tmp_path / "died", "scratch": disks_lost and cluster.group.call(lambda comm: comm.folder)}
        result = pregel.run(Fragile, cluster.load(graph), params, engine="mapreduce", progress=events.append)
    assert fingerprint(result) == fingerprint(pregel.run(TextbookPageRank, graph, workers=0, mode="interpreted"))
    assert "SIGKILL" in next(event["reason"] for event in events if event["event"] == "failure")
    assert sum(event["event"] == "running" for event in events) == 1 + disks_lost

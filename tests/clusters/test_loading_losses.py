"""Local workers that are lost while a graph loads, or between the runs on it."""

import os
import signal

import pytest
from cluster_jobs import GRAPH, HOPS, Hops, write_inputs

import pregel


def saboteur(cluster, events, times, number=signal.SIGKILL, then=lambda: None):
    """A progress listener that strikes a worker as each of the first loads begins."""

    def progress(event):
        events.append(event)
        if event["event"] == "loading" and sum(event["event"] == "loading" for event in events) <= times:
            os.kill(cluster.group.call(lambda comm: os.getpid())[1], number)
            then()

    return progress


@pytest.mark.parametrize(("number", "reason"), [(signal.SIGKILL, "died"), (signal.SIGSTOP, "stopped answering")])
def test_loading_survives(tmp_path, number, reason):
    events = []
    with pregel.Cluster(2, patience=0.3) as cluster:
        graph = cluster.load(write_inputs(tmp_path)[0], directed=False, progress=saboteur(cluster, events, 2, number))
        assert pregel.run(Hops, graph).values == HOPS
    assert [f"worker 1 {reason}" in event["reason"] for event in events if event["event"] == "failure"] == [True] * 2


def test_a_worker_that_keeps_dying_ends_the_load(tmp_path):
    with pregel.Cluster(2) as cluster, pytest.raises(pregel.WorkerError, match=r"gave up on .*edges.txt.*SIGKILL"):
        cluster.load(write_inputs(tmp_path)[0], progress=saboteur(cluster, [], 100))


def test_describing_survives(tmp_path):
    with pregel.Cluster(2) as cluster:
        graph = cluster.load(write_inputs(tmp_path)[0], directed=False)
        os.kill(cluster.group.pids[0], signal.SIGKILL)
        info = graph.info()
        assert info["edges"] == GRAPH.number_of_edges()
        os.kill(cluster.group.pids[1], signal.SIGKILL)
        assert graph.info() == info


@pytest.mark.parametrize("changed", ["edges.txt", "vertices.txt", "removed"])
def test_a_file_that_changed_is_not_loaded_again(tmp_path, changed):
    edges, vertices = tmp_path / "edges.txt", tmp_path / "vertices.txt"
    edges.write_text("0 1\n1 2\n")
    vertices.write_text("0\n1\n2\n")
    for file in (edges, vertices):
        os.utime(file, (0, 0))
    with pregel.Cluster(1) as cluster:
        graph = cluster.load(edges, vertices=vertices)
        if changed == "removed":
            edges.unlink()
        else:
            (tmp_path / changed).write_text((tmp_path / changed).read_text().replace("2", "3"))
        assert pregel.run(Hops, graph).values == {0: 0, 1: 1, 2: 2}
        os.kill(cluster.group.pids[0], signal.SIGKILL)
        with pytest.raises(pregel.InputError, match=r"\.txt has changed or gone"):
            pregel.run(Hops, graph)


def test_a_file_that_grew_during_a_lost_load_is_not_read_in_part(tmp_path):
    edges = tmp_path / "edges.txt"
    edges.write_text("0 1\n")
    with pregel.Cluster(2) as cluster, pytest.raises(pregel.InputError, match="has changed"):
        cluster.load(edges, progress=saboteur(cluster, [], 1, then=lambda: edges.write_text("0 1\n1 2\n")))

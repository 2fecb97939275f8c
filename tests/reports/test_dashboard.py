import http.client
import socket
import subprocess
import sys
from itertools import count
from urllib.parse import urlsplit

import psutil
import pytest

import pregel
from pregel.reports import pages, watch
from pregel.reports.recorder import Recorder

NASTY = "<img src=x onerror=window.hacked=1></pre></td><script>window.hacked=1</script>{{7*7}}"
PROGRAMS = f"""
import os, pathlib, signal, sys
import pregel
from pregel import mapreduce

def die_once():
    if not os.path.exists("died"):
        pathlib.Path("died").touch()
        os.kill(os.getpid(), signal.SIGKILL)

class Gated(pregel.Vertex):
    def compute(self, messages):
        if self.superstep == 3 and self.id == 1:
            die_once()
        self.send_to_neighbors(1)

    @classmethod
    def before_superstep(cls, master):
        if master.superstep == 5:
            sys.stdin.readline()
        if master.superstep == 7:
            master.halt()

class Failing(pregel.Vertex):
    def compute(self, messages):
        if self.superstep == 2:
            raise ValueError({NASTY!r})

class Counting(mapreduce.Job):
    def mapper(self, key, line):
        self.count(line)
        yield line, 1

    def reducer(self, key, values):
        die_once()
        yield key, sum(values)
"""


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "mine.py").write_text(PROGRAMS)
    (tmp_path / "edges.txt").write_text("1 2\n2 3\n3 1\n")
    (tmp_path / "lines.txt").write_text(f"{NASTY}\n" * 3)


def rows(page, table):
    return [row.locator("td").all_inner_texts() for row in page.locator(f"{table} tr:has(td)").all()]


def test_the_live_page_follows_a_run_to_its_end_and_the_report_keeps_it(tmp_path, visit):
    command = [sys.executable, "-m", "pregel", "run", "mine.py:Gated", "edges.txt", "--workers", "2"]
    options = ["--checkpoint-every", "2", "--dashboard", "--report", "run.html", "-o", "out.tsv"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, *options], cwd=tmp_path, text=True, **pipes) as process:
        url = process.stderr.readline().split()[-1]
        page = visit(url)
        page.wait_for_selector("#failures td:has-text('SIGKILL')")
        page.wait_for_selector("#checkpoints tr:nth-child(2)")
        assert page.locator("#state").inner_text() == "running"
        listening = [c.laddr for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"]
        assert listening == [("127.0.0.1", urlsplit(url).port)]
        process.stdin.close()
        page.wait_for_selector("#state.finished")
        live = rows(page, "#supersteps")
        assert "recovered from 1 failure" in process.stderr.read()
    assert process.returncode == 0
    assert [row[:3] for row in live] == [[str(number), "3", "3"] for number in range(7)]

    page = visit((tmp_path / "run.html").as_uri())
    assert rows(page, "#supersteps") == live and page.locator("svg").count() == 6
    assert [row[0] for row in rows(page, "#checkpoints")] == ["2", "4", "6"]
    assert [row[4].endswith(" MB") for row in rows(page, "#workers")] == [True, True]
    assert not page.locator("script").count()


def test_a_job_shows_its_tasks_counters_and_failures(cli, tmp_path, visit):
    cli("mapreduce", "mine.py:Counting", "lines.txt", "--workers", 2, "--report", "job.html")
    page = visit((tmp_path / "job.html").as_uri())
    assert rows(page, "#phases") == [["Counting", phase, "", "1 of 1"] for phase in ("map", "reduce")]
    assert rows(page, "#counters") == [[NASTY, "3"]]
    assert "SIGKILL" in rows(page, "#failures")[0][1]
    assert rows(page, "#jobs")[0][2:5] == ["3", "3", "1"]


def test_streaming_and_the_mapreduce_engine_have_reports_too(cli, tmp_path):
    cli("streaming", "-input", "lines.txt", "-output", "out", "-reducer", "cat", "--report", "a.html", "--workers", 0)
    assert (tmp_path / "a.html").read_text().count("<td>1 of 1</td>") == 2
    cli("pagerank", "edges.txt", "--iterations", 1, "--engine", "mapreduce", "--report", "b.html", "--workers", 0)
    assert "PageRank, superstep 1" in (page := (tmp_path / "b.html").read_text()) and page.count("<svg") == 6


def test_a_failed_run_leaves_its_report_and_a_refused_one_leaves_none(cli, tmp_path, visit):
    cli("pagerank", "absent.txt", "--report", "run.html", ok=False)
    assert not (tmp_path / "run.html").exists()
    cli("run", "mine.py:Failing", "edges.txt", "--report", "run.html", "--workers", 0, ok=False)
    page = visit((tmp_path / "run.html").as_uri())
    assert page.locator("#state").inner_text() == "failed"
    assert f"superstep 2: ValueError: {NASTY}" in page.locator("#error").inner_text()


def test_text_that_arrives_while_the_page_is_open_stays_text(visit):
    with watch(dashboard=True) as progress:
        page = visit(progress.url)
        progress({"event": "loading", "name": NASTY + "\udcff", "bytes": 2000})
        progress({"event": "read", "bytes": 500})
        page.wait_for_selector("text=500 B of 2 kB read")
        assert page.locator("header p").inner_text().startswith(NASTY)


def test_the_server_is_read_only_and_answers_only_to_its_own_name():
    def status(method="GET", path="/", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request(method, path, headers=headers)
        with connection.getresponse() as response:
            response.read()
        connection.close()
        return response.status

    with watch(dashboard=True) as progress:
        port = urlsplit(progress.url).port
        assert [status(Host=f"{name}:{port}") for name in ("localhost", "example.test", "localhost.test")] == [
            200,
            400,
            400,
        ]
        assert status(path="/refresh.js", Host="example.test") == 400
        assert [status(method) for method in ("POST", "PUT", "DELETE")] == [405] * 3
        assert status(path="/templates/base.html") == 404
        with pytest.raises(pregel.InputError, match=f"cannot use port {port}"), watch(dashboard=True, port=port):
            pass
        progress.finish()
        assert status() == 200
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_a_job_that_starts_again_counts_once_and_waiting_is_the_rest_of_the_time():
    recorder, task = Recorder(count().__next__), {"event": "tasks", "job": "J", "phase": "map", "total": 1}
    recorder({"event": "running", "program": "J", "mode": "interpreted", "workers": 2})
    for memory in (9, 5):
        recorder({**task, "done": 0})
        recorder({**task, "done": 1, "worker": 1, "seconds": 0.5, "memory": memory, "counters": {"lines": 4}})
    assert recorder.snapshot().counters == {"lines": 4}
    recorder({"event": "job", "counters": {"lines": 4}})
    idle, busy = recorder.snapshot().workers
    assert (idle.compute_seconds, idle.wait_seconds, busy.compute_seconds, busy.wait_seconds) == (0, 6, 1, 5)
    assert (busy.memory, busy.peak_memory) == (5, 9)


def test_the_page_of_a_long_run_stays_small():
    recorder = Recorder()
    recorder({"event": "running", "program": "Long", "mode": "compiled", "workers": 1})
    figures = dict.fromkeys(("active", "messages", "bytes_sent", "bytes_spilled", "seconds"), 1)
    by_worker = dict.fromkeys(("compute_seconds", "wait_seconds", "memory"), (1,))
    for superstep in range(20_000):
        recorder({"event": "superstep", "superstep": superstep, **figures, **by_worker})
    page = pages.run_page(record := recorder.snapshot(), pages.run_charts(record))
    assert len(page) < 300_000 and "the last 1,000 of 20,000" in page

"""Real workers that die or hang in the middle of a job."""

import os
import shutil
import signal
import threading
from collections import Counter
from pathlib import Path

import pytest

from pregel import mapreduce
from pregel.errors import WorkerLostError
from pregel.mapreduce import Pipeline, worker

PAIRS = [(number, number) for number in range(12)]
EXPECTED = [(key, sum(range(key, 12, 6))) for key in range(6)]


def first_time(folder):
    try:
        Path(folder, "happened").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


class Mishap(mapreduce.Job):
    """Sums by remainder, one record to a task. At the step `at`, the first attempt dies or hangs."""

    split_bytes, partitions = 1, 6
    folder = at = how = None

    def step(self, name):
        self.count("steps")
        with open(f"{self.folder}/log", "a") as log:
            log.write(f"{name}\n")
        if name == self.at and (self.how == "always dies" or first_time(self.folder)):
            if self.how == "hangs":
                threading.Event().wait()
            os.kill(os.getpid(), signal.SIGSTOP if self.how == "freezes" else signal.SIGKILL)

    def mapper(self, key, value):
        yield key % 6, value
        self.step(f"map {key}")

    def partitioner(self, key, partitions):
        return key

    def reducer(self, key, values):
        yield key, sum(values)
        self.step(f"reduce {key}")


@pytest.mark.parametrize(
    ("at", "how"),
    [("map 7", "dies"), ("reduce 3", "dies"), ("map 2", "hangs"), ("reduce 0", "hangs"), ("map 5", "freezes")],
)
def test_only_the_affected_task_runs_again(tmp_path, at, how):
    result = mapreduce.run(Mishap(folder=tmp_path, at=at, how=how), PAIRS, tmp_path / "out", workers=2)
    parts = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert parts == {"_SUCCESS": ""} | {f"part-{key:05}": f"{key}\t{total}\n" for key, total in EXPECTED}
    assert result.counters == {"steps": 18}
    assert (result.stats.restarts, result.stats.backups) == ((1, 0) if how == "dies" else (0, 1))
    assert [name for name, runs in Counter((tmp_path / "log").read_text().splitlines()).items() if runs > 1] == [at]


def test_a_worker_that_keeps_dying_ends_the_job_with_the_reason(tmp_path):
    with pytest.raises(WorkerLostError, match=r"died 4 times in map task 7 .*killed by SIGKILL"):
        mapreduce.run(Mishap(folder=tmp_path, at="map 7", how="always dies"), PAIRS, tmp_path / "out", workers=2)
    assert not (tmp_path / "out").exists()


def die_in_the_next_transfer(comm, folder):
    def chunks(*arguments, original=worker._chunks):
        yield from original(*arguments)
        if first_time(folder):
            os.kill(os.getpid(), signal.SIGKILL)

    worker._chunks = chunks


def test_a_death_in_the_shuffle_or_between_jobs_loses_no_task(tmp_path):
    with Pipeline(2) as pipeline:
        pipeline.group.call(die_in_the_next_transfer, tmp_path)
        first = pipeline.run(Mishap(folder=tmp_path), PAIRS)
        assert (first.stats.restarts, first.stats.attempts) == (1, 18)
        os.kill(pipeline.group.pids[0], signal.SIGKILL)
        second = pipeline.run(mapreduce.Sort, first)
        os.kill(pipeline.group.pids[1], signal.SIGKILL)
        assert list(second) == EXPECTED


def lose_a_disk(pipeline, rank):
    shutil.rmtree(pipeline.group.call(lambda comm: comm.folder)[rank])
    pipeline.group.stop()


class Double(mapreduce.Job):
    partitions = 3

    def reducer(self, key, values):
        yield key, 2 * sum(values)


def test_results_that_were_lost_with_a_disk_are_made_again(tmp_path):
    with Pipeline(2) as pipeline:
        doubled = pipeline.run([Mishap(folder=tmp_path), Double, Double], PAIRS)
        lose_a_disk(pipeline, 0)
        joined = pipeline.run(Double, [doubled, doubled])
        lose_a_disk(pipeline, 1)
        assert list(joined) == [(key, 16 * total) for key, total in EXPECTED]
        assert list(doubled) == [(key, 4 * total) for key, total in EXPECTED]
        assert len(pipeline.history) == 4


@pytest.mark.parametrize("phase", ["map", "reduce"])
def test_a_job_whose_shuffle_was_lost_with_a_disk_starts_again(tmp_path, phase):
    def sabotage(event):
        if (event.get("phase"), event.get("done")) == (phase, 4) and first_time(tmp_path):
            for pid, folder in zip(pipeline.group.pids, folders, strict=True):
                os.kill(pid, signal.SIGKILL)
                folder.rename(tmp_path / folder.name)

    with Pipeline(2, progress=sabotage) as pipeline:
        folders = pipeline.group.call(lambda comm: comm.folder)
        result = pipeline.run(Mishap(folder=tmp_path), PAIRS, tmp_path / "out")
    assert [(tmp_path / f"out/part-{key:05}").read_text() for key in range(6)] == [f"{k}\t{n}\n" for k, n in EXPECTED]
    assert result.counters == {"steps": 18} and result.stats.attempts > 18 and result.stats.restarts == 1

"""The scheduling protocol without sockets, under seeded orders of events, delays and deaths."""

import random
from collections import Counter

import pytest

from pregel.errors import WorkerLostError
from pregel.mapreduce.records import Piece
from pregel.mapreduce.schedule import Run, Scheduler, Transfer
from pregel.mapreduce.task import Outcome, Task


def simulate(rng, workers, deaths):
    """Run a reduce phase in which a few attempts never end. Returns the scheduler and the attempts at each task."""
    tasks = [
        Task("reduce", index, 10, [Piece(rng.randrange(workers), f"map-{n}", index, 1, 1, None) for n in range(3)])
        for index in range(rng.randint(4, 12))
    ]
    disks = {(p.holder, p.file, p.offset): (task.index, n) for task in tasks for n, p in enumerate(task.pieces)}
    scheduler, attempts = Scheduler(tasks, workers, "shuffle", backups=True), Counter()
    hangs = {rng.randrange(len(tasks))} if workers > 1 else set()
    now, running, moving, dead, done = 0.0, {}, {}, set(), set()
    while len(done) < workers:
        now += rng.random() / 20
        assert now < 1000, "the phase hangs"
        if deaths and rng.random() < 0.02:
            dead, deaths = dead | {rng.randrange(workers)}, deaths - 1
        if scheduler.overdue(dead, now):
            if scheduler.over:
                break
            scheduler.restart("killed")
            running, moving, dead, done = {}, {}, set(), set()
        worker = rng.randrange(workers)
        if worker in dead | done | moving.keys():
            continue
        report = "busy" if worker in running else "idle"
        if worker in running and running[worker][0] <= now:
            report = Outcome(running.pop(worker)[1], None, Counter(), Counter())
        order = scheduler.order(worker, report, now)
        if isinstance(order, Run):
            task = order.task
            assert worker not in running and task.index not in scheduler.committed
            assert [disks[worker, p.file, p.offset] for p in task.pieces] == [(task.index, n) for n in range(3)]
            attempts[task.index] += 1
            running[worker] = (now + (1e9 if task.index in hangs else rng.random()), order.attempt)
            hangs.discard(task.index)
        elif isinstance(order, Transfer):
            moving[worker] = order.moves
            if len(moving) == workers and not dead:
                for piece, copy in {move for moves in moving.values() for move in moves}:
                    assert (piece, copy) in moving[piece.holder] and (piece, copy) in moving[copy.holder]
                    assert (copy.holder, copy.file, copy.offset) not in disks
                    disks[copy.holder, copy.file, copy.offset] = disks[piece.holder, piece.file, piece.offset]
                moving = {}
        elif order == "done" and report != "busy":
            done.add(worker)
    return scheduler, attempts


@pytest.mark.parametrize("workers", [1, 2, 3, 5])
@pytest.mark.parametrize("deaths", [0, 3])
def test_every_task_is_committed_once_and_runs_only_where_its_pieces_are(workers, deaths):
    for seed in range(40):
        scheduler, attempts = simulate(random.Random(seed), workers, deaths)
        assert sorted(scheduler.committed) == list(range(len(scheduler.tasks)))
        if not deaths:
            assert attempts.total() == len(scheduler.tasks) + (workers > 1)


def two_tasks(backups, sizes=(10, 10)):
    scheduler = Scheduler([Task("map", index, size) for index, size in enumerate(sizes)], 2, "shuffle", backups)
    scheduler.order(0, "idle", 0)
    scheduler.order(1, "idle", 0)
    assert scheduler.order(0, Outcome("quick", None, Counter(), Counter()), 1) == "wait"
    return scheduler


def test_the_first_attempt_to_finish_is_the_one_that_counts():
    scheduler = two_tasks(backups=True)
    assert scheduler.order(0, "idle", 4).task.index == 1
    scheduler.order(0, Outcome("backup", None, Counter(), Counter()), 5)
    scheduler.order(1, Outcome("late", None, Counter(), Counter()), 5)
    assert scheduler.committed[1].attempt == "backup"


def test_no_backup_for_a_task_that_is_merely_large_or_for_a_job_that_forbids_them():
    assert two_tasks(backups=True, sizes=(10, 1000)).order(0, "idle", 100) == "wait"
    assert two_tasks(backups=False).order(0, "idle", 100) == "wait"


def test_workers_that_cannot_start_are_not_tried_for_ever():
    scheduler = Scheduler([Task("map", 0, 1)], 1, "shuffle", True)
    with pytest.raises(WorkerLostError, match="4 times between tasks; last, no memory"):
        for _ in range(4):
            scheduler.restart("no memory")

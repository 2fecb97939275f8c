"""The caller's side: jobs, one after another, on one group of workers."""

import os
import tempfile
import time
import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pregel.errors import InputError, PregelError, ProgramError, WorkerError, WorkerLostError
from pregel.mapreduce import worker
from pregel.mapreduce.inputs import default_partitions, map_tasks, resolve
from pregel.mapreduce.job import Job, JobLike, check_job, check_params, class_of, parameters
from pregel.mapreduce.output import OutputFolder
from pregel.mapreduce.perform import Code, JobProgram
from pregel.mapreduce.records import Piece, Spooled
from pregel.mapreduce.result import Result, Stats
from pregel.mapreduce.schedule import MOST_DEATHS, Scheduler
from pregel.mapreduce.task import Outcome, Plan, Program, Task
from pregel.memory import SpillFile, budget
from pregel.progress import Progress, ignore
from pregel.transport import Bundle, Group, usable_cores

Location = str | os.PathLike[str]


class Pipeline:
    """Runs jobs on one set of workers. Their results stay on the workers' disks for the jobs that follow."""

    def __init__(
        self,
        workers: int | None = None,
        memory: int | str | None = None,
        cluster: Any = None,
        progress: Progress = ignore,
    ) -> None:
        if cluster is not None and workers is not None:
            raise InputError("give workers or a cluster, not both")
        self.closed = False
        self.history: list[Stats] = []
        """The statistics of every job so far."""
        self._borrowed = cluster is not None
        self._memory = None if memory is None else budget(memory, 1)
        self._progress = progress
        self._folders: set[str] = set()  # on the workers
        self._unused: list[str] = []
        self._group: Group | None = cluster.group if self._borrowed else None if workers is None else Group(workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def group(self) -> Group:
        assert self._group, "the workers start with the first job"
        return self._group

    def close(self) -> None:
        if self._group and not self._borrowed:
            self._group.close()
        elif self._group and not self.closed:
            self._unused += self._folders
            self._sweep()
        self.closed = True

    def run(
        self,
        job: JobLike | Sequence[JobLike],
        inputs: Any,
        output: Location | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> Result:
        """Run a job, or a list of jobs of which each reads the result of the one before."""
        jobs: list[JobLike] = list(job) if isinstance(job, Sequence) and not isinstance(job, str) else [job]
        params = dict(params or {})
        if not jobs:
            raise InputError("the list of jobs is empty")
        check_params(jobs, params)
        own = [{name: params[name] for name in parameters(job) & params.keys()} for job in jobs]
        for step in zip(jobs, own, strict=True):
            check_job(*step)
        folder = None if output is None else OutputFolder.at(output)
        if folder:
            folder.check()
        for number, step in enumerate(zip(jobs, own, strict=True), 1):
            inputs = result = self._run_job(*step, inputs, folder if number == len(jobs) else None)
        result.history = self.history[-len(jobs) :]
        return result

    def repeat(
        self,
        job: JobLike | Sequence[JobLike],
        inputs: Any,
        until: Callable[[Counter[str]], bool],
        params: Mapping[str, Any] | None = None,
        max_rounds: int | None = None,
    ) -> Result:
        """Run a job, or a list of them, on its own result until `until` is true of a round's counters."""
        start, rounds = len(self.history), 0
        while True:
            inputs = result = self.run(job, inputs, params=params)
            rounds, counters = rounds + 1, Counter[str]()
            for stats in result.history:
                counters.update(stats.counters)
            if until(counters):
                result.history = self.history[start:]
                return result
            if max_rounds is not None and rounds >= max_rounds:
                raise ProgramError(f"`until` was still false after {rounds} rounds; the last counted {dict(counters)}")

    def _run_job(self, job: JobLike, params: Mapping[str, Any], inputs: Any, output: OutputFolder | None) -> Result:
        started, id = time.perf_counter(), new_id()
        setting = {name: params.get(name, getattr(job, name)) for name in parameters(Job)}
        found = resolve(inputs, self)
        earlier = {given.id: given.codec for _, given in found if isinstance(given, Result)}
        code: Code = Bundle((job, params, [cls for codec in earlier.values() for cls in codec.classes]))
        tasks = map_tasks(found, code, setting["split_bytes"], setting["encoding"])
        partitions = setting["partitions"] or default_partitions(sum(task.size for task in tasks))
        program = JobProgram(class_of(job).__name__, setting["backups"], {**earlier, id: code})
        return self.execute(id, program, tasks, partitions if job.reducer else 0, output, code, started)

    def execute(
        self,
        id: str,
        program: Program,
        maps: Sequence[Task],
        partitions: int,
        output: OutputFolder | None,
        codec: Bundle[Any],
        started: float,
    ) -> Result:
        """Map, shuffle, reduce and commit: what Python jobs and Streaming jobs have in common."""
        if self.closed:
            raise InputError("this pipeline is closed; run its jobs inside the `with` block")
        # Even a small first job gets a few workers: those that follow it may be larger.
        self._group = self._group or Group(min(usable_cores(), max(len(maps), partitions, 4)))
        plan = Plan(id, program, partitions, budget(self._memory, self.group.size), output)
        tally, counters = Counter[str](), Counter[str]()
        self._progress(
            {"event": "running", "program": program.name, "mode": "interpreted", "workers": self.group.workers}
        )
        self._folders.add(plan.result_folder)
        if output:
            output.create()
        try:
            outcomes = self._phase(plan, maps, tally, counters)
            if partitions:
                outcomes = self._phase(plan, _reduce_tasks(outcomes, partitions), tally, counters)
            if output:
                output.commit([outcome.attempt for outcome in outcomes])
        except BaseException:
            self._unused += [plan.shuffle_folder, plan.result_folder]
            if output:
                output.abort()
            raise
        self._unused.append(plan.shuffle_folder)
        self._sweep()
        seconds, counters = time.perf_counter() - started, Counter(dict(sorted(counters.items(), key=str)))
        stats = Stats(program.name, self.group.workers, seconds, len(maps), partitions, counters=counters, **tally)
        self.history.append(stats)
        parts: list[Any] = [] if output else [outcome.product for outcome in outcomes]
        result = Result(id, stats, parts, codec, self, output.name if output else None)
        weakref.finalize(result, self._unused.append, plan.result_folder)
        return result

    def _phase(self, plan: Plan, tasks: Sequence[Task], tally: Counter[str], counters: Counter[str]) -> list[Outcome]:
        scheduler = Scheduler(tasks, self.group.size, plan.shuffle_folder, plan.program.backups)

        def listen(rank: int, report: Any) -> Any:
            if isinstance(report, worker.Broken):
                raise WorkerError(f"worker {rank} could not move records: {report.reason}")
            order = scheduler.order(rank, report, time.monotonic())
            if isinstance(report, Outcome):
                counts = {"done": len(scheduler.committed), "total": len(tasks)}
                self._progress({"event": "tasks", "job": plan.program.name, "phase": tasks[0].kind, **counts})
            return order

        def watch(lost: dict[int, str]) -> None:
            if scheduler.overdue(lost, time.monotonic()):
                raise WorkerLostError(lost[min(lost)] if lost else "a task was outrun by its backup")

        while not scheduler.over:
            try:
                self.group.call(worker.work, plan, listener=listen, watch=watch)
            except WorkerLostError as error:
                if not scheduler.over:
                    scheduler.restart(str(error))
        if scheduler.error:
            raise scheduler.error
        outcomes = [scheduler.committed[task.index] for task in tasks]
        tally.update(scheduler.tally)
        for outcome in outcomes:
            tally.update(outcome.tally)
            counters.update(outcome.counters)
        return outcomes

    def fetch(self, pieces: Sequence[Piece]) -> list[Spooled]:
        """Copy pieces from the workers to the caller's disk."""
        deaths = 0
        while True:
            file = SpillFile(Path(tempfile.gettempdir()))
            copies = [Spooled(file) for _ in pieces]
            try:
                self.group.call(worker.deliver, pieces, listener=lambda _, sent: copies[sent[0]].add(sent[1]))  # noqa: B023
                return copies
            except WorkerLostError:
                deaths += 1
                if deaths == MOST_DEATHS:
                    raise

    def _sweep(self) -> None:
        """Free the disk space of finished shuffles and of results that nothing refers to. A failure can wait."""
        folders = self._unused.copy()
        with suppress(PregelError):
            self.group.call(worker.discard, folders)
            self._folders.difference_update(folders)
            del self._unused[: len(folders)]


def new_id() -> str:
    return f"job-{os.urandom(6).hex()}"


def _reduce_tasks(maps: Sequence[Outcome], partitions: int) -> list[Task]:
    """Each partition's runs, in the order of the input, which is then the order of a key's values."""
    pieces: list[list[Piece]] = [[] for _ in range(partitions)]
    for outcome in maps:
        assert isinstance(outcome.product, Mapping)
        for partition, runs in outcome.product.items():
            pieces[partition] += runs
    return [Task("reduce", index, sum(run.length for run in runs), runs) for index, runs in enumerate(pieces)]


def run(
    job: JobLike | Sequence[JobLike],
    inputs: Any,
    output: Location | None = None,
    params: Mapping[str, Any] | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    cluster: Any = None,
) -> Result:
    """Run a job, or a chain of them, and return its (key, value) pairs, or write them to the folder `output`.

    `inputs` is a path, folder, glob or URL; an earlier result; a list of these, or a dictionary that names them; or
    an iterable of pairs. `memory` is each worker's budget, and `workers=0` runs in the calling process.
    """
    with Pipeline(workers, memory, cluster) as pipeline:
        return pipeline.run(job, inputs, output, params).keep()

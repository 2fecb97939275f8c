"""What a run has done so far, gathered from its progress events."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

Event = dict[str, Any]

_PHASES_KEPT = 4


@dataclass
class Worker:
    compute_seconds: float = 0.0
    wait_seconds: float = 0.0
    memory: int = 0
    peak_memory: int = 0
    accounted: float = 0.0
    """Up to when its time in a MapReduce job has been counted."""

    def add(self, computing: float, waiting: float, memory: int) -> None:
        self.compute_seconds += computing
        self.wait_seconds += max(waiting, 0.0)
        self.memory, self.peak_memory = memory or self.memory, max(memory, self.peak_memory)


@dataclass
class Record:
    """Events in it have an `at`: the seconds since the start."""

    state: str = "starting"
    seconds: float = 0.0
    program: str = ""
    mode: str = ""
    input: str = ""
    input_bytes: int = 0
    input_bytes_read: int = 0
    error: str = ""
    steps: list[Event] = field(default_factory=list)
    phases: deque[Event] = field(default_factory=lambda: deque(maxlen=_PHASES_KEPT))
    jobs: list[Event] = field(default_factory=list)
    counters: Counter[str] = field(default_factory=Counter)
    workers: list[Worker] = field(default_factory=list)
    failures: list[Event] = field(default_factory=list)
    checkpoints: list[Event] = field(default_factory=list)

    @property
    def over(self) -> bool:
        return self.state in ("finished", "failed")


class Recorder:
    """A `progress` function. Another thread may take a `snapshot` at any time."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.url: str | None = None
        """Of the dashboard, while there is one."""
        self._clock, self._started = clock, clock()
        self._lock = threading.Lock()
        self._record = Record()
        self._counted = Counter[str]()  # by finished jobs

    def __call__(self, event: Event) -> None:
        if handle := getattr(self, f"_on_{event['event']}", None):
            with self._lock:
                handle(self._record, {**event, "at": self._clock() - self._started})

    def finish(self, error: str | None = None) -> None:
        with self._lock:
            self._record.state, self._record.error = "finished" if error is None else "failed", error or ""
            self._record.seconds = self._clock() - self._started

    def snapshot(self) -> Record:
        with self._lock:
            record = Record(**{name: copy(value) for name, value in vars(self._record).items()})
            record.workers = list(map(copy, record.workers))
        return record if record.over else replace(record, seconds=self._clock() - self._started)

    def _on_loading(self, record: Record, event: Event) -> None:
        record.state, record.input = "loading", event["name"]
        record.input_bytes, record.input_bytes_read = event["bytes"], 0

    def _on_read(self, record: Record, event: Event) -> None:
        record.input_bytes_read += event["bytes"]

    def _on_running(self, record: Record, event: Event) -> None:
        record.state, record.program, record.mode = "running", record.program or event["program"], event["mode"]
        record.workers += [Worker() for _ in range(max(event["workers"], 1) - len(record.workers))]
        for worker in record.workers:
            worker.accounted = event["at"]

    def _on_superstep(self, record: Record, event: Event) -> None:
        while record.steps and record.steps[-1]["superstep"] >= event["superstep"]:  # the run has gone back
            record.steps.pop()
        record.state = "running"
        record.steps.append(event)
        if not record.phases:  # else its tasks have been counted
            spent = zip(event["compute_seconds"], event["wait_seconds"], event["memory"], strict=True)
            for worker, figures in zip(record.workers, spent, strict=False):
                worker.add(*figures)

    def _on_tasks(self, record: Record, event: Event) -> None:
        if not event["done"] and event["phase"] == "map":  # a job starts, or starts again
            record.counters = self._counted.copy()
        if event["done"]:
            record.phases.pop()
            record.counters.update(event["counters"])
            worker = record.workers[event["worker"]]
            worker.add(event["seconds"], event["at"] - worker.accounted - event["seconds"], event["memory"])
            worker.accounted = event["at"]
        record.phases.append(event)

    def _on_job(self, record: Record, event: Event) -> None:
        record.jobs.append(event)
        self._counted.update(event["counters"])
        record.counters = self._counted.copy()
        for worker in record.workers:
            worker.add(0.0, event["at"] - worker.accounted, 0)
            worker.accounted = event["at"]

    def _on_failure(self, record: Record, event: Event) -> None:
        record.failures.append(event)

    def _on_checkpoint(self, record: Record, event: Event) -> None:
        record.checkpoints.append(event)

"""One pass through a run in one mode: start the superstep loop on the workers, serve it, and collect the state."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from pregel.engine.interpreted import InterpretedRunner
from pregel.engine.loop import STEP_FIELDS, run_supersteps
from pregel.engine.partitioned import PartitionRunner
from pregel.engine.runner import Job, Request, Runner, starting_values
from pregel.errors import CompileError
from pregel.graph import Graph
from pregel.graphs.ids import IdTable
from pregel.graphs.partition import Partition
from pregel.model.anatomy import Anatomy
from pregel.model.columns import assemble
from pregel.model.facts import Facts
from pregel.model.master import Master, consult
from pregel.progress import Progress, ignore
from pregel.result import Result
from pregel.transport import Bundle, Comm


_MAX_MISFITS = 6


class Attempts:
    """The ways to run one job."""

    def __init__(self, graph: Graph, anatomy: Anatomy, job: Job, progress: Progress) -> None:
        assert graph._loaded
        self.loaded, self.views = graph._loaded, graph._views
        self.anatomy, self.job, self.progress = anatomy, job, progress
        self.graph_facts = self.loaded.describe(self.views)
        self.refusal: CompileError | None = None
        """Why an interpreted attempt that grew long did not give way to a compiled one."""

    def interpreted(self, max_work: float = math.inf) -> Result:
        if max_work < math.inf:
            _ = self.facts  # the workers cannot be asked for them once they are running
        return self._run(replace(self.job, max_work=max_work), "interpreted", InterpretedRunner)

    def by_partition(self) -> Result:
        """A partition program is not translated. It brings its own array code, so it counts as compiled."""
        return self._run(self.job, "compiled", PartitionRunner)

    def compiled(self, device: str = "cpu") -> Result:
        from pregel.compiler import MisfitError

        target = import_module({"cpu": "pregel.engine.compiled", "cuda": "pregel.cuda"}[device])
        started, codec = time.perf_counter(), self.job.request
        while True:
            kernel = target.translate(self.anatomy, self.facts)
            translating = time.perf_counter() - started
            try:
                result = self._run(self.job, "compiled", target.CompiledRunner, codec.dumps(kernel))
            except MisfitError as misfit:  # the master or an aggregator came up with a value of a new type
                learned = self.facts.learned.setdefault(misfit.name, [])
                learned.append(codec.loads(misfit.value))
                if len(learned) > _MAX_MISFITS:
                    raise CompileError(
                        f"{kernel.program} cannot go on compiled: the {misfit.name} keeps taking values "
                        f"that kernels have no room for, such as {learned[-1]!r:.80}"
                    ) from None
                continue
            result.stats["seconds"]["compile"] += translating
            result.stats["device"] = device
            return result

    @cached_property
    def facts(self) -> Facts:
        request = self.job.request.value
        facts = Facts(self.loaded.ids.kind, self.graph_facts["weighted"], request.params, self.loaded.ids.ordered)
        if request.initial or (request.initial is None and self.graph_facts["attributes"]):
            for data in self.loaded.call(self.views, _attribute_samples, self.job.request):
                for name, samples in self.job.request.loads(data).items():
                    facts.attributes.setdefault(name, []).extend(samples)
        return facts

    def _would_compile(self) -> bool:
        from pregel.compiler import translate

        if self.refusal is None:
            try:
                translate(self.anatomy, self.facts)
            except CompileError as refusal:
                self.refusal = refusal
        return self.refusal is None

    def _run(self, job: Job, mode: str, runner: Callable[..., Runner], *arguments: Any) -> Result:
        group, codec = self.loaded.cluster.group, job.request
        self.progress({"event": "running", "program": self.anatomy.cls.__name__, "mode": mode, "workers": group.size})
        server = _Server(self.anatomy, job, group.size, self.progress, self._would_compile)
        reports = self.loaded.call(self.views, _work, job, runner, arguments, listener=server.hear)

        ids = self.loaded.ids.array
        if reports[0]["ids"] is not None:
            ids = IdTable.of(id for report in reports for id in codec.loads(report["ids"])).array
        parts = [
            (
                report["size"],
                {n: c if isinstance(c, np.ndarray) else codec.loads(c) for n, c in report["columns"].items()},
            )
            for report in reports
        ]
        columns, names = assemble(self.anatomy, codec.value.params, parts)
        stats = {
            "program": self.anatomy.cls.__name__,
            "mode": mode,
            "engine": "bsp",
            "device": "cpu",
            "workers": group.workers,
            "supersteps": reports[0]["supersteps"],
            "ending": reports[0]["ending"],
            "halted": reports[0]["ending"] == "halted",
            "messages": sum(step["messages"] for step in server.steps),
            "bytes_spilled": sum(step["bytes_spilled"] for step in server.steps),
            "seconds": {
                "compile": max(report["compile_seconds"] for report in reports),
                "supersteps": sum(step["seconds"] for step in server.steps),
            },
            "graph": self.graph_facts,
            "steps": server.steps,
        }
        starts = {"value": None, **self.anatomy.defaults, **codec.value.params}
        return Result(ids, names, stats, codec.loads(reports[0]["totals"]), columns, starts)


def _attribute_samples(comm: Comm, partition: Partition, request: Bundle[Request]) -> bytes:
    """For each vertex attribute, enough of its values to tell their types. `None` means that some vertex has none."""
    samples = {}
    for name, column in starting_values(partition, request.value).items():
        plain = {type(value): value for value in column if type(value) in (float, bool, type(None))}
        whole = [value for value in column if type(value) is int]
        others = [value for value in column if type(value) not in (*plain, int)]
        samples[name] = [*plain.values(), *([min(whole), max(whole)] if whole else []), *others]
    return request.dumps(samples)


def _work(comm: Comm, partition: Partition, job: Job, make: Callable[..., Runner], arguments: Any) -> dict[str, Any]:
    """A worker's whole part in a run."""
    runner, codec = make(comm, partition, job, *arguments), job.request
    outcome = run_supersteps(runner)
    return {
        **outcome._asdict(),
        "size": len(runner.partition.owned),
        "ids": None if runner.partition.ids is partition.ids else codec.dumps(runner.partition.owned_ids.tolist()),
        "columns": {name: codec.dumps(c) if c.dtype == object else c for name, c in runner.columns().items()},
        "totals": None if comm.rank else codec.dumps(runner.aggregation.totals),
        "compile_seconds": runner.compile_seconds,
    }


class _Server:
    """Answers the workers while they run: calls the master hook, and merges their reports."""

    def __init__(
        self, anatomy: Anatomy, job: Job, workers: int, progress: Progress, would_compile: Callable[[], bool]
    ) -> None:
        self.steps: list[dict[str, Any]] = []
        self._codec, self._progress, self._would_compile = job.request, progress, would_compile
        self._master = Master(anatomy, job.request.value.params)
        self._orders: tuple[int, list[Any]] = (-1, [])
        self._rows: list[list[list[Any]]] = [[] for _ in range(workers)]

    def hear(self, rank: int, event: dict[str, Any]) -> Any:
        if event["event"] == "master":
            if event["superstep"] != self._orders[0]:  # every worker asks, and the first one is enough
                halt, params = consult(self._master, event["superstep"], self._codec.loads(event["totals"]))
                self._orders = (event["superstep"], [halt, self._codec.dumps(params) if params else None])
            return self._orders[1]
        if event["event"] == "would_compile":
            return self._would_compile()
        if event["event"] == "supersteps":
            self._rows[rank] += event["rows"]
            self._merge()
        elif event["event"] == "trace" and self._progress is ignore:
            print(event["text"], file=sys.stderr)
        else:
            self._progress(event)
        return None

    def _merge(self) -> None:
        complete = min(map(len, self._rows))
        for rows in zip(*self._rows, strict=False):
            by_worker = dict(zip(STEP_FIELDS, zip(*rows, strict=True), strict=True))
            step: dict[str, Any] = {name: sum(values) for name, values in by_worker.items()}
            step |= {"superstep": rows[0][0], "seconds": max(by_worker["seconds"])}
            step["wait_seconds"] = list(by_worker["wait_seconds"])
            self.steps.append(step)
            self._progress({"event": "superstep", **step})
        self._rows = [rows[complete:] for rows in self._rows]

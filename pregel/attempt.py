"""One pass through a run in one mode: start the superstep loop on the workers, serve it, and collect the state."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import Any

from numpy.typing import NDArray

from pregel.checkpoints.restoring import Checkpoint
from pregel.checkpoints.saving import Saver
from pregel.engine.interpreted import InterpretedRunner
from pregel.engine.loop import run_supersteps
from pregel.engine.partitioned import PartitionRunner
from pregel.engine.runner import Job, Request, Runner, starting_values
from pregel.errors import CompileError, WorkerLostError
from pregel.graph import Graph
from pregel.graphs.ids import IdTable
from pregel.graphs.partition import Partition
from pregel.memory import collector_paused
from pregel.model.anatomy import Anatomy
from pregel.model.columns import assemble
from pregel.model.facts import Facts
from pregel.model.vertex import Vertex
from pregel.progress import Progress
from pregel.result import Result
from pregel.supervisor import Supervisor
from pregel.transport import Bundle, Comm

_MAX_MISFITS = 6
_MAX_STRIKES = 5


class Attempts:
    """The ways to run one job."""

    def __init__(self, graph: Graph, anatomy: Anatomy, job: Job, progress: Progress) -> None:
        assert graph._loaded
        self.loaded, self.views = graph._loaded, graph._views
        self.anatomy, self.job, self.progress = anatomy, job, progress
        self.graph_facts = self.loaded.describe(self.views)
        self.supervisor = Supervisor(anatomy, job, progress, self._would_compile)
        self.failures: list[str] = []
        self.refusal: CompileError | None = None
        """Why an interpreted attempt that grew long did not give way to a compiled one."""

    def use_checkpoint_folder(self, resume: bool) -> None:
        from pregel.checkpoints import identity

        graph = self.loaded.call(self.views, identity.of_graph, self.job.request)[0]
        program = identity.of_program(self.job.request.value, self.job.seed)
        workers = None if issubclass(self.anatomy.cls, Vertex) else self.loaded.cluster.group.size
        self.supervisor.open_folder({"graph": graph, "program": program}, resume, workers)

    def interpreted(self, max_work: float = math.inf) -> Result:
        if max_work < math.inf:
            _ = self.facts  # the workers cannot be asked for them once they are running
        return self._run("interpreted", InterpretedRunner, max_work=max_work)

    def by_partition(self, mode: str) -> Result:
        """A partition program is not translated. It is told the mode, and brings its own native code."""
        return self._run(mode, PartitionRunner, mode == "compiled")

    def compiled(self, device: str = "cpu") -> Result:
        from pregel.compiler import MisfitError

        target = import_module({"cpu": "pregel.engine.compiled", "cuda": "pregel.cuda"}[device])
        started, codec = time.perf_counter(), self.job.request
        while True:
            kernel = target.translate(self.anatomy, self.facts)
            translating = time.perf_counter() - started
            try:
                result = self._run("compiled", target.CompiledRunner, codec.dumps(kernel))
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

    def _run(self, mode: str, runner: Callable[..., Runner], *arguments: Any, max_work: float = math.inf) -> Result:
        group, codec, supervisor = self.loaded.cluster.group, self.job.request, self.supervisor
        self.progress({"event": "running", "program": self.anatomy.cls.__name__, "mode": mode, "workers": group.size})
        furthest = strikes = 0
        while True:
            job = replace(supervisor.next_attempt(group.size), max_work=max_work)
            try:
                reports = self.loaded.call(self.views, _work, job, runner, arguments, listener=supervisor.hear)
                break
            except WorkerLostError as lost:
                reached = supervisor.steps[-1]["superstep"] + 1 if supervisor.steps else 0
                furthest, strikes = max(furthest, reached), 1 if reached > furthest else strikes + 1
                if strikes == _MAX_STRIKES:
                    raise WorkerLostError(
                        f"workers were lost {strikes} times without getting further; last, {lost}"
                    ) from None
                self.failures.append(str(lost))
                self.progress({"event": "failure", "reason": str(lost)})

        ids = self.loaded.ids.array
        if reports[0]["ids"] is not None:
            ids = IdTable.of(id for report in reports for id in codec.loads(report["ids"])).array
        with collector_paused():
            for columns in (report["columns"] for report in reports):
                columns |= {name: codec.loads(data) for name, data in columns.items() if isinstance(data, bytes)}
        parts = [(report["size"], report["columns"]) for report in reports]
        totals, first = codec.loads(reports[0]["totals"]), reports[0]
        result = self.result(mode, ids, parts, totals, first["ending"], first["supersteps"], supervisor.steps)
        result.stats["seconds"]["compile"] = max(report["compile_seconds"] for report in reports)
        return result

    def result(
        self,
        mode: str,
        ids: NDArray[Any],
        parts: Sequence[tuple[int, Mapping[str, NDArray[Any]]]],
        totals: dict[str, Any],
        ending: str,
        supersteps: int,
        steps: list[dict[str, Any]],
        engine: str = "bsp",
    ) -> Result:
        """`parts` are runs of vertices in id order: how many, and their columns."""
        params = self.job.request.value.params
        initial = self.job.request.value.initial
        columns, names = assemble(
            self.anatomy,
            params,
            parts,
            self.graph_facts["attributes"] if initial is None else initial,
            self.job.outputs,
        )
        stats = {
            "program": self.anatomy.cls.__name__,
            "mode": mode,
            "engine": engine,
            "device": "cpu",
            "workers": self.loaded.cluster.group.workers,
            "supersteps": supersteps,
            "ending": ending,
            "halted": ending == "halted",
            "messages": sum(step["messages"] for step in steps),
            "bytes_spilled": sum(step["bytes_spilled"] for step in steps),
            "seconds": {"compile": 0.0, "supersteps": sum(step["seconds"] for step in steps)},
            "failures": self.failures,
            "checkpoints": self.supervisor.checkpoints,
            "resumed_from": self.supervisor.resumed_from,
            "graph": self.graph_facts,
            "steps": steps,
        }
        return Result(ids, names, stats, totals, columns, {"value": None, **self.anatomy.defaults, **params})


def _attribute_samples(comm: Comm, partition: Partition, request: Bundle[Request]) -> bytes:
    """For each vertex attribute, enough of its values to tell their types. `None` means that some vertex has none."""
    samples = {}
    for name, column in starting_values(partition, request.value).items():
        plain = {type(value): value for value in column if type(value) in (float, bool, type(None))}
        whole = [value for value in column if type(value) is int]
        others = [value for value in column if type(value) not in (*plain, int)]
        samples[name] = [*plain.values(), *([min(whole), max(whole)] if whole else []), *others]
    return request.dumps(samples)


def _work(comm: Comm, loaded: Partition, job: Job, make: Callable[..., Runner], arguments: Any) -> dict[str, Any]:
    """A worker's whole part in a run."""
    codec, checkpoint = job.request, Checkpoint.newest(comm, job)
    params = comm.ask({"event": "starting", "superstep": checkpoint.manifest["superstep"] if checkpoint else 0})
    if checkpoint and checkpoint.manifest["graph_changed"] and make is not InterpretedRunner:
        raise CompileError(
            "the checkpoint is of a run that changed the graph, which only the interpreter can go on with"
        )
    runner = make(comm, checkpoint.partition(loaded) if checkpoint else loaded, job, *arguments)
    runner.set_params(codec.loads(params))
    start = checkpoint.restore(runner) if checkpoint else None
    outcome = run_supersteps(runner, Saver(runner, loaded, start), start)
    with collector_paused():
        columns = {name: column for name, column in runner.columns().items() if name in (job.outputs or [name])}
    return {
        **outcome._asdict(),
        "size": len(runner.partition.owned),
        "ids": None if runner.partition.ids is loaded.ids else codec.dumps(runner.partition.owned_ids.tolist()),
        "columns": {name: codec.dumps(c) if c.dtype == object else c for name, c in columns.items()},
        "totals": None if comm.rank else codec.dumps(runner.aggregation.totals),
        "compile_seconds": runner.compile_seconds,
    }

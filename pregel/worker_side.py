"""What a worker does for a run: restore a checkpoint, go through the loop, and report or write its state."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from pregel.checkpoints.restoring import Checkpoint
from pregel.checkpoints.saving import Saver
from pregel.engine.interpreted import InterpretedRunner
from pregel.engine.loop import run_supersteps
from pregel.engine.runner import Job, Request, Runner, starting_values
from pregel.errors import CompileError
from pregel.graphs.partition import Partition
from pregel.memory import collector_paused
from pregel.model.anatomy import Anatomy
from pregel.model.columns import Coded, Column, assemble, tidy
from pregel.model.interpreter import Codec
from pregel.result import Result
from pregel.transport import Bundle, Comm


def attribute_samples(comm: Comm, partition: Partition, request: Bundle[Request]) -> bytes:
    """For each vertex attribute, enough of its values to tell their types. `None` means that some vertex has none."""
    samples = {}
    for name, column in starting_values(partition, request.value).items():
        plain = {type(value): value for value in column if type(value) in (float, bool, type(None))}
        whole = [value for value in column if type(value) is int]
        others = [value for value in column if type(value) not in (*plain, int)]
        samples[name] = [*plain.values(), *([min(whole), max(whole)] if whole else []), *others]
    return request.dumps(samples)


def work(comm: Comm, loaded: Partition, job: Job, make: Callable[..., Runner], arguments: Any) -> dict[str, Any]:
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
        written = job.write_part and job.write_part.value(_share_of_result(runner, columns, loaded))
        return {
            **outcome._asdict(),
            "size": len(runner.partition.owned),
            "ids": None if runner.partition.ids is loaded.ids else codec.dumps(runner.partition.owned_ids.tolist()),
            "columns": {} if written else {name: _pack(column, codec) for name, column in columns.items()},
            "written": written,
            "totals": None if comm.rank else codec.dumps(runner.aggregation.totals),
            "compile_seconds": runner.compile_seconds,
        }


def _pack(column: Column, codec: Codec) -> Any:
    return list(column) if isinstance(column, Coded) else codec.dumps(column) if column.dtype == object else column


def unpack(packed: Any, codec: Codec) -> Any:
    return Coded(*packed) if isinstance(packed, list) else codec.loads(packed) if isinstance(packed, bytes) else packed


def result_of(
    job: Job,
    ids: NDArray[Any],
    parts: Sequence[tuple[int, Mapping[str, Column]]],
    attributes: Collection[str],
    wanted: Sequence[str] | None,
) -> Result:
    """A result without its statistics. `attributes` are those that the graph came with."""
    request = job.request.value
    anatomy, given = Anatomy(request.cls), attributes if request.initial is None else request.initial
    columns, names = assemble(anatomy, request.params, parts, ids, given, wanted)
    return Result(ids, names, {}, {}, columns, {"value": None, **anatomy.defaults, **request.params})


def _share_of_result(runner: Runner, columns: Mapping[str, Column], loaded: Partition) -> Result:
    """With all peers: the result for this worker's vertices, with the columns and number types of the whole."""
    job, partition = runner.job, runner.partition

    def share(wanted: Sequence[str] | None) -> Result:
        whole = result_of(job, partition.ids.array, [(len(partition.owned), columns)], loaded.attributes, wanted)
        return replace(whole, ids=partition.owned_ids, aggregated=runner.aggregation.totals, _all_ids=whole.ids)

    names = list(dict.fromkeys(name for names in runner.comm.share(list(share(job.outputs).names)) for name in names))
    result = share(names)
    floats = runner.comm.share([name for name in names if float in set(map(type, result.array(name).tolist()))])
    starts = {name: 0.0 for found in floats for name in found}
    return replace(result, _columns={name: tidy(result.array(name), starts.get(name)) for name in names})

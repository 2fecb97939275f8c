"""The runner for partition programs."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pregel.engine.runner import Job, Mail, Runner, SavedState, Sent, Tally, starting_values
from pregel.errors import CheckpointError, PregelError, ProgramError, program_error
from pregel.graphs import partition as stored
from pregel.graphs.ids import objects
from pregel.model.anatomy import assign, specialise
from pregel.model.columns import tidy
from pregel.model.partition_program import Partition
from pregel.transport import Comm


def _read_only(array: Any) -> Any:
    """The loaded graph serves later runs too."""
    if array is not None:
        array = array.view()
        array.flags.writeable = False
    return array


class PartitionRunner(Runner):
    can_be_saved = True

    def __init__(self, comm: Comm, partition: stored.Partition, job: Job, compiled: bool) -> None:
        super().__init__(comm, partition, job)
        request, out = job.request.value, partition.out
        self.program = specialise(request.cls, request.params)()
        bounds, ids, offsets, targets, weights = map(
            _read_only, (partition.bounds, partition.ids.array, out.offsets, out.ends, out.weights)
        )
        state = {name: tidy(deepcopy(column)) for name, column in starting_values(partition, request).items()}
        self.view = Partition(
            comm.rank,
            bounds,
            ids,
            offsets,
            targets,
            weights,
            partition.directed,
            state,
            compiled,
            self.aggregation,
            job.request,
        )
        self.inbox: list[bytes] = []

    def set_params(self, params: Mapping[str, Any]) -> None:
        assign(type(self.program), params)

    def compute(self, superstep: int, mail: Mail, deliveries: int) -> Iterator[Sent]:
        view = self.view
        runs = bool(self.inbox) or not view._halted
        if runs:
            view.superstep, view._halted = superstep, False
            try:
                self.program.step(view, tuple(map(self.job.request.loads, self.inbox)))
            except PregelError:
                raise
            except Exception as error:
                where = f"{type(self.program).__name__}.step, partition {view.index}, superstep {superstep}"
                raise program_error(where, error) from error
        sent, view._sent = view._sent, []
        parcels = [[data for to, data in sent if to == peer] for peer in view.peers]
        self.inbox = [data for parcel in self.comm.exchange(parcels) for data in parcel]
        yield Sent(None, 0, Tally(len(view.ids) * runs, int(not view._halted), len(sent), self.contributions()))

    def saving_seconds(self, mail: Mail) -> float:
        held = (*vars(self.program).values(), *self.view.state.values())
        return 0.02 + 5e-9 * (sum(getattr(value, "nbytes", 0) for value in held) + sum(map(len, self.inbox)))

    def export_state(self) -> SavedState:
        more = vars(self.program), self.view.state, self.view._halted, self.inbox, self.partition.owned
        return SavedState({}, np.empty(0, np.int64), [more])

    def import_state(self, saved: SavedState) -> None:
        if len(saved.more) != 1 or saved.more[0][-1] != self.partition.owned:
            raise CheckpointError("a partition program must resume on the same partitions, from the same files")
        attributes, self.view.state, self.view._halted, self.inbox, _ = saved.more[0]
        vars(self.program).update(attributes)

    def columns(self) -> dict[str, NDArray[Any]]:
        columns = {}
        for name, column in self.view.state.items():
            if not hasattr(column, "__len__") or len(column) != len(self.view.ids):
                raise ProgramError(f"partition.state[{name!r}] must have one entry for each of partition.ids")
            flat = isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "bifO"
            columns[name] = column if flat else objects(column.tolist() if isinstance(column, np.ndarray) else column)
        return columns

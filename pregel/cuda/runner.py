"""The runner that launches kernels on a GPU."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pregel.cuda import mail as tally
from pregel.cuda.checks import require_gpu
from pregel.cuda.translation import DeviceKernel
from pregel.engine import compiled
from pregel.engine.runner import Mail, Sent, Tally, starting_values
from pregel.graphs.adjacency import Adjacency
from pregel.model.columns import Column
from pregel.model.randomness import id_bits, superstep_bits
from pregel.transport import Comm

if TYPE_CHECKING:
    from pregel.cuda.machine import DeviceMachine


class CompiledRunner(compiled.CompiledRunner):
    """The first worker takes over the whole graph and drives the card. Any others only keep step with it."""

    can_be_saved = False
    way_out = "On device cpu the interpreter gives Python's answer, or its exception."
    kernel: DeviceKernel
    machine: "DeviceMachine"

    def _start(self) -> None:
        comm, partition, codec = self.comm, self.partition, self.job.request
        edges = {"out": _collect(comm, partition.out)}
        if "in" in self.kernel.needs:
            edges["in"] = _collect(comm, partition.inward(comm)) if partition.directed else edges["out"]
        shares = list(map(codec.loads, _to_first(comm, codec.dumps(partition.attributes))))
        attributes = {
            name: np.concatenate([share[name] for share in shares]) for name in partition.attributes if shares
        }
        bounds = np.array([0] + [len(partition.ids)] * comm.size)
        self.partition = replace(partition, bounds=bounds, out=edges["out"], attributes=attributes)
        self._drives = len(self.partition.owned) > 0
        if not self._drives:
            return
        require_gpu()
        from pregel.cuda.machine import DeviceMachine

        started = time.perf_counter()
        self.machine = DeviceMachine(self.kernel, partition.ids, self.partition.owned)
        self.compile_seconds = time.perf_counter() - started
        self._starts = starts = {"value": None, **self.anatomy.defaults, **codec.value.params}
        self.machine.set_state(starts, starting_values(self.partition, codec.value), missing=None)
        self.machine.move_in(self._graph_arrays(edges))
        self._set_inputs({f"parameter {name}": value for name, value in starts.items()} | self.kernel.constants)

    def _graph_arrays(self, edges: dict[str, Adjacency]) -> dict[str, NDArray[Any]]:
        """Only those that the kernels read."""
        ids, arrays = self.partition.ids, {}
        for side, adjacency in edges.items():
            for name in ("offsets", "ends", "weights"):
                planned = name != "weights" and f"broadcast {side}" in self.kernel.needs
                if planned or self.machine.wants(f"{side}_{name}"):
                    arrays[f"{side}_{name}"] = getattr(adjacency, name)
        if self.machine.wants("ids"):
            arrays["ids"] = ids.array
        if self.machine.wants("id_bits"):
            hashed = ids.array if ids.kind == "int" else np.array(list(map(id_bits, ids.array)), np.uint64)
            arrays["id_bits"] = hashed.view(np.int64)
        return arrays

    def _set_inputs(self, values: Mapping[str, Any]) -> None:
        if self._drives:
            super()._set_inputs(values)

    def compute(self, superstep: int, mail: Mail, deliveries: int) -> Iterator[Sent]:
        """Messages never leave the card, so the loop gets only the tally."""
        counts = [0, 0, 0]
        if self._drives:
            machine, bits = self.machine, superstep_bits(self.job.seed, superstep)
            self._set_inputs({f"aggregator {name}": total for name, total in self.aggregation.totals.items()})
            machine.set(superstep=superstep, superstep_bits=(bits + 2**63) % 2**64 - 2**63)
            if code := machine.superstep():
                raise self._stopped(code, superstep)
            for name, values in machine.take_contributions().items():
                self.aggregation.extend(name, values)
            counts = [machine.total(word) for word in (tally.COMPUTED, tally.AWAKE, tally.DELIVERIES)]
        yield Sent(None, 0, Tally(counts[0], counts[1], counts[2], self.contributions()))

    def columns(self) -> Mapping[str, Column]:
        if not self._drives:
            return {}
        self.machine.move_out()
        return super().columns()


def _to_first(comm: Comm, value: Any) -> list[Any]:
    """On the first worker, every worker's value. On the others, nothing."""
    received = comm.exchange([value, *[None] * (comm.size - 1)])
    return [] if comm.rank else received


def _collect(comm: Comm, part: Adjacency) -> Adjacency:
    """On the first worker, the rows of all."""
    parts = _to_first(comm, [np.diff(part.offsets), part.ends, part.weights])
    if len(parts) < 2:
        return part
    degrees, ends, weights = zip(*parts, strict=True)
    offsets = np.cumsum(np.concatenate([[0], *degrees]))
    return Adjacency(
        offsets, np.concatenate(ends), None if part.weights is None else np.concatenate(weights), part.width
    )

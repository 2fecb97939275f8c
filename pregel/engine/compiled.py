"""The runner that calls a kernel."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pregel.compiler import Kernel, MisfitError, translate
from pregel.compiler.builder import NONE_IS_SENT
from pregel.compiler.encoding import DoesNotFitError, address
from pregel.compiler.kernel import COUNTERS
from pregel.compiler.mail import MESSAGE, NO_SUCH_VERTEX
from pregel.compiler.types import Scalar, Type
from pregel.engine.adder import Adder
from pregel.engine.batch import IN, NO_MAIL, NO_WORDS, OUT, Batch, Plan, Receivers, same
from pregel.engine.machine import Machine, reserve
from pregel.engine.planner import Planner, worth_pulling
from pregel.engine.runner import ABSENT, Job, Mail, Runner, SavedState, Sent, Tally, starting_values
from pregel.errors import CompileError, PregelError
from pregel.graphs.ids import objects
from pregel.graphs.partition import Partition
from pregel.model.changes import missing_vertex
from pregel.model.columns import Column
from pregel.model.randomness import id_bits, superstep_bits
from pregel.transport import Comm

__all__ = ["CompiledRunner", "translate"]


class CompiledRunner(Runner):
    planning_bytes = 4
    can_be_saved = True
    way_out = "The interpreter gives Python's answer, or its exception; mode auto turns to it by itself."

    def __init__(self, comm: Comm, partition: Partition, job: Job, kernel: bytes) -> None:
        super().__init__(comm, partition, job)
        self.kernel: Kernel = job.request.loads(kernel)
        self._start()

    def _start(self) -> None:
        comm, partition = self.comm, self.partition
        needs, owned, request = self.kernel.needs, partition.owned, self.job.request.value
        started = time.perf_counter()
        self.machine = machine = Machine(self.kernel, partition.ids, owned)
        self.planner = Planner(owned, len(partition.ids), first_only="all messages" not in needs)
        slots = self.kernel.slots
        self._adder = Adder(len(owned), may_braid="mail_rows" not in slots) if "mail_sums" in slots else None
        self.compile_seconds = time.perf_counter() - started

        self.receive_broadcasts(*(kind for kind, side in ((OUT, "out"), (IN, "in")) if f"broadcast {side}" in needs))
        for side, edges in [("out", partition.out), *([("in", partition.inward(comm))] if "in" in needs else [])]:
            machine.point(**{f"{side}_{name}": getattr(edges, name) for name in ("offsets", "ends", "weights")})
        if "random" in needs:
            ids = partition.owned_ids
            machine.point(id_bits=ids if partition.ids.kind == "int" else np.array(list(map(id_bits, ids)), np.uint64))
        self._edges = sum(comm.share(len(partition.out.ends)))
        self._dense = False
        self._routes, self._sent_routes = reserve(), NO_WORDS
        self._starts = starts = {"value": None, **self.anatomy.defaults, **request.params}
        self._awake = [np.arange(len(owned) + 1, dtype=np.uint32), np.empty(len(owned) + 1, np.uint32)]
        machine.point(ids=partition.ids.array, routes=self._routes)
        machine.set(still_awake=len(owned))

        machine.set_state(starts, starting_values(partition, request), missing=None)
        self._set_inputs({f"parameter {name}": value for name, value in starts.items()} | self.kernel.constants)

    def set_params(self, params: Mapping[str, Any]) -> None:
        for name in params.keys() & {*self.kernel.fixed, *self.kernel.state}:
            raise CompileError(
                f"{self.kernel.program} cannot go on compiled: the master changed {name}, which is built in"
            )
        self._set_inputs({f"parameter {name}": value for name, value in params.items()})

    def _set_inputs(self, values: Mapping[str, Any]) -> None:
        for key, value in values.items():
            try:
                if key in self.kernel.inputs:
                    self.machine.set_input(key, value)
            except DoesNotFitError:
                raise MisfitError(key, self.job.request.dumps(value)) from None

    def _set_totals(self) -> None:
        self._set_inputs({f"aggregator {name}": total for name, total in self.aggregation.totals.items()})

    def to_budget_for(self, deliveries: int) -> int:
        """A plan with a row for each edge costs what the edges do, so it counts as part of the graph."""
        return max(deliveries - len(self.receivers.edges) * self._edges, 0)

    def make_plan(self, routes: NDArray[np.int64], receivers: Receivers, vertices: range) -> Plan:
        return self.planner.plan(routes, receivers, vertices, self._dense)

    def compute(self, superstep: int, mail: Mail, deliveries: int) -> Iterator[Sent]:
        machine, room = self.machine, self.batch_bytes // 8
        self._set_totals()
        self._dense = worth_pulling(deliveries, self._edges)
        machine.point(awake=self._awake[0], next_awake=self._awake[1])
        self._awake.reverse()
        machine.set(superstep=superstep, awake_count=machine["still_awake"], room=room, **dict.fromkeys(COUNTERS, 0))
        if "random" in self.kernel.needs:
            machine.set(superstep_bits=(superstep_bits(self.job.seed, superstep) + 2**63) % 2**64 - 2**63)
        for vertices, batches in mail.open(self.to_budget_for(deliveries)):
            self._deliver(batches, mail.receivers, vertices)
            while True:
                if code := machine.call("superstep") or machine.collect_garbage():
                    raise self._stopped(code, superstep)
                if machine["vertex"] >= vertices.stop:
                    break
                if machine["room"] <= 0:
                    yield self._flush()
                    machine.set(room=room)
        last = self._flush(last=True)
        tally = Tally(machine["computed"], machine["still_awake"], machine["deliveries"], self.contributions())
        yield Sent(last.batch, last.size, tally)

    def _deliver(self, batches: list[Batch], receivers: Receivers, vertices: range) -> None:
        machine = self.machine
        plan = self.plan(batches, receivers, vertices) if batches else NO_MAIL
        machine.point(mail_vertices=plan.vertices, mail_offsets=plan.offsets, mail_rows=plan.rows)
        machine.set(mail_next=0, mail_receivers=len(plan.vertices), stop=vertices.stop)
        if batches and self._adder:
            machine.point(mail_sums=self._adder.add_up(plan, [batch.body for batch in batches]))
        if batches and "mail_body" in self.kernel.slots:
            body = np.concatenate([batch.body for batch in batches])
            machine.point(mail_body=body)
            if "arrive" in self.kernel.entries:
                self._mail_heap = np.concatenate([batch.heap for batch in batches])
                machine.set(mail_heap=address(self._mail_heap), mail_size=len(body))
                machine.call("arrive")

    def _flush(self, last: bool = False) -> Sent:
        if self.aggregation.aggregators:
            for name, values in self.machine.take_contributions().items():
                self.aggregation.extend(name, values)
        if MESSAGE not in self.machine.channels:
            return Sent(None)
        body, heap = self.machine.channels[MESSAGE].take()
        if not last:  # the last rows are safe where they are: `_deliver` copies them before the kernel runs again
            body, heap = body.copy(), heap.copy()
        if not same(routes := self._routes[: len(body)], self._sent_routes):
            self._sent_routes = routes.copy()
        return Sent(Batch(self._sent_routes, body, heap), 8 * len(body) + body.nbytes + heap.nbytes)

    def _stopped(self, code: int, superstep: int) -> PregelError:
        (cause, place), ids = self.kernel.checks[code], self.partition.ids
        vertex = ids[min(self.partition.owned.start + self.machine["vertex"], len(ids) - 1)]
        if cause == NONE_IS_SENT:
            return MisfitError(cause, self.job.request.dumps(None))
        if cause == NO_SUCH_VERTEX:
            stray = self.machine["stray"]
            target = self.machine.codec.text(stray) if ids.kind == "str" else stray
            if getattr(self.anatomy.cls, "on_missing", "error") == "error":
                return missing_vertex(vertex, "sent a message", target, superstep)
            cause = f"a message to {target!r} creates a vertex, and kernels cannot change the graph"
        where = f" at {place}" if place else ""
        return CompileError(
            f"{self.kernel.program} cannot go on compiled{where}, vertex {vertex!r}, superstep {superstep}: {cause}."
            + (f"\n    {place.text}" if place else "")
            + f"\n{self.way_out}"
        )

    def saving_seconds(self, mail: Mail) -> float:
        def cost(type: Type) -> float:
            return 4e-8 if isinstance(type, Scalar) else 1e-6

        state = len(self.partition.owned) * sum(map(cost, self.kernel.state.values())) + 1e-7 * self.machine.heap_words
        return 0.02 + state + mail.size * cost(self.kernel.message) / 16

    def export_state(self) -> SavedState:
        return SavedState(
            self._unused_attributes() | self.machine.values(unset=ABSENT),
            self._awake[0][: self.machine["still_awake"]],
        )

    def import_state(self, saved: SavedState) -> None:
        self._set_totals()  # if the kernel must widen for them, the state that was made from them widens too
        with self._importing():
            self.machine.set_state(self._starts, saved.columns, missing=ABSENT)
        self._awake[0][: len(saved.awake)] = saved.awake
        self.machine.set(still_awake=len(saved.awake))

    def export_messages(self, batch: Batch) -> NDArray[Any]:
        return self.machine.codec.read_packed(batch.body, batch.heap, self.kernel.message)

    def import_messages(self, routes: NDArray[np.int64], values: NDArray[Any]) -> Batch:
        with self._importing():
            return Batch(routes, *self.machine.codec.write_packed(values, self.kernel.message))

    @contextmanager
    def _importing(self) -> Iterator[None]:
        try:
            yield
        except DoesNotFitError:
            if NONE_IS_SENT in (check.cause for check in self.kernel.checks):
                raise MisfitError(NONE_IS_SENT, self.job.request.dumps(None)) from None
            raise CompileError(
                f"the checkpoint holds values that {self.kernel.program} cannot hold compiled; resume in mode auto"
            ) from None

    def columns(self) -> Mapping[str, Column]:
        return {**self._unused_attributes(), **self.machine.columns(only=self.job.outputs)}

    def _unused_attributes(self) -> dict[str, NDArray[Any]]:
        given = starting_values(self.partition, self.job.request.value)
        unused = {name: column for name, column in given.items() if name not in self.kernel.state}
        return {n: objects([self._starts.get(n) if v is None else v for v in column]) for n, column in unused.items()}

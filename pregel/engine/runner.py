"""What plugs into the superstep loop: one runner for each way of executing a program."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pregel.engine.batch import IN, NO_MAIL, NO_WORDS, OUT, Batch, Plan, Receivers, same
from pregel.graphs.adjacency import cuts
from pregel.graphs.ids import IdTable, objects
from pregel.graphs.partition import Partition
from pregel.model.aggregators import Aggregation
from pregel.model.anatomy import Anatomy
from pregel.model.columns import Column
from pregel.model.vertex import Program
from pregel.transport import Bundle, Comm


class Request(NamedTuple):
    """The part of a job that holds the user's code and values."""

    cls: type[Program]
    params: dict[str, Any]
    initial: Mapping[str, Mapping[Any, Any]] | None
    """Starting values by name and id, in place of the graph's own attributes."""


@dataclass(frozen=True)
class Checkpoints:
    enabled: bool = False
    location: str | None = None
    every: int | None = None
    candidates: tuple[dict[str, Any], ...] = ()
    """The manifests of those to start from, newest first."""


@dataclass(frozen=True)
class Job:
    request: Bundle[Request]
    seed: int
    budget: int
    max_supersteps: int | None
    trace: Any = None
    """The id of a vertex to report on."""
    checkpoints: Checkpoints = Checkpoints()
    outputs: tuple[str, ...] | None = None
    """The only state to report, if not all."""
    write_part: Bundle[Callable[[Any], str]] | None = None
    """If given, each worker calls it with the `Result` of its own vertices, and reports only what it returns."""
    max_work: float = math.inf
    """After this much work, counted in messages, ask whether to give up so that the job can start again compiled."""


class Tally(NamedTuple):
    """What a worker did in a superstep."""

    computed: int
    awake: int
    messages: int
    """Deliveries: a broadcast counts once for each edge."""
    contributions: bytes | None
    changed: bool = False
    """Whether there is something for `Runner.apply_changes` to do."""
    items: int = 0
    """About how many values the deliveries hold beyond one each. Only counted while `Job.max_work` applies."""


class Sent(NamedTuple):
    batch: Batch | None
    size: int = 0
    """The bytes of memory that the batch takes."""
    tally: Tally | None = None
    """Set on the last of a superstep."""


class Mail(Protocol):
    """The messages for a superstep: a `Mailbox`, or those in a checkpoint."""

    receivers: Receivers
    rows: int
    size: int
    bytes_read: int

    def open(self, deliveries: int) -> Iterator[tuple[range, list[Batch]]]: ...


class Position(NamedTuple):
    """Where a run stands at a barrier."""

    superstep: int
    mail: Mail
    in_flight: int
    awake: bool


ABSENT: Any = ...
"""In a saved column: the vertex has not assigned this attribute."""


class SavedState(NamedTuple):
    columns: dict[str, NDArray[Any]]
    awake: NDArray[Any]
    more: Sequence[Any] = ()
    """Whatever else the runner needs. It gets back the entries of all parts that overlap its vertices."""


class SavedMail(NamedTuple):
    """The messages for a range of the owned vertices."""

    vertices: range
    routes: NDArray[np.int64]
    values: Iterable[NDArray[Any]]
    """In pieces, since they are larger as Python's objects."""


class Runner(ABC):
    can_be_saved = False
    """Whether it has the `export_` and `import_` methods. They trade in Python's values, whatever the mode."""
    planning_bytes = 0
    """The memory that it takes to plan the delivery of one message."""
    compile_seconds = 0.0

    def __init__(self, comm: Comm, partition: Partition, job: Job) -> None:
        self.comm, self.partition, self.job = comm, partition, job
        self.anatomy = Anatomy(job.request.value.cls)
        self.aggregation = Aggregation(self.anatomy.cls.aggregators)
        self.receivers = Receivers(partition.owned, {})
        self.batch_bytes = min(job.budget // 32, 1 << 25)
        self._planned: tuple[Receivers | None, list[NDArray[np.int64]], Plan] = (None, [], NO_MAIL)

    @abstractmethod
    def compute(self, superstep: int, mail: Mail, deliveries: int) -> Iterator[Sent]:
        """Run a superstep, yielding messages whenever `batch_bytes` of them have gathered."""

    @abstractmethod
    def set_params(self, params: Mapping[str, Any]) -> None:
        """Take over what the master changed."""

    @abstractmethod
    def columns(self) -> Mapping[str, Column]:
        """The state of the owned vertices."""

    def to_budget_for(self, deliveries: int) -> int:
        """How many of the deliveries must be planned within the memory budget."""
        return deliveries

    def saving_seconds(self, mail: Mail) -> float:
        """A guess at how long a checkpoint would take."""
        return 0.02 + 2e-6 * (len(self.partition.owned) + mail.rows) + 1e-8 * mail.size

    def export_state(self) -> SavedState:
        raise NotImplementedError

    def import_state(self, saved: SavedState) -> None:
        raise NotImplementedError

    def export_mail(self, mail: Mail, deliveries: int) -> Iterator[SavedMail]:
        for vertices, batches in mail.open(self.to_budget_for(deliveries)):
            if batches:
                batch = Batch.join(batches)
                ends = cuts(batch.sizes(), self.batch_bytes // 4)
                pieces = (self.export_messages(batch.take(rows)) for rows in map(np.arange, ends, ends[1:]))
                yield SavedMail(vertices, batch.routes, pieces)

    def export_messages(self, batch: Batch) -> NDArray[Any]:
        raise NotImplementedError

    def import_messages(self, routes: NDArray[np.int64], values: NDArray[Any]) -> Batch:
        raise NotImplementedError

    def apply_changes(self, superstep: int) -> bool:
        """With all peers, change the graph. Returns whether that woke a vertex anywhere."""
        return False

    def receive_broadcasts(self, *kinds: int) -> None:
        """With all peers, get ready for messages sent along outgoing edges (`OUT`) or incoming ones (`IN`)."""
        edges = {OUT: self.partition.inward(self.comm)} if OUT in kinds else {}
        self.receivers = Receivers(self.partition.owned, edges | ({IN: self.partition.out} if IN in kinds else {}))

    def contributions(self) -> bytes | None:
        return self.job.request.dumps(self.aggregation.take()) if self.aggregation.aggregators else None

    def plan(self, batches: list[Batch], receivers: Receivers, vertices: range) -> Plan:
        """Plan a delivery. Iterative programs send along the same routes every time, so the last plan often holds."""
        routes = [batch.routes for batch in batches]
        last_receivers, last_routes, _ = self._planned
        whole = len(vertices) == len(receivers.owned)
        if not (
            whole
            and last_receivers is receivers
            and len(routes) == len(last_routes)
            and all(map(same, routes, last_routes))
        ):
            self._planned = (None, [], NO_MAIL)  # free it first
            plan = self.make_plan(np.concatenate(routes or [NO_WORDS]), receivers, vertices)
            self._planned = (receivers if whole else None, routes, plan)
        return self._planned[2]

    def make_plan(self, routes: NDArray[np.int64], receivers: Receivers, vertices: range) -> Plan:
        raise NotImplementedError


def starting_values(partition: Partition, request: Request) -> dict[str, NDArray[Any]]:
    """For each attribute, an object for each owned vertex; `None` where the class's own starting value holds."""
    if request.initial is None:
        reserved = {name for name in partition.attributes if hasattr(type(getattr(request.cls, name, None)), "__get__")}
        hidden = reserved | request.params.keys() | {"aggregators", "combiner", "on_missing"}
        given = dict(partition.attributes)
        for name, column in partition.attributes.items():
            if name.lower() == "value" and not hasattr(request.cls, name):  # as a spreadsheet's header has it
                given.setdefault("value", column)
        return {name: column for name, column in given.items() if name not in hidden}
    return {name: _column(partition.ids, values, name)[partition.owned] for name, values in request.initial.items()}


def _column(ids: IdTable, values: Mapping[Any, Any], name: str) -> NDArray[Any]:
    column = np.full(len(ids), None)
    known = ids.positions if len(values) > 100 else {}
    positions = [known[id] if id in known else ids.count_below(ids.convert(id, name)) for id in values]
    column[positions] = objects(values.values())
    return column

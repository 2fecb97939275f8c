"""How a kernel meets the engine: edges, messages in and out, and aggregators."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pregel.compiler import copying, operators, sequences
from pregel.compiler.builder import NOTHING, UNKNOWN, Builder, Value, literal, record
from pregel.compiler.comparing import compare, truth
from pregel.compiler.numbers import OVERFLOW, finite
from pregel.compiler.refusal import UnsupportedError
from pregel.compiler.statics import Stream, as_static, as_value
from pregel.compiler.types import BOOL, FLOAT, ID, INT, NEVER, NONE, TEXT, Container, Record, Type, containers, members
from pregel.compiler.world import Surroundings
from pregel.engine.batch import IN, OUT
from pregel.model import aggregators
from pregel.model.anatomy import Anatomy
from pregel.model.vertex import Edge, InEdge
from pregel.native import runtime
from pregel.native.adding import LOOK_AHEAD

EDGE_TYPES: dict[str, Type] = {
    "neighbors": ID,
    "edges": Record((ID, FLOAT), Edge),
    "in_edges": Record((ID, FLOAT), InEdge),
}
MESSAGE = "message"
NO_SUCH_VERTEX = "a message was sent to a vertex that does not exist"
_WARMED_WORDS = 256  # of the next message's containers. The processor fetches the rest of a longer one by itself

# A channel carries values out of the kernel as rows of words. Its slots in the frame:
ROWS, ROW_LIMIT, BODY, ARENA = 0, 1, 2, 3
CHANNEL_SLOTS = 5
# A `Sum` has these slots, then the bins of `add_exactly`:
WHOLE, UNBOUNDED, HAS_FLOATS, BINS = 0, 1, 2, 3


def row_width(type: Type) -> int:
    """A row with containers ends with the number of words that they take."""
    return len(type.kinds) + any(containers(type))


def _first_container(type: Type) -> int | None:
    """The word of a message that always points to the start of its containers, if there is one."""
    if isinstance(type, Record):
        before = 0
        for item in type.items:
            if any(containers(item)):
                return None if (at := _first_container(item)) is None else before + at
            before += len(item.kinds)
    return 0 if isinstance(type, Container) else None


class Mail:
    on_cpu = True

    def __init__(self, b: Builder, world: Surroundings, anatomy: Anatomy) -> None:
        self.b, self.world, self.anatomy = b, world, anatomy
        self.channels: list[str] = []
        self.sums: list[str] = []
        for name in EDGE_TYPES:
            side = "in" if name == "in_edges" else "out"
            size = f"{side}_offsets[vertex + 1] - {side}_offsets[vertex]"
            b.views[name] = sequences.indexed(b, size, self._edge_reader(name, side))

    def degree(self, side: str) -> str:
        self.b.needs.add(side)
        self.b.given(f"{side}_ends", "halves")
        offsets = self.b.given(f"{side}_offsets", "words")
        return f"{offsets}[vertex + 1] - {offsets}[vertex]"

    def _edge_reader(self, name: str, side: str) -> Callable[[str], Value]:
        b, type = self.b, EDGE_TYPES[name]

        def read(index: str) -> Value:
            edge = b.let(f"{side}_first + {index}")
            end = b.scalar(ID, f"{side}_ends[{edge}]")
            if not isinstance(type, Record):
                return end
            weight = (
                b.scalar(FLOAT, f"{b.given(f'{side}_weights', 'reals')}[{edge}]") if b.facts.weighted else literal(1.0)
            )
            return record([end, weight], type.cls)

        return read

    # Messages in

    @property
    def message_type(self) -> Type:
        return self.b.inference.types.get(MESSAGE, NEVER)

    def arrivals(self) -> Stream:
        b, type = self.b, self.message_type

        def read(k: str) -> Value:
            rows, body, width = b.given("mail_rows", "halves"), b.given("mail_body", "words"), row_width(type)
            if self.on_cpu:
                b.emit(f"prefetch({body}[{rows}[mail_first + {k} + {LOOK_AHEAD}] * {width}])")
                if (at := _first_container(type)) is not None:
                    soon = b.let(f"{rows}[mail_first + min({k} + 1, mail_count - 1)] * {width}")
                    b.emit(f"warm({body}[{soon} + {at}], min({body}[{soon} + {width - 1}], {_WARMED_WORDS}))")
            return b.load(type, body, b.let(f"{rows}[mail_first + {k}] * {width}"))

        arrived = sequences.indexed(b, "mail_count", read)
        if type == FLOAT and self.on_cpu:
            arrived.added_up = lambda: b.scalar(FLOAT, f"{b.given('mail_sums', 'reals')}[mail_next - 1]")
        return arrived

    def inbox(self) -> Value:
        """The `messages` of the vertex. They are read where they arrived, unless the vertex needs its own copy."""
        b, arrived = self.b, self.arrivals()
        private = any(c.is_table or c.cell.mutated or c.cell.kept for c in containers(self.message_type))
        if private:
            read = arrived.at
            assert read
            arrived = sequences.indexed(b, "mail_count", lambda k: copying.copy_into(b, read(k), self.message_type))
        combiner = getattr(self.anatomy.cls, "combiner", None)
        if private or combiner is not None:
            b.needs.add("all messages")
        if combiner is None:
            b.views["messages"] = arrived
            return (
                sequences.collect(b, "tuple", arrived)
                if private
                else sequences.view(b, "messages", "tuple", self.message_type)
            )
        with b.at("combiner"), b.under("if mail_count:"):
            b.assign("combined", self._fold(arrived, combiner))
        b.views["messages"] = sequences.indexed(b, "min(mail_count, 1)", lambda k: b.read("combined"))
        return sequences.view(b, "messages", "tuple", b.inference.types.get("combined", NEVER))

    def _fold(self, arrived: Stream, combiner: Any) -> Value:
        b, read = self.b, arrived.at
        assert read
        if combiner is sum and arrived.added_up:
            return arrived.added_up()

        def combine(so_far: Value, message: Value) -> Value:
            if combiner is sum:
                return operators.binary(b, "+", so_far, message)
            return as_value(as_static(self.world.constant(combiner, "the combiner")).call(so_far, message))

        rest = sequences.indexed(b, "mail_count - 1", lambda k: read(f"{k} + 1"))
        return operators.reduce(b, rest, combine, read("0"))

    # Messages out

    def send(self, target: Value, message: Value) -> Value:
        b = self.b

        def to(member: Value) -> Value:
            vertex = b.vertex_named(member)
            with b.block() as done:
                if member.type != ID:
                    with b.under(f"if {vertex} < 0:"):
                        if getattr(self.anatomy.cls, "on_missing", "error") == "drop":
                            b.jump(done)
                        b.emit(f"frame[{b.slot('stray')}] = {member.word}")
                        b.trip(NO_SUCH_VERTEX)
                self.post(vertex, "1", message)
            return NOTHING

        return b.cases(target, to)

    def broadcast(self, side: str, message: Value) -> Value:
        b = self.b
        b.effects.append("broadcast")
        b.needs.add(f"broadcast {side}")
        degree = b.let(self.degree(side))
        with b.under(f"if {degree}:"):
            self.post(str(OUT if side == "out" else IN), degree, message)
        return NOTHING

    def post(self, target: str, deliveries: str, message: Value) -> None:
        b = self.b
        row = self._write_row(MESSAGE, b.presumably_not_none(message))
        b.emit(f"{b.given('routes', 'words')}[{row}] = ({b.given('first')} + vertex) << 32 | {target}")
        b.emit(f"deliveries += {deliveries}")

    def _channel(self, name: str) -> tuple[int, str, str]:
        """Its first slot, and the variables that hold its body and its count of rows."""
        b = self.b
        if name not in self.channels:
            self.channels.append(name)
        slot = b.slot(("channel", name), CHANNEL_SLOTS)
        b.prologue |= {f"body_{slot}": f"words(frame[{slot + BODY}])", f"rows_{slot}": f"frame[{slot + ROWS}]"}
        return slot, f"body_{slot}", f"rows_{slot}"

    def _write_row(self, channel: str, value: Value) -> str:
        b, (slot, body, rows) = self.b, self._channel(channel)
        type = b.inference.widen(
            channel, copying.type_of_copy(b, value.type, (b.path, channel), b.inference.types.get(channel, NEVER))
        )
        with b.under(f"if {rows} == frame[{slot + ROW_LIMIT}]:"):
            b.emit("raise Trip(OUT_OF_MEMORY)")
        row, width = b.let(rows), row_width(type)
        if any(containers(type)):
            origin = b.let(f"frame[{slot + ARENA}]")
            value = copying.copy_into(b, value, type, str(slot + ARENA), origin)
            b.emit(f"{body}[{row} * {width} + {width - 1}] = frame[{slot + ARENA}] - {origin}")
            b.emit(f"room -= frame[{slot + ARENA}] - {origin}")
        b.store(value, type, body, b.let(f"{row} * {width}"))
        b.emit(f"{rows}, room = {rows} + 1, room - {width + 1}")
        return row

    # Aggregators

    def _by_name(self, name: Value, handle: Callable[[str], Value]) -> Value:
        b, known = self.b, list(self.anatomy.cls.aggregators)
        if (name.known is not UNKNOWN and name.known not in known) or name.type != TEXT:
            raise UnsupportedError(f"no aggregator is named {name.known!r}", "declare it in the class's `aggregators`")
        if name.known is not UNKNOWN:
            return handle(name.known)
        options = [(f"{name.word} == {b.text(option).word}", partial(handle, option)) for option in known]
        return b.merge([*options, ("", lambda: b.trip("no aggregator has that name"))])

    def aggregate(self, name: Value, value: Value) -> Value:
        self.b.effects.append("aggregate")
        return self._by_name(name, lambda known: self._contribute(known, value))

    def _contribute(self, name: str, value: Value) -> Value:
        b, key = self.b, f"aggregator {name}"
        kind = type(self.anatomy.cls.aggregators[name])
        self._total(name)
        if kind in (aggregators.Any, aggregators.All):
            value = truth(b, value)
        if kind is aggregators.Sum and all(b.plain(m).type in (BOOL, INT, FLOAT, NONE) for _, m in b.split(value)):
            b.inference.widen(key, FLOAT if FLOAT in members(value.type) else INT)
            return b.cases(value, lambda member: self.add_up(name, b.plain(member)))
        if any(containers(value.type)) or kind not in (
            aggregators.Min,
            aggregators.Max,
            aggregators.Any,
            aggregators.All,
        ):
            self._write_row(f"contribution {name}", value)  # Python folds these, and its total's type is learned
            if not any(containers(value.type)):
                b.inference.widen(key, value.type)
            return NOTHING
        b.inference.widen(key, value.type)
        return self.keep_best(name, "<" if kind in (aggregators.Min, aggregators.All) else ">", value)

    def add_up(self, name: str, value: Value) -> Value:
        b = self.b
        if value.type == NONE:
            raise UnsupportedError("None is added to a Sum", "add a number")
        if name not in self.sums:
            self.sums.append(name)
        slot, word = b.slot(("sum", name), BINS + runtime.SUM_WORDS), value.word
        if value.type != FLOAT:
            b.trip_if(f"add_overflows(frame[{slot + WHOLE}], {word})", OVERFLOW)
            b.emit(f"frame[{slot + WHOLE}] += {word}")
            return NOTHING
        b.emit(f"frame[{slot + HAS_FLOATS}] = 1")
        with b.under(f"if {finite(word)}:"):
            b.emit(f"add_exactly({slot + BINS}, {word})")
        with b.under("else:"):
            b.emit(f"frame[{slot + UNBOUNDED}] = bits(real(frame[{slot + UNBOUNDED}]) + {word})")
        return NOTHING

    def keep_best(self, name: str, operator: str, value: Value) -> Value:
        """The channel holds one row: the best value so far, or a NaN."""
        b, channel = self.b, f"contribution {name}"
        _, body, rows = self._channel(channel)
        type = b.inference.widen(channel, value.type)
        with b.block() as done:
            with b.under(f"if {rows}:"):
                better = compare(b, operator, value, b.load(type, body, "0")).word
                b.jump_if(f"not {better} and {compare(b, '==', value, value).word}", done)
            b.store(value, type, body, "0")
            b.emit(f"{rows} = 1")
        return NOTHING

    def aggregated(self, name: Value) -> Value:
        return self._by_name(name, lambda known: self.world.input(f"aggregator {known}", lambda: self._total(known)))

    def _total(self, name: str) -> Type:
        """The type of an aggregator's value: that of its start, and of whatever it has been seen to hold."""
        inference, key = self.b.inference, f"aggregator {name}"
        if key not in inference.types:
            for sample in (self.anatomy.cls.aggregators[name].initial, *self.b.facts.learned.get(key, ())):
                inference.widen(key, inference.of_value(sample, key))
        return inference.types[key]

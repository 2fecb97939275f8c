"""Translates a class until its types settle, and wraps `compute` in the loop over a worker's active vertices."""

import ast
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from pregel.compiler import copying
from pregel.compiler.builder import Builder, Check
from pregel.compiler.code import Block, Unreachable, render
from pregel.compiler.inference import Inference, RunawayTypeError
from pregel.compiler.mail import MESSAGE, Mail, row_width
from pregel.compiler.refusal import UnsupportedError
from pregel.compiler.source import place_of
from pregel.compiler.statics import as_static
from pregel.compiler.types import NEVER, Type, containers
from pregel.compiler.vertex import Self, StateFoundError
from pregel.model.anatomy import Anatomy
from pregel.model.facts import Facts

_MAX_PASSES = 200
_MAX_LINES = 20_000

COUNTERS = ("awake_next", "mail_next", "still_awake", "computed", "deliveries")
"""What the loop carries from one call to the next within a superstep."""


@dataclass(frozen=True)
class Kernel:
    """A translated class: source in the kernel language, and what Python must know to call it."""

    program: str
    source: str
    entries: tuple[str, ...]
    slots: dict[Hashable, int]
    frame_size: int
    checks: list[Check]
    needs: set[str]
    widest_dense: int
    state: dict[str, Type]
    inputs: dict[str, Type]
    constants: dict[str, Any]
    fixed: set[str]
    channels: dict[str, Type]
    sums: list[str]
    texts: list[str]
    symbols: list[Any]

    @property
    def message(self) -> Type:
        return self.channels.get(MESSAGE, NEVER)

    def describe(self) -> str:
        rows = [("messages", self.message), *((f"state {name}", type) for name, type in self.state.items())]
        rows += self.inputs.items()
        width = max(len(name) for name, _ in rows)
        return "\n".join([f"{self.program} compiles.", *(f"  {name:<{width}}  {type}" for name, type in rows)])


def translate(anatomy: Anatomy, facts: Facts) -> Kernel:
    """Raises `CompileError`, with the place, the reason and a rewrite, if the class cannot be compiled."""
    vertex, body = settle(anatomy, facts, Mail)
    b = vertex.b
    functions = {"superstep": _function(b, "superstep", _loop(vertex, body))}
    if any(containers(vertex.mail.message_type)):
        functions["arrive"] = _arrive(vertex)
    if any(any(containers(type)) for type in vertex.state.values()):
        functions["collect"] = _collect(vertex)
    source = "\n\n\n".join([*(render(Block("", [function])) for function in b.functions), *functions.values()])
    try:
        fits = source.count("\n") <= _MAX_LINES and ast.parse(source)
    except (SyntaxError, MemoryError, RecursionError):  # Python's parser limits the depth of nesting
        fits = False
    if not fits:
        raise too_large(anatomy).error(anatomy.cls.__name__)
    return describe_kernel(vertex, source, tuple(functions))


def describe_kernel(vertex: Self, source: str, entries: tuple[str, ...]) -> Kernel:
    b, world, mail = vertex.b, vertex.world, vertex.mail
    return Kernel(
        vertex.anatomy.cls.__name__,
        source,
        entries,
        b.slots,
        b.frame_size,
        b.checks,
        b.needs,
        b.widest_dense,
        vertex.state,
        world.inputs,
        world.constants,
        vertex.fixed,
        {name: b.inference.types[name] for name in mail.channels},
        mail.sums,
        sorted(b.inference.texts),
        b.inference.symbols,
    )


def settle(anatomy: Anatomy, facts: Facts, mail: type[Mail], builder: type[Builder] = Builder) -> tuple[Self, Block]:
    """The last pass, and the code that it wrote for one vertex."""
    state_names = {*anatomy.assigned, *facts.attributes}
    inference = Inference(facts.id_kind)
    try:
        for _ in range(_MAX_PASSES):
            inference.changed = False
            vertex = Self(builder(inference, facts), anatomy, state_names, mail)
            try:
                body = _one_pass(vertex)
            except StateFoundError as found:
                state_names.add(found.args[0])
                inference = Inference(facts.id_kind)
                continue
            except (AssertionError, ValueError) as error:  # code written while a type widens under it is thrown away
                if not inference.changed:
                    reason = f"the compiler has a fault here ({error!r})"
                    raise UnsupportedError(reason, "write the line another way", vertex.b.last_place) from error
            if not inference.changed:
                if vertex.b.refusals:
                    raise vertex.b.refusals[0]
                return vertex, body
        raise too_large(anatomy)
    except RunawayTypeError:
        refusal = UnsupportedError(
            "a value's type grows without end, as in x = (x, 1)", "use a flat list", vertex.b.last_place
        )
        raise refusal.error(anatomy.cls.__name__) from None
    except RecursionError:
        raise too_large(anatomy).error(anatomy.cls.__name__) from None
    except UnsupportedError as refusal:
        refusal.place = refusal.place or too_large(anatomy).place
        raise refusal.error(anatomy.cls.__name__) from None


def too_large(anatomy: Anatomy) -> UnsupportedError:
    code = getattr(getattr(anatomy.cls, "compute", None), "__code__", None)
    place = code and place_of(code.co_filename, code.co_firstlineno)
    return UnsupportedError("it is too large or too deeply nested", "give its values fewer different types", place)


def _one_pass(vertex: Self) -> Block:
    b, cls = vertex.b, vertex.anatomy.cls
    for hook in ("__getattr__", "__getattribute__", "__setattr__"):
        if vertex.look_up(hook)[1] not in (None, object):
            raise UnsupportedError(f"the class defines {hook}", "use plain attributes")
    b.inference.texts.update(_strings(getattr(cls.before_superstep, "__func__", None)))
    with b.inside(body := Block()), suppress(Unreachable):
        try:
            messages = vertex.mail.inbox()
            if cls.__init__ is not object.__init__:
                with b.under(f"if {b.given('superstep')} == 0:"):
                    as_static(vertex.attribute("__init__")).call()
            as_static(vertex.attribute("compute")).call(messages)
        except UnsupportedError as refusal:
            b.refusals.append(refusal)
    for type in vertex.state.values():
        b.inference.keep(type)
    for key, type in vertex.world.inputs.items():
        for container in containers(type):
            if container.cell.mutated:
                kind, name = key.split()[:2]
                if kind == "parameter" and name not in b.facts.params:
                    raise StateFoundError(name)  # each vertex has its own copy of a mutable class attribute
                reason = f"it changes the {kind} {name}, which all vertices share"
                b.refusals.append(UnsupportedError(reason, "change a copy, or keep it on self", container.cell.mutated))
    return body


def _strings(function: FunctionType | CodeType | tuple[Any, ...] | Any) -> Iterator[str]:
    """The strings that the master hook spells out. Knowing them now saves starting again when it sets a phase."""
    if isinstance(function, str):
        yield function
    elif isinstance(function, FunctionType):
        named = (function.__globals__.get(name) for name in function.__code__.co_names)
        yield from _strings((function.__code__, *(value for value in named if isinstance(value, str | tuple | list))))
    elif isinstance(function, CodeType | tuple | list):
        for part in function.co_consts if isinstance(function, CodeType) else function[:100]:
            yield from _strings(part)


def _function(b: Builder, name: str, body: Block) -> str:
    """A function with the part of the prologue that it uses."""
    used = set(re.findall(r"\w+", render(body)))
    prologue = [f"{variable} = {start}" for variable, start in b.prologue.items() if variable in used]
    return render(Block("", [Block(f"def {name}():", [*prologue, body])]))


def _loop(vertex: Self, body: Block) -> Block:
    """Run the vertices that are awake or have mail, in order, until `stop`, or until Python must make room."""
    b = vertex.b
    awake, next_awake, receivers = (b.given(name, "halves") for name in ("awake", "next_awake", "mail_vertices"))
    offsets, stop = b.given("mail_offsets", "words"), b.given("stop")
    with b.inside(whole := Block()):
        with b.under("while True:"):
            b.emit(f"sleepless = {awake}[awake_next] if awake_next < {b.given('awake_count')} else {stop}")
            b.emit(f"receiver = {receivers}[mail_next] if mail_next < {b.given('mail_receivers')} else {stop}")
            b.emit("vertex = min(sleepless, receiver)")
            b.emit(f"frame[{b.slot('vertex')}] = vertex")
            collects = any(any(containers(type)) for type in vertex.state.values())
            crowded = f" or frame[HEAP] > {b.given('heap_limit')}" if collects else ""
            with b.under(f"if vertex >= {stop} or {b.given('room')} <= 0{crowded}:"):
                b.emit("break")
            b.emit(f"mail_first = {offsets}[mail_next]")
            b.emit("mail_next += receiver == vertex")
            b.emit(f"mail_count = {offsets}[mail_next] - mail_first")
            b.emit("awake_next, computed, halted = awake_next + (sleepless == vertex), computed + 1, 0")
            for side in sorted(b.needs & {"in", "out"}):
                b.emit(f"{side}_first = {side}_offsets[vertex]")
            if "scratch" in b.needs:
                b.emit("frame[SCRATCH] = frame[SCRATCH_START]")
            if "random" in b.needs:
                b.emit(f"frame[RANDOM] = mix({b.given('superstep_bits')} ^ {b.given('id_bits', 'words')}[vertex])")
            b.emit(body)
            if b.widest_dense:
                b.emit("release_dense()")
            b.emit(f"{next_awake}[still_awake] = vertex")
            b.emit("still_awake += 1 - halted")
        for name in (*COUNTERS, "room"):
            b.emit(f"frame[{b.slot(b.given(name))}] = {name}")
        for channel in vertex.mail.channels:
            slot = b.slot(("channel", channel))
            b.emit(f"frame[{slot}] = rows_{slot}")
    return whole


def _arrive(vertex: Self) -> str:
    """Makes the handles in newly arrived messages point into the memory where they now are."""
    b, type = vertex.b, vertex.mail.message_type
    body, width = b.given("mail_body", "words"), row_width(type)
    with b.inside(whole := Block()):
        origin = b.let(b.given("mail_heap"))
        with b.count_up(b.given("mail_size")) as row:
            start = b.let(f"{row} * {width}")
            b.store(copying.anchor(b, b.load(type, body, start), origin), type, body, start)
            b.emit(f"{origin} += {body}[{start} + {width - 1}]")
    return _function(b, "arrive", whole)


def _collect(vertex: Self) -> str:
    """Copies the containers that the state holds to a fresh heap, which leaves the garbage behind."""
    b = vertex.b
    with b.inside(whole := Block()), b.count_up(b.given("owned")) as index:
        for name, type in vertex.state.items():
            if any(containers(type)):
                place = vertex.column(name, index)
                moved = copying.evacuate(b, b.load(type, *place), b.given("old_heap"), b.given("old_heap_end"))
                b.store(moved, type, *place)
    return _function(b, "collect", whole)

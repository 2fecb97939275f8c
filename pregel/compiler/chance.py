"""`self.random` in kernels: the same numbers as the interpreter's, method by method."""

from pregel.compiler import iterators, operators, sequences
from pregel.compiler.builder import NOTHING, Builder, Value, literal
from pregel.compiler.numbers import arithmetic, integer
from pregel.compiler.refusal import UnsupportedError
from pregel.compiler.statics import Function, Operand, Static, Stream, as_value
from pregel.compiler.types import FLOAT, INT

_METHODS = ("random", "uniform", "randint", "randrange", "getrandbits", "choice", "shuffle")


class Chance(Static):
    name = "self.random"

    def __init__(self, b: Builder) -> None:
        self.b = b
        b.needs.add("random")

    def attribute(self, name: str) -> Operand:
        if name not in _METHODS:
            raise UnsupportedError(f"self.random.{name} is not compiled", f"use one of {', '.join(_METHODS)}")
        self.b.effects.append("random")
        return Function(f"self.random.{name}", getattr(self, name))

    def call(self, *arguments: Operand, **keywords: Operand) -> Operand:
        return Function(self.name, self.random).call(*arguments, **keywords)

    def random(self) -> Value:
        self.b.effects.append("random")
        return self.b.scalar(FLOAT, f"float(unsigned_shift(random_word(), 11)) * {2.0**-53!r}")

    def uniform(self, a: Operand, b: Operand) -> Value:
        span = operators.binary(self.b, "-", as_value(b), as_value(a))
        return operators.binary(self.b, "+", as_value(a), operators.binary(self.b, "*", span, self.random()))

    def randint(self, a: Operand, b: Operand) -> Value:
        return self.randrange(a, arithmetic(self.b, "+", integer(self.b, b, "randint()"), literal(1)))

    def randrange(self, start: Operand, stop: Operand | None = None, step: Operand | None = None, /) -> Value:
        return self.choice(iterators.range_(self.b, start, stop, step))

    def getrandbits(self, k: Operand, /) -> Value:
        count = integer(self.b, k, "getrandbits()").word
        self.b.trip_if(f"{count} < 0 or {count} > 63", "integer overflow: getrandbits() is compiled for 0 to 63 bits")
        return self.b.scalar(INT, f"unsigned_shift(random_word(), 64 - {count}) if {count} else 0")

    def choice(self, seq: Operand) -> Value:
        def pick(items: Operand) -> Value:
            options = items if isinstance(items, Stream) or sequences.is_sequence(as_value(items)) else None
            if options is None or (isinstance(options, Stream) and options.at is None):
                raise UnsupportedError("choice() needs a sequence", "give it a list, such as sorted(...)")
            count, read = sequences.indexable(self.b, options, "")
            self.b.trip_if(f"{count} == 0", "there is nothing to choose from")
            return read(self.b.let(f"random_below({count})"))

        return self.b.cases(seq, pick) if isinstance(seq, Value) else pick(seq)

    def shuffle(self, x: Operand) -> Value:
        def mix(items: Value) -> Value:
            if not items.is_a("list"):
                raise UnsupportedError(f"a {items.type} is shuffled", "make a list of it first")
            sequences.changing(self.b, items)
            size = sequences.length(self.b, items).word
            with self.b.count_up(size, "1") as done:
                last = self.b.let(f"{size} - {done}")
                self.b.emit(f"swap_rows({items.word}, {last}, random_below({last} + 1), {items.container.width})")
            return NOTHING

        return self.b.cases(as_value(x), mix)

"""Writes structured kernel-language code, with jumps out of any number of loops."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from typing import NoReturn


class Unreachable(Exception):
    """Control never gets past this point, so nothing more is written until the enclosing branch or loop ends."""


@dataclass(eq=False)
class Block:
    """Lines under a header such as `if x:` or `while True:`. With no header, it is only something to jump out of."""

    header: str = ""
    lines: list["str | Block | Jump"] = field(default_factory=list)
    jumps: int = 0

    @property
    def is_loop(self) -> bool:
        return self.header.startswith(("while", "for")) or (not self.header and self.jumps > 0)


@dataclass
class Jump:
    out_of: Block


class Code:
    def __init__(self) -> None:
        self.current = Block()
        self._numbers = count()

    def name(self, stem: str) -> str:
        return f"{stem}_{next(self._numbers)}"

    def emit(self, line: "str | Block | Jump") -> None:
        self.current.lines.append(line)

    def let(self, expression: str, stem: str = "t") -> str:
        """A new variable that holds the expression's present value."""
        name = self.name(stem)
        self.emit(f"{name} = {expression}")
        return name

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer, self.current = self.current, block
        try:
            yield block
        finally:
            self.current = outer

    @contextmanager
    def under(self, header: str) -> Iterator[Block]:
        """Write the body of an `if` or a loop. What follows counts as reachable."""
        self.emit(block := Block(header))
        with self.inside(block), suppress(Unreachable):
            yield block

    @contextmanager
    def block(self, header: str = "") -> Iterator[Block]:
        """Write code to `jump` out of: a plain block, or `while True:`, which ends in no other way."""
        self.emit(block := Block(header))
        fell_through = False
        with self.inside(block), suppress(Unreachable):
            yield block
            fell_through = not header
        if not fell_through and not block.jumps:
            raise Unreachable

    @contextmanager
    def count_up(self, stop: str, start: str = "0") -> Iterator[str]:
        index = self.name("k")
        with self.under(f"for {index} in range({start}, {stop}):"):
            yield index

    def jump(self, out_of: Block) -> NoReturn:
        out_of.jumps += 1
        self.emit(Jump(out_of))
        raise Unreachable

    def jump_if(self, condition: str, out_of: Block) -> None:
        with self.under(f"if {condition}:"):
            self.jump(out_of)


def render(block: Block) -> str:
    """A jump through several loops sets a flag, which each of them tests as it ends. LLVM threads that away."""
    lines: list[str] = []
    flags: dict[Block, str] = {}

    def write(block: Block, indent: str, loop: Block | None) -> set[Block]:
        """Returns the blocks that the code jumps out of, beyond `loop`."""
        escapes: set[Block] = set()
        for line in block.lines:
            if isinstance(line, str):
                lines.append(indent + line)
            elif isinstance(line, Jump):
                if line.out_of is not loop:
                    lines.append(f"{indent}{flags.setdefault(line.out_of, f'leave_{len(flags)}')} = 1")
                    escapes.add(line.out_of)
                lines.append(f"{indent}break")
            elif not line.header and (not line.jumps or (line.jumps == 1 and line.lines[-1:] == [Jump(line)])):
                escapes |= write(Block("", line.lines[: len(line.lines) - line.jumps]), indent, loop)
            else:
                start = len(lines)
                lines.append(indent + (line.header or "while True:"))
                inner = write(line, indent + "    ", line if line.is_loop else loop)
                if not line.header or len(lines) == start + 1:
                    lines.append(f"{indent}    {'pass' if line.header else 'break'}")
                if line.is_loop:
                    if line in flags:
                        lines.insert(start, f"{indent}{flags[line]} = 0")
                    if inner := inner - {line}:
                        tests = " | ".join(sorted(flags[outer] for outer in inner))
                        lines.extend([f"{indent}if {tests}:", f"{indent}    break"])
                escapes |= inner
        return escapes

    write(block, "", None)
    return "\n".join(lines)

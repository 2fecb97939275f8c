"""How each result was made, so that it can be made again if a worker's disk is lost with the worker."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

from pregel.errors import WorkerError
from pregel.mapreduce.records import Piece
from pregel.mapreduce.task import Part, Program, Task


class ScratchLostError(WorkerError):
    """A file that a worker wrote is no longer in its scratch folder."""


class Reuse(NamedTuple):
    """An earlier result as input. It gives a task for each part that has records at the time."""

    recipe: "Recipe"
    split: Callable[[int], Any]


@dataclass(eq=False)
class Recipe:
    """It keeps the recipes of its inputs alive, but not their records."""

    id: str
    program: Program
    inputs: Sequence[Task | Reuse]
    partitions: int
    parts: Sequence[Part] = ()
    folder: str = ""
    """Where the parts are. Each making has its own, so nothing left by an earlier one is ever read."""
    wanted: bool = True
    """Whether the user still holds the result."""
    number: int = field(default_factory=count().__next__)

    @property
    def parents(self) -> set["Recipe"]:
        return {given.recipe for given in self.inputs if isinstance(given, Reuse)}

    @property
    def pieces(self) -> list[Piece]:
        """The sorted ones first."""
        return [p for part in self.parts for p in part.ordered] + [p for part in self.parts for p in part.rest]


def tasks_of(inputs: Sequence[Task | Reuse]) -> list[Task]:
    def unnumbered() -> Iterator[Task]:
        for given in inputs:
            if isinstance(given, Task):
                yield given
                continue
            for number, part in enumerate(given.recipe.parts):
                if part.weight:
                    yield Task("map", 0, part.weight, [*part.ordered, *part.rest], given.split(number))

    return [replace(task, index=index) for index, task in enumerate(unnumbered())]


def to_remake(needed: set[Recipe], is_lost: Callable[[Recipe], bool]) -> list[Recipe]:
    """The lost ones among these and, back to results that still exist, among their inputs. Inputs come first."""
    lost, seen, pending = [], set(needed), list(needed)
    while pending:
        if is_lost(recipe := pending.pop()):
            lost.append(recipe)
            pending += recipe.parents - seen
            seen |= recipe.parents
    return sorted(lost, key=lambda recipe: recipe.number)

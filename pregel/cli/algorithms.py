"""The commands that run a program on a graph. Each lists its own options; `graph_command` adds the shared ones."""

from typing import Annotated, Any

from typer import Argument, Option

import pregel
from pregel import algorithms
from pregel.cli.graph_command import Algorithm
from pregel.cli.usercode import load_class, parse_params
from pregel.model.anatomy import Anatomy

Run = dict[str, Any]
ProgramName = Annotated[str, Argument(metavar="FILE.py:Class", help="Your Vertex or PartitionProgram class.")]
Params = Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="A Python literal, or else text. Repeatable.")]


def pagerank(
    graph: pregel.Graph,
    run: Run,
    damping: Annotated[float, Option(help="The chance of following an edge rather than jumping.")] = 0.85,
    tolerance: Annotated[
        float | None, Option(help="The error allowed, summed over all ranks.  [default: 1e-8]")
    ] = None,
    iterations: Annotated[int | None, Option(help="Make exactly this many updates instead.")] = None,
    personalize: Annotated[str | None, Option(metavar="ID", help="Always jump to this vertex.")] = None,
) -> pregel.Result:
    """Rank vertices by PageRank."""
    return algorithms.pagerank(graph, damping, tolerance, iterations, personalize, **run)


def user_program(program: str, param: list[str] | None) -> tuple[Any, dict[str, Any]]:
    """The class and its parameters. One that names a single vertex stays text, so that `007` is not 7."""
    cls = load_class(program, pregel.Vertex, pregel.PartitionProgram)
    anatomy = Anatomy(cls)
    return cls, parse_params(param or (), [name for name in anatomy.id_parameters if not anatomy.holds_many_ids(name)])


def run_class(graph: pregel.Graph, run: Run, program: ProgramName, param: Params = None) -> pregel.Result:
    """Run your own class."""
    cls, params = user_program(program, param)
    return pregel.run(cls, graph, params, **run)


ALGORITHMS: dict[str, Algorithm] = {"pagerank": pagerank, "run": run_class}

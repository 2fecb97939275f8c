"""The command `compare`."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pregel import algorithms, datasets
from pregel.cli.algorithms import ALGORITHMS
from pregel.cli.graph_command import own_options
from pregel.cli.options import Reading, declare, take
from pregel.cli.placement import Placement
from pregel.cli.status import count, describe_graph, show_progress
from pregel.errors import InputError
from pregel.graphs.ids import objects
from pregel.reports import comparison

COMPARE_SETTINGS = {"ignore_unknown_options": True, "help_option_names": []}

_BUILT_IN = [name for name in ALGORITHMS if name != "run"]


@dataclass(kw_only=True)
class Comparing:
    """The fields are keywords of `pregel.reports.compare`."""

    workers: Annotated[int | None, Option(help=f"Worker processes.  [default: {comparison.DEFAULT_WORKERS}]")] = None
    memory: Annotated[str | None, Option(metavar="SIZE", help="Each worker's budget, such as 512M.")] = None
    max_supersteps: Annotated[int | None, Option(help="Stop after this many, with a warning.")] = None
    seed: Annotated[int, Option(help="Seeds the vertices' random numbers.")] = 0


@dataclass(kw_only=True)
class Reporting:
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a page with charts.")] = None


def compare(
    context: typer.Context,
    arguments: Annotated[list[str] | None, Argument(metavar="ALGORITHM GRAPH... [OPTION]...")] = None,
) -> None:
    """Run an algorithm on MapReduce and on BSP, and compare their costs.

    ALGORITHM is FILE.py:Class or the name of a command, such as pagerank. It takes its own options, and
    --report FILE.html writes a page with charts. `pregel compare pagerank --help` lists them all.
    """
    arguments = list(arguments or ())
    given = next((word for word in arguments if word in ALGORITHMS or _names_a_class(word)), None)
    if given is None:
        if not arguments or "--help" in arguments:
            print(context.get_help())
            raise typer.Exit(0 if arguments else 2)
        raise InputError(f"unknown algorithm {arguments[0]!r}; give FILE.py:Class or one of {', '.join(_BUILT_IN)}")
    if given in ALGORITHMS:
        arguments.remove(given)
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(_command(given if given in ALGORITHMS else "run"))
    app(arguments, prog_name=f"pregel compare {given}" if given in ALGORITHMS else "pregel compare")


def _names_a_class(word: str) -> bool:
    return word.endswith(".py") or word.rpartition(":")[0].endswith(".py")


def _command(name: str) -> Callable[..., None]:
    algorithm = ALGORITHMS[name]
    fixed = comparison.vertex_centric(getattr(algorithms, name.replace("-", "_"))) if name in _BUILT_IN else {}

    def command(**arguments: Any) -> None:
        reading, comparing = take(Reading, arguments), take(Comparing, arguments)
        placement, report = take(Placement, arguments), take(Reporting, arguments).report
        if report:
            datasets.check_writable(report, b"<")
            datasets.check_apart({"--report": report}, reading.inputs(arguments))

        def program(graph: Any, **run: Any) -> Any:
            return algorithm(graph, run | fixed, **arguments)

        with show_progress() as progress, redirect_stdout(sys.stderr), placement.cluster(comparing.workers) as cluster:
            graph = cluster.load(reading.open(), progress=progress) if cluster else reading.open()
            compared = comparison.compare(program, graph, **vars(comparing), progress=progress)
        if report:
            compared.save(report)
        _print(compared)

    command.__doc__ = "Run it on MapReduce, interpreted BSP and compiled BSP, and compare their costs."
    return declare(command, own_options(algorithm), Reading, Comparing, Placement, Reporting)


def _print(compared: comparison.Comparison) -> None:
    if sys.stdout.isatty():
        print(compared, end="\n\n")
    else:
        names = ["iteration", "figure", *(column.lower().replace(" ", "_") for column in comparison.COLUMNS)]
        rows = [
            ("total" if row.iteration is None else row.iteration, row.figure, *row.values) for row in compared.rows()
        ]
        datasets.write_tsv(dict(zip(names, map(objects, zip(*rows, strict=True)), strict=True)), sys.stdout.buffer)
    sys.stdout.flush()
    stats = compared.stats
    where = count(stats["workers"], "worker") if stats["workers"] else "this process"
    lines = [
        f"{describe_graph(stats['graph'])}. {stats['program']}: {count(stats['supersteps'], 'superstep')} on {where}.",
        compared.agreement,
        *compared.verdicts,
        *([compared.refusal] if compared.refusal else []),
    ]
    print(*lines, sep="\n", file=sys.stderr)

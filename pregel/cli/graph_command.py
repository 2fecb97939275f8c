"""What every command that runs a program on a graph does: read, run, write, and sum up."""

import inspect
import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from pregel import datasets
from pregel.cli.options import Reading, Running, Writing, declare, take
from pregel.cli.output import emit
from pregel.cli.placement import Placement
from pregel.cli.status import summary
from pregel.cli.watching import Watching
from pregel.result import Result

Algorithm = Callable[..., Result]
"""Takes a `Graph`, a dictionary of keywords for `pregel.run`, and then its own options, annotated for Typer."""


def own_options(algorithm: Algorithm) -> list[inspect.Parameter]:
    return list(inspect.signature(algorithm).parameters.values())[2:]


def graph_command(algorithm: Algorithm) -> Callable[..., None]:
    def command(**arguments: Any) -> None:
        reading, running, writing = take(Reading, arguments), take(Running, arguments), take(Writing, arguments)
        placement, watching = take(Placement, arguments), take(Watching, arguments)
        if writing.output:
            datasets.check_output(writing.output)
        if writing.stats:
            datasets.check_writable(writing.stats)
        with (
            watching.progress() as progress,
            redirect_stdout(sys.stderr),
            placement.cluster(running.workers) as cluster,
        ):
            graph = cluster.load(reading.open(), progress=progress) if cluster else reading.open()
            result = algorithm(graph, {**vars(running), "progress": progress}, **arguments)
        print(summary(result.stats), file=sys.stderr)
        if writing.stats:
            with datasets.atomic(writing.stats) as file:
                file.write(json.dumps(result.stats, indent=1).encode() + b"\n")
        emit(result.table(), writing.output, writing.top)

    command.__doc__ = algorithm.__doc__
    return declare(command, own_options(algorithm), Reading, Running, Placement, Writing, Watching)

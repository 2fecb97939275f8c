"""The `pregel` command."""

import atexit
import gc
import os
import signal
import sys
import warnings
from importlib import import_module
from typing import Any

import typer

from pregel.cli.algorithms import ALGORITHMS
from pregel.cli.graph_command import graph_command
from pregel.errors import PregelError, PregelWarning

# Commands by the module that holds them. Only the one that is asked for is imported, to start quickly.
_OTHER_COMMANDS = {
    "compare": "compare",
    "explain": "describe",
    "info": "describe",
    "generate": "generate",
    "mapreduce": "jobs",
    "streaming": "jobs",
}


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"pregel {version('pregel')}")
        raise typer.Exit


def _top(version: bool = typer.Option(False, "--version", callback=_version, help="Show the version.")) -> None:
    """Graph algorithms and your own vertex programs, on edge lists and other graph files."""


def build(asked: str) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_top)
    names = [*ALGORITHMS, *_OTHER_COMMANDS]
    for name in [asked] if asked in names else names:
        if name in ALGORITHMS:
            app.command(name)(graph_command(ALGORITHMS[name]))
        else:
            module = import_module(f"pregel.cli.{_OTHER_COMMANDS[name]}")
            settings = getattr(module, f"{name.upper()}_SETTINGS", None)
            app.command(name, context_settings=settings)(getattr(module, name))
    return app


def _show_warning(message: Warning | str, category: type[Warning], *where: Any, **_: Any) -> None:
    plain = issubclass(category, PregelWarning)
    sys.stderr.write(f"pregel: {message}\n" if plain else warnings.formatwarning(message, category, *where[:2]))


def main() -> None:
    warnings.showwarning = _show_warning
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that partial files are removed
    gc.set_threshold(100_000)  # a short command is mostly imports, which make many objects and no garbage
    asked = sys.argv[1] if len(sys.argv) > 1 else ""
    if asked in ALGORITHMS and asked != "run":  # only a user's code may need the last collection, to flush a file
        atexit.register(gc.freeze)
    try:
        build(asked)(prog_name="pregel")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (PregelError, OSError) as error:
        sys.exit(f"pregel: {error}")

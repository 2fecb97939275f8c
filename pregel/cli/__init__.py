"""The `pregel` command, as a process: its start, its signals, and how it ends."""

import atexit
import gc
import os
import signal
import sys
import warnings
from contextlib import nullcontext
from typing import Any

from pregel.errors import PregelError, PregelWarning
from pregel.transport.launch import spare_worker

_NOT_BUILT_IN = ("run", "explain", "generate", "compare", "mapreduce", "streaming")
_PLACING = ("--workers", "--dask", "--help", "--version")


def _show_warning(message: Warning | str, category: type[Warning], *where: Any, **_: Any) -> None:
    plain = issubclass(category, PregelWarning)
    sys.stderr.write(f"pregel: {message}\n" if plain else warnings.formatwarning(message, category, *where[:2]))


def main() -> None:
    warnings.showwarning = _show_warning
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that partial files are removed
    gc.set_threshold(100_000)  # a short command is mostly imports, which make many objects and no garbage
    asked = sys.argv[1] if len(sys.argv) > 1 else ""
    built_in = set(sys.argv[1:3]).isdisjoint(_NOT_BUILT_IN)
    if built_in:  # only a user's code needs the last collection, to flush a file
        atexit.register(gc.freeze)
    try:
        with spare_worker() if built_in and not any(word.startswith(_PLACING) for word in sys.argv) else nullcontext():
            from pregel.cli.commands import build  # Typer is slow to import, so the worker starts first

            build(asked)(prog_name="pregel")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (PregelError, OSError) as error:
        sys.exit(f"pregel: {error}")

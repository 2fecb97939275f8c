"""The options that show a command's run on a page."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from pregel.cli.status import show_progress
from pregel.progress import Progress


@dataclass(kw_only=True)
class Watching:
    dashboard: Annotated[bool, Option("--dashboard", help="Serve a live page on this machine while it runs.")] = False
    dashboard_port: Annotated[
        int | None, Option(min=0, max=65535, metavar="N", help="Serve it on this port, and not on any free one.")
    ] = None
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Save that page at the end.")] = None

    @contextmanager
    def progress(self) -> Iterator[Progress]:
        """The listener for a run: the progress bar, and the pages that were asked for."""
        live = self.dashboard or self.dashboard_port is not None
        if not live and not self.report:
            with show_progress() as bar:
                yield bar
            return
        from pregel.reports import watch

        with watch(live, self.report, self.dashboard_port or 0) as recorder:
            if recorder.url:
                print(f"Dashboard: {recorder.url}", file=sys.stderr, flush=True)
            with show_progress() as bar:

                def both(event: dict[str, Any]) -> None:
                    recorder(event)
                    bar(event)

                yield both

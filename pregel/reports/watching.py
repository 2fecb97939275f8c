"""Follow a run, for a live page, a saved one, or both."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pregel import datasets
from pregel.errors import PregelError
from pregel.reports.recorder import Recorder


@contextmanager
def watch(dashboard: bool = False, report: str | os.PathLike[str] | None = None, port: int = 0) -> Iterator[Recorder]:
    """Yields a function to give a run as `progress`. With `dashboard`, its `url` is the live page's address.

    `report` is written at the end, and also if a run that had started fails.
    """
    if report is not None:
        datasets.check_writable(Path(report), b"<")
    recorder = Recorder()
    with ExitStack() as stack:
        if dashboard:
            from pregel.reports.dashboard import serve

            recorder.url = stack.enter_context(serve(recorder, port))
        try:
            yield recorder
        except BaseException as error:
            recorder.finish(str(error) if isinstance(error, Exception) else "interrupted")
            if report is not None and isinstance(error, PregelError) and recorder.snapshot().program:
                with suppress(PregelError, OSError):  # the run's own failure is the one to tell
                    _save(recorder, report)
            raise
        recorder.finish()
        if report is not None:
            _save(recorder, report)


def _save(recorder: Recorder, path: str | os.PathLike[str]) -> None:
    from pregel.reports import pages

    record = recorder.snapshot()
    pages.save(pages.run_page(record, pages.run_charts(record)), path)

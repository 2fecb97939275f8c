"""The live page: a read-only web server on loopback, in a thread of the calling process."""

import math
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import flask
from werkzeug.serving import WSGIRequestHandler, make_server

from pregel.errors import InputError
from pregel.reports import pages
from pregel.reports.recorder import Record, Recorder

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'self'; "
    "connect-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_WATCHING_SECONDS = 3.0  # a page that is open asks every second
_DRAWING_SHARE = 0.1  # of the caller's time, which the workers need for the master hook and the scheduler


class _Quiet(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: Any) -> None:
        """Standard error belongs to the job."""


class _Dashboard:
    def __init__(self, recorder: Recorder) -> None:
        self.last_visit = -math.inf
        self.ending_seen = threading.Event()
        self.app = flask.Flask(__name__, static_folder=None)
        # Another site can point its own name at 127.0.0.1, and its scripts could then read this page.
        self.app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost"]
        self.app.add_url_rule("/", view_func=self._page)
        self.app.add_url_rule("/refresh.js", view_func=self._script)
        self._recorder = recorder
        self._lock = threading.Lock()
        self._charts: list[pages.Chart] = []
        self._fresh_until = -math.inf

    def _page(self) -> flask.Response:
        self.last_visit = time.monotonic()
        record = self._recorder.snapshot()
        response = flask.Response(pages.encode(pages.run_page(record, self._draw(record), live=True)), headers=_HEADERS)
        self.last_visit = time.monotonic()
        if record.over:
            response.call_on_close(self.ending_seen.set)
        return response

    def _script(self) -> flask.Response:
        return flask.send_file("templates/refresh.js", "text/javascript")

    def _draw(self, record: Record) -> list[pages.Chart]:
        with self._lock:
            if record.over or time.monotonic() > self._fresh_until:
                started = time.thread_time()
                self._charts = pages.run_charts(record)
                self._fresh_until = time.monotonic() + (time.thread_time() - started) / _DRAWING_SHARE
            return self._charts


@contextmanager
def serve(recorder: Recorder, port: int) -> Iterator[str]:
    """Yields the page's address. A browser that is watching gets to see the end before the server stops."""
    try:
        listening = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise InputError(f"the dashboard cannot use port {port}: {error}") from None
    dashboard = _Dashboard(recorder)
    with listening:
        server = make_server("127.0.0.1", 0, dashboard.app, True, request_handler=_Quiet, fd=listening.fileno())
        url = f"http://127.0.0.1:{listening.getsockname()[1]}/"
    thread = threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True)
    thread.start()
    try:
        yield url
    finally:
        if time.monotonic() - dashboard.last_visit < _WATCHING_SECONDS:
            dashboard.ending_seen.wait(2 * _WATCHING_SECONDS)
        server.shutdown()
        thread.join()

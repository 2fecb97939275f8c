"""The caller's side: start workers, run a function on all of them, and notice when one is lost."""

import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import cloudpickle
import zmq

from pregel.errors import InputError, WorkerError, WorkerLostError
from pregel.transport import wire
from pregel.transport.comm import Comm
from pregel.transport.launch import LocalLauncher

T = TypeVar("T")
Listener = Callable[[int, Any], Any]
"""Gets (rank, event) for each `Comm.tell` and `Comm.ask`. What it returns answers an `ask`."""
Watch = Callable[[dict[int, str]], None]
"""Gets, many times a second, what happened to each lost worker so far. It stops the workers by raising."""

MAX_WORKERS = 256
_POLL_MS = 50
_GRACE_POLLS = 40  # after one worker fails, how long the others get to reach their next exchange


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _InlineLink:
    """The link of a lone worker that is the calling process."""

    listener: Listener

    def post(self, peer: int, letter: list[Any]) -> int:
        raise WorkerError("a lone worker has no peers")

    def collect(self) -> list[Any]:
        raise WorkerError("a lone worker has no peers")

    def ask(self, question: Any) -> Any:
        return self.listener(0, question)

    def tell(self, event: Any) -> None:
        self.listener(0, event)


class Group:
    """`workers` processes, or with `workers=0` one worker that is the calling process.

    An exception on a worker is raised by `call` and leaves the group usable. If a worker is lost, or the call is
    interrupted, all are stopped. The next call starts new ones, with empty stores and the same scratch folders.
    """

    def __init__(self, workers: int) -> None:
        if not isinstance(workers, int) or not 0 <= workers <= MAX_WORKERS:
            raise InputError(f"workers must be a whole number from 0 to {MAX_WORKERS}, not {workers!r}")
        self.workers = workers
        self.size = max(workers, 1)
        self.generation = 0
        """Goes up whenever the workers' stores are lost."""
        self._calls = 0
        self._lock = threading.RLock()
        self._cleanup = ExitStack()
        self._finalizer = weakref.finalize(self, _close, self._cleanup, os.getpid())
        self._control: wire.Socket | None = None
        self._introduced = False
        if workers:
            self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._finalizer()

    @property
    def folder(self) -> Path:
        """A private scratch folder for the caller, removed with the group."""
        return self._launcher.folder

    @property
    def pids(self) -> list[int]:
        return self._launcher.pids

    def call(
        self,
        function: Callable[..., T],
        *arguments: Any,
        each: Sequence[Any] = (),
        listener: Listener | None = None,
        watch: Watch | None = None,
    ) -> list[T]:
        """Run `function(comm, *arguments)` on every worker, and return the results by rank.

        `each[rank]`, if given, is one more argument that only that worker gets. Without a `watch`, the first lost
        worker ends the call; with one, the others may first finish what they can do alone.
        """
        if not self._finalizer.alive:
            raise WorkerError("these workers have been closed; use a loaded graph inside its cluster's `with` block")
        listener = listener or (lambda rank, event: None)
        tasks = [(function, (*arguments, *each[rank : rank + 1])) for rank in range(self.size)]
        with self._lock:
            if not self.workers:
                comm, link = self._inline
                link.listener = listener
                return [function(comm, *tasks[0][1])]
            pickles = [cloudpickle.dumps(task) for task in tasks]
            try:
                self._introduce()
                self._calls += 1
                for rank, task in enumerate(pickles):
                    self._send(rank, [self._calls, os.getcwd(), [str(entry) for entry in sys.path], task])
                results, failure = self._gather(listener, watch or _tolerate_no_loss)
            except BaseException:
                self.stop()
                raise
        if failure:
            raise failure
        return results

    def stop(self) -> None:
        """Kill the workers. The next call starts new ones."""
        if self._control is not None:
            self._launcher.stop()
            self._control.close()
            self._control = None
            self.generation += 1

    @cached_property
    def _launcher(self) -> LocalLauncher:
        launcher = LocalLauncher()
        self._cleanup.callback(launcher.close)
        return launcher

    @cached_property
    def _context(self) -> zmq.Context[wire.Socket]:
        context: zmq.Context[wire.Socket] = zmq.Context()
        self._cleanup.callback(context.destroy, linger=0)
        return context

    @cached_property
    def _inline(self) -> tuple[Comm, _InlineLink]:
        link, group = _InlineLink(), weakref.proxy(self)
        comm = Comm(0, 1, link, lambda: group.folder)
        self._cleanup.callback(comm.store.clear)
        return comm, link

    def _start(self) -> None:
        address = self._launcher.address(f"c{self.generation}")
        self._control = wire.open_socket(self._context, zmq.ROUTER)
        self._control.router_mandatory = True
        self._control.bind(address)
        self._introduced = False
        self._launcher.start(self.size, address)

    def _introduce(self) -> None:
        """Wait until the workers have started, and tell each where its peers listen."""
        if self._control is None:
            self._start()
        if not self._introduced:
            addresses, _ = self._gather(lambda rank, event: None, _tolerate_no_loss)
            for rank in range(self.size):
                self._send(rank, addresses)
            self._introduced = True

    def _send(self, rank: int, value: Any) -> None:
        assert self._control is not None
        frames = wire.encode(value)
        try:
            self._control.send(b"worker-%d" % rank, zmq.SNDMORE)
        except zmq.ZMQError:
            raise WorkerLostError(self._launcher.lost().get(rank, f"worker {rank} died")) from None
        wire.send(self._control, frames)

    def _gather(self, listener: Listener, watch: Watch) -> tuple[list[Any], BaseException | None]:
        """Serve the workers until each has finished the call. Of several failures, the lowest rank's is returned."""
        assert self._control is not None
        results: dict[int, Any] = {}
        failures: dict[int, BaseException] = {}
        grace, checked = _GRACE_POLLS, time.monotonic()
        while len(results) < self.size:
            ready = self._control.poll(_POLL_MS)
            if not ready or time.monotonic() - checked > _POLL_MS / 1000:  # a talkative worker must not hide a dead one
                checked = time.monotonic()
                grace -= bool(failures)
                if not grace:
                    raise failures[min(failures)]
                watch(self._launcher.lost())
            if not ready:
                continue
            rank = int(self._control.recv().removeprefix(b"worker-"))
            kind, value = wire.receive(self._control)
            if kind in ("tell", "ask"):
                answer = None
                try:
                    answer = None if -1 in failures else listener(rank, value)
                except Exception as error:
                    failures[-1] = error
                if kind == "ask":
                    self._send(rank, [-1 not in failures, answer])
                elif -1 in failures:
                    raise failures[-1]
            else:
                results[rank] = value
                if kind == "failed":
                    failures[rank] = value
        return [results[rank] for rank in range(self.size)], failures[min(failures)] if failures else None


def _tolerate_no_loss(lost: dict[int, str]) -> None:
    if lost:
        raise WorkerLostError(lost[min(lost)])


def _close(cleanup: ExitStack, owner: int) -> None:
    if os.getpid() == owner:  # a forked copy of the caller owns no workers
        cleanup.close()

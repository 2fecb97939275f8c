"""The life of a worker process: connect, then run the caller's functions until it is killed."""

import os
import pickle
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import zmq

from pregel.errors import PregelError, WorkerError
from pregel.transport import wire
from pregel.transport.comm import Comm, PeerFailedError


class SocketLink:
    """A control socket to the caller, one socket to hear from all peers, and one to reach each."""

    def __init__(self, rank: int, caller: str, address: str) -> None:
        self._context: zmq.Context[wire.Socket] = zmq.Context()
        self._inbox = wire.open_socket(self._context, zmq.PULL)
        self._inbox.bind(address)
        self._outboxes: list[wire.Socket] = []
        self.control = wire.open_socket(self._context, zmq.DEALER)
        self.control.routing_id = b"worker-%d" % rank
        self.control.connect(caller)
        self.report("done", self._inbox.getsockopt_string(zmq.LAST_ENDPOINT))

    def connect(self, addresses: Sequence[str]) -> None:
        self._outboxes = [wire.open_socket(self._context, zmq.PUSH) for _ in addresses]
        for socket, address in zip(self._outboxes, addresses, strict=True):
            socket.connect(address)

    def post(self, peer: int, letter: list[Any]) -> int:
        return wire.send(self._outboxes[peer], wire.encode(letter))

    def collect(self) -> list[Any]:
        letter: list[Any] = wire.receive(self._inbox)
        return letter

    def report(self, kind: str, value: Any) -> None:
        wire.send(self.control, wire.encode([kind, value]))

    def tell(self, event: Any) -> None:
        self.report("tell", event)

    def ask(self, question: Any) -> Any:
        self.report("ask", question)
        carry_on, answer = wire.receive(self.control)
        if not carry_on:
            raise PeerFailedError
        return answer


def serve(rank: int, folder: str, caller: str, address: str) -> None:
    link = SocketLink(rank, caller, address)
    addresses = wire.receive(link.control)
    link.connect(addresses)
    comm = Comm(rank, len(addresses), link, lambda: Path(folder))
    while True:
        _answer(comm, link, *wire.receive(link.control))


def _answer(comm: Comm, link: SocketLink, call: int, directory: str, path: list[str], task: bytes) -> None:
    comm.begin(call)
    try:
        os.chdir(directory)
        sys.path.extend(entry for entry in path if entry not in sys.path)  # last, to shadow no standard module
        function, arguments = pickle.loads(task)
        result = function(comm, *arguments)
        sys.stdout.flush()
        link.report("done", result)
    except PeerFailedError:
        comm.abandon()
        link.report("abandoned", None)
    except BaseException as error:
        comm.abandon()
        link.report("failed", _portable(comm.rank, error))


def _portable(rank: int, error: BaseException) -> BaseException:
    if isinstance(error, PregelError):
        return error
    if isinstance(error, OSError | MemoryError):
        return WorkerError(f"worker {rank}: {error if isinstance(error, OSError) else 'out of memory'}")
    return WorkerError(f"worker {rank} failed:\n{''.join(traceback.format_exception(error))}")

"""The sockets of one process: plain ones for ipc in a private folder, and for tcp only ones that use the job's key."""

import math
import socket as system
import sys
import threading
from dataclasses import dataclass, field

import zmq

from pregel.errors import WorkerError
from pregel.transport.wire import Socket


class Sockets:
    """They neither drop nor block. Lock-step rounds bound their queues, so they need no high-water mark."""

    scheme = "ipc://"

    def __init__(self) -> None:
        self._context: zmq.Context[Socket] = zmq.Context()
        self._context.max_sockets = 4096
        self._opened: list[Socket] = []

    def listen(self, kind: int, address: str) -> tuple[Socket, str]:
        """A bound socket, and the address that reaches it."""
        socket = self._open(kind, address, listening=True)
        if kind == zmq.ROUTER:
            socket.router_mandatory = socket.router_handover = True
        try:
            socket.bind(address)
        except zmq.ZMQError as error:
            raise WorkerError(f"cannot listen at {address}: {error.strerror}") from None
        return socket, socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def connect(self, kind: int, address: str, name: bytes | None = None, *, may_stall: bool = False) -> Socket:
        """`may_stall` is for sending much to a process that may be suspended, and so leave its buffers full."""
        socket = self._open(kind, address, listening=False)
        if may_stall:
            socket.tcp_maxrt = 0
        if name:
            socket.routing_id = name
        socket.connect(address)
        return socket

    def close(self) -> None:
        for socket in self._opened:
            socket.close()
        self._context.term()

    def _open(self, kind: int, address: str, listening: bool) -> Socket:
        if not address.startswith(self.scheme):
            raise WorkerError(f"these sockets are for {self.scheme} addresses only, not {address}")
        socket = self._context.socket(kind)
        self._opened = [*(other for other in self._opened if not other.closed), socket]
        socket.sndhwm = socket.rcvhwm = 0
        socket.linger = 0
        socket.reconnect_ivl = 5
        socket.reconnect_ivl_max = 500
        return socket


@dataclass(frozen=True)
class Key:
    """The CURVE key pair that all processes of one group share. Knowing only its public half admits nobody."""

    public: bytes
    secret: bytes = field(repr=False)

    @staticmethod
    def new() -> "Key":
        return Key(*zmq.curve_keypair())


class SecureSockets(Sockets):
    """Every connection is encrypted, and ZeroMQ passes on no byte from a peer that has not proved to hold the key.

    The kernel closes a connection whose far end has been silent for `patience` seconds. Unlike a heartbeat of ours
    or ZeroMQ's, its probes do not queue behind a large message and need no help from a busy or suspended process.
    """

    scheme = "tcp://"

    def __init__(self, key: Key, patience: float) -> None:
        super().__init__()
        self._key, self._patience = key, patience
        self._monitors: dict[Socket, Socket] = {}
        doorman = self._context.socket(zmq.REP)
        doorman.bind("inproc://zeromq.zap.01")
        threading.Thread(target=self._admit, args=[doorman], name="pregel-authentication", daemon=True).start()

    def monitor(self, connected: Socket) -> Socket:
        """Where a socket from `connect` reports each handshake that succeeds and each connection that ends."""
        return self._monitors[connected]

    def close(self) -> None:
        for monitor in self._monitors.values():
            monitor.close()
        super().close()

    def _open(self, kind: int, address: str, listening: bool) -> Socket:
        socket = super()._open(kind, address, listening)
        socket.ipv6 = "[" in address
        socket.curve_secretkey, socket.curve_publickey = self._key.secret, self._key.public
        if listening:
            socket.curve_server = True
            socket.zap_domain = b"pregel"
            socket.set(zmq.ZAP_ENFORCE_DOMAIN, 1)  # without the doorman, admit nobody rather than anybody
        else:
            socket.curve_serverkey = self._key.public
            self._monitors[socket] = socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED)
        socket.tcp_keepalive = 1
        socket.tcp_keepalive_idle = socket.tcp_keepalive_intvl = interval = math.ceil(self._patience / 10)
        socket.tcp_keepalive_cnt = math.ceil(self._patience / interval)
        socket.tcp_maxrt = int(1000 * self._patience)  # no probes are sent while data waits to be acknowledged
        return socket

    def _admit(self, doorman: Socket) -> None:
        from hmac import compare_digest

        from zmq.utils import z85

        ours = z85.decode(self._key.public)
        try:
            while True:
                version, request, _, _, _, mechanism, *credentials = doorman.recv_multipart()
                known = mechanism == b"CURVE" and compare_digest(b"".join(credentials), ours)
                doorman.send_multipart([version, request, b"200" if known else b"400", b"", b"", b""])
        except zmq.ContextTerminated:
            doorman.close(linger=0)


def has_connected(monitor: Socket) -> bool:
    """Read a monitor's next event: true for a handshake, false for the end of a connection."""
    event, _ = monitor.recv_multipart()  # pyzmq's reader for these would make every worker import asyncio
    return int.from_bytes(event[:2], sys.byteorder) == zmq.EVENT_HANDSHAKE_SUCCEEDED


def address_facing(host: str) -> str:
    """An address to listen at: any port on the one interface through which this machine reaches `host`."""
    try:
        family, kind, _, _, target = min(system.getaddrinfo(host, 9, type=system.SOCK_DGRAM))
        with system.socket(family, kind) as probe:
            probe.connect(target)  # sends nothing, and only looks the route up
            own = probe.getsockname()[0]
    except OSError as error:
        raise WorkerError(f"this machine has no route to {host}: {error.strerror}") from None
    return f"tcp://[{own}]:*" if ":" in own else f"tcp://{own}:*"

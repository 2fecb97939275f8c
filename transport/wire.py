"""Values on a socket: one msgpack header, then a raw frame for each large array."""

import pickle
from typing import Any

import msgpack
import numpy as np
import zmq

_ARRAY, _PICKLE = 1, 2
_INLINE_BYTES = 1 << 14  # below this, copying an array into the header is cheaper than another frame

Socket = zmq.Socket[bytes]


def encode(value: Any) -> list[Any]:
    """Turn a value into frames. What msgpack would change or refuse (tuples, sets, huge integers) is pickled."""
    frames: list[Any] = [b""]

    def extend(item: Any) -> msgpack.ExtType:
        if type(item) is np.ndarray and item.dtype.kind in "biuf":
            inline = item.tobytes() if item.nbytes < _INLINE_BYTES else None
            if inline is None:
                frames.append(np.ascontiguousarray(item))
            return msgpack.ExtType(_ARRAY, msgpack.packb((item.dtype.str, item.shape, inline)))
        import cloudpickle

        return msgpack.ExtType(_PICKLE, cloudpickle.dumps(item))

    frames[0] = msgpack.packb(value, default=extend, strict_types=True, unicode_errors="surrogatepass")
    return frames


def send(socket: Socket, frames: list[Any]) -> int:
    """Queue frames and return their size. They are copied, so the sender may reuse its arrays at once."""
    size = len(frames[0])
    for frame in frames[:-1]:
        socket.send(frame, zmq.SNDMORE)
    socket.send(frames[-1])
    return size + sum(frame.nbytes for frame in frames[1:])


def receive(socket: Socket) -> Any:
    """Read one value. Its arrays are aligned and writable."""

    def restore(code: int, data: bytes) -> Any:
        if code == _PICKLE:
            return pickle.loads(data)
        dtype, shape, inline = msgpack.unpackb(data)
        if inline is not None:
            return np.ndarray(shape, dtype, bytearray(inline))
        array = np.empty(shape, dtype)
        socket.recv_into(array.data)
        return array

    return msgpack.unpackb(socket.recv(), ext_hook=restore, strict_map_key=False, unicode_errors="surrogatepass")


def open_socket(context: zmq.Context[Socket], kind: int) -> Socket:
    """A socket that neither drops nor blocks. Lock-step rounds bound its queues, so it needs no high-water mark."""
    socket = context.socket(kind)
    socket.sndhwm = socket.rcvhwm = 0
    socket.linger = 0
    socket.reconnect_ivl = 5
    socket.reconnect_ivl_max = 500
    return socket

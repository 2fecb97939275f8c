"""Values cross a real socket unchanged, including those that msgpack or ZeroMQ would spoil."""

import threading
from collections import OrderedDict
from fractions import Fraction

import numpy as np
import pytest
import zmq

from pregel.transport import wire
from pregel.transport.sockets import Sockets

LARGE = np.arange(120_000.0).reshape(300, 400)  # past the 64 KiB below which pyzmq copies anyway


@pytest.fixture
def sockets():
    sockets = Sockets()
    yield sockets
    sockets.close()


@pytest.fixture
def address(tmp_path_factory):
    return f"ipc://{tmp_path_factory.mktemp('s')}/s"


@pytest.fixture
def ends(sockets, address):
    inbox, _ = sockets.listen(zmq.PULL, address)
    inbox.rcvtimeo = 60_000
    return sockets.connect(zmq.PUSH, address), inbox


def carry(ends, value):
    wire.send(ends[0], wire.encode(value))
    return wire.receive(ends[1])


@pytest.mark.parametrize(
    "value",
    [
        (1, (2, [3])),
        {1: 2, None: 3, (4, 5): 6, 1.5: b"7"},
        [2**64, -(2**63) - 1, 2**64 - 1, 10**40],
        [{1}, frozenset("a")],
        "lone \udc80 and \ud800",
        [np.int8(1), np.uint64(2), np.float32(3), np.float64(4), np.bool_(True), np.str_("x")],
        [1, 1.0, True, -0.0, float("inf"), float("nan")],
        [OrderedDict(a=1), Fraction(1, 3), range(3), 1j],
    ],
    ids=ascii,
)
def test_values_keep_their_types(ends, value):
    assert repr(carry(ends, value)) == repr(value)


ARRAYS = {
    "plain": LARGE,
    "fortran": np.asfortranarray(LARGE),
    "strided": LARGE[::2, ::-3],
    "small fortran": np.asfortranarray(LARGE[:3, :4]),
    "small strided": LARGE[0, :20:3],
    "big-endian": LARGE.astype(">i4"),
    "bool": LARGE % 3 == 0,
    "empty": np.empty((0, 3), np.uint32),
    "scalar": np.array(2.5),
    "read-only": np.frombuffer(bytes(80_000), np.int64),
    "objects": np.array([{"a": 1}, None, 2**70] * 3000, object),
    "text": np.array(["a", "bc"]),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays_arrive_equal_aligned_and_writable(ends, name):
    array = ARRAYS[name]
    _, first, last = carry(ends, [b"odd", array, LARGE])
    assert (first.dtype, first.shape) == (array.dtype, array.shape)
    assert np.array_equal(first, array) and np.array_equal(last, LARGE)
    assert first.flags.aligned and first.flags.writeable


def test_a_sender_may_reuse_its_array_at_once(ends):
    array = np.empty(1 << 18)
    for number in range(20):
        array[:] = number
        wire.send(ends[0], wire.encode([array, array]))
    assert [np.unique(wire.receive(ends[1])).tolist() for _ in range(20)] == [[number] for number in range(20)]


def test_more_than_100_mib_in_bytes_and_in_an_array(ends):
    array = np.arange(101 << 17)
    data, received = carry(ends, [array.tobytes(), array])
    assert np.array_equal(received, array) and np.array_equal(np.frombuffer(data, array.dtype), array)


def test_a_value_that_cannot_be_sent_leaves_no_trace(ends):
    with pytest.raises(TypeError, match="pickle"):
        carry(ends, [LARGE, threading.Lock()])
    assert carry(ends, "next") == "next"


def test_a_value_that_cannot_be_read_leaves_no_trace(ends):
    class Bad:
        def __reduce__(self):
            return int, ("not a number",)

    with pytest.raises(ValueError, match="not a number"):
        carry(ends, [Bad(), LARGE])
    assert carry(ends, "next") == "next"


def test_a_router_drops_nothing_and_knows_who_is_missing(sockets, address):
    router, _ = sockets.listen(zmq.ROUTER, address)
    assert not wire.send_to(router, b"peer", "too early")
    dealer = sockets.connect(zmq.DEALER, address, b"peer")
    dealer.rcvtimeo = 60_000
    dealer.send(b"here")
    router.recv_multipart()
    assert all(wire.send_to(router, b"peer", [number, bytes(100)]) for number in range(20_000))
    assert [wire.receive(dealer)[0] for _ in range(20_000)] == list(range(20_000))


def test_closing_does_not_wait_for_what_cannot_be_delivered(address):
    sockets = Sockets()
    wire.send(sockets.connect(zmq.PUSH, address), wire.encode(LARGE))
    closing = threading.Thread(target=sockets.close, daemon=True)
    closing.start()
    closing.join(60)
    assert not closing.is_alive()

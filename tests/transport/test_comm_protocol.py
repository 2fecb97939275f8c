"""`Comm` without sockets. One worker runs at a time, and a seed picks who runs and which letter arrives next."""

import random
import threading
from collections import defaultdict, deque
from copy import deepcopy

import pytest

from pregel.errors import WorkerError
from pregel.transport.comm import Comm, PeerFailedError

SEEDS = range(40)


class Killed(BaseException):
    pass


class Network:
    def __init__(self, size, seed):
        self.random = random.Random(seed)
        self.queues = defaultdict(deque)  # by (sender, receiver)
        self.comms = [Comm(rank, size, Link(self, rank), None) for rank in range(size)]
        self.speeds = [self.random.choice([1, 1, 30]) for _ in range(size)]
        self.turns = [threading.Semaphore(0) for _ in range(size)]
        self.returned = threading.Semaphore(0)
        self.longest_queue = self.calls = 0

    def call(self, function, victim=None, steps_to_live=0):
        """What each worker returned or raised, or "stuck". A victim dies with some of its letters undelivered."""
        self.calls += 1
        self.waiting, self.over = set(), False
        outcomes = {}

        def work(comm):
            self.turns[comm.rank].acquire()
            comm.begin(self.calls)
            try:
                try:
                    outcome = function(comm)
                    comm.finish()
                except Exception as error:
                    outcome = error
                    comm.abandon()
            except Killed:
                outcome = "stuck"
            outcomes[comm.rank] = outcome
            self.returned.release()

        for comm in self.comms:
            threading.Thread(target=work, args=[comm], daemon=True).start()
        alive = set(range(len(self.comms)))
        while ready := [r for r in sorted(alive - outcomes.keys()) if r not in self.waiting or self.senders_to(r)]:
            (rank,) = self.random.choices(ready, [self.speeds[rank] for rank in ready])
            steps_to_live -= rank == victim
            if rank == victim and steps_to_live < 0:
                alive.remove(rank)
                for (sender, _), queue in self.queues.items():
                    while sender == victim and queue and self.random.random() < 0.5:
                        queue.pop()
            else:
                self.step(rank)
        self.over = True
        for rank in set(range(len(self.comms))) - outcomes.keys():
            self.step(rank)
        return [outcomes[rank] for rank in range(len(self.comms))]

    def step(self, rank):
        self.turns[rank].release()
        self.returned.acquire()

    def pause(self, rank):
        if not self.over:
            self.returned.release()
            self.turns[rank].acquire()
        if self.over:
            raise Killed

    def senders_to(self, rank):
        return [sender for (sender, receiver), queue in self.queues.items() if receiver == rank and queue]


class Link:
    def __init__(self, network, rank):
        self.network, self.rank = network, rank

    def post(self, peer, letter):
        self.network.pause(self.rank)
        queue = self.network.queues[self.rank, peer]
        queue.append(deepcopy(letter))
        rounds = sum(number is not None for _, _, number, _ in queue)
        self.network.longest_queue = max(self.network.longest_queue, rounds)
        return 1

    def collect(self):
        self.network.waiting.add(self.rank)
        self.network.pause(self.rank)
        self.network.waiting.remove(self.rank)
        sender = self.network.random.choice(self.network.senders_to(self.rank))
        return self.network.queues[sender, self.rank].popleft()


def rounds(comm, count=6, tag="a"):
    return [comm.exchange([(tag, n, comm.rank, peer) for peer in range(comm.size)]) for n in range(count)]


def expected(rank, size, count=6, tag="a"):
    return [[(tag, n, peer, rank) for peer in range(size)] for n in range(count)]


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_every_order_of_delivery_gives_the_same_parcels_and_short_queues(size):
    for seed in SEEDS:
        network = Network(size, seed)
        assert network.call(rounds) == [expected(rank, size) for rank in range(size)], seed
        assert network.longest_queue <= 2


def test_streams_of_unequal_length_end_together():
    def stream(comm):
        parcels = ([None if n == peer else n for peer in range(comm.size)] for n in range(2 * comm.rank))
        return list(comm.stream(parcels)), comm.share("after")

    for seed in SEEDS:
        for rank, (received, after) in enumerate(Network(4, seed).call(stream)):
            assert received == [(peer, n) for n in range(6) for peer in range(4) if n < 2 * peer and n != rank], seed
            assert after == ["after"] * 4


def test_an_error_releases_the_peers_and_spoils_no_later_call():
    for seed in SEEDS:
        network = Network(4, seed)
        for call in range(3):
            culprit, when = network.random.randrange(4), network.random.randrange(6)

            def failing(comm, culprit=culprit, when=when):
                rounds(comm, when if comm.rank == culprit else 6, "stale")
                raise KeyError

            kinds = [type(outcome) for outcome in network.call(failing)]
            assert kinds == [KeyError if rank == culprit else PeerFailedError for rank in range(4)], (seed, call)
        assert network.call(rounds) == [expected(rank, 4) for rank in range(4)], seed


def test_a_worker_that_makes_too_few_exchanges_is_an_error_and_no_hang():
    for seed in SEEDS:
        short, *others = Network(3, seed).call(lambda comm: rounds(comm, 2 if comm.rank == 0 else 3))
        assert short == expected(0, 3, 2)
        for error in others:
            assert isinstance(error, WorkerError) and "worker 0, which has already finished" in str(error), seed


def test_after_a_death_workers_wait_or_finish_right_but_never_go_on_without_a_parcel():
    finished = stuck = 0
    for seed in range(150):
        network = Network(3, seed)
        outcomes = network.call(rounds, victim=seed % 3, steps_to_live=network.random.randrange(28))
        assert all(outcome in ("stuck", expected(rank, 3)) for rank, outcome in enumerate(outcomes)), seed
        stuck += outcomes.count("stuck")
        finished += 0 < outcomes.count("stuck") < 3
    assert finished and stuck


def test_a_lost_letter_is_noticed():
    def lossy(comm):
        if comm.rank == 0:
            comm._round += 1
        return comm.share(comm.rank)

    assert "expected round 1 from worker 0, not 2" in str(Network(2, 0).call(lossy)[1])

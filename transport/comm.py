"""A worker's view of its group. This is the protocol alone: a `Link` does the I/O."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

from pregel.errors import WorkerError


class PeerFailedError(Exception):
    """A peer left the call with an error, which that peer reports."""


class Link(Protocol):
    """Delivers letters whole, and in order between any two workers."""

    def post(self, peer: int, letter: list[Any]) -> int:
        """Send without waiting, and return the bytes sent."""

    def collect(self) -> Any:
        """Wait for the next letter from any peer."""

    def tell(self, event: Any) -> None: ...

    def ask(self, question: Any) -> Any: ...


class Comm:
    """Every worker must make the same sequence of `exchange`, `share` and `stream` calls.

    A round ends for a worker when it has heard from every peer, so nobody runs more than one round ahead.
    That is the flow control: at most two rounds are ever queued, sends never block, and nothing can deadlock.
    """

    def __init__(self, rank: int, size: int, link: Link, folder: Callable[[], Path]) -> None:
        self.rank = rank
        self.size = size
        self.neighbours = size
        """How many workers share this one's machine, itself included."""
        self.store: dict[Any, Any] = {}
        """What this worker keeps from one call to the next."""
        self.bytes_sent = 0
        self.seconds_waited = 0.0
        self._link = link
        self._folder = folder
        # Each starts with the next in rank, so that they do not all write to the same one at once.
        self._peers = [(rank + step) % size for step in range(1, size)]
        self._call = self._round = 0
        self._early: list[deque[list[Any]]] = [deque() for _ in range(size)]

    @property
    def folder(self) -> Path:
        """This worker's private scratch folder. It outlives a restart and is removed with the group."""
        folder = self._folder() / f"scratch-{self.rank}"
        folder.mkdir(exist_ok=True)
        return folder

    def exchange(self, parcels: Sequence[Any]) -> list[Any]:
        """Give `parcels[peer]` to each peer, and return what each gave to us. Our own parcel is not copied."""
        self._round += 1
        for peer in self._peers:
            self.bytes_sent += self._link.post(peer, [self.rank, self._call, self._round, parcels[peer]])
        started = time.perf_counter()
        received = list(parcels)
        for peer in self._peers:
            received[peer] = self._next_from(peer)
        self.seconds_waited += time.perf_counter() - started
        return received

    def share(self, value: Any) -> list[Any]:
        """Every worker's value, by rank."""
        return self.exchange([value] * self.size)

    def stream(self, rounds: Iterable[Sequence[Any]]) -> Iterator[tuple[int, Any]]:
        """Exchange until every worker's `rounds` has run out, yielding (sender, parcel) except for `None` parcels."""
        pending = iter(rounds)
        while True:
            parcels = next(pending, None)
            letters = self.exchange([None] * self.size if parcels is None else [[parcel] for parcel in parcels])
            if not any(letters):
                return
            for peer, letter in enumerate(letters):
                if letter and letter[0] is not None:
                    yield peer, letter[0]

    def tell(self, event: Any) -> None:
        """Pass an event to the caller's listener, without waiting."""
        self._link.tell(event)

    def ask(self, question: Any) -> Any:
        """Pass a question to the caller's listener, and wait for what it returns."""
        return self._link.ask(question)

    def begin(self, call: int) -> None:
        """Start a call. Letters left over from one that failed are recognised by their call number."""
        self._call, self._round = call, 0

    def abandon(self) -> None:
        """Release the peers that wait for this worker, after an error."""
        self._leave(failed=True)

    def finish(self) -> None:
        """Tell the peers that no more rounds follow, so that one that expects more fails and does not hang."""
        self._leave(failed=False)

    def _leave(self, failed: bool) -> None:
        for peer in self._peers:
            self._link.post(peer, [self.rank, self._call, None, failed])

    def _next_from(self, peer: int) -> Any:
        while True:
            while not self._early[peer]:
                letter = self._link.collect()
                self._early[letter[0]].append(letter)
            _, call, number, parcel = self._early[peer].popleft()
            if call < self._call:
                continue
            if number is None and parcel:
                raise PeerFailedError
            if number is None:
                raise WorkerError(
                    f"worker {self.rank} waits for round {self._round} from worker {peer}, which has already finished; "
                    "all workers must make the same exchanges"
                )
            if (call, number) != (self._call, self._round):
                raise WorkerError(f"worker {self.rank} expected round {self._round} from worker {peer}, not {number}")
            return parcel

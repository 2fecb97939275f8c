"""Carries a superstep's messages to the workers that need them. Its last round is the barrier."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pregel.engine.batch import IN, NO_WORDS, Batch, same
from pregel.engine.mailbox import Mailbox
from pregel.engine.runner import Sent, Tally
from pregel.errors import WorkerError
from pregel.graphs.ids import objects
from pregel.transport import Bundle, Comm

_LONG = 1000  # routes worth comparing with the last ones


class Post:
    def __init__(self, comm: Comm, codec: Bundle[Any]) -> None:
        self._comm, self._codec = comm, codec
        # Routes that repeat the last ones on their link are not sent again.
        self._routes_to = [NO_WORDS] * comm.size
        self._routes_from = [NO_WORDS] * comm.size
        self._broadcasts = NO_WORDS  # the last routes that were all broadcasts

    def carry(
        self,
        outgoing: Iterator[Sent],
        bounds: NDArray[np.int64],
        mail: Mailbox,
        wants_checkpoint: Callable[[int, Mailbox], bool],
        superstep: int,
    ) -> tuple[list[Tally], bool]:
        """Exchange batches until all have finished. Returns their tallies, and whether the first wants a checkpoint."""
        save = False
        peers = range(self._comm.size)
        tallies: list[Any] = [None for _ in peers]
        rows_to = [0 for _ in peers]
        while None in tallies:
            batch, size, tally = next(outgoing, Sent(None))
            letters, due = [], tally is not None and self._comm.rank == 0 and wants_checkpoint(superstep, mail)
            for peer, part in enumerate(self._split(batch, bounds)):
                parcel = None
                if batch is not None and part is not None and len(part.routes):
                    rows_to[peer] += len(part.routes)
                    parcel = self._wrap(peer, part, size if part is batch else int(part.sizes().sum()))
                letters.append([parcel, tally and [rows_to[peer], due, *tally]])
            for peer, (parcel, closing) in enumerate(self._comm.exchange(letters)):
                if parcel:
                    mail.add(peer, self._unwrap(peer, parcel), parcel[-1])
                if closing:
                    if closing[0] != mail.received_from(peer):
                        raise WorkerError(
                            f"worker {peer} sent {closing[0]} messages to worker {self._comm.rank}, "
                            f"but {mail.received_from(peer)} arrived"
                        )
                    tallies[peer] = Tally(*closing[2:])
                    save |= closing[1]
        return tallies, save

    def _split(self, batch: Batch | None, bounds: NDArray[np.int64]) -> list[Batch | None]:
        """A direct message goes to its target's owner, and a broadcast to everyone."""
        if batch is None or self._comm.size == 1 or not len(batch.routes):
            return [batch] * self._comm.size
        targets = batch.routes.view(np.uint32)[::2]
        if batch.routes is self._broadcasts or targets.min() >= IN:
            self._broadcasts = batch.routes
            return [batch] * self._comm.size
        broadcast = targets >= IN
        return [
            batch.take(np.flatnonzero(broadcast | ((targets >= bounds[peer]) & (targets < bounds[peer + 1]))))
            for peer in range(self._comm.size)
        ]

    def _wrap(self, peer: int, batch: Batch, size: int) -> list[Any]:
        repeated = len(batch.routes) > _LONG and same(batch.routes, self._routes_to[peer])
        if not repeated:
            self._routes_to[peer] = batch.routes
        pickled = batch.body.dtype == object and peer != self._comm.rank
        body = self._codec.dumps(batch.body.tolist()) if pickled else batch.body
        return [None if repeated else batch.routes, body, batch.heap if len(batch.heap) else None, size]

    def _unwrap(self, peer: int, parcel: list[Any]) -> Batch:
        routes, body, heap, _ = parcel
        if routes is not None:
            self._routes_from[peer] = routes
        body = objects(self._codec.loads(body)) if isinstance(body, bytes) else body
        return Batch(self._routes_from[peer], body, NO_WORDS if heap is None else heap)

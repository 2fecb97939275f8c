"""Workers take up a run from a checkpoint. Each reads the parts that overlap its own range of vertices."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pregel.checkpoints.folder import Folder, Manifest, Record
from pregel.checkpoints.saving import folder_of
from pregel.engine.batch import IN, Batch
from pregel.engine.runner import ABSENT, Job, Position, Runner, SavedState
from pregel.graphs.adjacency import LOW, Adjacency, join
from pregel.graphs.ids import IdTable, objects
from pregel.graphs.partition import Partition
from pregel.model.columns import concatenate, filled
from pregel.transport import Comm


@dataclass
class Checkpoint:
    comm: Comm
    job: Job
    folder: Folder
    manifest: Manifest

    @classmethod
    def newest(cls, comm: Comm, job: Job) -> "Checkpoint | None":
        """With all peers: the newest of the job's candidates whose parts are all whole."""
        for manifest in job.checkpoints.candidates:
            folder, mine = (
                folder_of(comm, job.checkpoints.location),
                range(comm.rank, len(manifest["parts"]), comm.size),
            )
            if all(comm.share(all(folder.part_is_whole(manifest, part) for part in mine))):
                return cls(comm, job, folder, manifest)
        return None

    def partition(self, loaded: Partition) -> Partition:
        """With all peers: the graph as it stood."""
        return self._changed_graph(loaded) if self.manifest["graph_changed"] else loaded

    def _changed_graph(self, loaded: Partition) -> Partition:
        comm, count = self.comm, len(self.manifest["parts"])
        heads = [next(self._read(part)) for part in range(comm.rank, count, comm.size)]
        shared = comm.share([[head["ids"], head["multigraph"], head["weights"] is not None] for head in heads])
        ids = IdTable.of(id for some in shared for data, _, _ in some for id in self.job.request.loads(data))
        _, multigraph, weighted = shared[0][0]
        stops = [part["stop"] for part in self.manifest["parts"]]
        bounds = np.array([0, *stops]) if count == comm.size else np.arange(comm.size + 1) * len(ids) // comm.size
        owned, blocks = range(*bounds[comm.rank : comm.rank + 2].tolist()), []
        for part, start in self._overlapping(owned):
            head = next(self._read(part))
            for keys, weights in Adjacency(head["offsets"], head["ends"], head["weights"], len(ids)).blocks(start):
                mine = (keys >> 32 >= owned.start) & (keys >> 32 < owned.stop)
                blocks.append((keys[mine], None if weights is None else weights[mine]))
        out = Adjacency.build(join(blocks, weighted), owned, len(ids))
        return Partition(ids, bounds, comm.rank, out, True, multigraph, loaded.rows, {})

    def restore(self, runner: Runner) -> Position:
        owned, loads = runner.partition.owned, self.job.request.loads
        pieces: list[tuple[int, dict[str, Any]]] = []
        awake, more = [np.empty(0, np.int64)], []
        for part, start in self._overlapping(owned):
            saved = next(record for record in self._read(part) if record["kind"] == "state")
            rows = range(self.manifest["parts"][part]["stop"] - start)[max(owned.start - start, 0) : owned.stop - start]
            columns = saved["numbers"] | {name: objects(values) for name, values in loads(saved["objects"]).items()}
            pieces.append((len(rows), {name: column[rows.start : rows.stop] for name, column in columns.items()}))
            places = saved["awake"].astype(np.int64) + (start - owned.start)
            awake.append(places[(places >= 0) & (places < len(owned))])
            more += loads(saved["more"])
        joined = {}
        for name in dict.fromkeys(name for _, columns in pieces for name in columns):
            joined[name] = concatenate(
                [columns[name] if name in columns else filled(ABSENT, n) for n, columns in pieces]
            )
        runner.aggregation.totals |= loads(base64.b64decode(self.manifest["aggregated"]))
        runner.import_state(SavedState(joined, np.concatenate(awake), more))
        return Position(
            self.manifest["superstep"], _SavedMail(self, runner), self.manifest["in_flight"], self.manifest["awake"]
        )

    def _overlapping(self, owned: range) -> Iterator[tuple[int, int]]:
        """The parts that hold some of these vertices, each with its first position."""
        parts, rank = self.manifest["parts"], self.comm.rank
        if len(parts) == self.comm.size and (parts[rank]["start"], parts[rank]["stop"]) == (owned.start, owned.stop):
            yield rank, owned.start
            return
        for number, part in enumerate(parts):
            if part["start"] < owned.stop and part["stop"] > owned.start:
                yield number, part["start"]

    def _read(self, part: int) -> Iterator[Record]:
        return self.folder.read_part(self.manifest["superstep"], part)


class _SavedMail:
    """The messages that were in flight, read a range of vertices at a time as a `Mailbox` gives them."""

    def __init__(self, checkpoint: Checkpoint, runner: Runner) -> None:
        self._checkpoint, self._runner = checkpoint, runner
        self.receivers = runner.receivers
        self.rows = self.size = self.bytes_read = 0

    def open(self, deliveries: int) -> Iterator[tuple[range, list[Batch]]]:
        owned, done = self.receivers.owned, 0
        for part, _ in self._checkpoint._overlapping(owned):
            for record in self._checkpoint._read(part):
                low, high = max(record.get("start", 0), owned.start), min(record.get("stop", 0), owned.stop)
                if record["kind"] == "mail" and low < high:
                    loads, targets = self._runner.job.request.loads, record["routes"] & LOW
                    values = concatenate([objects(loads(v)) if isinstance(v, bytes) else v for v in record["values"]])
                    mine = (targets >= IN) | ((targets >= low) & (targets < high))
                    done = high - owned.start
                    yield (
                        range(low - owned.start, done),
                        [self._runner.import_messages(record["routes"][mine], values[mine])],
                    )
        yield range(done, len(owned)), []

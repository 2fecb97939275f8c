"""The program of the stored checkpoint. Neither may change: the test shows that old checkpoints still open."""

from typing import NamedTuple

import pregel


class Note(NamedTuple):
    sender: str
    path: list


class Stored(pregel.Vertex):
    phase = "first"
    value = 0.0
    seen = set()
    aggregators = {"notes": pregel.Sum(persistent=True)}

    def compute(self, messages):
        self.aggregate("notes", len(messages))
        self.value += len(messages) / 3 + self.aggregated("notes") + (self.phase == "second")
        self.seen.update(id for note in messages for id in note.path)
        for edge in self.edges:
            self.edge = edge
            if self.superstep < 3:
                self.send(edge.target, Note(self.id, sorted(self.seen)))
        if self.superstep < 3:
            self.send_to_in_neighbors(Note(self.id, [self.id]))
        if self.id != "e" or self.superstep > 3:
            self.vote_to_halt()

    @classmethod
    def before_superstep(cls, master):
        if master.superstep == 1:
            master.set(phase="second")

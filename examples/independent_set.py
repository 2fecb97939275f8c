"""Luby's maximal independent set: draw a number, and join if it beats every undecided neighbour's.

pregel run examples/independent_set.py:IndependentSet sample:karate --undirected --seed 3
"""

import pregel


class IndependentSet(pregel.Vertex):
    value = "undecided"

    def compute(self, messages):
        if self.value != "undecided":
            self.vote_to_halt()
        elif self.superstep % 2 == 0:
            if "joined" in messages:
                self.value = "out"
                self.vote_to_halt()
            else:
                self.ticket = (self.random.random(), self.id)
                self.send_to_neighbors(self.ticket)
        elif all(self.ticket <= ticket for ticket in messages):
            self.value = "in"
            self.send_to_neighbors("joined")
            self.vote_to_halt()

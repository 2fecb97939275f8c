"""Shortest distances from one vertex.

pregel run examples/distance.py:Distance sample:karate --param source=7
"""

import math

import pregel


class Distance(pregel.Vertex):
    source: pregel.Id = 0
    value = math.inf
    combiner = min

    def compute(self, messages):
        best = 0.0 if self.id == self.source else min(messages, default=math.inf)
        if best < self.value:
            self.value = best
            for edge in self.edges:
                self.send(edge.target, best + edge.weight)
        self.vote_to_halt()

"""Jones and Plassmann's colouring: wait for the neighbours of higher priority, then take the lowest free colour.

pregel run examples/colouring.py:Colouring sample:karate --undirected
"""

import pregel


class Colouring(pregel.Vertex):
    taken = []
    waiting = 0

    def compute(self, messages):
        if self.superstep == 0:
            self.priority = (self.out_degree, self.random.random(), self.id)
            self.send_to_neighbors(self.priority)
            return
        if self.superstep == 1:
            self.waiting = sum(1 for priority in messages if priority > self.priority)
        elif self.value is None:
            self.taken.extend(messages)
            self.waiting -= len(messages)
        if self.value is None and self.waiting == 0:
            used = set(self.taken)
            self.value = min(colour for colour in range(len(used) + 1) if colour not in used)
            self.taken = []
            self.send_to_neighbors(self.value)
        self.vote_to_halt()

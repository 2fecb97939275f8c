"""Kleinberg's hubs and authorities: in-edges, two state attributes, and phases driven by the master.

pregel run examples/hits.py:Hits sample:karate --top 5
"""

import math

import pregel


class Hits(pregel.Vertex):
    rounds = 20
    phase = "endorse"

    authority = 1.0
    hub = 1.0
    combiner = sum
    aggregators = {"squares": pregel.Sum()}

    def compute(self, messages):
        if self.phase == "endorse":
            self.send_to_neighbors(self.hub)
        elif self.phase == "authorities":
            self.authority = self.measured(sum(messages, 0.0))
        elif self.phase == "thank":
            self.authority = self.normalised(self.authority)
            self.send_to_in_neighbors(self.authority)
        elif self.phase == "hubs":
            self.hub = self.measured(sum(messages, 0.0))
        else:
            self.hub = self.normalised(self.hub)

    def measured(self, score):
        self.aggregate("squares", score * score)
        return score

    def normalised(self, score):
        return score / (math.sqrt(self.aggregated("squares")) or 1.0)

    @classmethod
    def before_superstep(cls, master):
        phases = ("endorse", "authorities", "thank", "hubs", "rescale")
        finished, step = divmod(master.superstep, len(phases))
        master.set(phase=phases[step])
        if finished == cls.rounds:
            master.halt()

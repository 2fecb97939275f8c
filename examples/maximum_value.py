"""The first example of the Pregel paper: every vertex learns the largest value that can reach it.

Values come from a vertex file or NetworkX attribute called `value`; without one a vertex starts with its degree.

pregel run examples/maximum_value.py:MaximumValue sample:karate
"""

import pregel


class MaximumValue(pregel.Vertex):
    combiner = max

    def compute(self, messages):
        if self.value is None:
            self.value = self.out_degree
        largest = max(messages, default=self.value)
        if self.superstep == 0 or largest > self.value:
            self.value = largest
            self.send_to_neighbors(largest)
        self.vote_to_halt()

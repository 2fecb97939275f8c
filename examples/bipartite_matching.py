"""The Pregel paper's randomised maximal matching, in its cycle of four supersteps.

Edges go from the left side to the right side. A vertex's value is its partner.

printf 'ann job1\\nann job2\\nbob job1\\n' | pregel run examples/bipartite_matching.py:Matching -
"""

import pregel


class Matching(pregel.Vertex):
    def compute(self, messages):
        phase, left = self.superstep % 4, self.out_degree > 0
        if self.value is not None:
            pass
        elif phase == 0 and left:
            self.send_to_neighbors(("request", self.id))
        elif phase == 1 and messages:
            _, chosen = self.random.choice(messages)
            for _, asker in messages:
                self.send(asker, ("grant" if asker == chosen else "deny", self.id))
        elif phase == 2 and messages:
            grants = [sender for kind, sender in messages if kind == "grant"]
            if not grants:
                return  # stay awake, and ask again
            self.value = grants[0]
            self.send(self.value, ("accept", self.id))
        elif phase == 3 and left:
            return
        elif phase == 3 and messages:
            self.value = messages[0][1]
        self.vote_to_halt()

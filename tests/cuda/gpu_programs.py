"""Programs that exercise what a GPU does differently, beside the shared suite."""

import math

from programs import Stage

import pregel

SUITE_RUNS = {
    *("Distance", "MaximumValue", "Hits", "IndependentSet", "TextbookPageRank", "SmallestLabel", "SearchTree"),
    *("HeaviestSource", "DampedSmoothing", "Walks"),
}
"""The cases of the shared suite that must run. The others build lists, sets or dicts."""

BIG = 2**63 - 1


class Arithmetic(pregel.Vertex):
    """Every operation whose meaning differs between Python, Numba and the kernel language, on both signs."""

    def compute(self, messages):
        d = self.out_degree
        k, x, big = d - 2, (d - 2) * 0.7, (d - 2) * 2**58 + 12345
        self.whole = (k // 2, k % 3, -7 // (d + 1), 7 % -(d + 1), big // -1000, big % -977, k**3, abs(k), -k, ~k)
        self.wide = (big * 2, big - 2**61, (BIG - 9) + k, -BIG + d - 1, k * 3037000499 * 3037000499 if 0 < d < 4 else 0)
        self.shifted = (k << 3, big >> 7, k >> 70, k & 6, k | 8, big ^ 5, (d > 1) + True, (d > 1) & (d < 3))
        self.real = (k / 3, x * 0.1 + 0.3, x // 0.4, x % -0.4, x**2, math.sqrt(d), k * 0.0, -x, abs(x), float(big))
        self.rounded = (int(x), round(x), round(k / 3, 2), math.floor(x), math.ceil(x), math.trunc(x))
        self.others = (math.gcd(k, 6), math.isqrt(d * 11), math.isnan(k * math.inf), sum(range(d, -3, -2)), d and x)
        self.drawn = (self.random.random(), self.random.randint(k, 99), self.random.getrandbits(63))
        self.near = (self.id in self.neighbors, min(self.neighbors, default=None), "even" if d % 2 == 0 else None)
        self.vote_to_halt()


class Maths(pregel.Vertex):
    def compute(self, messages):
        x = 1 / (self.out_degree + 2)
        self.value = math.exp(x) + math.expm1(x) + math.exp2(x) + math.cbrt(x) + math.erf(x) + math.erfc(x) + x**x
        self.value += math.log(x) + math.log2(x) + math.log10(x) + math.log1p(x) + math.atan2(x, 2) + math.fmod(x, 0.1)
        self.value += math.sin(x) + math.cos(x) + math.tan(x) + math.asin(x) + math.acos(x) + math.atan(x)
        self.value += math.sinh(x) + math.cosh(x) + math.tanh(x) + math.asinh(x) + math.acosh(1 + x) + math.atanh(x)
        self.vote_to_halt()


class Census(pregel.Vertex):
    """Every kind of aggregator, and a master that changes parameters and their types."""

    stage = Stage.COUNT
    mean = 0
    aggregators = {
        "degrees": pregel.Sum(),
        "halves": pregel.Sum(),
        "huge": pregel.Sum(),
        "runs": pregel.Sum(persistent=True),
        "hub": pregel.Max(),
        "tie": pregel.Min(),
        "undefined": pregel.Max(),
        "any sink": pregel.Any(),
        "all small": pregel.All(),
        "in order": pregel.Aggregator(lambda so_far, pair: (*so_far, pair), ()),
    }

    def compute(self, messages):
        self.aggregate("runs", 1)
        if self.stage is Stage.COUNT:
            self.aggregate("degrees", self.out_degree)
            self.aggregate("halves", self.out_degree / 2 if self.in_degree else -1)
            self.aggregate("huge", BIG if self.out_degree % 2 else -BIG)
            self.aggregate("hub", (self.in_degree, self.id))
            self.aggregate("tie", 9 if self.out_degree > 1 else 1 if self.in_degree % 2 else 1.0)
            self.aggregate("undefined", math.nan if self.in_degree == 4 else self.in_degree)
            self.aggregate("any sink", not self.out_degree)
            self.aggregate("all small", self.out_degree < 4)
            for neighbor in self.neighbors:
                self.aggregate("in order", (self.id, neighbor))
        else:
            self.value = self.out_degree > self.mean
            self.facts = self.aggregated("hub")[1], self.aggregated("any sink"), self.aggregated("all small")

    @classmethod
    def before_superstep(cls, master):
        if master.superstep == 1:
            master.set(stage=Stage.COMPARE, mean=master.aggregated("degrees") / master.aggregated("runs"))
        elif master.superstep == 2:
            master.halt()


class Chatter(pregel.Vertex):
    """Sends in every way at once, differently in each superstep. Its value depends on the order of its messages."""

    value = 0

    def compute(self, messages):
        for number, sender in messages:
            self.value = (self.value * 31 + (number or 7) + (sender < self.id)) % 1_000_003
        if self.superstep < 4:
            for turn in range(self.random.randrange(4)):
                way = self.random.randrange(3)
                if way == 0:
                    self.send_to_neighbors((turn, self.id))
                elif way == 1:
                    self.send_to_in_neighbors((self.value, self.id))
                elif self.out_degree:
                    self.send(self.random.choice(self.neighbors), (-turn, self.id))
        if self.value % 2 or self.superstep >= 4:
            self.vote_to_halt()


class Relay(pregel.Vertex):
    """Passes on what it is given, under whatever combiner a subclass has."""

    def compute(self, messages):
        if self.superstep == 0:
            self.send_to_neighbors(self.given)
        for message in messages:
            self.value = message
        self.vote_to_halt()


class Totals(Relay):
    combiner = sum


class Smallest(Relay):
    combiner = min


class Averages(Relay):
    def combiner(a, b):
        return (a + b) / 2

"""Each construct that compiles gives the interpreter's value, with its type, on integer and on string ids."""

import pytest
from programs import fingerprint

import pregel

EDGES = [
    (0, 3, 1.5),
    (0, 5, 2.0),
    (3, 5, -1.0),
    (5, 0, 4.0),
    (5, 8, 0.0),
    (5, 8, 3.0),
    (8, 8, 1.0),
    (3, 0, 2.0),
    (0, 11, 7.0),
]
NAMED = [(f"n{a}", f"n{b}", weight) for a, b, weight in EDGES]

MODULE = """
LIMIT, NAMES, TABLE = 3, ("a", "b"), {1: [2.5], 2: [], 4: [1.0, 2.0]}
BIG = {k * 7: k for k in range(50)}
Pair = namedtuple("Pair", "left right", defaults=[9])
class Point(typing.NamedTuple):
    x: float
    y: float
    def norm(self):
        return math.sqrt(self.x ** 2 + self.y ** 2)
    @property
    def flipped(self):
        return Point(self.y, self.x)
class Colour(enum.Enum):
    RED = "r"
    BLUE = "b"
@dataclasses.dataclass
class Settings:
    rate: float = 0.5
SETTINGS = Settings(0.25)
def clamp(x, low=0, *, high=LIMIT):
    if x < low:
        return low
    return high if x > high else x
def first_above(items, bar):
    for item in items:
        for extra in (0, 1):
            if item + extra > bar:
                return item, extra
def grow(vertex, by):
    vertex.grown = vertex.out_degree + by
def twice(function):
    @functools.wraps(function)
    def wrapper(x):
        return function(function(x))
    return wrapper
@twice
def double(x):
    return 2 * x
"""
MEMBERS = """
scale, word, options, listed = 2.5, "go", {"a": 1, "b": 2}, [3, 1, 2]
@staticmethod
def square(x):
    return x * x
@classmethod
def scaled(cls, x):
    return cls.scale * x
@property
def busy(self):
    return self.out_degree > 1
"""
PRELUDE = "d, n, ws = self.out_degree, self.neighbors, [edge.weight for edge in self.edges]\nk = d - 2\n"

EXPRESSIONS = """
(defaultdict(int).setdefault(self.id, 5), defaultdict(float).setdefault(self.id, 0.5))
Counter(n).setdefault(self.id, 7)
(getattr(self, "scale"), getattr(self, "nothing", 4), getattr(self, "busy", None))
(sorted(set().union(*[{x, self.id} for x in n])), sorted(set(n).difference(*[[x] for x in n[1:]])))
list(itertools.chain(*[[w, k] for w in ws]))
list((Counter(n) + Counter({self.id: k, max(n, default=self.id): -1})).items())
(k + 1, k - 0.5, k * -3, k / 4, 7 / 2, -k, +k, ~k, abs(k), abs(k * 1.5), k * 0.0, -0.0 + 0)
(k // 2, k % 3, -7 // (d + 1), -7 % (d + 1), 7 % -(d + 1), k // -2, divmod(k, 3), divmod(k * 1.5, -0.4))
(k * 1.5 // 0.4, k * 1.5 % -0.4, 5.5 % (d + 1), 0.0 % -2, k % math.inf)
(k ** 2, 2 ** k, (d + 1) ** -1, 2.0 ** k, d ** 0.5, (-2) ** d, pow(k, 3), 2**63 - 1, -2**63, 10**18)
(k << 3, k >> 1, k >> 70, k & 6, k | 8, k ^ 5, (d > 1) & (d < 3), (d > 1) + True, (d > 1) | 2)
(k < 0, k <= 0.0, 0 < d < 3, 0 <= k < d != 2, k == 0.0, k is None, k != None, d == True, k == "a", (d > 1) is True)
(d and k, d or 2.5, not d, n and n[0], n or None, 0.0 or d or "none", None if k else d, bool(n), bool(self.word))
(int(k * 1.7), float(k), round(k * 0.5), round(k / 3, 2), round(2.675, 2), round(0.125 * d, 2), round(d, 1), int(), int(d > 1))
(math.floor(k / 2), math.ceil(k / 2), math.trunc(k / 2), math.sqrt(d), math.exp(k), math.log(d + 1), math.log(d + 1, 3))
(math.log2(d + 1), math.log10(d + 1), math.sin(k), math.tanh(k), math.atan2(k, 2), math.pow(d, 2), math.erf(k), math.pi)
(math.isinf(k * math.inf if k else 0), math.isnan(k * math.inf), math.isfinite(k), float("inf"), -math.inf, math.fabs(k))
(math.isclose(d * 0.1 * 3, d * 0.3), math.isclose(k, 0, abs_tol=1), math.gcd(k, 6), math.isqrt(d * 11), math.prod(ws))
(min(k, 0.0), max(k, 0.0), min(1, 1.0), max(True, d), min(ws, default=None), max(n, default=self.id), min(3, d, 2.5))
(min(ws, key=abs, default=0), max(self.edges, key=lambda e: e.weight, default=None), max(d, -5, key=abs))
(sum(ws), sum(ws, 0.5), sum(w > 1 for w in ws), sum([[d], [k]], []), sum(range(d)), len(ws), len((1, 2)), len(self.edges))
(any(w < 0 for w in ws), all(ws), any([]), all(x > 1 for x in range(2, d)), any(n[i] == n[i - 1] for i in range(1, d)))
(sorted(ws), sorted(ws, reverse=True), sorted(n, key=lambda t: t == self.id), sorted(self.edges, key=lambda e: -e[1])[:2])
(sorted((x * 37) % 101 for x in range(40 * d)), sorted(range(50), key=lambda x: x % 7, reverse=d > 1)[:k], sorted(NAMES))
(heapq.nsmallest(3, ((x * 37) % 11 for x in range(99))), heapq.nlargest(d, range(99), key=lambda x: x % 5), heapq.nlargest(k, ws))
(list(enumerate(n)), list(enumerate(ws, 1)), list(zip(n, ws, range(2))), list(reversed(ws)), list(reversed(range(d))))
(list(range(d, -3, -2)), list(range(k)), list(map(abs, ws)), list(filter(None, ws)), list(filter(lambda w: w > 2, ws)))
([(a, b) for a in n for b in n if a < b], [[x] * x for x in range(d)], {w for w in ws} == set(ws), {t: w for t, w in self.edges})
(ws[1:], ws[:-1], ws[::-1], ws[k:d], ws[-9:9:2], n[:1], (1, "a", 2.0)[1:], (4, 5, 6)[k], ws + [1], [0] * k, 2 * ws, tuple(ws))
(self.id in n, self.id not in n, 2.0 in ws, d in (1, 3), d in {1, 2}, d in range(1, 3), (d, 1) in [(2, 1)], self.word in NAMES)
(ws == [2.0], ws < [2.0], ws >= ws, n != [], (d, 1) < (2, 2), (d,) < (d, 0), (d, "b") > (d, "a"), tuple(ws) == (1.0,), ws == ())
(ws.count(2.0), (1, 2, d).index(d), [*n, self.id], (*ws, 1), [*range(d)], ws.copy(), copy.deepcopy([ws, [1.0]]), copy.copy(ws))
(sorted(set(n) | {self.id}), sorted(set(n) & {self.id}), sorted(set(range(d)) - {1}), sorted({1, 2} ^ {d}), len(set(n)))
({1} <= {1, d}, {1} < {1, d}, {d} >= {2}, {d} == {1}, {d}.isdisjoint(range(2)), {d}.issubset([1, 2]), {1, 2}.issuperset([d]))
(sorted({1}.union([d], [k])), sorted({1, 2}.difference([d])), frozenset(range(d)), sum(x for x in {d, 5}), max({d, 1}, key=lambda x: (-x, x)))
(Counter(n), Counter(n).most_common(1), Counter(ws).most_common(), Counter(n)[self.id], Counter(n).total(), dict(Counter(ws)))
(dict(self.edges), dict(zip(n, ws)).get(self.id, -1), dict.fromkeys(n, 0), {**self.options, "c": d}, dict(x=d) | {"y": 1})
(list(self.options), list(self.options.items()), max(self.options, key=self.options.get), {1: d} == {1: 2}, sorted(TABLE.keys() & {d}))
(TABLE.get(d), TABLE.get(d, []), d in TABLE, BIG.get(7 * d), 7 * d + 1 in BIG, len(BIG), self.listed[k], LIMIT, SETTINGS.rate)
({(x % 5, self.id): x for x in range(30)}, {None: 1, d: 2}, {w: 1 for w in ws}, {True: d}, {Colour.RED: d}, {"a": d}["a"])
(Pair(d), Pair(right=k, left=1).right, Pair(1, 2)._replace(left=ws), Point(3.0, d).norm(), Point(1.0, k).flipped, Pair(1, 2) == (1, 2))
(clamp(k), clamp(d * 2.5, 1, high=4), first_above(ws, 2.5), double(d), self.square(k), self.scaled(d), self.busy, Program.scale)
(self.word == "go", self.word < "h", self.word != "stop", self.id == "n3", self.id == 3, "x" if d else "y", bool(self.id), bool(""))
(Colour.RED if d else Colour.BLUE, (Colour.RED if d else None) is Colour.RED, Colour.RED == Colour.BLUE)
(isinstance(d, int), isinstance(d or 0.5, float), isinstance(ws, (list, tuple)), isinstance(Pair(1), Pair), isinstance(self.id, str))
(next(iter(n), None), next((w for w in ws if w > 1), -1), functools.reduce(operator.mul, ws, 1), sorted(self.edges, key=operator.itemgetter(1, 0)))
(list(itertools.combinations(n, 2)), list(itertools.chain(n, [self.id])), list(itertools.chain.from_iterable([ws, ws])))
((y := d * 2) + y, [z for w in ws if (z := w * 2) > 2], (lambda a, b=2: a * b)(d), clamp(*(k, 1)))
(self.in_edges, self.in_degree, self.num_vertices, self.superstep, self.edges[:1], hasattr(self, "scale"), hasattr(self, "other"))
(self.random.random(), self.random(), self.random.uniform(-1, d), self.random.randint(k, 9), self.random.randrange(2, 99, 3))
(self.random.choice((1, "a", None)), self.random.choice(n or [self.id]), self.random.getrandbits(40), self.random.choice(range(9)))
""".strip().splitlines()

STATEMENTS = """
a, b = d, 2.5
a, b = b, a
(x, y), z = (a, b), ws
first, *middle, last = [0, *ws, 1]
self.value = x, y, z, first, middle, last
---
x = self.id
self.first = x
x = [d]
x = x[0] + 0.5
self.value = x
---
total = steps = 0
while True:
    steps += 1
    if steps % 2:
        continue
    for w in ws:
        if w < 0:
            break
        total += w
    else:
        total -= 1
    if steps > d:
        break
while steps < 3:
    steps += 1
else:
    total *= 2
self.value = total, steps
---
for previous in range(1):
    for w in ws:
        previous = w
self.value = previous
---
xs = [3, 1]
ys = xs
ys.append(d)
xs += n[:0] + [k]
xs.insert(1, 7)
xs.insert(-99, 8)
xs.extend(xs)
xs[k] = 5
xs[0] *= 2
del xs[2]
popped = xs.pop(), xs.pop(0), xs.pop(1)
xs.remove(7)
xs.reverse()
before = xs[:]
xs.sort(key=lambda x: -x)
self.value = ys, popped, before
---
queue, seen = [d], []
for x in queue:
    seen.append(x)
    if x:
        queue.append(x - 1)
queue.clear()
self.value = seen, queue
---
grid = [[0] * 2] * 2
grid[0][k % 2] = 1
self.value = grid
---
table = {}
for x in range(60):
    table[x * x % 23] = table.get(x * x % 23, 0) + 1
    if x % 4 == d:
        del table[x * x % 23]
table[0] = 0.5
table[0] += 1
table.update({99: 1})
self.value = table.pop(1, None), table.setdefault(5, 5), len(table), table, list(table.values())
---
groups, weight = defaultdict(list), defaultdict(float)
for target, w in self.edges:
    groups[target].append(w)
    weight[target] += w
self.value = groups, weight, weight[self.id]
---
self.value = []
for turn in range(9):
    ids = set(n)
    ids.add(self.id)
    for target in n[: turn % 3]:
        ids.discard(target)
    self.value.append((len(ids), self.id in ids, min(ids, default=None)))
---
s = set(range(20))
s -= {d}
s &= set(range(0, 20, d + 1))
s ^= {1}
s.update([50])
s.remove(50)
count = 0
for x in s:
    if x > 4:
        count += x
self.value = sorted(s), count, {d}.pop()
---
counts = Counter()
counts.update(n)
counts.subtract([self.id])
counts[self.id] += 5
del counts[self.id]
self.value = counts
---
def shifted(x):
    return x + offset
offset = 1
one = shifted(d)
offset = 0.5
grow(self, one)
self.value = one, shifted(d)
---
doubled = (w * factor for w in ws)
factor = 2
pairs = zip(n, ws)
self.value = sum(doubled), dict(pairs)
---
from math import floor
match d:
    case 0 | 1:
        self.value = "few"
    case 2 if ws[0] > 5:
        self.value = "heavy"
    case _:
        self.value = floor(d / 2)
---
order = self.neighbors
self.random.shuffle(order)
self.value = order, self.neighbors
---
if not hasattr(self, "log"):
    self.log = self.same = []
    self.send(self.id, 1)
self.log.append(self.superstep)
self.value = len(self.same)
---
if self.superstep == 0:
    sent = [d]
    self.send_to_neighbors(sent)
    sent.append(1)
    self.send(self.id, sent)
    self.send_to_in_neighbors(sent + [2])
    self.send_to_neighbors([])
for message in messages:
    message.append(9)
self.value = list(messages), len(messages), [9] in messages, messages[-1:]
---
if self.superstep == 0:
    self.send_to_neighbors({self.id: [d], n[0] if n else self.id: ws})
    self.send(self.id, None)
    self.send(self.id, ("tag", {d, 7}))
self.value = [m.get(self.id) if isinstance(m, dict) else m and sorted(m[1]) for m in messages]
---
if self.superstep == 0:
    self.value = None if d == 1 else d
    self.send_to_neighbors(self.value)
    self.send_to_in_neighbors(self.value)
else:
    self.heard = Counter(messages)
---
self.path = (self.id,) if self.superstep == 0 else messages[0] + (self.id,)
if self.superstep < 3:
    self.send_to_neighbors(self.path)
---
if self.superstep == 0:
    self.send_to_neighbors(d)
elif self.superstep == 1:
    self.send_to_neighbors(list(zip(n, messages)))
    self.send(self.id, (self.id, messages[0] if messages else 0))
self.value = list(messages)
---
self.listed.append(d)
self.options[self.word] = 1
""".strip().split("\n---\n")


def agree(cls):
    for edges in (EDGES, NAMED):
        interpreted = pregel.run(cls, edges, mode="interpreted", workers=0, seed=5)
        assert fingerprint(pregel.run(cls, edges, mode="compiled", workers=0, seed=5)) == fingerprint(interpreted)


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=lambda text: text[:40])
def test_expression(write_class, expression):
    agree(write_class(f"{PRELUDE}self.value = {expression}", MEMBERS, MODULE))


@pytest.mark.parametrize("body", STATEMENTS, ids=lambda text: text.partition("\n")[0])
def test_statements(write_class, body):
    agree(write_class(PRELUDE + body, MEMBERS, MODULE))


def test_integer_ids_are_integers(write_class):
    cls = write_class("""
        self.value = self.id * 2 + sum(self.neighbors) % 5, self.id > 2.5, 3 in set(self.neighbors), list(messages)
        if self.superstep == 0 and self.id + 3 in (3, 8, 11):
            self.send(self.id + 3, self.id if self.id else -1)
    """)
    results = [fingerprint(pregel.run(cls, EDGES, mode=mode, workers=0)) for mode in ("compiled", "interpreted")]
    assert results[0] == results[1]


def test_strings_sort_among_string_ids(write_class):
    cls = write_class("""
        self.value = sorted([*self.neighbors, "", "n", "n3", "n30", "n4", "z"]), list(messages)
        if self.superstep == 0:
            self.send("n5", "n4" if self.id < "n4" else self.id)
    """)
    results = [fingerprint(pregel.run(cls, NAMED, mode=mode, workers=0)) for mode in ("compiled", "interpreted")]
    assert results[0] == results[1]


def test_tables_of_ids_keep_their_order_through_removals_and_beyond_the_pool(write_class):
    body = """
        self.value = []
        for round in range(6):
            table, counts = {}, defaultdict(int)
            for step in range(12):
                for id in self.neighbors:
                    table[id] = (step, round / 2, step % 3)
                    counts[id] += step if counts else -1
                    if (step + len(table)) % 3 == 0:
                        self.value.append((table.pop(id), counts.pop(id)))
                if step == 5 + round:
                    table.clear()
                    counts.clear()
            self.kept.append((list(table.items()), list(counts.items()), self.id in table))
    """
    agree(write_class(body, "kept = []"))


def test_state_survives_garbage_collection(write_class):
    body = """
        self.alias.append(len([0.5] * 20_000))
        self.table[self.superstep % 7] = [self.superstep]
        self.table.pop((self.superstep + 3) % 7, None)
        self.shared = TABLE[4]
        if self.superstep < 99:
            self.send(self.id, 1)
    """
    agree(write_class(body, "table = {}\ndef __init__(self):\n    self.value = self.alias = []", MODULE))

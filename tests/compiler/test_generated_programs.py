"""Random programs on random graphs: compiled code gives the interpreter's answer, or steps aside."""

import os
import random
import re

import pytest
from programs import fingerprint

import pregel

ROUNDS = int(os.environ.get("PREGEL_FUZZ_ROUNDS", "60"))

# Each kind of expression, as templates whose {holes} name other kinds. The first few of each need no holes.
GRAMMAR = {
    "int": [
        *("0", "1", "-3", "7", "self.out_degree", "self.superstep", "len(messages)", "self.count", "i", "2**61"),
        *(
            "({int} + {int})",
            "({int} - {int})",
            "({int} * {int})",
            "({int} // ({int} or 2))",
            "({int} % ({int} or -3))",
        ),
        *("len({list})", "len(set({ids}))", "int({bool})", "({int} >> 1)", "self.random.randint(0, 9)"),
        *("Counter({ids})[{id}]", "self.aggregated('whole')"),
    ],
    "number": [
        *("0.5", "-2.0", "0", "-0.0", "self.value", "x", "self.aggregated('total')", "{int}", "{int}"),
        *("({number} + {number})", "({number} * {number})", "({number} - {number})", "({number} / ({number} or 3))"),
        *("({number} % 2.5)", "abs({number})", "min({number}, {number})", "max({list}, default={number})"),
        *("({number} if {bool} else {number})", "({number} and {number})", "({list} or [{number}])[{int} % 2 - 1]"),
        *("functools.reduce(operator.add, {list}, {number})", "self.helper({number})", "math.floor({number})"),
        "dict(zip({ids}, {list})).get({id}, {number})",
    ],
    "bool": [
        *("True", "bool(messages)", "self.peer is None", "({number} < {number})", "({number} == {number})"),
        *("({id} <= {id})", "({id} in {ids})", "(not {bool})", "({bool} or {bool})", "({number} in {list})"),
        *("any(y > {number} for y in {list})", "({list} < {list})", "(({int}, {id}) > ({number}, {id}))"),
    ],
    "id": ["self.id", "(self.id if self.peer is None else self.peer)", "min({ids}, default={id})", "max({id}, {id})"],
    "ids": ["self.neighbors", "[m[0] for m in messages]", "[e.source for e in self.in_edges]", "sorted(set({ids}))"],
    "list": [
        *("[]", "xs", "self.log", "[m[1] for m in messages]", "[e.weight for e in self.edges]", "[{number}, {number}]"),
        *("({list} + {list})[:6]", "sorted({list})", "{list}[{int}:]", "[y * {number} for y in {list} if {bool}]"),
        "sorted({list}, key=lambda y: y % 2, reverse={bool})[:{int}]",
    ],
    "statement": [
        *("x = {number}", "i = {int}", "xs = {list}", "xs.append({number})", "x += {number}", "self.value = {number}"),
        *("self.count += {int}", "self.peer = {id}", "self.log = {list}", "self.log.append({number})"),
        *("self.send({id}, ({id}, {number}))", "self.send_to_neighbors((self.id, {number}))"),
        *("self.send_to_in_neighbors(({id}, {int}))", "self.aggregate('total', {number})"),
        *("self.aggregate('whole', {int} % 5)", "if {bool}:\n{block}\nelse:\n{block}", "if {bool}: return"),
        "for x in list({list}):\n{block}\n    if {bool}: break\n{block}",
    ],
}
MEMBERS = """
value, count, peer, log = 1, 0, None, []
aggregators = {"total": pregel.Sum(), "whole": pregel.Sum(persistent=True)}
def helper(self, y):
    if y > self.count:
        return y - 1
    return self.count
"""


class Writer(dict):
    """Fills each hole with a fresh random choice."""

    def __init__(self, rng, depth):
        self.rng, self.depth = rng, depth

    def __missing__(self, kind):
        inner = Writer(self.rng, self.depth - 1)
        if kind == "block":
            return "\n".join(f"    {line}" for _ in range(2) for line in inner["statement"].splitlines())
        options = GRAMMAR[kind]
        if self.depth <= 0 or (kind == "statement" and self.depth < 3):
            options = [option for option in options if ("{block}" if kind == "statement" else "{") not in option]
        return self.rng.choice(options).format_map(self if kind == "statement" and self.depth > 0 else inner)


def outcome(cls, edges, mode):
    try:
        return fingerprint(pregel.run(cls, edges, mode=mode, workers=0, max_supersteps=4))
    except pregel.ProgramError:
        return "raised"
    except pregel.CompileError as error:
        assert re.search("cannot go on compiled|would overflow 64 bits", str(error)), "the rest should compile"
        return "tripped"


@pytest.mark.filterwarnings("ignore::pregel.PregelWarning")
def test_compiled_agrees_with_interpreted(write_class):
    agreed = 0
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        body = "\n".join(["x, i, xs = 0.25, 2, [1]", *(Writer(rng, 3)["statement"] for _ in range(5))])
        cls = write_class(f"{body}\nself.last = x, i, xs\nself.send(self.id, (self.id, x))", MEMBERS)
        name = rng.choice([int, str])
        edges = [(name(rng.randrange(12)), name(rng.randrange(12)), rng.choice([1, 2.5, -1])) for _ in range(15)]
        compiled = outcome(cls, edges, "compiled")
        assert compiled in ("tripped", outcome(cls, edges, "interpreted")), f"seed {seed}:\n{body}"
        agreed += compiled != "tripped"
    assert agreed > 0.6 * ROUNDS

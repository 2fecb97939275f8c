import dataclasses
import datetime as dt
import enum
import itertools
import random
import uuid
from collections import namedtuple
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from pregel import mapreduce
from pregel.errors import ProgramError
from pregel.mapreduce.keys import fingerprint, rank, shape
from pregel.mapreduce.merge import merge

Point = namedtuple("Point", "x y")


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Size(enum.IntEnum):
    ONE = 1


class Name(enum.StrEnum):
    A = "a"


@dataclasses.dataclass(frozen=True)
class Cell:
    row: int
    note: str = dataclasses.field(compare=False, default="")


class Folded(str):
    __hash__ = str.__hash__

    def __eq__(self, other):
        return self.lower() == other.lower()


EAST = dt.timezone(dt.timedelta(hours=1))
KEYS = [
    *(None, 0, -0.0, False, 1, 1.0, True, Decimal(1), Fraction(1), 1 + 0j, 3, np.int64(3), np.float32(3), Size.ONE),
    *(0.5, Fraction(1, 2), Decimal("0.5"), 0.1, Decimal("0.1"), 2**53, 2.0**53, 2**53 + 1, 10**30, float("inf"), 1j),
    *("", "1", "a", Name.A, np.str_("a"), "é", "\ud800", b"a", b"", (), (1,), (1.0,), (1, 2), Point(1, 2.0)),
    *((None, "a"), ("a", None), ((1, 2), 3), frozenset({1, "a"}), frozenset({"a", 1.0}), frozenset({2}), frozenset()),
    *(Colour.RED, Colour.BLUE, Cell(1, "x"), Cell(1.0, "y"), Cell(2), dt.date(2020, 1, 1), dt.datetime(2020, 1, 1)),
    *(dt.datetime(2020, 1, 1, 1, tzinfo=EAST), dt.datetime(2020, 1, 1, tzinfo=dt.UTC), dt.time(3), dt.timedelta(1)),
    *(uuid.UUID(int=1), Path("a/b")),
]


def test_ranks_are_equal_exactly_where_a_dictionary_would_merge_the_keys():
    for a, b in itertools.product(KEYS, repeat=2):
        same = b in {a}
        assert (rank(a) == rank(b)) == same, (a, b)
        assert same or (rank(a) < rank(b)) != (rank(b) < rank(a)), (a, b)
        assert not same or fingerprint(a) == fingerprint(b), (a, b)


def test_only_keys_with_a_total_order_have_a_shape():
    assert shape([1, 2.5, True]) == shape([3]) != shape(["3"])
    assert shape([("a", 1), ("b", 2.0)]) == shape([("c", 3)]) != shape([(3, "c")])
    assert [shape(keys) for keys in ([1, "a"], [None], [frozenset()], [(1,), (1, 2)], [(1,), ("a",)])] == [None] * 5


class Gather(mapreduce.Job):
    def reducer(self, key, values):
        yield key, list(values)


@pytest.mark.parametrize("workers", [0, 2, 3])
def test_keys_group_as_in_a_dictionary_in_every_process(pipelines, workers):
    pairs = [(key, number) for number, key in enumerate(KEYS * 2)]
    expected = {}
    for key, number in pairs:
        expected.setdefault(key, []).append(number)
    found = list(pipelines[workers].run(Gather, pairs, params={"split_bytes": 1, "partitions": 5}))
    assert found == sorted(expected.items(), key=lambda item: rank(item[0]))
    assert [type(key) for key, _ in found] == [type(key) for key in sorted(expected, key=rank)]


@pytest.mark.parametrize(
    "key", [[1], {"a": 1}, {1}, (1, [2]), float("nan"), (1, float("nan")), Decimal("nan"), object(), Folded("a")]
)
@pytest.mark.parametrize("partitioner", [None, lambda self, key, partitions: 0])
def test_a_key_that_cannot_be_grouped_is_refused_with_its_line(pipelines, text, key, partitioner):
    class Bad(Gather):
        def mapper(self, file, line):
            yield key if line == "bad" else line, 1

    Bad.partitioner = partitioner
    with pytest.raises(ProgramError, match=r"input.txt, line 2: .*cannot be grouped"):
        pipelines[0].run(Bad, text("good\nbad\ngood\n"))


@pytest.mark.parametrize("plain", [True, False])
def test_a_merge_is_a_stable_sort_wherever_the_blocks_end(plain):
    for seed in range(200):
        rng = random.Random(seed)
        runs = [sorted(rng.choices(range(rng.randint(1, 9)), k=rng.randrange(20))) for _ in range(rng.randrange(6))]
        rows = [[(key, (number, i)) for i, key in enumerate(run)] for number, run in enumerate(runs)]

        def blocks(run, size):
            return (list(zip(*run[i : i + size], strict=True)) for i in range(0, len(run), size))

        merged = merge([blocks(run, rng.randint(1, 5)) for run in rows], plain)
        assert list(itertools.chain(*merged)) == sorted(itertools.chain(*rows))

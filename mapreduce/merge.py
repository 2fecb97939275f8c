"""Merging sorted runs in bounded memory. Rows with equal keys keep the order of their runs."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

from pregel.mapreduce.keys import rank
from pregel.mapreduce.records import Columns, Encoder, Piece, Scratch
from pregel.memory import SpillFile
from pregel.transport import Bundle

Row = tuple[Any, ...]

_first = itemgetter(0)
_MOST_RUNS = 128  # each step of a merge looks at every run
_LOADED_BLOCK_BYTES = 1 << 20  # a full block of small records, as Python objects


def comparable(pieces: Iterable[Piece]) -> bool:
    """Whether `<` orders the keys of all these pieces."""
    shapes = {piece.shape for piece in pieces}
    return len(shapes) == 1 and None not in shapes


def merge(runs: Iterable[Iterator[Columns]], plain: bool) -> Iterator[list[Row]]:
    """Merge by the first column, holding one block of each run. Unless `plain`, keys are compared by rank."""
    if plain:
        return _merge([(list(zip(*block, strict=True)) for block in run) for run in runs])
    ranked = [(list(zip(map(rank, block[0]), *block, strict=True)) for block in run) for run in runs]
    return ([row[1:] for row in rows] for rows in _merge(ranked))


def _merge(runs: Sequence[Iterator[list[Row]]]) -> Iterator[list[Row]]:
    """Each step takes every row up to the end of the block that ends first, and lets `list.sort` interleave them."""
    heads = {number: rows for number, run in enumerate(runs) if (rows := next(run, None))}
    while heads:
        bound, ending = min((rows[-1][0], number) for number, rows in heads.items())
        taken: list[Row] = []
        for number, rows in heads.items():
            # The ending run may go on with the same key, and later runs must wait for that.
            cut = (bisect_right if number <= ending else bisect_left)(rows, bound, key=_first)
            taken += rows[:cut]
            del rows[:cut]
        taken.sort(key=_first)
        yield taken
        heads[ending] = next(runs[ending], [])
        if not heads[ending]:
            del heads[ending]


def sorted_rows(pieces: Sequence[Piece], scratch: Scratch, codec: Bundle[Any], memory: int) -> Iterator[Row]:
    """The rows of sorted pieces. If a block of each does not fit in memory, neighbours are first merged on disk."""
    widest = max((piece.widest for piece in pieces), default=0)
    width = max(4, min(memory // max(2 * _LOADED_BLOCK_BYTES, 8 * widest), _MOST_RUNS))
    plain, encoder = comparable(pieces), Encoder(codec)

    def merged(runs: Sequence[Iterator[bytes]]) -> Iterator[list[Row]]:
        return merge([map(codec.loads, run) for run in runs], plain)

    def spilled(runs: Sequence[Iterator[bytes]], file: SpillFile) -> Iterator[bytes]:
        blocks = (block for rows in merged(runs) for block in encoder.blocks(list(zip(*rows, strict=True))))
        extents = [file.append(block) for block in blocks]
        return map(file.read, extents)

    runs = [scratch.blocks(piece) for piece in pieces]
    while len(runs) > width:
        file = SpillFile(scratch.root)
        runs = [spilled(runs[start : start + width], file) for start in range(0, len(runs), width)]
        scratch.tally.update(bytes_written=file.size, bytes_read=file.size, bytes_spilled=file.size)
    return chain.from_iterable(merged(runs))

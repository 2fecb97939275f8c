"""Records on a worker's disk, without loss: blocks of pickled columns, each after its length.

A value that can change is pickled at the moment it is yielded, and travels as a `bytearray` until user code needs
it. A user's own bytearray can change, so it is wrapped too, and the two are never confused.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pregel.errors import ProgramError
from pregel.memory import Extent, SpillFile
from pregel.transport import Bundle

Columns = Sequence[Sequence[Any]]

BLOCK_BYTES = 1 << 16
_BLOCK_ROWS = 2048
_HEADER = 8


class Piece(NamedTuple):
    """Consecutive blocks in a file in one worker's scratch folder."""

    holder: int
    file: str
    offset: int
    length: int
    widest: int
    """The bytes of the largest block, which a merge has to hold."""
    shape: str | None
    """See `keys.shape`; of the first column, by which the rows are sorted if they are."""
    frozen: bool = False
    """For a sorted run, whether any of its values is pickled."""


def check_pair(record: Any) -> None:
    """For a record that is no plain tuple. Two letters, or two keys of a dict, would unpack like a pair."""
    if isinstance(record, str | bytes | dict | set | frozenset):
        raise ProgramError(f"it must yield (key, value) pairs, not {record!r:.80}")


def weigh(value: Any) -> int:
    """About the bytes that a plain, unchangeable value takes in memory, and 0 for any other.

    Unlike `sys.getsizeof`, it depends on the value alone, so limits that use it fall in the same place in every run.
    """
    kind = type(value)
    if kind is str:
        return 56 + len(value) * (1 if value.isascii() else 4)
    if kind is int:
        return 32 + (int.bit_length(value) >> 3)
    if kind is float or kind is bool or value is None:
        return 24
    if kind is tuple and len(value) <= 8:  # a longer one is quicker to pickle than to inspect
        weights = [*map(weigh, value)]
        return 0 if 0 in weights else 96 + sum(weights)
    return 40 + len(value) if kind is bytes else 0


def freeze(value: Any, codec: Bundle[Any]) -> tuple[Any, int]:
    """The value in a form that later changes cannot reach, and its weight."""
    weight = weigh(value)
    if weight:
        return value, weight
    try:
        frozen = bytearray(codec.dumps(value))
    except Exception as error:
        hint = "; use list(values)" if isinstance(value, Iterator) else ""
        raise ProgramError(f"a {type(value).__name__} in a record cannot be pickled: {error}{hint}") from None
    return frozen, 80 + len(frozen)


def any_frozen(values: Sequence[Any]) -> bool:
    return bytearray in set(map(type, values))


def thaw(values: Sequence[Any], codec: Bundle[Any]) -> Sequence[Any]:
    if not any_frozen(values):
        return values
    return [codec.loads(value) if type(value) is bytearray else value for value in values]  # type: ignore[arg-type]


def record_blocks(
    pairs: Iterable[tuple[Any, Any]], codec: Bundle[Any], limit: int, reduced_key: Callable[[], Any]
) -> Iterator[tuple[Columns, int]]:
    """Output records as columns (key that was reduced, key, value) that weigh about `limit`, with their weight."""
    rows, size = [], 0
    for pair in pairs:
        if type(pair) is not tuple:
            check_pair(pair)
        key, value = pair
        key, key_weight = freeze(key, codec)
        value, weight = freeze(value, codec)
        rows.append((reduced_key(), key, value))
        size += key_weight + weight
        if size >= limit:
            yield list(zip(*rows, strict=True)), size
            rows, size = [], 0
    if rows:
        yield list(zip(*rows, strict=True)), size


class Encoder:
    """Cuts columns into blocks of about `BLOCK_BYTES`, learning from each how many rows that is."""

    def __init__(self, codec: Bundle[Any]) -> None:
        self._codec = codec
        self._rows = 64

    def blocks(self, columns: Columns) -> Iterator[bytes]:
        start = 0
        while start < len(columns[0]):
            rows = min(self._rows, len(columns[0]) - start)
            block = self._codec.dumps([column[start : start + rows] for column in columns])
            self._rows = max(1, min(rows * BLOCK_BYTES // len(block), _BLOCK_ROWS))
            if rows == 1 or len(block) <= 2 * BLOCK_BYTES:
                start += rows
                yield block


class Spooled:
    """Blocks on the caller's disk. They are read only when iterated, or when sent to a worker, which gets a list."""

    def __init__(self, file: SpillFile) -> None:
        self.extents: list[Extent] = []
        self._file = file

    def add(self, block: bytes) -> None:
        self.extents.append(self._file.append(block))

    def __iter__(self) -> Iterator[bytes]:
        return map(self._file.read, self.extents)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (tuple(self),)


class Scratch:
    """A worker's scratch folder as one attempt at a task uses it, with a tally of what the attempt did."""

    def __init__(self, root: Path, holder: int) -> None:
        self.root = root
        self.holder = holder
        self.tally: Counter[str] = Counter()

    def append(self, file: str, blocks: Iterable[bytes], shape: str | None = None) -> Piece:
        path = self.root / file
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as stream:
            offset, widest = stream.tell(), 0
            for block in blocks:
                stream.write(len(block).to_bytes(_HEADER))
                stream.write(block)
                widest = max(widest, len(block))
            length = stream.tell() - offset
        self.tally["bytes_written"] += length
        return Piece(self.holder, file, offset, length, widest, shape)

    def blocks(self, piece: Piece) -> Iterator[bytes]:
        """No file stays open between blocks, so a merge may read any number of pieces at once."""
        offset, path = piece.offset, f"{self.root}/{piece.file}"
        while offset < piece.offset + piece.length:
            with open(path, "rb") as stream:
                stream.seek(offset)
                block = stream.read(int.from_bytes(stream.read(_HEADER)))
            offset += _HEADER + len(block)
            self.tally["bytes_read"] += _HEADER + len(block)
            yield block

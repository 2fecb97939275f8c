"""The map side of the shuffle: group a mapper's records in batches, and write each batch as sorted runs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, repeat
from typing import Any

from pregel.mapreduce.keys import rank, shape
from pregel.mapreduce.records import Encoder, Piece, any_frozen, check_pair, freeze, weigh
from pregel.mapreduce.task import Attempt, Pair
from pregel.transport import Bundle

Combine = Callable[[list[Any], list[list[Any]], bool], list[list[Any]]]
"""Gets sorted keys, the values of each and whether any may be frozen. Returns the values that replace them."""

COMBINER_BATCH = 24 << 20
"""Fixed, because where a batch ends can show in the result: in the rounding of a float sum, say."""
_SMALLEST_BATCH, _LARGEST_BATCH = 1 << 18, 1 << 26
_KEY_BYTES = 200  # a key's place in the dictionary, and its list
_STRIDE = 4096


class Collector:
    """Call `fill` and `flush` in turn until `done`. Only `fill` runs the mapper and the partitioner."""

    def __init__(
        self,
        emitted: Iterable[Iterable[Pair]],
        attempt: Attempt,
        codec: Bundle[Any],
        partition: Callable[[Any], int],
        combine: Combine | None,
    ) -> None:
        self.done = False
        self.runs: dict[int, list[Piece]] = defaultdict(list)
        """By partition, in the order of their batches."""
        self._pairs = chain.from_iterable(chain(emitted, [self._finish()]))  # each layer here costs on every pair
        self._attempt = attempt
        self._codec = codec
        self._partition = partition
        self._combine = combine
        self._encoder = Encoder(codec)
        self._limit = COMBINER_BATCH if combine else max(_SMALLEST_BATCH, min(attempt.memory // 4, _LARGEST_BATCH))
        self._frozen = False
        self._groups: dict[Any, list[Any]] = {}
        self._keys: dict[int, list[Any]] = defaultdict(list)

    def _finish(self) -> Iterator[Pair]:
        self.done = True
        yield from ()

    def fill(self) -> None:
        """The inner loop of every job. A known key with the same value as last time costs a lookup and an append."""
        groups, keys, partition, codec = self._groups, self._keys, self._partition, self._codec
        find, room = groups.get, self._limit
        plain = None  # the last value that was seen to be unchangeable
        while room > 0 and not self.done:
            for pair in islice(self._pairs, _STRIDE):
                key, value = pair
                if value is plain:
                    try:
                        groups[key].append(value)
                        continue
                    except KeyError:
                        pass
                if type(pair) is not tuple:
                    check_pair(pair)
                values = find(key)
                weight = weigh(value)
                if weight:
                    plain = value
                else:
                    value, weight = freeze(value, codec)
                    self._frozen = True
                if values is None:
                    keys[partition(key)].append(key)
                    groups[key] = [value]
                    weight += _KEY_BYTES + (weigh(key) or len(codec.dumps(key)) * 4)
                else:
                    values.append(value)
                room -= weight
                if room <= 0:
                    break
            room -= 9 * _STRIDE  # the slots in the lists

    def flush(self) -> None:
        scratch = self._attempt.scratch
        while self._keys:
            partition, keys = self._keys.popitem()
            kind = shape(keys)
            keys.sort(key=None if kind else rank)
            groups = list(map(self._groups.pop, keys))
            scratch.tally["records_mapped"] += sum(map(len, groups))
            if self._combine:
                groups = self._combine(keys, groups, self._frozen)
            values = list(chain.from_iterable(groups))
            if values:
                if len(values) != len(keys) or not all(groups):
                    keys = list(chain.from_iterable(map(repeat, keys, map(len, groups))))
                piece = scratch.append(self._attempt.shuffle_file, self._encoder.blocks([keys, values]), kind)
                scratch.tally.update(records_shuffled=len(values), bytes_shuffled=piece.length)
                self.runs[partition].append(piece._replace(frozen=any_frozen(values)))
        self._groups.clear()

"""Which keys are equal, in what order they come, and a hash on which all processes agree.

Keys that are `==` have one rank and one fingerprint. Where Python orders two keys totally, their ranks agree with it,
so keys of one plain shape are sorted as they are.
"""

import dataclasses
import datetime
import enum
import numbers
import reprlib
import sys
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any
from zlib import crc32

from pregel.errors import ProgramError

_NONE, _NUMBER, _TEXT, _BYTES, _TUPLE, _SET, _OBJECT = range(7)
_TAGS = {type(None): _NONE, bool: _NUMBER, int: _NUMBER, str: _TEXT, bytes: _BYTES, tuple: _TUPLE}
_MICROSECOND = datetime.timedelta(microseconds=1)


class BadKeyError(ProgramError):
    def __init__(self, key: Any, reason: str) -> None:
        super().__init__(f"the key {reprlib.repr(key)} cannot be grouped: {reason}")


def rank(key: Any) -> tuple[int, Any]:
    """A stand-in that compares with every other: None, then numbers, text, bytes, tuples, sets and other objects."""
    tag = _TAGS.get(type(key))
    if tag is None:
        tag, key = _dissect(key)
    return tag, tuple(map(rank, key)) if tag >= _TUPLE else key


def fingerprint(key: Any) -> int:
    """Python salts the hash of text and takes None's from its address. That of numbers and tuples is fixed."""
    tag = _TAGS.get(type(key))
    if tag is None:
        tag, key = _dissect(key)
    if tag == _TEXT:
        return crc32(key.encode("utf-8", "surrogatepass"))
    if tag == _NUMBER:
        return hash((key,)) >> 16  # mixed, or the multiples of a number would share a partition
    if tag == _BYTES:
        return crc32(key)
    return 0 if tag == _NONE else hash(tuple(map(fingerprint, key))) >> 16


def shape(keys: Sequence[Any]) -> str | None:
    """A name for the type of these keys if `<` orders them, and with them any others of that name."""
    types = set(map(type, keys))
    if types <= {bool, int, float}:
        return "number"
    if types == {tuple} and len(set(map(len, keys))) == 1:
        fields = [shape([key[i] for key in keys]) for i in range(len(keys[0]))]
        return None if None in fields else str(fields)
    return types.pop().__name__ if types in ({str}, {bytes}) else None


def _dissect(key: Any) -> tuple[int, Any]:
    """The tag of a less common key, and the plain value or the fields that decide what it equals."""
    kind: Any = type(key)
    if kind is float and key == key:
        return _NUMBER, key
    if kind.__hash__ is None:
        instead = {set: "a frozenset", bytearray: "bytes"}.get(kind, "a tuple")
        raise BadKeyError(key, f"a {kind.__name__} can change; use {instead}")
    if key != key:
        raise BadKeyError(key, "it does not equal itself")
    for base, tag in ((str, _TEXT), (bytes, _BYTES), (tuple, _TUPLE)):
        if kind.__eq__ is base.__eq__:
            return tag, base.__getitem__(key, slice(None))
    if kind.__eq__ is frozenset.__eq__:
        return _SET, sorted(key, key=rank)
    if "numpy" in sys.modules and isinstance(key, sys.modules["numpy"].generic) and type(key.item()) is not kind:
        key = key.item()
        return (_TAGS[type(key)], key) if type(key) in _TAGS else _dissect(key)
    if isinstance(key, complex):
        return (_OBJECT, ("complex", key.real, key.imag)) if key.imag else (_NUMBER, key.real)
    if isinstance(key, numbers.Number):
        return _NUMBER, key
    return _OBJECT, _fields(key)


def _fields(key: Any) -> tuple[Any, ...]:
    kind = type(key)
    if isinstance(key, datetime.datetime):
        aware = key.utcoffset() is not None
        since = key - datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC if aware else None)
        return "datetime", aware, since // _MICROSECOND, getattr(key, "nanosecond", 0)
    if isinstance(key, datetime.date):
        return "date", key.toordinal()
    if isinstance(key, datetime.time):
        return "time", datetime.datetime.combine(datetime.date(1970, 1, 1), key)
    if isinstance(key, datetime.timedelta):
        return "timedelta", key // _MICROSECOND, getattr(key, "nanoseconds", 0)
    if isinstance(key, PurePath):
        return "path", key.parts
    if "uuid" in sys.modules and isinstance(key, sys.modules["uuid"].UUID):
        return "uuid", key.int
    if isinstance(key, enum.Enum):
        return kind.__name__, kind.__module__, key.value if isinstance(key, enum.Flag) else key.name
    written_by_dataclass = getattr(getattr(kind.__eq__, "__code__", None), "co_filename", "").startswith("<string>")
    if dataclasses.is_dataclass(key) and written_by_dataclass and kind.__dataclass_params__.frozen:
        fields = [getattr(key, field.name) for field in dataclasses.fields(key) if field.compare]
        return kind.__name__, kind.__module__, *fields
    raise BadKeyError(
        key, f"other processes cannot tell which {kind.__name__} objects are equal; use a tuple or a frozen dataclass"
    )

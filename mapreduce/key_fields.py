"""Hadoop's `-k` options, which pick parts of a key to sort or partition by, as those of Unix `sort` do."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from pregel.errors import InputError

_OPTION = re.compile(r"\s*(?:-k\s*(\d+)(?:\.(\d+))?([nr]*)(?:\s*,\s*(\d+)(?:\.(\d+))?([nr]*))?|-([nr]+))")
_NUMBER = re.compile(rb" *(-?(?:\d+\.?\d*|\.\d+))")
_INVERTED = bytes(range(255, -1, -1))


@dataclass(frozen=True)
class KeyField:
    """From a byte of one field to a byte of another, counted from 1. A last field or byte of 0 means the end."""

    first: int
    first_byte: int
    last: int
    last_byte: int
    flags: str

    def cut(self, key: bytes, separator: bytes) -> bytes:
        fields = key.split(separator)[self.first - 1 : self.last or None]
        if fields and self.last_byte and len(fields) == self.last - self.first + 1:
            fields[-1] = fields[-1][: self.last_byte]
        return separator.join(fields)[self.first_byte - 1 :]

    def sort_key(self, key: bytes, separator: bytes) -> Any:
        """A value whose ascending order is the one asked for."""
        text = self.cut(key, separator)
        if "n" in self.flags:
            digits = match[1] if (match := _NUMBER.match(text)) else b"0"
            number = float(digits) if len(digits) <= 15 else Fraction(digits[:4000].decode())
            return -number if "r" in self.flags else number
        if "r" in self.flags:  # the ending sorts after every inverted byte, so a prefix comes after the longer text
            return text.translate(_INVERTED).replace(b"\xff", b"\xff\x00") + b"\xff\x01"
        return text


def parse_key_fields(options: str, name: str) -> list[KeyField]:
    """Read options such as `-k2,2nr -k1,1`. A bare `-n` or `-r` applies to the fields that have no flags."""
    found, position, options = [], 0, options.strip().strip("'\"")
    while position < len(options):
        match = _OPTION.match(options, position)
        if not match or (match[1] and 0 in (int(match[1]), int(match[2] or 1))):
            raise InputError(f"{name}: {options[position:].strip()!r} is not supported; use -kF[.C][,F[.C]], n and r")
        found.append(match.groups(""))
        position = match.end()
    shared = "".join(groups[-1] for groups in found)
    fields = [
        KeyField(int(first), int(first_byte or 1), int(last or 0), int(last_byte or 0), flags + more or shared)
        for first, first_byte, flags, last, last_byte, more, _ in found
        if first
    ]
    return fields or [KeyField(1, 1, 0, 0, shared)]

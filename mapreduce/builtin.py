"""Jobs that come with the package. They use nothing that a user's job cannot."""

import re
from collections.abc import Iterator
from typing import Any

from pregel.errors import InputError
from pregel.mapreduce.job import Job, Pairs

_words = re.compile(r"\w+").findall


class WordCount(Job):
    """How often each word occurs. A word is a run of word characters, in lower case."""

    def mapper(self, file: str, line: str) -> Pairs:
        for word in _words(line.lower()):
            yield word, 1

    def reducer(self, word: str, counts: Iterator[int]) -> Pairs:
        yield word, sum(counts)

    combiner = reducer


class Grep(Job):
    """The lines that match a regular expression, each under its file's name."""

    pattern: str = ""
    ignore_case = False

    def setup(self) -> None:
        if not self.pattern:
            raise InputError("grep needs the parameter `pattern`, as in --param pattern=whale")
        try:
            self._search = re.compile(self.pattern, re.IGNORECASE if self.ignore_case else 0).search
        except re.error as error:
            raise InputError(f"the pattern {self.pattern!r} is not a regular expression: {error}") from None

    def mapper(self, file: str, line: str) -> Pairs:
        if self._search(line):
            yield file, line


class InvertedIndex(Job):
    """For each word, the sorted names of the files that it occurs in."""

    def mapper(self, file: str, line: str) -> Pairs:
        for word in _words(line.lower()):
            yield word, file

    def combiner(self, word: str, files: Iterator[str]) -> Pairs:
        for file in dict.fromkeys(files):
            yield word, file

    def reducer(self, word: str, files: Iterator[str]) -> Pairs:
        yield word, sorted(set(files))


class Sort(Job):
    """The same pairs in the order of their keys. Equal keys keep the order of the input."""

    def reducer(self, key: Any, values: Iterator[Any]) -> Pairs:
        for value in values:
            yield key, value


BY_NAME: dict[str, type[Job]] = {"wordcount": WordCount, "grep": Grep, "inverted-index": InvertedIndex}

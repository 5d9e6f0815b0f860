"""What every run of a baseline printed alike, and where another output departs from it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import takewhile, zip_longest
from operator import and_

_TOKEN = re.compile(r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?(?!\w)|\w+|\S")
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]+")


def _tokens(line: str) -> list[str]:
    return _TOKEN.findall(line)


@dataclass(frozen=True)
class _Line:
    """One line, as all runs printed it. None stands for a word that varies."""

    example: str
    head: tuple[str | None, ...]
    tail: tuple[str, ...] | None = None
    """Where even the number of words varies, `head` and this are what they begin and end with."""

    @classmethod
    def of(cls, lines: Sequence[str]) -> "_Line":
        words = list(map(_tokens, lines))
        if len(set(map(len, words))) == 1:
            return cls(lines[0], tuple(one[0] if len(set(one)) == 1 else None for one in zip(*words, strict=True)))

        def alike(columns: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
            return tuple(column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns))

        tail = alike(zip(*map(reversed, words), strict=False))[::-1]
        return cls(lines[0], alike(zip(*words, strict=False)), tail)

    def matches(self, line: str) -> bool:
        words = _tokens(line)
        if self.tail is None and len(words) != len(self.head):
            return False
        begins = all(ours in (None, theirs) for ours, theirs in zip_longest(self.head, words[: len(self.head)]))
        return begins and (not self.tail or tuple(words[-len(self.tail) :]) == self.tail)

    @property
    def says_something(self) -> bool:
        return any(word and re.search(r"\w", word) for word in (*self.head, *(self.tail or ())))


def lines_of(text: str) -> list[str]:
    return _ADDRESS.sub("0x", text).replace("\r", "\\r").removesuffix("\n").split("\n") if text else []


def _shape(line: str) -> tuple[str, ...]:
    """Return a line's words, without the numbers."""
    return tuple("0" if re.search(r"\d", word) else word for word in _tokens(line))


def _single_by_shape(lines: Sequence[str]) -> dict[tuple[str, ...], str]:
    shapes = Counter(map(_shape, lines))
    return {shape: line for line in lines if shapes[shape := _shape(line)] == 1}


class StableOutput:
    def __init__(self, outputs: Sequence[Sequence[str]]) -> None:
        """Learn what is steady from the lines of each run of the baseline."""
        self._first = outputs[0]
        self._is_aligned = len(set(map(len, outputs))) == 1
        columns = list(zip(*outputs, strict=False)) if self._is_aligned else []
        self._exact = [len(set(column)) == 1 for column in columns]
        self._lines = list(map(_Line.of, columns))
        self._always = reduce(and_, map(Counter, outputs))
        # Where lines come and go or change places, one can still be told by its shape.
        singles = list(map(_single_by_shape, outputs))
        shapes = [shape for shape in singles[0] if all(shape in own for own in singles)]
        self._anywhere = {shape: _Line.of([own[shape] for own in singles]) for shape in shapes}

    @property
    def is_empty(self) -> bool:
        lines = (*self._lines, *self._anywhere.values())
        return not any(map(str.strip, self._always)) and not any(line.says_something for line in lines)

    def departure(self, lines: Sequence[str]) -> list[str]:
        """Return the lines that differ, as in a diff; none if it agrees in all that is steady."""
        return (self._in_place(lines) if self._is_aligned else []) or self._in_any_place(lines)

    def _in_any_place(self, lines: Sequence[str]) -> list[str]:
        own, found = _single_by_shape(lines), []
        for shape, usual in self._anywhere.items():
            if shape in own and not usual.matches(own[shape]):
                found += [f"- {usual.example}", f"+ {own[shape]}"]
        return found or [f"- {line}" for line in self._always - Counter(lines)]

    def _in_place(self, lines: Sequence[str]) -> list[str]:
        missing = self._always - Counter(lines)
        if len(lines) != len(self._lines):
            extra = Counter(lines) - Counter(self._first)
            return [*(f"- {line}" for line in missing), *(f"+ {line}" for line in extra)] or ["- (a line that varies)"]
        found = []
        for ours, exact, line in zip(self._lines, self._exact, lines, strict=True):
            if line != ours.example if exact else not ours.matches(line):
                found += [f"- {ours.example}", f"+ {line}"]
        return found

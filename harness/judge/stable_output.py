"""Learn what every run of a baseline prints alike, and find where another output differs from that."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

# A number such as -1.5e-3, a word, or any other character but a space.
_TOKEN = re.compile(r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?(?!\w)|\w+|\S")
# The address in "<Thing at 0x7f3a>". Other hexadecimal numbers, such as a checksum, are compared.
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]+")

# A line's tokens, with "0" for each that holds a digit. "took 0.4 s" and "took 12 s" have the same shape.
_Shape = tuple[str, ...]


def split_lines(text: str) -> list[str]:
    """Split an output into lines, without objects' addresses. A carriage return is kept, as a visible escape."""
    if not text:
        return []
    return _ADDRESS.sub("0x", text).replace("\r", "\\r").removesuffix("\n").split("\n")


def _tokens(line: str) -> list[str]:
    return _TOKEN.findall(line)


def _shape(line: str) -> _Shape:
    shape = []
    for token in _tokens(line):
        if re.search(r"\d", token):
            shape.append("0")
        else:
            shape.append(token)
    return tuple(shape)


def _lines_with_unique_shape(lines: Sequence[str]) -> dict[_Shape, str]:
    shapes = [_shape(line) for line in lines]
    counts = Counter(shapes)
    return {shape: line for shape, line in zip(shapes, lines, strict=True) if counts[shape] == 1}


def _all_equal(items: Iterable[object]) -> bool:
    return len(set(items)) == 1


def _stable_token(tokens: Sequence[str]) -> str | None:
    """Return the token that every run has in one place, or None if it varies."""
    return tokens[0] if _all_equal(tokens) else None


def _common_prefix(token_lists: Sequence[Sequence[str]]) -> tuple[str, ...]:
    prefix = []
    for column in zip(*token_lists, strict=False):
        if not _all_equal(column):
            break
        prefix.append(column[0])
    return tuple(prefix)


@dataclass(frozen=True)
class _LinePattern:
    """One line, as all runs printed it."""

    example: str
    head: tuple[str | None, ...]
    """Its tokens. None stands for one that varies."""
    tail: tuple[str, ...] | None = None
    """If even the number of tokens varies, the line always begins with `head` and ends with this."""

    @classmethod
    def learn(cls, lines: Sequence[str]) -> "_LinePattern":
        """Make the pattern from the line as each run printed it."""
        token_lists = [_tokens(line) for line in lines]
        if _all_equal(len(tokens) for tokens in token_lists):
            columns = zip(*token_lists, strict=True)
            return cls(lines[0], head=tuple(_stable_token(column) for column in columns))
        reversed_tail = _common_prefix([tokens[::-1] for tokens in token_lists])
        return cls(lines[0], head=_common_prefix(token_lists), tail=reversed_tail[::-1])

    def matches(self, line: str) -> bool:
        tokens = _tokens(line)
        if self.tail is None and len(tokens) != len(self.head):
            return False
        if self.tail and tuple(tokens[-len(self.tail) :]) != self.tail:
            return False
        pairs = zip_longest(self.head, tokens[: len(self.head)])
        return all(expected is None or expected == actual for expected, actual in pairs)

    @property
    def has_stable_word(self) -> bool:
        tokens = (*self.head, *(self.tail or ()))
        return any(token and re.search(r"\w", token) for token in tokens)


class StableOutput:
    """What all runs of a baseline printed alike. `outputs` has the lines of each run.

    >>> stable = StableOutput([["took 0.51 s: 41"], ["took 0.48 s: 41"]])
    >>> stable.diff(["took 0.7 s: 41"])
    []
    >>> stable.diff(["took 0.7 s: 42"])
    ['- took 0.51 s: 41', '+ took 0.7 s: 42']
    """

    def __init__(self, outputs: Sequence[Sequence[str]]) -> None:
        self._first_output = outputs[0]
        self._lines_in_every_run = Counter(outputs[0])
        for output in outputs[1:]:
            self._lines_in_every_run &= Counter(output)

        # If all runs printed as many lines, each line is known by its position.
        self._is_aligned = _all_equal(len(output) for output in outputs)
        columns = list(zip(*outputs, strict=True)) if self._is_aligned else []
        self._is_constant = [_all_equal(column) for column in columns]
        self._by_position = [_LinePattern.learn(column) for column in columns]

        # If lines come and go or change places, one can still be recognised by its shape.
        unique_lines = [_lines_with_unique_shape(output) for output in outputs]
        self._by_shape: dict[_Shape, _LinePattern] = {}
        for shape in unique_lines[0]:
            if all(shape in lines for lines in unique_lines):
                self._by_shape[shape] = _LinePattern.learn([lines[shape] for lines in unique_lines])

    @property
    def is_empty(self) -> bool:
        """Whether the runs have nothing in common that could be compared."""
        if any(line.strip() for line in self._lines_in_every_run):
            return False
        patterns = (*self._by_position, *self._by_shape.values())
        return not any(pattern.has_stable_word for pattern in patterns)

    def diff(self, lines: Sequence[str]) -> list[str]:
        """Return the lines that differ, as in a diff. There are none if the output agrees in all that is stable."""
        if self._is_aligned:
            difference = self._diff_by_position(lines)
            if difference:
                return difference
        return self._diff_by_shape(lines) or self._missing_lines(lines)

    def _missing_lines(self, lines: Sequence[str]) -> list[str]:
        return [f"- {line}" for line in self._lines_in_every_run - Counter(lines)]

    def _diff_by_shape(self, lines: Sequence[str]) -> list[str]:
        unique_lines = _lines_with_unique_shape(lines)
        difference = []
        for shape, pattern in self._by_shape.items():
            if shape in unique_lines and not pattern.matches(unique_lines[shape]):
                difference += [f"- {pattern.example}", f"+ {unique_lines[shape]}"]
        return difference

    def _diff_by_position(self, lines: Sequence[str]) -> list[str]:
        if len(lines) != len(self._by_position):
            added = [f"+ {line}" for line in Counter(lines) - Counter(self._first_output)]
            return [*self._missing_lines(lines), *added] or ["- (a line that varies)"]
        difference = []
        for pattern, is_constant, line in zip(self._by_position, self._is_constant, lines, strict=True):
            agrees = line == pattern.example
            # In a line that never varies, even the spaces must agree.
            if not is_constant:
                agrees = pattern.matches(line)
            if not agrees:
                difference += [f"- {pattern.example}", f"+ {line}"]
        return difference

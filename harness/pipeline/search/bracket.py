"""Find where a run of bad releases ends. Pure: marks go in, and the next release to try comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise

from packaging.version import Version

# After this many releases that told nothing, on one side, the answer is a range.
MOST_UNKNOWN = 10
_STRIDE = 4


class Mark(Enum):
    BAD = "bad"
    GOOD = "good"
    UNKNOWN = "unknown"
    """The release was run, and failed in another way."""
    ABSENT = "absent"
    """The release cannot be run, which costs nothing to learn."""


Marks = Sequence[Mark | None]


@dataclass(frozen=True)
class Bracket:
    """How far a search has narrowed one side: the positions of its outermost bad cell, and of the nearest good one."""

    bad: int
    good: int | None

    @property
    def exact(self) -> bool:
        return self.good is not None and abs(self.good - self.bad) == 1


def _outward(marks: Marks, start: int, direction: int) -> list[int]:
    positions = range(start, len(marks) if direction > 0 else -1, direction)
    return [position for position in positions if marks[position] is not Mark.ABSENT]


def _sides(line: Marks) -> tuple[int, int]:
    good = next((position for position, mark in enumerate(line) if mark is Mark.GOOD), len(line))
    return max(position for position in range(good) if line[position] is Mark.BAD), good


def bracket(marks: Marks, start: int, direction: int) -> Bracket:
    """Return what is known so far, going from the bad release `start` toward newer (1) or older (-1) ones."""
    positions = _outward(marks, start, direction)
    bad, good = _sides([marks[position] for position in positions])
    return Bracket(positions[bad], positions[good] if good < len(positions) else None)


def _next(line: Marks, patience: int) -> int | None:
    bad, good = _sides(line)
    unknown = [position for position in range(bad, good) if line[position] is Mark.UNKNOWN]
    gaps = list(pairwise([bad, *unknown, good]))
    open_gaps = [(low, high) for low, high in gaps if high - low > 1]
    if not open_gaps:
        return None
    if good == len(line) and not unknown:
        # Most bugs are short-lived, so stride outward instead of starting from the far end.
        return min(len(line) - 1, max(1, bad * _STRIDE))
    # The gaps beside the two known sides narrow the answer; those among failures only might.
    outer = [gap for gap in open_gaps if gap[0] == bad or gap[1] == good < len(line)]
    if not outer and len(unknown) >= patience:
        return None
    low, high = outer[0] if outer else max(open_gaps, key=lambda gap: gap[1] - gap[0])
    return (low + high) // 2


def next_position(marks: Marks, start: int, direction: int, patience: int = MOST_UNKNOWN) -> int | None:
    """Return the release to try next on that side, or None when no other would tell more."""
    positions = _outward(marks, start, direction)
    step = _next([marks[position] for position in positions], patience)
    return None if step is None else positions[step]


def minor_starts(releases: Sequence[Version]) -> list[int]:
    """Return the position of each release that begins another minor series than the one before it."""
    return [
        position
        for position in range(1, len(releases))
        if releases[position].release[:2] != releases[position - 1].release[:2]
    ]


def next_release(marks: Marks, releases: Sequence[Version], patience: int) -> int | None:
    """Pick the release to try next, going forward from the first of these.

    Most changes come with a minor release, so the next two of those are tried first, and then the release just before.
    """
    minors, good = sorted({0, *minor_starts(releases), len(marks) - 1}), bracket(marks, 0, 1).good
    for position in (position for position in minors[1:3] if not marks[position] and position < (good or len(marks))):
        return position
    among_minors = [marks[position] for position in minors]
    if among_minors.count(Mark.UNKNOWN) < patience and (step := next_position(among_minors, 0, 1)) is not None:
        return minors[step]
    if good is None:
        return None
    return good - 1 if good in minors and not marks[good - 1] else next_position(marks[: good + 1], 0, 1, patience)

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
    """How far a search has narrowed one side: the places of its outermost bad cell, and of the nearest good one."""

    bad: int
    good: int | None

    @property
    def exact(self) -> bool:
        return self.good is not None and abs(self.good - self.bad) == 1


def _outward(marks: Marks, start: int, direction: int) -> list[int]:
    places = range(start, len(marks) if direction > 0 else -1, direction)
    return [place for place in places if marks[place] is not Mark.ABSENT]


def _sides(line: Marks) -> tuple[int, int]:
    good = next((place for place, mark in enumerate(line) if mark is Mark.GOOD), len(line))
    return max(place for place in range(good) if line[place] is Mark.BAD), good


def bracket(marks: Marks, start: int, direction: int) -> Bracket:
    """What is known so far, going from the bad release `start` toward newer (1) or older (-1) ones."""
    places = _outward(marks, start, direction)
    bad, good = _sides([marks[place] for place in places])
    return Bracket(places[bad], places[good] if good < len(places) else None)


def _next(line: Marks, patience: int) -> int | None:
    bad, good = _sides(line)
    unknown = [place for place in range(bad, good) if line[place] is Mark.UNKNOWN]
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


def next_place(marks: Marks, start: int, direction: int, patience: int = MOST_UNKNOWN) -> int | None:
    """The release to try next on that side, or None when no other would tell more."""
    places = _outward(marks, start, direction)
    step = _next([marks[place] for place in places], patience)
    return None if step is None else places[step]


def next_release(marks: Marks, releases: Sequence[Version], patience: int) -> int | None:
    """As `next_place`, going forward from the first of these releases.

    Most changes come with a minor release, so the next two of those are tried first, and then the release just before.
    """
    entering = (
        place for place in range(1, len(releases)) if releases[place].release[:2] != releases[place - 1].release[:2]
    )
    minors, good = sorted({0, *entering, len(marks) - 1}), bracket(marks, 0, 1).good
    for place in (place for place in minors[1:3] if not marks[place] and place < (good or len(marks))):
        return place
    among_minors = [marks[place] for place in minors]
    if among_minors.count(Mark.UNKNOWN) < patience and (step := next_place(among_minors, 0, 1)) is not None:
        return minors[step]
    if good is None:
        return None
    return good - 1 if not marks[good - 1] else next_place(marks[: good + 1], 0, 1, patience)

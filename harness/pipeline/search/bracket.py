"""Find where a row of bad releases ends. Nothing is run here: marks go in, and the next release to try comes out.

The marks are a list with one item for each release, oldest first. None stands for a release that was not tried.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise

from packaging.version import Version

# The directions of a search: toward the end of the marks, and toward their start.
FORWARD = 1
BACKWARD = -1
# After this many releases without an answer on one side, the answer is a range.
MOST_UNKNOWN = 10
# Until a good release is found, each try is this many times as far from the start as the last.
_STRIDE = 4
_MINORS_TRIED_FIRST = 2


class Mark(Enum):
    """What a search knows of a release that it has tried."""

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
        """Whether the two are neighbours."""
        return self.good is not None and abs(self.good - self.bad) == 1


def bracket(marks: Marks, start: int, direction: int) -> Bracket:
    """Return what is known so far, going from the bad release `start` toward newer (1) or older (-1) ones."""
    positions = _positions_outward(marks, start, direction)
    bad, good = _last_bad_and_first_good([marks[position] for position in positions])
    if good == len(positions):
        return Bracket(bad=positions[bad], good=None)
    return Bracket(bad=positions[bad], good=positions[good])


def next_position(marks: Marks, start: int, direction: int, patience: int = MOST_UNKNOWN) -> int | None:
    """Return the release to try next on that side of `start`, or None if no other would tell more.

    After `patience` releases without an answer, those among them are not tried any more.
    """
    positions = _positions_outward(marks, start, direction)
    index = _next_index([marks[position] for position in positions], patience)
    if index is None:
        return None
    return positions[index]


def _positions_outward(marks: Marks, start: int, direction: int) -> list[int]:
    """Return the positions from `start` on in that direction, without the releases that cannot be run."""
    stop = len(marks) if direction > 0 else -1
    return [position for position in range(start, stop, direction) if marks[position] is not Mark.ABSENT]


def _last_bad_and_first_good(outward: Marks) -> tuple[int, int]:
    """Return the two indexes, in marks that begin with a bad one. If none is good, the second is their length."""
    good = outward.index(Mark.GOOD) if Mark.GOOD in outward else len(outward)
    bad = max(index for index in range(good) if outward[index] is Mark.BAD)
    return bad, good


def _next_index(outward: Marks, patience: int) -> int | None:
    bad, good = _last_bad_and_first_good(outward)
    has_good = good < len(outward)
    unknown = [index for index in range(bad, good) if outward[index] is Mark.UNKNOWN]
    # A gap is a pair of tried releases with only untried ones between them.
    gaps = [(low, high) for low, high in pairwise([bad, *unknown, good]) if high - low > 1]
    if not gaps:
        return None
    if not has_good and not unknown:
        # Most bugs are short-lived, so stride outward instead of starting from the far end.
        return min(len(outward) - 1, max(1, bad * _STRIDE))

    # A gap next to the bad or the good release narrows the answer. One between two unknown ones only might.
    for low, high in gaps:
        if low == bad or (has_good and high == good):
            return (low + high) // 2
    if len(unknown) >= patience:
        return None
    low, high = max(gaps, key=lambda gap: gap[1] - gap[0])
    return (low + high) // 2


def minor_starts(releases: Sequence[Version]) -> list[int]:
    """Return the position of each release that begins another minor series than the one before it."""
    minors = [release.release[:2] for release in releases]
    return [position for position in range(1, len(minors)) if minors[position] != minors[position - 1]]


def next_release(marks: Marks, releases: Sequence[Version], patience: int) -> int | None:
    """Pick the release to try next, going forward from the first of these, which is bad.

    Most changes come with a minor release, so those are searched first, beginning with the next two.
    Then comes the release just before the first good one, and only then the patch releases between.
    """
    minors = sorted({0, *minor_starts(releases), len(marks) - 1})
    good = bracket(marks, 0, FORWARD).good
    limit = len(marks) if good is None else good
    for position in minors[1 : 1 + _MINORS_TRIED_FIRST]:
        if not marks[position] and position < limit:
            return position

    minor_marks = [marks[position] for position in minors]
    if minor_marks.count(Mark.UNKNOWN) < patience:
        index = next_position(minor_marks, 0, FORWARD)
        if index is not None:
            return minors[index]

    if good is None:
        return None
    if good in minors and not marks[good - 1]:
        return good - 1
    return next_position(marks[: good + 1], 0, FORWARD, patience)

"""Search a line of points for where a failure ends, and confirm that. Every search among releases uses this."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic

from .bracket import MOST_UNKNOWN, Bracket, Mark, bracket, next_position
from .predicate import Attempt, Point, Predicate, Tally


def run_the_newest(predicate: Predicate[Point], lines: Iterable[Sequence[Point]]) -> None:
    """Make sure of a result for the last point of each line that can be installed. A fix may not have lasted."""
    remaining = [list(line) for line in lines if line]
    while remaining:
        newest = [line.pop() for line in remaining]
        predicate.test([Attempt(point, predicate.runs) for point in newest if not predicate.known(point)])
        tallies = map(predicate.known, newest)
        pairs = zip(remaining, tallies, strict=True)
        remaining = [line for line, tally in pairs if line and tally and tally.cannot_be_installed]


@dataclass
class Walk(Generic[Point]):
    """Points in an order along which the result changes once on each side of a bad one."""

    predicate: Predicate[Point]
    points: Sequence[Point]
    clean_runs: int = 1
    """The runs that steer the search. Only `confirmed` gives the ends the full count."""
    shortcut: Callable[[int], Mark | None] = lambda position: None
    """A mark that is known without running the point."""
    patience_back: int = MOST_UNKNOWN
    """Toward older points, how many may fail in other ways before the search gives up."""
    marks: list[Mark | None] = field(init=False)

    def __post_init__(self) -> None:
        tallies = map(self.predicate.known, self.points)
        marks = (tally.mark_after(self.clean_runs) if tally else None for tally in tallies)
        # What could not be installed may be now.
        self.marks = [None if mark is Mark.ABSENT else mark for mark in marks]

    def _tally(self, position: int) -> Tally:
        tally = self.predicate.known(self.points[position])
        assert tally
        return tally

    def test(self, positions: Sequence[int]) -> None:
        for position in positions:
            self.marks[position] = self.shortcut(position)
        unknown = (position for position in positions if not self.marks[position])
        self._run({position: Attempt(self.points[position], self.clean_runs) for position in unknown})

    def _run(self, attempts: dict[int, Attempt[Point]]) -> None:
        for position, tally in zip(attempts, self.predicate.test(list(attempts.values())), strict=True):
            self.marks[position] = tally.mark if tally else None

    def search(self, start: int, directions: Sequence[int]) -> list[Bracket]:
        """Close in on the boundary in each direction.

        The sides advance together, so that their points run side by side.
        """

        def step(way: int) -> int | None:
            return next_position(self.marks, start, way, MOST_UNKNOWN if way > 0 else self.patience_back)

        while positions := [position for position in map(step, directions) if position is not None]:
            self.test(positions)
        return [bracket(self.marks, start, way) for way in directions]

    def confirmed(self, start: int, directions: Sequence[int]) -> list[Bracket] | None:
        """Search, then rerun each bad end as a control and give each good one more runs, until the ends stand.

        None if the point at `start` turns out not to fail any more.
        """
        predicate = self.predicate
        controlled: set[int] = set()
        while self.marks[start] is Mark.BAD:
            brackets = self.search(start, directions)
            attempts = {}
            for side in brackets:
                if side.good is None:
                    continue
                if side.bad not in controlled:
                    attempts[side.bad] = Attempt(self.points[side.bad], predicate.runs, afresh=True)
                # A control that turns out flaky asks more of the good side than was asked before.
                runs = max(predicate.confirming_runs, self._tally(side.bad).telling_runs, predicate.runs)
                if self._tally(side.good).runs < runs:
                    attempts[side.good] = Attempt(self.points[side.good], runs)
            if not attempts:
                return brackets
            controlled.update(side.bad for side in brackets if side.good is not None)
            self._run(attempts)
        return None

"""Search a line of points for where a failure ends, and confirm that. Every search among releases uses this."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic

from .bracket import MOST_UNKNOWN, Bracket, Mark, bracket, next_position
from .predicate import Attempt, Point, Predicate, Tally


def run_last_installable(predicate: Predicate[Point], lines: Iterable[Sequence[Point]]) -> None:
    """Make sure of a result for the last point of each line that can be installed. A fix may not have lasted."""
    remaining = [list(line) for line in lines if line]
    while remaining:
        newest = [line.pop() for line in remaining]
        predicate.test([Attempt(point, predicate.runs) for point in newest if not predicate.known(point)])
        unanswered = []
        for line, point in zip(remaining, newest, strict=True):
            tally = predicate.known(point)
            if line and tally and tally.cannot_be_installed:
                unanswered.append(line)
        remaining = unanswered


@dataclass
class Walk(Generic[Point]):
    """Bisects points, such as releases, along which the result changes at most once on each side of a bad one.

    For example, to find both ends of a bug that `releases[4]` is known to have:

        earlier, later = Walk(predicate, releases).search(4, [BACKWARD, FORWARD])
    """

    predicate: Predicate[Point]
    points: Sequence[Point]
    clean_runs: int = 1
    """The runs that each point gets during the search. Only `search_and_confirm` gives the ends the full count."""
    shortcut: Callable[[int], Mark | None] | None = None
    """Gives the mark at a position, if that can be told without a run."""
    backward_patience: int = MOST_UNKNOWN
    """Toward older points, how many may fail in other ways before the search gives up."""
    marks: list[Mark | None] = field(init=False)
    """What is known of each point."""

    def __post_init__(self) -> None:
        self.marks = [self._known_mark(point) for point in self.points]

    def _known_mark(self, point: Point) -> Mark | None:
        tally = self.predicate.known(point)
        # What could not be installed before may be installable now.
        if not tally or tally.mark is Mark.ABSENT:
            return None
        return tally.mark_after(self.clean_runs)

    def test(self, positions: Sequence[int]) -> None:
        """Find the marks at these positions, side by side."""
        for position in positions:
            self.marks[position] = self.shortcut(position) if self.shortcut else None
        unknown = [position for position in positions if not self.marks[position]]
        self._run({position: Attempt(self.points[position], self.clean_runs) for position in unknown})

    def search(self, start: int, directions: Sequence[int]) -> list[Bracket]:
        """Close in on the boundary in each direction from the bad point at `start`.

        The sides advance together, so that their points run side by side.
        """
        while positions := self._next_positions(start, directions):
            self.test(positions)
        return [bracket(self.marks, start, direction) for direction in directions]

    def search_and_confirm(self, start: int, directions: Sequence[int]) -> list[Bracket] | None:
        """Search, then rerun each bad end as a control and give each good end more runs, until no end moves.

        Return None if the point at `start` turns out not to fail any more.
        """
        rerun: set[int] = set()
        while self.marks[start] is Mark.BAD:
            brackets = self.search(start, directions)
            attempts = self._confirming_attempts(brackets, already_rerun=rerun)
            if not attempts:
                return brackets
            rerun.update(side.bad for side in brackets if side.good is not None)
            self._run(attempts)
        return None

    def _next_positions(self, start: int, directions: Sequence[int]) -> list[int]:
        positions = []
        for direction in directions:
            patience = MOST_UNKNOWN if direction > 0 else self.backward_patience
            position = next_position(self.marks, start, direction, patience)
            if position is not None:
                positions.append(position)
        return positions

    def _confirming_attempts(
        self, brackets: Sequence[Bracket], *, already_rerun: Collection[int]
    ) -> dict[int, Attempt[Point]]:
        """Return the runs that the ends still need, by their positions."""
        predicate = self.predicate
        attempts = {}
        for side in brackets:
            if side.good is None:
                continue
            if side.bad not in already_rerun:
                attempts[side.bad] = Attempt(self.points[side.bad], predicate.runs, ignore_earlier_runs=True)
            # If the control turns out flaky, the good side needs more runs than it did before.
            runs = max(predicate.confirming_runs, self._tally(side.bad).conclusive_runs, predicate.runs)
            if self._tally(side.good).runs < runs:
                attempts[side.good] = Attempt(self.points[side.good], runs)
        return attempts

    def _tally(self, position: int) -> Tally:
        tally = self.predicate.known(self.points[position])
        assert tally
        return tally

    def _run(self, attempts: dict[int, Attempt[Point]]) -> None:
        tallies = self.predicate.test(list(attempts.values()))
        for position, tally in zip(attempts, tallies, strict=True):
            self.marks[position] = tally.mark if tally else None

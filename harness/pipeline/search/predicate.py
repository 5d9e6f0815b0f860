"""What a search asks of its caller: to run some points, such as releases or commits, and to count the failures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from harness.judge.confidence import MOST_CONFIRMING_RUNS, runs_to_rule_out

from .bracket import Mark

Point = TypeVar("Point")


@dataclass(frozen=True)
class Tally:
    """The result of all the runs of one point: `failures` of its `runs` showed the bug."""

    mark: Mark
    failures: int = 0
    runs: int = 0
    crashed_at_exit: bool = False
    cannot_be_installed: bool = False

    def mark_after(self, clean_runs: int) -> Mark | None:
        """Return the mark. A good point has none until it has had that many runs."""
        if self.mark is Mark.GOOD and self.runs < clean_runs:
            return None
        return self.mark

    @property
    def clean_runs_needed(self) -> int:
        """How many clean runs of another point rule out a failure that is as rare as this point's."""
        if self.mark is Mark.BAD:
            return runs_to_rule_out(self.failures, self.runs)
        return 1

    @property
    def conclusive_runs(self) -> int:
        """`clean_runs_needed`, limited to the most runs that a search makes."""
        return min(self.clean_runs_needed, MOST_CONFIRMING_RUNS)


@dataclass(frozen=True)
class Attempt(Generic[Point]):
    """A request that a point has at least this many runs."""

    point: Point
    runs: int
    ignore_earlier_runs: bool = False
    """Whether all these runs must be new, as for a control."""


class Predicate(Protocol[Point]):
    """Tells good points from bad ones. `bisect` and `try` run a recipe's cells, and `culprit` a project's tests."""

    @property
    def runs(self) -> int:
        """The usual number of runs."""

    @property
    def confirming_runs(self) -> int:
        """The number of runs that the good side of a boundary gets."""

    def known(self, point: Point) -> Tally | None:
        """Return what is known of a point without running it."""

    def test(self, attempts: Sequence[Attempt[Point]]) -> list[Tally | None]:
        """Run the points, side by side where that is possible."""

"""Run a search against real cells, and confirm what it finds. `bisect`, `recheck` and the blame all use this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..judge.claims import clean_runs_needed
from ..judge.counts import CONFIRMING_RUNS, MOST_CONFIRMING_RUNS
from ..model.cell import Cell
from ..model.record import Entry
from ..model.verdict import AFFECTED, Verdict
from ..pipeline.order import Order
from ..pipeline.runner import Runner
from .bracket import Bracket, Mark, bracket, next_place


def mark(entry: Entry | None, clean_runs: int = 1) -> Mark | None:
    if not entry or not entry.verdict or entry.stale:
        return None
    if entry.verdict == Verdict.NOT_REPRODUCED:
        return Mark.GOOD if entry.total >= clean_runs else None
    return Mark.BAD if entry.verdict in AFFECTED else Mark.UNKNOWN if entry.was_run else Mark.ABSENT


def telling_runs(bad: Entry) -> int:
    """How many runs a release needs before its being clean says something about this bug."""
    return min(clean_runs_needed(bad), MOST_CONFIRMING_RUNS)


@dataclass
class Walk:
    """Cells in an order along which the verdict changes once on each side of a bad one."""

    runner: Runner
    cells: Sequence[Cell]
    clean_runs: int = 1
    shortcut: Callable[[int], Mark | None] = lambda place: None
    """A mark that is known without running the cell."""
    marks: list[Mark | None] = field(init=False)

    def __post_init__(self) -> None:
        self.marks = [mark(self.runner.study.ledger.get(cell), self.clean_runs) for cell in self.cells]
        # What could not be installed may be now.
        self.marks = [None if known is Mark.ABSENT else known for known in self.marks]

    def entry(self, place: int) -> Entry:
        entry = self.runner.study.ledger.get(self.cells[place])
        assert entry
        return entry

    def test(self, places: Sequence[int]) -> None:
        for place in places:
            self.marks[place] = self.shortcut(place)
        self._run(
            {place: max(self.runner.study.runs, self.clean_runs) for place in places if not self.marks[place]}, True
        )

    def _run(self, runs: dict[int, int], resume: bool) -> None:
        entries = self.runner.run_all([Order(self.cells[place], runs[place], resume) for place in runs])
        for place, entry in zip(runs, entries, strict=True):
            self.marks[place] = mark(entry)

    def search(self, start: int, directions: Sequence[int]) -> list[Bracket]:
        """The sides advance together, so that their cells run side by side."""
        while places := [place for way in directions if (place := next_place(self.marks, start, way)) is not None]:
            self.test(places)
        return [bracket(self.marks, start, way) for way in directions]

    def confirmed(self, start: int, directions: Sequence[int]) -> list[Bracket] | None:
        """Search, then rerun each bad end as a control and give each good one more runs, until the ends stand.

        None if the release at `start` turns out not to reproduce any more.
        """
        checked: set[int] = set()
        while self.marks[start] is Mark.BAD:
            ends, runs = self.search(start, directions), {}
            for end in (end for end in ends if end.good is not None):
                assert end.good is not None
                bad = self.entry(end.bad)
                runs[end.bad] = max(self.runner.study.runs, bad.total)
                runs[end.good] = max(CONFIRMING_RUNS, telling_runs(bad), self.entry(end.good).total, runs[end.bad])
            # A control that turns out flaky asks more of the good side than was asked before.
            runs = {place: n for place, n in runs.items() if place not in checked or self.entry(place).total < n}
            if not runs:
                return ends
            checked.update(runs)
            self._run(runs, resume=False)
        return None

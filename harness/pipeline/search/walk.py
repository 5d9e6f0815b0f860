"""Run a search against real cells, and confirm what it finds. `bisect`, `recheck` and the blame all use this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from harness.base.model.cell import Cell
from harness.base.model.record import Entry
from harness.base.model.verdict import AFFECTED, Verdict
from harness.judge.claims import clean_runs_needed
from harness.judge.counts import CONFIRMING_RUNS, MOST_CONFIRMING_RUNS
from harness.pipeline.order import Order

from .bracket import MOST_UNKNOWN, Bracket, Mark, bracket, next_position
from .protocol import Cells


def mark(entry: Entry | None, clean_runs: int = 1) -> Mark | None:
    if not entry or not entry.verdict or entry.stale:
        return None
    if entry.verdict == Verdict.NOT_REPRODUCED:
        return Mark.GOOD if entry.total >= clean_runs else None
    return Mark.BAD if entry.verdict in AFFECTED else Mark.UNKNOWN if entry.was_run else Mark.ABSENT


def telling_runs(bad: Entry) -> int:
    """Say how many runs a release needs before its being clean says something about this bug."""
    return min(clean_runs_needed(bad), MOST_CONFIRMING_RUNS)


@dataclass
class Walk:
    """Cells in an order along which the verdict changes once on each side of a bad one."""

    runner: Cells
    cells: Sequence[Cell]
    clean_runs: int = 1
    """The runs that steer the search. Only `confirmed` gives the ends the full count."""
    shortcut: Callable[[int], Mark | None] = lambda position: None
    """A mark that is known without running the cell."""
    patience_back: int = MOST_UNKNOWN
    """Toward older cells, how many may fail in other ways before the search gives up."""
    marks: list[Mark | None] = field(init=False)

    def __post_init__(self) -> None:
        self.marks = [mark(self.runner.entry(cell), self.clean_runs) for cell in self.cells]
        # What could not be installed may be now.
        self.marks = [None if known is Mark.ABSENT else known for known in self.marks]

    def entry(self, position: int) -> Entry:
        entry = self.runner.entry(self.cells[position])
        assert entry
        return entry

    def test(self, positions: Sequence[int]) -> None:
        for position in positions:
            self.marks[position] = self.shortcut(position)
        unknown = (position for position in positions if not self.marks[position])
        self._run({position: Order(self.cells[position], self.clean_runs, resume=True) for position in unknown})

    def _run(self, orders: dict[int, Order]) -> None:
        for position, entry in zip(orders, self.runner.run_all(list(orders.values())), strict=True):
            self.marks[position] = mark(entry)

    def search(self, start: int, directions: Sequence[int]) -> list[Bracket]:
        """Close in on the boundary in each direction.

        The sides advance together, so that their cells run side by side.
        """

        def step(way: int) -> int | None:
            return next_position(self.marks, start, way, MOST_UNKNOWN if way > 0 else self.patience_back)

        while positions := [position for position in map(step, directions) if position is not None]:
            self.test(positions)
        return [bracket(self.marks, start, way) for way in directions]

    def confirmed(self, start: int, directions: Sequence[int]) -> list[Bracket] | None:
        """Search, then rerun each bad end as a control and give each good one more runs, until the ends stand.

        None if the release at `start` turns out not to reproduce any more.
        """
        controlled: set[int] = set()
        while self.marks[start] is Mark.BAD:
            brackets, orders = self.search(start, directions), {}
            for side in brackets:
                if side.good is None:
                    continue
                if side.bad not in controlled:
                    orders[side.bad] = Order(self.cells[side.bad], self.runner.runs)
                # A control that turns out flaky asks more of the good side than was asked before.
                runs = max(CONFIRMING_RUNS, telling_runs(self.entry(side.bad)), self.runner.runs)
                if self.entry(side.good).total < runs:
                    orders[side.good] = Order(self.cells[side.good], runs, resume=True)
            if not orders:
                return brackets
            controlled.update(side.bad for side in brackets if side.good is not None)
            self._run(orders)
        return None

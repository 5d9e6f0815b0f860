"""For one release, find the day on which a dependency broke it."""

from datetime import UTC, date, datetime, timedelta
from functools import partial

from harness.base.errors import InputError, Untestable
from harness.base.model.cell import Cell
from harness.base.model.record import Blame
from harness.base.model.verdict import AFFECTED, Verdict
from harness.pipeline.tasks import CellTask

from .blame import find_blame
from .bracket import BACKWARD, Mark
from .cell_predicate import CellPredicate, conclusive_runs
from .protocol import CellRunner
from .walk import Walk

_EARLIEST_YEAR = 2000


def days_between(good: str, bad: str) -> list[str]:
    """List every day from the good one to the bad one, both included. The bad day may be the earlier."""
    try:
        first = date.fromisoformat(good)
        last = date.fromisoformat(bad)
    except ValueError:
        raise InputError(f"--dates takes two days such as 2023-06-01, not {good} and {bad}") from None
    # The user's today may be tomorrow in UTC.
    latest = datetime.now(UTC).date() + timedelta(days=1)
    if first == last or max(first, last) > latest or min(first, last).year < _EARLIEST_YEAR:
        raise InputError(f"--dates takes two different days, from {_EARLIEST_YEAR} to today")
    step = 1 if first < last else -1
    offsets = range(0, (last - first).days + step, step)
    return [(first + timedelta(days=offset)).isoformat() for offset in offsets]


def search_between_dates(runner: CellRunner, cell: Cell, days: list[str]) -> Blame | str:
    """Run a cell with the dependencies of different days, to find the day and the package that broke it.

    `days` go from the good one to the bad one. If there is no such change, return a sentence that says why.
    """
    cells = [cell.but(as_of=day) for day in days]
    (bad,) = runner.run_or_raise([CellTask(cells[-1], runner.runs, resume=True)])
    if bad.verdict not in AFFECTED:
        return f"{bad.describe()} is {bad.verdict}, so there is no change to look for. Give the bad day second."
    runs = max(runner.runs, conclusive_runs(bad))
    (good,) = runner.run_or_raise([CellTask(cells[0], runs, resume=True)])
    if good.verdict != Verdict.NOT_REPRODUCED:
        return f"{good.describe()} is {good.verdict} already; try an earlier day."

    predicate = CellPredicate(runner)
    walk = Walk(predicate, cells, clean_runs=runs)
    walk.shortcut = partial(_mark_of_same_lock, runner, walk)
    (side,) = walk.search(len(cells) - 1, [BACKWARD])
    assert side.good is not None

    # The two days that are named must really have been run.
    walk.shortcut = None
    walk.test([side.good, side.bad])
    if walk.marks[side.good] is not Mark.GOOD or walk.marks[side.bad] is not Mark.BAD:
        return f"{cell.describe()}: the same packages gave different verdicts, so nothing is claimed. Try more --runs."
    return find_blame(
        runner,
        good=predicate.entry(cells[side.good]),
        bad=predicate.entry(cells[side.bad]),
        names=(days[side.good], days[side.bad]),
    )


def _mark_of_same_lock(runner: CellRunner, walk: Walk[Cell], position: int) -> Mark | None:
    """Return the mark of a day that was run with the same packages as this one.

    On most days nothing was released, and a day with the same lock needs no run.
    """
    for other, mark in zip(walk.points, walk.marks, strict=True):
        was_run = mark and walk.predicate.known(other)
        if was_run and _lock_id(runner, other) == _lock_id(runner, walk.points[position]):
            return mark
    return None


def _lock_id(runner: CellRunner, cell: Cell) -> str | None:
    try:
        return runner.lock(cell).id
    except Untestable:
        return None

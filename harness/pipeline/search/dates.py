"""For one release, find the day on which a dependency broke it."""

from datetime import UTC, date, datetime, timedelta

from harness.base.errors import InputError, Untestable
from harness.base.model.cell import Cell
from harness.base.model.record import Blame
from harness.base.model.verdict import AFFECTED, Verdict
from harness.pipeline.tasks import CellTask

from .blame import find_blame
from .bracket import Mark
from .cell_predicate import CellPredicate, telling_runs
from .protocol import Cells
from .walk import Walk


def days_between(good: str, bad: str) -> list[str]:
    try:
        first, last = date.fromisoformat(good), date.fromisoformat(bad)
    except ValueError:
        raise InputError(f"--dates takes two days such as 2023-06-01, not {good} and {bad}") from None
    if first == last or max(first, last) > datetime.now(UTC).date() + timedelta(1) or min(first, last).year < 2000:
        raise InputError("--dates takes two different days, from 2000 to today")
    step = 1 if first < last else -1
    return [(first + timedelta(days)).isoformat() for days in range(0, (last - first).days + step, step)]


def between_dates(runner: Cells, cell: Cell, days: list[str]) -> Blame | str:
    cells = [cell.but(as_of=day) for day in days]
    (bad,) = runner.run_all([CellTask(cells[-1], runner.runs, resume=True)])
    if bad.verdict not in AFFECTED:
        return f"{bad.describe()} is {bad.verdict}, so there is no change to look for. The bad day comes second."
    (good,) = runner.run_all([CellTask(cells[0], max(runner.runs, telling_runs(bad)), resume=True)])
    if good.verdict != Verdict.NOT_REPRODUCED:
        return f"{good.describe()} is {good.verdict} already; try an earlier day."

    def lock_id(position: int) -> str | None:
        try:
            return runner.lock(cells[position]).id
        except Untestable:
            return None

    def same_packages(position: int) -> Mark | None:
        """Return the mark of a day that had the same packages.

        On most days nothing was released, and a day with the same lock needs no run.
        """
        ran = (other for other, known in enumerate(walk.marks) if known and predicate.known(cells[other]))
        return next((walk.marks[other] for other in ran if lock_id(other) == lock_id(position)), None)

    predicate = CellPredicate(runner)
    walk = Walk(predicate, cells, max(runner.runs, telling_runs(bad)), same_packages)
    (found,) = walk.search(len(cells) - 1, [-1])
    walk.shortcut = lambda position: None
    assert found.good is not None
    walk.test([found.good, found.bad])
    if (walk.marks[found.good], walk.marks[found.bad]) != (Mark.GOOD, Mark.BAD):
        return f"{cell.describe()}: the same packages gave different verdicts, so nothing is claimed. Try more --runs."
    return find_blame(
        runner,
        predicate.entry(cells[found.good]),
        predicate.entry(cells[found.bad]),
        (days[found.good], days[found.bad]),
    )

"""Which cells lend their packages to unreleased code, and what is known of the bug that it is tried against."""

from collections.abc import Sequence
from contextlib import suppress

from packaging.version import Version

from harness.base.errors import InputError, Untestable
from harness.base.model.cell import Cell
from harness.base.model.verdict import AFFECTED
from harness.environments.locks.cells import CellLocks
from harness.judge.claims import by_series, claims_of_the_runs, clean_runs_needed
from harness.judge.confidence import MOST_CONFIRMING_RUNS
from harness.recipes.load import Recipe

from .preparation import make_plan, open_record_store, open_run_context
from .runner import Runner
from .session import Session
from .tasks import KnownBug

_MOST_TRIED = 5


def for_sources(session: Session, recipe: Recipe) -> Recipe:
    """Return the recipe as it is or, if no release of its matrix can be installed, with none."""
    with suppress(InputError):
        plan = make_plan(session, recipe)
        locks = open_run_context(session, plan, open_record_store(session.folder_of(recipe), recipe)).locks
        if _last_installable(locks, plan.cells):
            return recipe
    return recipe.without_releases()


def _last_installable(locks: CellLocks, cells: Sequence[Cell]) -> Cell | None:
    for cell in reversed(cells):
        with suppress(Untestable):
            locks.lock(cell)
            return locks.settled(cell)
    return None


def host_cells(runner: Runner) -> list[Cell]:
    """Pick in each series that can run here the newest release that is known to be affected, or else the newest."""
    known = by_series(entry for entry in runner.record.cells if entry.verdict in AFFECTED and not entry.stale)
    hosts = []
    for series, example in runner.plan.series.items():
        cells = [*(cell for cell in runner.plan.cells if cell.series == series), *known.get(series, ())]
        if runner.can_run(example) and (cell := _last_installable(runner.locks, cells)):
            hosts.append(cell)
    return hosts


def newest_cells(runner: Runner) -> list[Cell]:
    """Pick in each series that can run here the newest release that can be installed."""
    versions = sorted(runner.plan.final_releases, key=Version)[-_MOST_TRIED:]
    columns = ([cell, *map(cell.at, versions)] for cell in runner.series if runner.can_run(cell))
    return list(filter(None, (_last_installable(runner.locks, column) for column in columns)))


def known_bug(runner: Runner, cell: Cell) -> KnownBug:
    """Return what the record knows of the bug in this cell's series."""
    finding = claims_of_the_runs(runner.record).of(cell)
    if not finding or not finding.spans:
        return KnownBug()
    first, start = finding.affected[0].order, finding.newest.start
    needed = clean_runs_needed(runner.entry(cell) or finding.affected[-1])
    release = runner.plan.releases.get(first)
    return KnownBug(needed, first, release.published if release else None, start.good if start else None)


def runs_against(bug: KnownBug, usual: int) -> int:
    return max(usual, min(bug.clean_runs_needed, MOST_CONFIRMING_RUNS))

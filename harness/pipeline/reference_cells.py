"""Choose the reference cells for unreleased code, and say what is known of the bug that it is tried against.

A checkout or a commit is run in the place of a release, with that release's Python and dependencies. The cell of that
release is its reference cell.
"""

from collections.abc import Sequence
from contextlib import suppress

from packaging.version import Version

from harness.base.errors import InputError, Untestable
from harness.base.model.cell import Cell
from harness.base.model.verdict import AFFECTED
from harness.environments.locks.cells import CellLocks
from harness.judge.claims import by_series, claims_even_if_dismissed
from harness.judge.confidence import MOST_CONFIRMING_RUNS
from harness.judge.spans import clean_runs_needed
from harness.recipes.load import Recipe

from .preparation import make_plan, open_record_store, open_run_context
from .runner import Runner
from .session import Session
from .tasks import KnownBug

_MOST_RELEASES_TRIED = 5


def recipe_for_unreleased_code(session: Session, recipe: Recipe) -> Recipe:
    """Return the recipe for running unreleased code: without releases, if none of its matrix can be installed."""
    with suppress(InputError):
        plan = make_plan(session, recipe)
        record_store = open_record_store(session.folder_of(recipe), recipe)
        run_context = open_run_context(session, plan, record_store)
        if _last_installable(run_context.locks, plan.cells):
            return recipe
    return recipe.without_releases()


def _last_installable(locks: CellLocks, cells: Sequence[Cell]) -> Cell | None:
    for cell in reversed(cells):
        with suppress(Untestable):
            locks.lock(cell)
            return locks.with_chosen_python(cell)
    return None


def choose_reference_cells(runner: Runner) -> list[Cell]:
    """Pick in each series that can run here the newest release that is known to be affected, or else the newest."""
    affected = by_series(entry for entry in runner.record.cells if entry.verdict in AFFECTED and not entry.stale)
    chosen = []
    for series, example in runner.plan.series.items():
        if not runner.can_run(example):
            continue
        planned = [cell for cell in runner.plan.cells if cell.series == series]
        cell = _last_installable(runner.locks, [*planned, *affected.get(series, ())])
        if cell:
            chosen.append(cell)
    return chosen


def newest_cells(runner: Runner) -> list[Cell]:
    """Pick in each series that can run here the newest release that can be installed."""
    versions = sorted(runner.plan.final_releases, key=Version)[-_MOST_RELEASES_TRIED:]
    chosen = []
    for example in runner.series:
        if not runner.can_run(example):
            continue
        newest = [example.at(version) for version in versions]
        cell = _last_installable(runner.locks, [example, *newest])
        if cell:
            chosen.append(cell)
    return chosen


def known_bug(runner: Runner, cell: Cell) -> KnownBug:
    """Return what the record knows of the bug in this cell's series."""
    finding = claims_even_if_dismissed(runner.record).finding_for(cell)
    if not finding or not finding.spans:
        return KnownBug()
    first_affected = finding.affected[0].order
    first_release = runner.plan.releases.get(first_affected)
    first_published = first_release.published if first_release else None
    start = finding.newest.start
    before = start.good if start else None
    return KnownBug(
        clean_runs_needed=clean_runs_needed(runner.entry(cell) or finding.affected[-1]),
        first_affected=first_affected,
        first_published=first_published,
        before=before,
    )


def runs_to_test_fix(bug: KnownBug, usual: int) -> int:
    """Return how many runs a fix for this bug gets: the usual number, or more if the bug is flaky."""
    return max(usual, min(bug.clean_runs_needed, MOST_CONFIRMING_RUNS))

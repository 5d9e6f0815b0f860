"""Run every cell of a recipe, then its workarounds and any candidates."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from harness.base.errors import HarnessError, MachineError, Untestable
from harness.base.model.cell import Cell
from harness.base.model.record import Entry, Record
from harness.base.model.verdict import AFFECTED, Verdict
from harness.base.text import count
from harness.environments.candidates import Candidate
from harness.judge.claims import by_series
from harness.judge.comparisons import FEWEST_PAIRS
from harness.pipeline.head import open_repository, run_head
from harness.pipeline.hosts import known_bug, runs_against
from harness.pipeline.jobs import check_gpus
from harness.pipeline.opening import make_plan, open_ledger, open_workshop
from harness.pipeline.order import Order
from harness.pipeline.runner import Runner, working_on
from harness.pipeline.search.blame import explain_boundaries
from harness.pipeline.search.releases import run_newest
from harness.pipeline.session import Options, Session
from harness.recipes import load_recipe, plan

NOTHING_TO_FIX = "No cell reproduces, so there is nothing for a candidate to fix."


@dataclass(frozen=True)
class MatrixResult:
    record: Record
    entries: tuple[Entry, ...]
    """What this invocation found for each cell of the matrix, the workarounds and the candidates."""
    troubles: tuple[HarnessError, ...] = ()
    """What left cells without a verdict."""


@dataclass(frozen=True)
class DryRun:
    cells: tuple[tuple[Cell, str | None], ...]
    """Each cell and, if it cannot exist here, why."""
    containers: int
    download: int


def newest_affected(entries: Iterable[Entry]) -> list[Entry]:
    """Pick in each series the newest cell that reproduces or, failing that, the newest flaky one."""
    columns = by_series(entry for entry in entries if entry.verdict in AFFECTED and not entry.stale).values()
    return [max(column, key=lambda entry: (entry.verdict == Verdict.REPRODUCED, entry.order)) for column in columns]


def recorded_affected(runner: Runner) -> list[Entry]:
    """Return the record's newest affected cell in each series of the matrix."""
    return newest_affected(entry for entry in runner.record.cells if entry.series in runner.plan.series)


def remedies(
    runner: Runner, parents: Iterable[Entry], resume: bool, candidates: Sequence[Candidate] = ()
) -> list[Order]:
    """Order a run of each workaround and candidate, on each of these affected cells."""
    orders = []
    for parent in parents:
        bug, workarounds = known_bug(runner, parent), runner.recipe.spec.workarounds
        runs = runs_against(bug, runner.runs)
        orders += [Order(parent.but(workaround=name), runs, resume, None, bug) for name in workarounds]
        orders += [Order(parent.but(candidate=one.label), runs, resume, one, bug) for one in candidates]
    return orders


def run_matrix(runner: Runner, resume: bool = False, candidates: Sequence[Candidate] = ()) -> list[Entry]:
    """Run the cells, then the workarounds and candidates, then the experiments that say whose fault a boundary is."""
    _refuse_bad_candidates(runner, candidates)
    entries = runner.run([Order(cell, runner.runs, resume) for cell in runner.plan.cells])
    parents = newest_affected(entries)
    entries += runner.run(remedies(runner, parents, resume, candidates))
    if not runner.troubles:
        _explain_boundaries(runner)
    if candidates and not parents:
        runner.progress.notice(NOTHING_TO_FIX)
    _say_what_was_kept(runner, entries)
    runner.saw(entry.version for entry in entries if entry.verdict)
    return entries


def _explain_boundaries(runner: Runner) -> None:
    try:
        with runner.experiments_apart():
            explain_boundaries(runner)
    except MachineError as trouble:
        if trouble not in runner.troubles:
            runner.troubles.append(trouble)


def _say_what_was_kept(runner: Runner, entries: Iterable[Entry]) -> None:
    for entry in entries:
        if entry.was_run and (kept := runner.entry(entry)) and kept.verdict != entry.verdict:
            runner.progress.notice(
                f"{entry.describe()} was {entry.verdict} this time ({entry.detail}); "
                f"the table keeps the {kept.verdict} of {count(kept.total, 'earlier run')}."
            )


def _refuse_bad_candidates(runner: Runner, candidates: Sequence[Candidate]) -> None:
    """Refuse a bad candidate before any run, where the record already says which release it goes onto."""
    known = [runner.entry(cell) for cell in runner.plan.cells]
    if candidates and all(entry and entry.verdict and not entry.stale for entry in known):
        for parent, candidate in product(newest_affected(filter(None, known))[:1], candidates):
            with suppress(Untestable):
                candidate.applied(runner.workshop, parent, plan.trial(runner.recipe, parent))


def matrix(
    recipe: str | Path,
    options: Options | None = None,
    *,
    resume: bool = False,
    candidates: Sequence[str] = (),
    main: str | Path | bool = False,
) -> MatrixResult:
    """Run a recipe, given by name or path, and write its results.

    `main` also runs the head of a repository's default branch; True is the one in the subject's metadata.
    """
    loaded = load_recipe(recipe)
    with Session(options or Options()) as session:
        fixes = [Candidate.read(one, session.sources) for one in candidates]
        with working_on(session, loaded) as runner:
            repository = open_repository(runner, "" if main is True else str(main)) if main else None
            entries = run_matrix(runner, resume, fixes)
            if repository and not runner.troubles:
                run_newest(runner, filter(runner.can_run, runner.series))
                run_head(runner, repository)
        return MatrixResult(runner.record, tuple(entries), tuple(runner.troubles))


def dry_run(recipe: str | Path, options: Options | None = None) -> DryRun:
    """Resolve the cells, and write nothing to the results."""
    loaded = load_recipe(recipe)
    with Session(options or Options()) as session:
        whole, locks, containers = make_plan(session, loaded), [], 0
        workshop = open_workshop(session, whole, open_ledger(session.folder_of(loaded), loaded))
        cells: list[tuple[Cell, str | None]] = []
        for cell in whole.cells:
            try:
                check_gpus(loaded, cell, session.executor)
                cell = workshop.locks.settled(cell)
                locks.append(workshop.locks.lock(cell))
                cells.append((cell, None))
                pairs = max(whole.runs, FEWEST_PAIRS) if plan.baseline(loaded, cell) else 0
                containers += (2 * pairs or whole.runs) + len(loaded.spec.controls) + bool(loaded.spec.prepare)
            except Untestable as cause:
                cells.append((cell, f"{cause.reason}: {cause.detail}"))
        if session.options.scheduler:
            # A worker's cache is its own; this is what one with none would fetch.
            download = sum({wheel.key: wheel.size or 0 for lock in locks for wheel in lock.wheels}.values())
        else:
            download = session.local.needs(locks)[0]
        return DryRun(tuple(cells), containers, download)

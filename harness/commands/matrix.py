"""Run every cell of a recipe, then its workarounds and any candidates."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.version import Version

from .. import plan
from ..candidates import Candidate
from ..errors import HarnessError, MachineError, Untestable
from ..judge.claims import by_series, claims, clean_runs_needed
from ..judge.comparisons import FEWEST_PAIRS
from ..judge.counts import MOST_CONFIRMING_RUNS
from ..model.cell import Cell
from ..model.record import Entry, Record
from ..model.verdict import AFFECTED, Verdict
from ..pipeline.jobs import check_gpus
from ..pipeline.order import Order
from ..pipeline.runner import Runner, working_on
from ..pipeline.session import Options, Session
from ..pipeline.study import Study
from ..recipe import Recipe, load_recipe
from ..search.blame import explain_boundaries
from ..text import count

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
    """In each series, the newest cell that reproduces or, failing that, the newest flaky one."""
    columns = by_series(entry for entry in entries if entry.verdict in AFFECTED and not entry.stale).values()
    return [max(column, key=lambda entry: (entry.verdict == Verdict.REPRODUCED, entry.order)) for column in columns]


def recorded_affected(study: Study) -> list[Entry]:
    """The record's newest affected cell in each series of the matrix."""
    return newest_affected(entry for entry in study.ledger.record.cells if entry.series in study.series)


def _predates_bug(study: Study, parent: Entry, candidate: Candidate, version: Version) -> bool:
    finding = claims(study.ledger.record).of(parent)
    first = finding.affected[0].order if finding and finding.affected else parent.order
    published = study.releases[first].published
    # A development version, or none at all, says nothing of a checkout's age.
    by_version = Version("0.0.0") < Version(version.base_version) < first and not version.is_devrelease
    return by_version or bool(candidate.committed and published and candidate.committed < published)


def remedies(study: Study, parents: Iterable[Entry], resume: bool, candidates: Sequence[Candidate] = ()) -> list[Order]:
    orders = []
    for parent in parents:
        needed = clean_runs_needed(parent)
        runs = max(study.runs, min(needed, MOST_CONFIRMING_RUNS))
        orders += [
            Order(parent.but(workaround=name), runs, resume, None, needed) for name in study.recipe.spec.workarounds
        ]
        orders += [
            Order(
                parent.but(candidate=one.label),
                runs,
                resume,
                one,
                needed,
                predates_bug=partial(_predates_bug, study, parent, one),
            )
            for one in candidates
        ]
    return orders


def run_matrix(
    session: Session, recipe: Recipe, resume: bool = False, given: Sequence[str] = (), *, explain: bool = True
) -> MatrixResult:
    candidates = [Candidate.read(one, session.sources) for one in given]
    with working_on(session, recipe) as runner:
        study = runner.study
        _refuse_bad_candidates(runner, candidates)
        entries = runner.run([Order(cell, study.runs, resume) for cell in study.planned])
        parents = newest_affected(entries)
        entries += runner.run(remedies(study, parents, resume, candidates))
        if explain and not runner.troubles:
            _explain_boundaries(runner)
    if candidates and not parents:
        session.progress.notice(NOTHING_TO_FIX)
    _say_what_was_kept(runner, entries)
    record = study.close(entry.version for entry in entries if entry.verdict)
    return MatrixResult(record, tuple(entries), tuple(runner.troubles))


def _explain_boundaries(runner: Runner) -> None:
    try:
        with runner.experiments_apart():
            explain_boundaries(runner, runner.study.can_run)
    except MachineError as trouble:
        if trouble not in runner.troubles:
            runner.troubles.append(trouble)


def _say_what_was_kept(runner: Runner, entries: Iterable[Entry]) -> None:
    for entry in entries:
        if entry.was_run and (kept := runner.entry(entry)) and kept.verdict != entry.verdict:
            runner.study.session.progress.notice(
                f"{entry.describe()} was {entry.verdict} this time ({entry.detail}); "
                f"the table keeps the {kept.verdict} of {count(kept.total, 'earlier run')}."
            )


def _refuse_bad_candidates(runner: Runner, candidates: Sequence[Candidate]) -> None:
    """Where the record already says which release a candidate goes onto, a bad one is refused before any run."""
    study = runner.study
    planned = {cell.key for cell in study.planned}
    known = [study.ledger.get(cell) for cell in study.planned]
    if candidates and all(entry and entry.verdict and not entry.stale for entry in known):
        for parent in newest_affected(entry for entry in study.ledger.record.cells if entry.key in planned)[:1]:
            for candidate in candidates:
                with suppress(Untestable):
                    candidate.applied(runner.workshop, parent, plan.trial(study.recipe, parent))


def matrix(
    recipe: str | Path, options: Options | None = None, *, resume: bool = False, candidates: Sequence[str] = ()
) -> MatrixResult:
    """Run a recipe, given by name or path, and write its results."""
    loaded = load_recipe(recipe)
    with Session(options or Options()) as session:
        return run_matrix(session, loaded, resume, candidates)


def dry_run(recipe: str | Path, options: Options | None = None) -> DryRun:
    """Resolve the cells, and write nothing to the results."""
    loaded = load_recipe(recipe)
    with Session(options or Options()) as session:
        study, locks, containers = Study(session, loaded), [], 0
        cells: list[tuple[Cell, str | None]] = []
        study.check_recipe()
        study.prefer_saved_bases()
        for cell in study.planned:
            try:
                check_gpus(loaded, cell, session.executor)
                cell = study.locks.settled(cell)
                locks.append(study.locks.lock(cell))
                cells.append((cell, None))
                pairs = max(study.runs, FEWEST_PAIRS) if plan.baseline(loaded, cell) else 0
                containers += (2 * pairs or study.runs) + len(loaded.spec.controls) + bool(loaded.spec.prepare)
            except Untestable as cause:
                cells.append((cell, f"{cause.reason}: {cause.detail}"))
        if session.options.scheduler:
            # A worker's cache is its own; this is what one with none would fetch.
            download = sum({wheel.key: wheel.size or 0 for lock in locks for wheel in lock.wheels}.values())
        else:
            download = session.local.needs(locks)[0]
        return DryRun(tuple(cells), containers, download)

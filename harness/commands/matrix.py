"""Run every cell of a recipe, then its workarounds and any candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import HarnessError, Untestable
from harness.base.model.cell import Cell
from harness.base.model.record import Entry, Record
from harness.environments.candidates import Candidate
from harness.judge.comparisons import FEWEST_PAIRS
from harness.pipeline.head import open_repository, run_head
from harness.pipeline.jobs import check_gpus
from harness.pipeline.matrix import run_matrix
from harness.pipeline.preparation import make_plan, open_record_store, open_run_context
from harness.pipeline.runner import working_on
from harness.pipeline.search.releases import run_newest
from harness.pipeline.session import Options, Session
from harness.recipes import load_recipe, plan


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
            entries = run_matrix(runner, resume=resume, candidates=fixes)
            if repository and not runner.troubles:
                run_newest(runner, filter(runner.can_run, runner.series))
                run_head(runner, repository)
        return MatrixResult(runner.record, tuple(entries), tuple(runner.troubles))


def dry_run(recipe: str | Path, options: Options | None = None) -> DryRun:
    """Resolve the cells, and write nothing to the results."""
    loaded = load_recipe(recipe)
    with Session(options or Options()) as session:
        whole, locks, containers = make_plan(session, loaded), [], 0
        run_context = open_run_context(session, whole, open_record_store(session.folder_of(loaded), loaded))
        cells: list[tuple[Cell, str | None]] = []
        for cell in whole.cells:
            try:
                check_gpus(loaded, cell, session.executor)
                cell = run_context.locks.settled(cell)
                locks.append(run_context.locks.lock(cell))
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

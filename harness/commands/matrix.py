"""Run every cell of a recipe, then its workarounds and any candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import HarnessError, Untestable
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock
from harness.base.model.record import Entry, Record
from harness.environments.candidates import Candidate
from harness.pipeline.head import open_repository, run_head
from harness.pipeline.jobs import check_gpus, probe_roles
from harness.pipeline.matrix import run_matrix
from harness.pipeline.preparation import make_plan, open_record_store, open_run_context
from harness.pipeline.runner import open_results_runner
from harness.pipeline.search.releases import run_newest
from harness.pipeline.session import Options, Session
from harness.pipeline.tasks import CellTask
from harness.recipes import Recipe, load_recipe


@dataclass(frozen=True)
class MatrixResult:
    """What `matrix` found, and the record to which it added that."""

    record: Record
    entries: tuple[Entry, ...]
    """What this invocation found for each cell of the matrix, for the workarounds and for the candidates."""
    troubles: tuple[HarnessError, ...] = ()
    """The infrastructure errors that left cells without a verdict."""


@dataclass(frozen=True)
class DryRun:
    """What `matrix` would run and download, before any workaround."""

    cells: tuple[tuple[Cell, str | None], ...]
    """Each cell, with the reason if it is untestable here."""
    containers: int
    download_bytes: int
    """In bytes."""


def matrix(
    recipe: str | Path,
    options: Options | None = None,
    *,
    resume: bool = False,
    candidates: Sequence[str] = (),
    main: str | Path | bool = False,
) -> MatrixResult:
    """Run a recipe, given by name or path, and write its results.

    `main` also runs the head of a default branch. It is a repository, or True for the one in the subject's metadata.
    """
    loaded = load_recipe(recipe)
    with Session(options or Options()) as session:
        fixes = [Candidate.read(candidate, session.sources) for candidate in candidates]
        with open_results_runner(session, loaded) as runner:
            repository = None
            if main:
                address = "" if main is True else str(main)
                repository = open_repository(runner, address)
            entries = run_matrix(runner, resume=resume, candidates=fixes)
            if repository and not runner.infrastructure_errors:
                run_newest(runner, [cell for cell in runner.series if runner.can_run(cell)])
                run_head(runner, repository)
        return MatrixResult(runner.record, entries=tuple(entries), troubles=tuple(runner.infrastructure_errors))


def dry_run(recipe: str | Path, options: Options | None = None) -> DryRun:
    """Resolve the cells without running them. Nothing is written to the results."""
    loaded = load_recipe(recipe)
    with Session(options or Options()) as session:
        recipe_plan = make_plan(session, loaded)
        record_store = open_record_store(session.folder_of(loaded), loaded)
        run_context = open_run_context(session, recipe_plan, record_store)
        cells: list[tuple[Cell, str | None]] = []
        locks = []
        containers = 0
        for cell in recipe_plan.cells:
            try:
                check_gpus(loaded, cell, session.executor)
                cell = run_context.locks.with_chosen_python(cell)
                locks.append(run_context.locks.lock(cell))
                cells.append((cell, None))
                containers += _count_containers(loaded, cell, recipe_plan.runs)
            except Untestable as error:
                cells.append((cell, f"{error.reason}: {error.detail}"))
        return DryRun(tuple(cells), containers=containers, download_bytes=_bytes_to_download(session, locks))


def _count_containers(recipe: Recipe, cell: Cell, runs: int) -> int:
    containers = len(probe_roles(recipe, CellTask(cell, runs))) + len(recipe.spec.controls)
    if recipe.spec.prepare:
        containers += 1
    return containers


def _bytes_to_download(session: Session, locks: Sequence[Lock]) -> int:
    if not session.options.scheduler:
        return session.local.count_disk_needs(locks)[0]
    # Each worker has a cache of its own. This is what a worker with an empty one would download.
    sizes = {wheel.key: wheel.size or 0 for lock in locks for wheel in lock.wheels}
    return sum(sizes.values())

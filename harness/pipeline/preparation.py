"""What is set up before a recipe's first run: its plan, its record and its run context."""

from collections.abc import Hashable
from pathlib import Path

from packaging.version import Version

from harness.base.errors import Untestable
from harness.base.model.lock import Lock
from harness.base.model.record import Record
from harness.base.text import count
from harness.environments.inputs.recipe_inputs import RecipeInputs
from harness.environments.inputs.stand_ins import StandInMaker
from harness.environments.locks.cells import CellLocks
from harness.recipes import Recipe
from harness.recipes import plan as planning
from harness.recipes.plan import Plan
from harness.results.storage.records import RecordStore

from .recipe_summary import check_record_belongs_to, summarise_recipe
from .reconcile import reconciled
from .run_context import RunContext
from .session import Session


def make_plan(session: Session, recipe: Recipe) -> Plan:
    """Work out a recipe's cells.

    Raises InputError if the recipe names what the index does not have. That check needs no engine.
    """
    index = session.sources.index
    cells = planning.matrix_cells(recipe, index.releases, "")
    for location, name, version in planning.named_packages(recipe):
        if version and Version(version) not in index.releases(name):
            raise recipe.error(location, f"the package index has no release {version} of {name}")
        if not index.has_package(name):
            raise recipe.error(location, f'the package index has no package "{name}"')
    # Asking for the architecture starts the executor, so it comes after the checks.
    arch = session.executor.arch
    runs = session.options.runs or recipe.spec.runs
    return Plan(recipe, tuple(cell.but(arch=arch) for cell in cells), index.releases(recipe.subject), runs)


def open_record_store(folder: Path, recipe: Recipe) -> RecordStore:
    """Open a recipe's record.

    Nothing is written yet. Raises InputError if the folder has the record of another recipe.
    """
    record_store = RecordStore(folder, Record(recipe=recipe.name, subject=recipe.subject))
    if record_store.exists:
        check_record_belongs_to(recipe, record_store.record, folder)
    return record_store


def open_run_context(session: Session, plan: Plan, record_store: RecordStore) -> RunContext:
    """Make a recipe's run context. It reuses the record's saved locks, unless the user says --relock."""
    recipe = plan.recipe
    sources = session.sources
    if recipe.spec.system and not record_store.exists:
        _check_system_packages(session, recipe)
    if recipe.spec.inputs and session.options.scheduler:
        raise recipe.error(("inputs",), "--scheduler cannot send `inputs` to its workers; run it on this machine")

    relock = session.options.relock
    if relock:
        locker = session.locker(None)
    else:
        _prefer_saved_bases(session, record_store)
        locker = session.locker(record_store.locks)
    locks = CellLocks(recipe, locker, sources.index.releases, plan.cells)

    def newest_lock() -> Lock:
        lock = locks.lock(max(plan.cells, key=lambda cell: (cell.variant != "cuda", cell.order)))
        session.check_download(lock)
        return lock

    stand_ins = StandInMaker(sources, session.executor, session.builds, recipe.files, newest_lock)
    inputs = RecipeInputs(
        recipe.spec.inputs, record_store.folder / "locks", sources, sources.consent, relock=relock, stand_ins=stand_ins
    )
    may_fork = not session.options.no_fork
    return RunContext(sources, locks, session.builds, session.executor, inputs, session.check_download, may_fork)


def _check_system_packages(session: Session, recipe: Recipe) -> None:
    try:
        session.sources.system.solve(recipe.system_packages, session.executor.arch)
    except Untestable as cause:
        raise recipe.error(("system",), cause.detail) from None


def _prefer_saved_bases(session: Session, record_store: RecordStore) -> None:
    """Prefer the base images that the record's cells last ran on.

    New locks then share the base of the saved ones, and with it the image that holds torch.
    """
    entries = [entry for entry in record_store.record.cells if entry.evidence]
    entries.sort(key=lambda entry: entry.when)
    latest_by_python = {(entry.python, entry.arch): entry for entry in entries}
    for entry in latest_by_python.values():
        lock = record_store.lock_of(entry)
        if lock:
            session.sources.bases.prefer(entry.python, lock.base)


def reconcile(record_store: RecordStore, plan: Plan, run_context: RunContext) -> None:
    """Bring the stored record up to date with the recipe, and tell the user if that removes cells."""
    run_context.inputs.save()
    cells_before = record_store.record.cells
    other_inputs: set[Hashable] = set()
    if plan.recipe.spec.inputs:
        for entry in cells_before:
            lock = record_store.lock_of(entry)
            if lock and run_context.inputs.add_to_lock(lock).id != lock.id:
                other_inputs.add(entry.key)

    record_store.update(lambda record: reconciled(record, plan, summarise_recipe(plan.recipe), other_inputs))

    removed = [entry for entry in cells_before if entry.was_run and not record_store.get(entry)]
    if removed:
        cells = count(len(removed), "cell")
        run_context.sources.progress.notice(
            f"The recipe no longer includes {cells} of {record_store.folder}. The record's history keeps the results."
        )

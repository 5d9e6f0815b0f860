"""Before a recipe's first run: its plan, its workshop and its record."""

from collections.abc import Hashable
from pathlib import Path

from packaging.version import Version

from harness.base.errors import Untestable
from harness.base.model.record import Record
from harness.base.text import count
from harness.environments.inputs.recipe_inputs import RecipeInputs
from harness.environments.locks.cells import CellLocks
from harness.recipes import Recipe
from harness.recipes import plan as planning
from harness.recipes.plan import Plan
from harness.results.storage.records import RecordStore

from .recipe_summary import about, check_owner
from .reconcile import reconciled
from .run_context import RunContext
from .session import Session


def make_plan(session: Session, recipe: Recipe) -> Plan:
    """Work out a recipe's cells.

    Raises InputError if the recipe names what the index does not have. That needs no engine.
    """
    index = session.sources.index
    cells = planning.matrix(recipe, index.releases, "")
    for location, name, version in planning.named_packages(recipe):
        if version and Version(version) not in index.releases(name):
            raise recipe.error(location, f"the package index has no release {version} of {name}")
        if not index.knows(name):
            raise recipe.error(location, f'the package index has no package "{name}"')
    arch, runs = session.executor.arch, session.options.runs or recipe.spec.runs
    return Plan(recipe, tuple(cell.but(arch=arch) for cell in cells), index.releases(recipe.subject), runs)


def open_record_store(folder: Path, recipe: Recipe) -> RecordStore:
    """Open a recipe's record.

    Nothing is written yet. Raises InputError if the folder has the record of another recipe.
    """
    record_store = RecordStore(folder, Record(recipe=recipe.name, subject=recipe.subject))
    if record_store.exists:
        check_owner(record_store.record, recipe, folder)
    return record_store


def open_run_context(session: Session, plan: Plan, record_store: RecordStore) -> RunContext:
    """Make the workshop, which reuses the ledger's locks unless the user says --relock."""
    recipe, sources, relock = plan.recipe, session.sources, session.options.relock
    try:
        if recipe.spec.system and not record_store.exists:
            sources.system.solve(recipe.system_packages, session.executor.arch)
    except Untestable as cause:
        raise recipe.error(("system",), cause.detail) from None
    if recipe.spec.inputs and session.options.scheduler:
        raise recipe.error(("inputs",), "--scheduler cannot carry `inputs` to its workers; run it on this machine")
    if not relock:
        _prefer_saved_bases(session, record_store)
    locker = session.locker(None if relock else record_store.locks)
    locks = CellLocks(recipe, locker, sources.index.releases, plan.cells)
    supply = RecipeInputs(recipe.spec.inputs, record_store.folder / "locks", sources, sources.consent, relock=relock)
    return RunContext(sources, locks, session.builds, session.executor, supply)


def _prefer_saved_bases(session: Session, record_store: RecordStore) -> None:
    """Prefer the bases that the record's cells ran on.

    New locks then share the base of the saved ones, and with it the image that holds torch.
    """
    ran = sorted((entry for entry in record_store.record.cells if entry.evidence), key=lambda entry: entry.when)
    for entry in {(entry.python, entry.arch): entry for entry in ran}.values():
        if lock := record_store.lock_of(entry):
            session.sources.bases.prefer(entry.python, lock.base)


def reconcile(record_store: RecordStore, plan: Plan, run_context: RunContext) -> None:
    run_context.supply.save()
    before, other_inputs = record_store.record, set[Hashable]()
    for entry in before.cells if plan.recipe.spec.inputs else ():
        if (lock := record_store.lock_of(entry)) and run_context.supply.added_to(lock).id != lock.id:
            other_inputs.add(entry.key)
    record_store.update(lambda record: reconciled(record, plan, about(plan.recipe), other_inputs))
    if retired := sum(entry.was_run and not record_store.get(entry) for entry in before.cells):
        run_context.sources.progress.notice(
            f"The recipe no longer has {count(retired, 'cell')} of {record_store.folder}; its history keeps them."
        )

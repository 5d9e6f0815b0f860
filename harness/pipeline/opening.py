"""Before a recipe's first run: its plan, its workshop and its record."""

from collections.abc import Hashable
from pathlib import Path

from packaging.version import Version

from harness.base.errors import Untestable
from harness.base.model.record import Record
from harness.base.text import count
from harness.environments.inputs.supply import Supply
from harness.environments.locks.cells import CellLocks
from harness.recipes import Recipe
from harness.recipes import plan as planning
from harness.recipes.plan import Plan
from harness.results.ledger.records import Ledger

from .about import about, check_owner
from .reconcile import reconciled
from .session import Session
from .workshop import Workshop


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


def open_ledger(folder: Path, recipe: Recipe) -> Ledger:
    """Open a recipe's record.

    Nothing is written yet. Raises InputError if the folder has the record of another recipe.
    """
    ledger = Ledger(folder, Record(recipe=recipe.name, subject=recipe.subject))
    if ledger.exists:
        check_owner(ledger.record, recipe, folder)
    return ledger


def open_workshop(session: Session, plan: Plan, ledger: Ledger) -> Workshop:
    """Make the workshop, which reuses the ledger's locks unless the user says --relock."""
    recipe, sources, relock = plan.recipe, session.sources, session.options.relock
    try:
        if recipe.spec.system and not ledger.exists:
            sources.system.solve(recipe.system_packages, session.executor.arch)
    except Untestable as cause:
        raise recipe.error(("system",), cause.detail) from None
    if recipe.spec.inputs and session.options.scheduler:
        raise recipe.error(("inputs",), "--scheduler cannot carry `inputs` to its workers; run it on this machine")
    if not relock:
        _prefer_saved_bases(session, ledger)
    locker = session.locker(None if relock else ledger.locks)
    locks = CellLocks(recipe, locker, sources.index.releases, plan.cells)
    supply = Supply(recipe.spec.inputs, ledger.folder / "locks", sources, sources.consent, relock)
    return Workshop(sources, locks, session.builds, session.executor, supply)


def _prefer_saved_bases(session: Session, ledger: Ledger) -> None:
    """Prefer the bases that the record's cells ran on.

    New locks then share the base of the saved ones, and with it the image that holds torch.
    """
    ran = sorted((entry for entry in ledger.record.cells if entry.evidence), key=lambda entry: entry.when)
    for entry in {(entry.python, entry.arch): entry for entry in ran}.values():
        if lock := ledger.lock_of(entry):
            session.sources.bases.prefer(entry.python, lock.base)


def reconcile(ledger: Ledger, plan: Plan, workshop: Workshop) -> None:
    workshop.supply.save()
    before, other_inputs = ledger.record, set[Hashable]()
    for entry in before.cells if plan.recipe.spec.inputs else ():
        if (lock := ledger.lock_of(entry)) and workshop.supply.added_to(lock).id != lock.id:
            other_inputs.add(entry.key)
    ledger.update(lambda record: reconciled(record, plan, about(plan.recipe), other_inputs))
    if retired := sum(entry.was_run and not ledger.get(entry) for entry in before.cells):
        workshop.sources.progress.notice(
            f"The recipe no longer has {count(retired, 'cell')} of {ledger.folder}; its history keeps them."
        )

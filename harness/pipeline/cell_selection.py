"""Find the one cell that `export` or `shell` is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from harness.base.errors import InputError, Untestable
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock
from harness.base.model.record import Entry
from harness.base.model.verdict import AFFECTED
from harness.base.text import listed
from harness.recipes import Recipe
from harness.recipes import plan as planning
from harness.recipes.plan import Plan
from harness.results.storage.records import RecordStore

from .preparation import make_plan, open_record_store, open_run_context
from .run_context import RunContext
from .session import Session


@dataclass(frozen=True)
class CellSelector:
    """How the user names a cell on the command line."""

    version: str
    where: Sequence[str] = ()
    """Conditions such as "python=3.11"."""
    workaround: str | None = None


@dataclass(frozen=True)
class SelectedCell:
    """The cell that the user means, with what it takes to build its image."""

    cell: Cell
    lock: Lock
    entry: Entry | None
    """Its result, if the record has one."""
    run_context: RunContext
    lacks_inputs: bool
    """Whether no run has shown yet which input files the probe asks for."""


def select_cell(session: Session, recipe: Recipe, selector: CellSelector) -> SelectedCell:
    """Find and lock the cell that the user means. Raises InputError if there is none, or it cannot exist."""
    record_store = open_record_store(session.folder_of(recipe), recipe)
    plan = make_plan(session, recipe)
    version = plan.find_release(selector.version)
    if recipe.spec.prepare:
        raise recipe.error(("prepare",), "export and shell make one container, and `prepare` needs a second")
    if recipe.spec.comparison_symptom:
        session.progress.notice(
            f"This is one side of a comparison; the other is {recipe.spec.comparison_symptom.than}."
        )
    if selector.workaround is not None and selector.workaround not in recipe.spec.workarounds:
        names = listed(f'"{name}"' for name in recipe.spec.workarounds) or "none"
        raise InputError(f'{recipe.path} has no workaround "{selector.workaround}"; it has {names}')

    cells = _cell_of_each_series(plan, record_store, version=version, arch=session.executor.arch)
    for condition in selector.where:
        cells = filter_cells(cells, condition)
    cell = _preferred_cell(cells, plan, record_store).but(workaround=selector.workaround)
    if len(cells) > 1:
        session.progress.notice(f"Of {len(cells)} series, taking {cell.describe()}; --where picks another.")

    run_context = open_run_context(session, plan, record_store)
    try:
        cell = run_context.locks.with_chosen_python(cell)
        run_context.inputs.restore_cached_files()
        lock = run_context.inputs.add_to_lock(run_context.locks.lock(cell))
        lacks_inputs = run_context.inputs.awaits_first_request and not record_store.exists
    except Untestable as cause:
        raise InputError(f"{cell.describe()} cannot exist: {cause.detail}") from None
    return SelectedCell(cell, lock, record_store.get(cell), run_context, lacks_inputs=lacks_inputs)


def filter_cells(cells: list[Cell], condition: str) -> list[Cell]:
    """Return the cells that meet a condition such as "python=3.11". Raises InputError if none does."""
    axis, _, wanted = condition.partition("=")
    axes = cells[0].choices()
    if axis not in axes:
        axis = canonicalize_name(axis)
    if axis not in axes:
        raise InputError(f"--where {condition}: the axes are {listed(axes)}")
    matching = [cell for cell in cells if cell.choices()[axis] == wanted]
    if not matching:
        values = dict.fromkeys(cell.choices()[axis] for cell in cells)
        raise InputError(f"--where {condition}: {axis} is {listed(values, 'or')}")
    return matching


def _cell_of_each_series(plan: Plan, record_store: RecordStore, *, version: str, arch: str) -> list[Cell]:
    cells = list(plan.cells)
    # The record may have more series than the recipe, such as the days of a search between dates.
    for entry in record_store.record.cells:
        if entry.is_plain and planning.can_still_run(plan.recipe, entry):
            cells.append(entry.but(arch=arch))
    by_series = {cell.series: cell.at(version) for cell in cells}
    return list(by_series.values())


def _preferred_cell(cells: Sequence[Cell], plan: Plan, record_store: RecordStore) -> Cell:
    """Prefer a series that the recipe has, then one that reproduces, then one on the CPU, then the most ranks."""

    def preference(cell: Cell) -> tuple[bool, bool, bool, int]:
        entry = record_store.get(cell)
        is_affected = entry is not None and entry.verdict in AFFECTED and not entry.stale
        return plan.includes(cell), is_affected, cell.variant != "cuda", planning.trial_for(plan.recipe, cell).ranks

    return max(cells, key=preference)

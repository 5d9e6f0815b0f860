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
from harness.recipes import Recipe, plan

from .preparation import make_plan, open_record_store, open_run_context
from .run_context import RunContext
from .session import Session


@dataclass(frozen=True)
class CellSelector:
    version: str
    where: Sequence[str] = ()
    """Conditions such as "python=3.11"."""
    workaround: str | None = None


@dataclass(frozen=True)
class SelectedCell:
    cell: Cell
    lock: Lock
    entry: Entry | None
    run_context: RunContext
    lacks_inputs: bool
    """Whether no run has shown yet which input files the probe asks for."""


def narrowed(cells: list[Cell], condition: str) -> list[Cell]:
    name, _, wanted = condition.partition("=")
    name = name if name in cells[0].choices() else canonicalize_name(name)
    if name not in cells[0].choices():
        raise InputError(f"--where {condition}: the axes are {listed(cells[0].choices())}")
    if not (kept := [cell for cell in cells if cell.choices()[name] == wanted]):
        offered = dict.fromkeys(cell.choices()[name] for cell in cells)
        raise InputError(f"--where {condition}: {name} is {listed(offered, 'or')}")
    return kept


def one_cell(session: Session, recipe: Recipe, pick: CellSelector) -> SelectedCell:
    """Find and lock the cell that the user means.

    Prefer a series of the recipe's own, then one that is known to reproduce, then the one with the most ranks.
    """
    record_store = open_record_store(session.folder_of(recipe), recipe)
    whole = make_plan(session, recipe)
    version = whole.release(pick.version)
    if recipe.spec.prepare:
        raise recipe.error(("prepare",), "export and shell make one container, and `prepare` needs a second")
    if recipe.spec.compares:
        session.progress.notice(f"This is one side of a comparison; the other is {recipe.spec.compares.than}.")
    if pick.workaround not in (None, *recipe.spec.workarounds):
        known = listed((f'"{name}"' for name in recipe.spec.workarounds), "and") or "none"
        raise InputError(f'{recipe.path} has no workaround "{pick.workaround}"; it has {known}')
    # The record may have more series than the recipe, such as the days of a search between dates.
    recorded = (one for one in record_store.record.cells if one.is_plain and plan.belongs(recipe, one))
    offered = (*whole.cells, *(one.but(arch=session.executor.arch) for one in recorded))
    cells = list({cell.series: cell.at(version) for cell in offered}.values())
    for condition in pick.where:
        cells = narrowed(cells, condition)

    def merit(cell: Cell) -> tuple[bool, bool, bool, int]:
        entry = record_store.get(cell)
        affected = bool(entry and entry.verdict in AFFECTED and not entry.stale)
        return whole.includes(cell), affected, cell.variant == "cpu", plan.trial(recipe, cell).ranks

    cell = max(cells, key=merit).but(workaround=pick.workaround)
    if len(cells) > 1:
        session.progress.notice(f"Of {len(cells)} series, taking {cell.describe()}; --where picks another.")
    run_context = open_run_context(session, whole, record_store)
    try:
        cell = run_context.locks.settled(cell)
        run_context.supply.ensure()
        lock = run_context.supply.added_to(run_context.locks.lock(cell))
        return SelectedCell(
            cell,
            lock,
            record_store.get(cell),
            run_context,
            run_context.supply.is_unexplored and not record_store.exists,
        )
    except Untestable as cause:
        raise InputError(f"{cell.describe()} cannot exist: {cause.detail}") from None

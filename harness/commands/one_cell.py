"""Find the one cell that `export` or `shell` is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from .. import plan
from ..cell import Cell
from ..errors import InputError, Untestable
from ..packages.lock import Lock
from ..study import Study
from ..text import listed
from ..verdict import AFFECTED


@dataclass(frozen=True)
class Pick:
    version: str
    where: Sequence[str] = ()
    """Conditions such as "python=3.11"."""
    workaround: str | None = None


def _axes(cell: Cell) -> dict[str, str]:
    named = {"python": cell.python, "launcher": cell.launcher, "variant": cell.variant, "as_of": cell.as_of}
    return {name: text or "" for name, text in cell.env.items()} | dict(list(cell.versions.items())[1:]) | named


def _narrowed(cells: list[Cell], condition: str) -> list[Cell]:
    name, _, wanted = condition.partition("=")
    name = name if name in _axes(cells[0]) else canonicalize_name(name)
    if name not in _axes(cells[0]):
        raise InputError(f"--where {condition}: the axes are {listed(_axes(cells[0]))}")
    if not (kept := [cell for cell in cells if _axes(cell)[name] == wanted]):
        raise InputError(f"--where {condition}: {name} is {listed(dict.fromkeys(_axes(c)[name] for c in cells), 'or')}")
    return kept


def one_cell(study: Study, pick: Pick) -> tuple[Cell, Lock]:
    """Of several series, one that is known to reproduce, and then the one with the most ranks."""
    recipe, version = study.recipe, study.release(pick.version)
    if pick.workaround not in (None, *recipe.spec.workarounds):
        known = listed((f'"{name}"' for name in recipe.spec.workarounds), "and") or "none"
        raise InputError(f'{recipe.path} has no workaround "{pick.workaround}"; it has {known}')
    cells = list({cell.series: cell.at(version) for cell in study.planned}.values())
    for condition in pick.where:
        cells = _narrowed(cells, condition)

    def merit(cell: Cell) -> tuple[bool, bool, int]:
        entry = study.ledger.get(cell)
        return bool(entry and entry.verdict in AFFECTED), cell.variant == "cpu", plan.trial(recipe, cell).ranks

    cell = max(cells, key=merit).but(workaround=pick.workaround)
    if len(cells) > 1:
        study.session.progress.notice(f"Of {len(cells)} series, taking {cell.describe()}; --where picks another.")
    study.prefer_saved_bases()
    try:
        return cell, study.lock(cell)
    except Untestable as cause:
        raise InputError(f"{cell.describe()} cannot exist: {cause.detail}") from None

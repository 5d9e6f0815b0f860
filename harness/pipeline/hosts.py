"""The cells whose packages unreleased code is run with, where no boundary says which."""

from collections.abc import Sequence
from contextlib import suppress

from ..errors import InputError, Untestable
from ..judge.claims import by_series
from ..model.cell import Cell
from ..model.verdict import AFFECTED
from ..recipe.load import Recipe
from .session import Session
from .study import Study


def for_sources(session: Session, recipe: Recipe) -> Recipe:
    """The recipe as it is or, if no release of its matrix can be installed, with none."""
    study = Study(session, recipe)
    with suppress(InputError):
        if _installable(study, study.planned):
            return recipe
    return recipe.without_releases()


def _installable(study: Study, cells: Sequence[Cell]) -> Cell | None:
    """The last of them that can be."""
    for cell in reversed(cells):
        with suppress(Untestable):
            study.locks.lock(cell)
            return study.locks.settled(cell)
    return None


def host_cells(study: Study) -> list[Cell]:
    """In each series that can run here, the newest release that is known to be affected, or else the newest."""
    hosts = []
    for series, example in study.series.items():
        known = by_series(one for one in study.ledger.record.cells if one.verdict in AFFECTED and not one.stale)
        cells = [*(cell for cell in study.planned if cell.series == series), *known.get(series, ())]
        if study.can_run(example) and (cell := _installable(study, cells)):
            hosts.append(cell)
    return hosts

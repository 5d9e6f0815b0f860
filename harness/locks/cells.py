"""The locks of one recipe's cells."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from .. import plan
from ..model.cell import UNRELEASED, Cell
from ..model.lock import Lock
from ..model.python import AUTO
from ..model.release import ReleaseLookup
from ..model.request import Request
from ..model.trial import Trial
from ..recipe.load import Recipe
from ..recipe.spelling import is_exact
from .locker import Locker
from .pythons import Pythons


class CellLocks:
    def __init__(self, recipe: Recipe, locker: Locker, releases: ReleaseLookup, planned: Sequence[Cell]) -> None:
        self._recipe, self.locker, self._releases = recipe, locker, releases
        torch, auto = recipe.spec.pins.get("torch", "*"), [cell for cell in planned if cell.auto_python]
        with_torch = locker.pythons_with("torch", Version(torch), auto[0].arch) if auto and is_exact(torch) else ()
        self.pythons = Pythons(releases, self._lock_with_baseline, planned, recipe.spec.build, with_torch)

    def _lock_with_baseline(self, cell: Cell) -> Lock:
        """Two releases are compared on one Python, so that must suit both."""
        if other := plan.baseline(self._recipe, cell):
            self.lock(other)
        return self.lock(cell)

    def settled(self, cell: Cell) -> Cell:
        """With its Python chosen."""
        if cell.python != AUTO:
            return cell
        return cell.but(python=self.pythons.choose(cell.but(workaround=None, candidate=None, held=None)))

    def request(self, cell: Cell, trial: Trial | None = None) -> Request:
        return plan.request(self._recipe, cell, trial or plan.trial(self._recipe, cell), self._releases)

    def lock(self, cell: Cell, trial: Trial | None = None) -> Lock:
        """For the cell's probe, or for another trial in it. Raises Untestable if the cell cannot exist."""
        cell = self.settled(cell)
        trial = trial or plan.trial(self._recipe, cell)
        request = self.request(cell, trial)
        if cell.version == UNRELEASED:
            return self.locker.lock(replace(request, requirements=request.requirements[1:], as_of="latest"))
        if trial.pins:
            # Other pins must not bring another day's dependencies with them.
            request = replace(request, cutoff=self.lock(cell.but(workaround=None)).cutoff)
        return self.locker.lock(request)

"""The locks of one recipe's cells."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from packaging.version import Version

from harness.base.model.cell import UNRELEASED, Cell
from harness.base.model.lock import Lock
from harness.base.model.python import AUTO
from harness.base.model.release import ReleaseLookup
from harness.base.model.request import Request
from harness.base.model.trial import Trial
from harness.recipes import plan
from harness.recipes.load import Recipe
from harness.recipes.normalise import is_exact

from .pythons import PythonChooser


class LockSource(Protocol):
    """Turns requests for packages into locks. `Locker` does that with uv."""

    def lock(self, request: Request) -> Lock:
        """Return the lock for a request. Raises Untestable if no such environment can exist."""

    def pythons_with(self, name: str, version: Version, arch: str) -> list[str]:
        """Return the Pythons for which that release needs no download."""


def _pythons_with_cached_torch(recipe: Recipe, locker: LockSource, planned: Sequence[Cell]) -> list[str]:
    """Return the Pythons for which the cache holds the torch that the recipe pins, if a Python is to be chosen."""
    torch_pin = recipe.spec.pins.get("torch", "*")
    auto_cells = [cell for cell in planned if cell.auto_python]
    if not auto_cells or not is_exact(torch_pin):
        return []
    return locker.pythons_with("torch", Version(torch_pin), auto_cells[0].arch)


class CellLocks:
    """Gives each cell of a recipe its lock, and its Python where the recipe says `python: auto`."""

    def __init__(self, recipe: Recipe, locker: LockSource, releases: ReleaseLookup, planned: Sequence[Cell]) -> None:
        self._recipe = recipe
        self._locker = locker
        self._releases = releases
        self._planned = planned
        preferred = _pythons_with_cached_torch(recipe, locker, planned)
        self._pythons = PythonChooser(
            releases, self._lock_with_baseline, planned, build=recipe.spec.build, preferred=preferred
        )

    def for_edited_recipe(self, edited: Recipe) -> "CellLocks":
        """Return the locks of an edited copy of the recipe. What is already resolved is shared."""
        return CellLocks(edited, self._locker, self._releases, self._planned)

    def likely_pythons(self, cell: Cell) -> list[str]:
        """Return the Pythons that suit the cell's release as far as the index tells, oldest first."""
        return self._pythons.likely(cell)

    def resolve(self, request: Request) -> Lock:
        """Return the lock for a request that the caller has changed, as a candidate does."""
        return self._locker.lock(request)

    def _lock_with_baseline(self, cell: Cell) -> Lock:
        """Lock a cell, and the one that it is compared with.

        Two releases are compared on one Python, so that Python must suit both.
        """
        baseline = plan.baseline_cell(self._recipe, cell)
        if baseline:
            self.lock(baseline, plan.baseline_trial(self._recipe, baseline))
        return self.lock(cell)

    def with_chosen_python(self, cell: Cell) -> Cell:
        """Return the cell with its Python chosen."""
        if cell.python != AUTO:
            return cell
        plain_cell = cell.but(workaround=None, candidate=None, held=None)
        return cell.but(python=self._pythons.choose(plain_cell))

    def request(self, cell: Cell, trial: Trial | None = None) -> Request:
        """Return the request for the cell's probe, or for another trial in the cell."""
        trial = trial or plan.trial_for(self._recipe, cell)
        return plan.lock_request(self._recipe, cell, trial, self._releases)

    def lock(self, cell: Cell, trial: Trial | None = None) -> Lock:
        """Return the lock for the cell's probe, or for another trial in the cell.

        Raises Untestable if the cell cannot exist.
        """
        cell = self.with_chosen_python(cell)
        trial = trial or plan.trial_for(self._recipe, cell)
        request = self.request(cell, trial)
        if cell.version == UNRELEASED:
            without_subject = request.requirements[1:]
            return self._locker.lock(replace(request, requirements=without_subject, as_of="latest"))
        if trial.pins:
            # A trial's own pins must not change the date from which the other dependencies are taken.
            cutoff = self.lock(cell.but(workaround=None)).cutoff
            request = replace(request, cutoff=cutoff)
        return self._locker.lock(request)

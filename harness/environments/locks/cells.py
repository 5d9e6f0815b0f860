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

from .pythons import Pythons


class LockSource(Protocol):
    """Turns requests for packages into locks. `Locker` does that with uv."""

    def lock(self, request: Request) -> Lock:
        """Raises Untestable if no such environment can exist."""

    def pythons_with(self, name: str, version: Version, arch: str) -> list[str]:
        """Return the Pythons for which that release needs no download."""


class CellLocks:
    def __init__(self, recipe: Recipe, locker: LockSource, releases: ReleaseLookup, planned: Sequence[Cell]) -> None:
        self._recipe, self._locker, self._releases, self._planned = recipe, locker, releases, planned
        torch, auto = recipe.spec.pins.get("torch", "*"), [cell for cell in planned if cell.auto_python]
        with_torch = locker.pythons_with("torch", Version(torch), auto[0].arch) if auto and is_exact(torch) else ()
        self._pythons = Pythons(
            releases, self._lock_with_baseline, planned, build=recipe.spec.build, with_torch=with_torch
        )

    def of(self, edited: Recipe) -> "CellLocks":
        """Return the locks of an edited copy of the recipe. What is resolved already is shared."""
        return CellLocks(edited, self._locker, self._releases, self._planned)

    def likely_pythons(self, cell: Cell) -> list[str]:
        return self._pythons.likely(cell)

    def resolve(self, request: Request) -> Lock:
        """Return the lock for a request that the caller has changed, as a candidate does."""
        return self._locker.lock(request)

    def _lock_with_baseline(self, cell: Cell) -> Lock:
        """Lock a cell, and the one that it is compared with.

        Two releases are compared on one Python, so that must suit both.
        """
        if other := plan.baseline(self._recipe, cell):
            self.lock(other)
        return self.lock(cell)

    def settled(self, cell: Cell) -> Cell:
        """Return the cell with its Python chosen."""
        if cell.python != AUTO:
            return cell
        return cell.but(python=self._pythons.choose(cell.but(workaround=None, candidate=None, held=None)))

    def request(self, cell: Cell, trial: Trial | None = None) -> Request:
        return plan.request(self._recipe, cell, trial or plan.trial(self._recipe, cell), self._releases)

    def lock(self, cell: Cell, trial: Trial | None = None) -> Lock:
        """Return the lock for the cell's probe, or for another trial in it.

        Raises Untestable if the cell cannot exist.
        """
        cell = self.settled(cell)
        trial = trial or plan.trial(self._recipe, cell)
        request = self.request(cell, trial)
        if cell.version == UNRELEASED:
            return self._locker.lock(replace(request, requirements=request.requirements[1:], as_of="latest"))
        if trial.pins:
            # Other pins must not bring another day's dependencies with them.
            request = replace(request, cutoff=self.lock(cell.but(workaround=None)).cutoff)
        return self._locker.lock(request)

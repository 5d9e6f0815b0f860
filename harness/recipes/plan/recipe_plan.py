"""A recipe's plan: its cells, and the releases of its subject."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from harness.base.errors import InputError
from harness.base.model.cell import Cell
from harness.base.model.record import Entry
from harness.base.model.release import ReleaseMap
from harness.base.model.values import timestamp
from harness.recipes import Recipe
from harness.recipes.document import Location
from harness.recipes.normalise import without_extras

from .cells import newest_version
from .fingerprints import fingerprint


@dataclass(frozen=True)
class Plan:
    """A recipe together with its cells, as chosen from the releases that the index has now."""

    recipe: Recipe
    cells: tuple[Cell, ...]
    releases: ReleaseMap
    """All releases of the subject, including those that the recipe does not ask for."""
    runs: int
    """The usual number of runs for a cell."""

    @cached_property
    def series(self) -> dict[Hashable, Cell]:
        """One cell of each series."""
        return {cell.series: cell for cell in self.cells}

    @cached_property
    def _series_without_arch(self) -> set[Hashable]:
        return {cell.but(arch="").series for cell in self.series.values()}

    def includes(self, cell: Cell) -> bool:
        """Say whether the recipe has this cell's series, on any architecture."""
        return cell.but(arch="").series in self._series_without_arch

    @cached_property
    def final_releases(self) -> list[str]:
        """The subject's versions, without pre-releases."""
        return [release.version for version, release in self.releases.items() if not version.is_prerelease]

    def find_release(self, wanted: str) -> str:
        """Return the release of the subject that the user typed, written as the index writes it."""
        return find_release(wanted, self.recipe.subject, self.releases)

    def blank_entry(self, cell: Cell) -> Entry:
        """Return the record's entry for a cell that has not run yet."""
        release = self.releases.get(cell.order)
        return Entry(
            **cell.axes(),
            detail="not finished",
            yanked=release is not None and release.yanked,
            planned=self.includes(cell),
            when=timestamp(),
            fingerprint=fingerprint(self.recipe, cell),
        )


class NamedPackage(NamedTuple):
    """A package that a recipe names outside `matrix`."""

    location: Location
    name: str
    version: str | None
    """The release that the index must have. None if it is enough that the index has the package."""


def named_packages(recipe: Recipe) -> Iterator[NamedPackage]:
    """Yield the packages and releases outside `matrix` that the index must have."""
    spec = recipe.spec
    if spec.baseline_override:
        for name in spec.baseline_override.pins:
            yield NamedPackage(("symptom",), without_extras(name), version=None)
    elif spec.comparison_symptom:
        yield NamedPackage(("symptom",), recipe.subject, version=str(spec.comparison_symptom.than))
    if spec.prepare:
        for name, versions in spec.prepare.with_.items():
            for version in versions:
                yield NamedPackage(("prepare",), without_extras(name), version=version)
    for name in spec.pins:
        yield NamedPackage(("pins", name), without_extras(name), version=None)
    for control in spec.controls:
        for name in control.pins:
            yield NamedPackage(("controls",), without_extras(name), version=None)
    for title, workaround in spec.workarounds.items():
        for name in workaround.pins:
            yield NamedPackage(("workarounds", title), without_extras(name), version=None)


def find_release(wanted: str, name: str, releases: ReleaseMap) -> str:
    """Return the release of a package that the user typed, written as the index writes it."""
    with suppress(InvalidVersion, KeyError, ValueError):
        if wanted == "latest":
            return releases[newest_version(releases)].version
        return releases[Version(wanted.removeprefix("=="))].version
    raise InputError(f"the package index has no release {wanted} of {name}")

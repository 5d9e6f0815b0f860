"""A recipe's plan: its cells, and the releases of its subject."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from packaging.version import InvalidVersion, Version

from harness.base.errors import InputError
from harness.base.model.cell import Cell
from harness.base.model.record import Entry
from harness.base.model.release import ReleaseMap
from harness.base.model.values import timestamp
from harness.recipes import Recipe
from harness.recipes.document import Location
from harness.recipes.normalise import bare

from .cells import newest
from .fingerprints import fingerprint


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    cells: tuple[Cell, ...]
    releases: ReleaseMap
    runs: int
    """The usual number for a cell."""

    @cached_property
    def series(self) -> dict[Hashable, Cell]:
        """One cell of each series."""
        return {cell.series: cell for cell in self.cells}

    @cached_property
    def _series_anywhere(self) -> set[Hashable]:
        return {cell.but(arch="").series for cell in self.series.values()}

    def includes(self, cell: Cell) -> bool:
        """Say whether the recipe has this cell's series, on whatever architecture."""
        return cell.but(arch="").series in self._series_anywhere

    @cached_property
    def final_releases(self) -> list[str]:
        return [release.version for version, release in self.releases.items() if not version.is_prerelease]

    def release(self, wanted: str) -> str:
        """Return a release of the subject that the user typed, spelled as the index does."""
        return release_named(wanted, self.recipe.subject, self.releases)

    def blank_entry(self, cell: Cell) -> Entry:
        release = self.releases.get(cell.order)
        return Entry(
            **cell.axes(),
            detail="not finished",
            yanked=bool(release and release.yanked),
            planned=self.includes(cell),
            when=timestamp(),
            fingerprint=fingerprint(self.recipe, cell),
        )


def named_packages(recipe: Recipe) -> Iterator[tuple[Location, str, str | None]]:
    """Yield the packages outside the matrix that the index must have: where each is named, and its release if
    one is.
    """
    spec = recipe.spec
    if spec.compares:
        yield ("symptom",), recipe.subject, spec.compares.than
    for name, versions in spec.prepare.with_.items() if spec.prepare else ():
        yield from ((("prepare",), bare(name), version) for version in versions)
    yield from ((("pins", name), bare(name), None) for name in spec.pins)
    yield from ((("controls",), bare(name), None) for control in spec.controls for name in control.pins)
    for title, workaround in spec.workarounds.items():
        yield from ((("workarounds", title), bare(name), None) for name in workaround.pins)


def release_named(wanted: str, name: str, releases: ReleaseMap) -> str:
    """Return the release of a package that the user typed, spelled as the index does."""
    with suppress(InvalidVersion, KeyError, ValueError):
        version = newest(releases) if wanted == "latest" else Version(wanted.removeprefix("=="))
        return releases[version].version
    raise InputError(f"the package index has no release {wanted} of {name}")

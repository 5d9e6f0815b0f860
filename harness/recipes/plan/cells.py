"""From a recipe to its cells."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import TypeVar

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness.base.model.cell import UNRELEASED, Cell
from harness.base.model.python import AUTO
from harness.base.model.release import ReleaseLookup, ReleaseMap
from harness.recipes import Recipe
from harness.recipes.normalise import is_exact, without_extras
from harness.recipes.schema import Choice

T = TypeVar("T")
_MAX_CELLS = 2000


def newest_version(releases: ReleaseMap) -> Version:
    """Return the newest version. A yanked release, and then a pre-release, counts only if there is nothing else."""
    not_yanked = [version for version, release in releases.items() if not release.yanked]
    eligible = not_yanked or list(releases)
    final = [version for version in eligible if not version.is_prerelease]
    return max(final or eligible)


def _spread_evenly(versions: list[Version], count: int) -> list[Version]:
    if count >= len(versions):
        return versions
    if count == 1:
        return versions[-1:]
    last_index = len(versions) - 1
    return [versions[round(step * last_index / (count - 1))] for step in range(count)]


def _apply_pick(versions: list[Version], pick: str) -> list[Version]:
    """Select from sorted versions as the key `pick` says."""
    if pick == "all":
        return versions
    if pick == "majors":
        newest_by_major = {version.major: version for version in versions}
        return list(newest_by_major.values())
    if pick == "minors":
        newest_by_minor = {(version.major, version.minor): version for version in versions}
        return list(newest_by_minor.values())
    return _spread_evenly(versions, int(pick))


def _versions_matching(wanted: str, releases: ReleaseMap) -> list[Version]:
    if wanted == "latest":
        return [newest_version(releases)]
    if is_exact(wanted):
        return [Version(wanted)]
    specifier = SpecifierSet() if wanted == "*" else SpecifierSet(wanted)
    return list(specifier.filter(releases, prereleases=bool(specifier.prereleases)))


def _choose_versions(choice: Choice, releases: ReleaseMap) -> list[str]:
    """List the versions that a recipe chooses, in PEP 440 order, written as the index writes them."""
    matching: set[Version] = set()
    for wanted in choice.range:
        matching.update(_versions_matching(wanted, releases))
    chosen = []
    for version in _apply_pick(sorted(matching), choice.pick):
        if version in releases:
            chosen.append(releases[version].version)
        else:
            chosen.append(str(version))
    return chosen


def _version_axes(recipe: Recipe, releases: ReleaseLookup) -> dict[str, list[str]]:
    """Return the versions of each package in `matrix`."""
    axes = {}
    for name, choice in recipe.spec.matrix.items():
        package = without_extras(name)
        available = releases(package)
        if not available and choice.range != (UNRELEASED,):
            raise recipe.error(("matrix", name), f'the package index has no package "{package}"')
        axes[package] = _choose_versions(choice, available)
        if not axes[package]:
            message = (
                f"no release of {name} matches {', '.join(choice.range)}; the newest is {newest_version(available)}"
            )
            raise recipe.error(("matrix", name), message)
    return axes


def _env_axes(recipe: Recipe) -> dict[str, tuple[str | None, ...]]:
    """Return the environment variables that have a list of values."""
    return {name: values for name, values in recipe.spec.env.items() if isinstance(values, tuple)}


def _prepare_axes(recipe: Recipe) -> dict[str, tuple[str, ...]]:
    """Return the versions of each package that `prepare` runs with."""
    if not recipe.spec.prepare:
        return {}
    return {without_extras(name): versions for name, versions in recipe.spec.prepare.with_.items()}


def _combinations(axes: Mapping[str, Sequence[T]]) -> list[dict[str, T]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def matrix_cells(recipe: Recipe, releases: ReleaseLookup, arch: str) -> list[Cell]:
    """Return a cell for every combination of the recipe's axes."""
    spec = recipe.spec
    version_axes = _version_axes(recipe, releases)
    env_axes = _env_axes(recipe)
    prepare_axes = _prepare_axes(recipe)

    axes = [*version_axes.values(), *env_axes.values(), *prepare_axes.values()]
    axes += [spec.python, spec.variant, spec.launcher, spec.as_of]
    cell_count = math.prod(len(axis) for axis in axes)
    if cell_count > _MAX_CELLS:
        message = f"this makes {cell_count} cells, and the limit is {_MAX_CELLS}; list fewer values, or use `pick`"
        raise recipe.error(("matrix",), message)

    combinations = product(
        _combinations(version_axes),
        spec.python,
        spec.variant,
        spec.launcher,
        _combinations(env_axes),
        spec.as_of,
        _combinations(prepare_axes),
    )
    cells = []
    for versions, python, variant, launcher, env, as_of, prepared_with in combinations:
        cell = Cell(
            versions=dict(versions),
            python=python,
            launcher=launcher,
            variant=variant,
            env=dict(env),
            as_of=as_of,
            arch=arch,
            auto_python=python == AUTO,
            prepared_with=dict(prepared_with),
        )
        cells.append(cell)
    return cells


def can_still_run(recipe: Recipe, cell: Cell) -> bool:
    """Say whether the recipe, as it is now, can still run a cell from the record."""
    if cell.subject != recipe.subject:
        return False
    if cell.workaround is not None and cell.workaround not in recipe.spec.workarounds:
        return False
    if set(cell.env) != set(_env_axes(recipe)) or set(cell.prepared_with) != set(_prepare_axes(recipe)):
        return False
    packages = {without_extras(name) for name in recipe.spec.matrix}
    if cell.held is not None:
        # An experiment on dependencies may add the one that it varies.
        return packages <= set(cell.versions)
    return packages == set(cell.versions)


def _plain_cell(recipe: Recipe, cell: Cell) -> Cell:
    """Return the cell without what a workaround, a candidate or an experiment has added."""
    versions = {name: cell.versions[name] for name in map(without_extras, recipe.spec.matrix)}
    return cell.but(versions=versions, workaround=None, candidate=None, held=None)


def baseline_cell(recipe: Recipe, cell: Cell) -> Cell | None:
    """Return the cell to compare this one with, on the same Python.

    That is the cell itself if `than` is an override. Returns None if the symptom is not a comparison, or if this cell
    is the release that the others are compared with.
    """
    symptom = recipe.spec.comparison_symptom
    if not symptom:
        return None
    if recipe.spec.baseline_override:
        return cell
    plain = _plain_cell(recipe, cell)
    reference = plain.but(versions=plain.versions | {cell.subject: str(symptom.than)})
    if reference.key == cell.key:
        return None
    return reference


def prepare_cell(recipe: Recipe, cell: Cell) -> Cell:
    """Return the cell that `prepare` runs in: this one, with the versions under `prepare.with`."""
    plain = _plain_cell(recipe, cell)
    return plain.but(versions=plain.versions | cell.prepared_with, python=cell.python_axis)

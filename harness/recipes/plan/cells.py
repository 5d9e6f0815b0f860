"""From a recipe to its cells."""

import math
from itertools import product

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness.base.model.cell import UNRELEASED, Cell
from harness.base.model.python import AUTO
from harness.base.model.release import ReleaseLookup, ReleaseMap
from harness.recipes import Recipe
from harness.recipes.normalise import bare, is_exact
from harness.recipes.schema import Choice

MOST_CELLS = 2000


def newest(releases: ReleaseMap) -> Version:
    standing = [version for version, release in releases.items() if not release.yanked] or list(releases)
    return max([version for version in standing if not version.is_prerelease] or standing)


def _picked(versions: list[Version], pick: str) -> list[Version]:
    if pick in ("minors", "majors"):
        return list(
            {(version.major, version.minor if pick == "minors" else 0): version for version in versions}.values()
        )
    if pick == "all" or int(pick) >= len(versions):
        return versions
    last, steps = len(versions) - 1, int(pick) - 1
    return [versions[round(step * last / steps)] for step in range(steps + 1)] if steps else versions[-1:]


def choose_versions(choice: Choice, releases: ReleaseMap) -> list[str]:
    """List the versions that a recipe chooses, in PEP 440 order, spelled as the index does."""
    chosen: set[Version] = set()
    for wanted in choice.range:
        if wanted == "latest":
            chosen.add(newest(releases))
        elif is_exact(wanted):
            chosen.add(Version(wanted))
        else:
            specifier = SpecifierSet("" if wanted == "*" else wanted)
            chosen.update(specifier.filter(releases, prereleases=bool(specifier.prereleases)))
    ordered = _picked(sorted(chosen), choice.pick)
    return [releases[version].version if version in releases else str(version) for version in ordered]


def _prepared_with(recipe: Recipe) -> dict[str, tuple[str, ...]]:
    return {bare(name): versions for name, versions in recipe.spec.prepare.with_.items()} if recipe.spec.prepare else {}


def matrix(recipe: Recipe, releases: ReleaseLookup, arch: str) -> list[Cell]:
    spec, chosen = recipe.spec, {}
    for name, choice in spec.matrix.items():
        known = releases(bare(name))
        if not known and choice.range != (UNRELEASED,):
            raise recipe.error(("matrix", name), f'the package index has no package "{bare(name)}"')
        chosen[bare(name)] = choose_versions(choice, known)
        if not chosen[bare(name)]:
            wanted = ", ".join(choice.range)
            raise recipe.error(("matrix", name), f"no release of {name} is in {wanted}; the newest is {newest(known)}")
    varied = {name: values for name, values in spec.env.items() if isinstance(values, tuple)}
    writers = _prepared_with(recipe)
    axes = [*chosen.values(), spec.python, spec.variant, spec.launcher, *varied.values(), spec.as_of, *writers.values()]
    if (cells := math.prod(map(len, axes))) > MOST_CELLS:
        raise recipe.error(
            ("matrix",), f"this makes {cells} cells, and the limit is {MOST_CELLS}; narrow it, or use pick"
        )
    return [
        Cell(
            versions=dict(zip(chosen, versions, strict=True)),
            python=python,
            launcher=launcher,
            variant=variant,
            env=dict(zip(varied, values, strict=True)),
            as_of=as_of,
            arch=arch,
            auto_python=python == AUTO,
            prepared_with=dict(zip(writers, written, strict=True)),
        )
        for versions, python, variant, launcher, values, as_of, written in product(
            product(*chosen.values()),
            spec.python,
            spec.variant,
            spec.launcher,
            product(*varied.values()),
            spec.as_of,
            product(*writers.values()),
        )
    ]


def belongs(recipe: Recipe, cell: Cell) -> bool:
    """Say whether the recipe, as it is now, can still run a cell from the record."""
    spec = recipe.spec
    packages = set(map(bare, spec.matrix))
    return (
        cell.subject == recipe.subject
        and (packages == set(cell.versions) or (cell.held is not None and packages <= set(cell.versions)))
        and set(cell.env) == {name for name, values in spec.env.items() if isinstance(values, tuple)}
        and set(cell.prepared_with) == set(_prepared_with(recipe))
        and cell.workaround in (None, *spec.workarounds)
    )


def _plain(recipe: Recipe, cell: Cell) -> Cell:
    """Return the cell without what a workaround, a candidate or an experiment has added."""
    versions = {name: cell.versions[name] for name in map(bare, recipe.spec.matrix)}
    return cell.but(versions=versions, workaround=None, candidate=None, held=None)


def baseline(recipe: Recipe, cell: Cell) -> Cell | None:
    """Return the cell to compare this one with, on its Python.

    None if the symptom does not compare, or if this is it.
    """
    if not (symptom := recipe.spec.compares):
        return None
    plain = _plain(recipe, cell)
    other = plain.but(versions=plain.versions | {cell.subject: str(symptom.than)})
    return None if other.key == cell.key else other


def preparing(recipe: Recipe, cell: Cell) -> Cell:
    """Return the cell whose packages `prepare` runs with, where it names some."""
    plain = _plain(recipe, cell)
    return plain.but(versions=plain.versions | cell.prepared_with, python=cell.python_axis)

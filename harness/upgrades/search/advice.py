"""Turn what is known of each cause into requirements, and find the packages that those requirements install."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice, product

from packaging.requirements import Requirement
from packaging.specifiers import Specifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.base.model.lock import Wheel
from harness.base.model.upgrade import Blamed

from .interfaces import PROJECT, Packages, Wheels, is_from_index, is_met, new_conflicts, required_names

_MOST_COMBINATIONS = 64
_MOST_RELEASES_TRIED = 5


@dataclass(frozen=True)
class Bound:
    """A limit on the versions of one package, such as `Bound("widget", "<3")`."""

    package: str
    specifier: str | None = None
    """None restores the good side's state where no version describes it: absent, or from git or a path."""


# One way to avoid a cause. It usually has a single bound.
AdviceOption = tuple[Bound, ...]


@dataclass(frozen=True)
class ReleaseBounds:
    """The two ways to avoid the failing releases of a package. Neither allows a release that was seen to fail."""

    upgrade: Bound | None = None
    """Takes the package forward, to a release that passes."""
    hold_back: Bound | None = None
    """Keeps the package below its first bad release."""


def bound_to_good_side(name: str, good: Wheels, packages: Packages) -> Bound:
    """Return the bound that puts a package back as it is on the good side."""
    if name in good and is_from_index(good[name]):
        return Bound(name, f"=={packages.label(good[name])}")
    return Bound(name)


def release_bounds(blamed: Blamed) -> ReleaseBounds:
    """Return the bounds that follow from the search among a package's releases."""
    name = blamed.package
    if not (blamed.last_good and blamed.first_bad):
        return ReleaseBounds()
    versions = (blamed.last_good, blamed.first_bad, blamed.fixed_in, blamed.broken_again_in)
    # A local version, such as 1.0+acme, is valid only after "==".
    if any(version and Version(version).local for version in versions):
        upgrade = Bound(name, f"=={blamed.fixed_in}") if blamed.fixed_in else None
        return ReleaseBounds(upgrade=upgrade, hold_back=Bound(name, f"=={blamed.last_good}"))
    is_downgrade = Version(blamed.last_good) > Version(blamed.first_bad)
    if is_downgrade:
        return ReleaseBounds(upgrade=Bound(name, f">={blamed.last_good}"))

    ceiling = f"<={blamed.last_good}" if blamed.undecided else f"<{blamed.first_bad}"
    if not blamed.fixed_in:
        return ReleaseBounds(hold_back=Bound(name, ceiling))
    fixed_range = f">={blamed.fixed_in}"
    if blamed.broken_again_in:
        fixed_range += f",<{blamed.broken_again_in}"
    return ReleaseBounds(upgrade=Bound(name, fixed_range), hold_back=Bound(name, ceiling))


def _by_version(specifier: Specifier) -> tuple[Version, str]:
    return Version(specifier.version), specifier.operator


def merge_specifiers(texts: Iterable[str]) -> str:
    """Join the specifiers of one package, and drop the redundant ones: "<3" and ">=1,<2" give ">=1,<2"."""
    specifiers = [specifier for text in texts for specifier in SpecifierSet(text)]
    floors = [specifier for specifier in specifiers if specifier.operator == ">="]
    ceilings = [specifier for specifier in specifiers if specifier.operator in ("<", "<=")]
    others = [specifier for specifier in dict.fromkeys(specifiers) if specifier.operator not in (">=", "<", "<=")]
    kept = []
    if floors:
        kept.append(sorted(floors, key=_by_version)[-1])
    if ceilings:
        kept.append(sorted(ceilings, key=_by_version)[0])
    kept += others
    for other in others:
        is_pin = other.operator == "==" and "*" not in other.version
        if is_pin and all(specifier.contains(other.version, prereleases=True) for specifier in kept):
            return str(other)
    return ",".join(str(specifier) for specifier in kept)


def _as_requirements(bounds: Sequence[Bound]) -> dict[str, str]:
    """Return one requirement for each package that has a specifier, by the package's name."""
    specifiers: dict[str, list[str]] = {}
    for bound in bounds:
        if bound.specifier:
            specifiers.setdefault(bound.package, []).append(bound.specifier)
    return {name: name + merge_specifiers(specifiers[name]) for name in sorted(specifiers)}


@dataclass(frozen=True)
class Advice:
    """Some bounds, and the packages that the bad side has when it is resolved again with them."""

    bounds: tuple[Bound, ...]
    wheels: Wheels
    conflicts: tuple[str, ...] = ()
    """The project's own requirements that do not allow these packages."""

    @property
    def requirements(self) -> dict[str, str]:
        """The bounds as requirements, such as {"widget": "widget<3"}."""
        return _as_requirements(self.bounds)

    @property
    def restored(self) -> list[str]:
        """The packages that go back to the good side's state, which no requirement can express."""
        return sorted({bound.package for bound in self.bounds if bound.specifier is None})


@dataclass(frozen=True)
class Adviser:
    """Resolves the bad side again with further bounds, as the project's own tool would."""

    packages: Packages
    good: Wheels
    bad: Wheels
    keeps_unneeded: bool = False
    """Whether a package stays when nothing requires it any more, as it does in a plain file of pins."""

    def best(self, options_by_cause: Sequence[Sequence[AdviceOption]]) -> Advice | None:
        """Take one option for each cause, and return the first combination that can be installed.

        If the project's own requirements allow none, return the first that can be installed without them.
        """
        for may_conflict in (False, True):
            for options in islice(product(*options_by_cause), _MOST_COMBINATIONS):
                advice = self.with_bounds(list(chain(*options)), may_conflict=may_conflict)
                if advice:
                    return advice
        return None

    def with_bounds(self, bounds: Sequence[Bound], *, may_conflict: bool = False) -> Advice | None:
        """Return the advice with these bounds, or None if it cannot be installed.

        With `may_conflict`, the project's own requirements on the bounded packages need not be met.
        """
        exempt: set[str] = set()
        if may_conflict:
            exempt = {bound.package for bound in bounds}
        wheels = self._wheels_within(bounds, exempt)
        if not wheels:
            return None
        conflicts = new_conflicts(self.packages, wheels, baseline=self.bad)
        forbidding = [str(conflict.requirement) for conflict in conflicts if conflict.owner == PROJECT]
        return Advice(tuple(bounds), wheels, conflicts=tuple(dict.fromkeys(forbidding)))

    def _wheels_within(self, bounds: Sequence[Bound], exempt: Collection[str]) -> Wheels | None:
        """Return the bad side within these bounds. The project's requirements on `exempt` packages need not be met."""
        requirements = {name: Requirement(line) for name, line in _as_requirements(bounds).items()}
        newest = {name: self._newest_allowed(requirement) for name, requirement in requirements.items()}
        if not all(newest.values()):
            return None
        # A package without a specifier gets the good side's wheel. If there is none, it is removed.
        replacements = {bound.package: self.good.get(bound.package) for bound in bounds} | newest
        removed = {name for name, wheel in replacements.items() if not wheel}
        wheels = {name: wheel for name, wheel in {**self.bad, **replacements}.items() if wheel}
        top_level = (self._top_level_packages() | replacements.keys()) & wheels.keys()

        conflicts = new_conflicts(self.packages, wheels, baseline=self.bad)
        if all(conflict.owner == PROJECT and conflict.required_package in exempt for conflict in conflicts):
            return self._with_dependencies(top_level, wheels)

        # Replacing the bounded packages is not enough, so the resolver has to change others too.
        wanted = [*requirements.values(), *self._project_requirements(exempt)]
        wanted += [Requirement(name) for name in sorted(top_level)]
        preferred = {name: wheel for name, wheel in wheels.items() if name not in requirements}
        resolved = self.packages.resolve(wanted, preferred)
        if not resolved or resolved.keys() & removed:
            return None
        return resolved

    def _newest_allowed(self, requirement: Requirement) -> Wheel | None:
        """Return the newest release that a requirement allows and that can be installed."""
        releases = self.packages.releases(requirement.name)
        is_pin = any(specifier.operator == "==" for specifier in requirement.specifier)
        allowed = list(requirement.specifier.filter(releases))
        # Installers take a yanked release only if it is pinned.
        if not is_pin:
            allowed = [version for version in allowed if not releases[version].yanked]
        for version in reversed(allowed[-_MOST_RELEASES_TRIED:]):
            wheel = self.packages.release(requirement.name, str(version))
            if wheel:
                return wheel
        return None

    def _project_requirements(self, exempt: Collection[str]) -> list[Requirement]:
        """Return the project's requirements that the bad side meets, except those on `exempt` packages."""
        return [
            requirement
            for requirement in self.packages.needs(self.bad)[PROJECT]
            if is_met(requirement, self.bad) and canonicalize_name(requirement.name) not in exempt
        ]

    def _top_level_packages(self) -> set[str]:
        """Return the packages of the bad side that stay, even if no other package requires them."""
        if self.keeps_unneeded:
            return set(self.bad)
        requirements = self.packages.needs(self.bad)
        declared = required_names(requirements[PROJECT])
        dependencies: set[str] = set()
        for name in self.bad:
            dependencies |= required_names(requirements[name])
        return {name for name in self.bad if name in declared or name not in dependencies}

    def _with_dependencies(self, top_level: Collection[str], wheels: Wheels) -> dict[str, Wheel]:
        """Return the wheels of the top-level packages, and of all that they require, directly or not."""
        requirements = self.packages.needs(wheels)
        kept: dict[str, Wheel] = {}
        to_visit = list(top_level)
        while to_visit:
            name = to_visit.pop()
            if name in wheels and name not in kept:
                kept[name] = wheels[name]
                to_visit += required_names(requirements[name])
        return kept

"""From what is known of each cause to requirements, and from those to the packages that they install."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product

from packaging.requirements import Requirement
from packaging.specifiers import Specifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.base.model.lock import Wheel
from harness.base.model.upgrade import Blamed

from .interfaces import PROJECT, Packages, Wheels, is_met, is_release, new_conflicts

_MOST_COMBINATIONS = 64
_MOST_RELEASES_TRIED = 5


@dataclass(frozen=True)
class Bound:
    """What one package must keep to."""

    package: str
    specifier: str | None = None
    """None puts it back as on the good side, where that is no release: absent, or from git or a path."""


# One way to avoid a cause. It mostly has one bound.
Remedy = tuple[Bound, ...]


def as_before(name: str, good: Wheels, packages: Packages) -> Bound:
    is_pinned = name in good and is_release(good[name])
    return Bound(name, f"=={packages.label(good[name])}" if is_pinned else None)


def release_bounds(blamed: Blamed) -> tuple[list[Bound], list[Bound]]:
    """Return the bounds that take a package to its fix, and those that hold it back. None allows a failing release."""
    name = blamed.package
    if not (blamed.last_good and blamed.first_bad):
        return [], []
    versions = (blamed.last_good, blamed.first_bad, blamed.fixed_in, blamed.broken_again_in)
    # A local version can only stand after "==".
    if any(version and Version(version).local for version in versions):
        return [Bound(name, f"=={blamed.fixed_in}")] if blamed.fixed_in else [], [Bound(name, f"=={blamed.last_good}")]
    if Version(blamed.last_good) > Version(blamed.first_bad):
        return [Bound(name, f">={blamed.last_good}")], []
    held_back = Bound(name, f"<={blamed.last_good}" if blamed.undecided else f"<{blamed.first_bad}")
    until = f",<{blamed.broken_again_in}" if blamed.broken_again_in else ""
    return [Bound(name, f">={blamed.fixed_in}{until}")] if blamed.fixed_in else [], [held_back]


def tightest(specifiers: Iterable[str]) -> str:
    """Join the specifiers of one package, without those that another makes needless."""
    bounds = [bound for text in specifiers for bound in SpecifierSet(text)]

    def with_operator(*operators: str) -> list[Specifier]:
        own = (bound for bound in bounds if bound.operator in operators)
        return sorted(own, key=lambda bound: (Version(bound.version), bound.operator))

    others = [bound for bound in dict.fromkeys(bounds) if bound.operator not in (">=", "<", "<=")]
    kept = [*with_operator(">=")[-1:], *with_operator("<", "<=")[:1], *others]
    for exact in (bound for bound in others if bound.operator == "==" and "*" not in bound.version):
        if all(bound.contains(exact.version, prereleases=True) for bound in kept):
            return str(exact)
    return ",".join(map(str, kept))


@dataclass(frozen=True)
class Advice:
    """Some bounds, and the packages that the bad side has with them."""

    bounds: tuple[Bound, ...]
    wheels: Wheels
    conflicts: tuple[str, ...] = ()
    """The project's own requirements that do not allow it."""

    @property
    def requirements(self) -> dict[str, str]:
        return _requirements(self.bounds)

    @property
    def restored(self) -> list[str]:
        return sorted({bound.package for bound in self.bounds if bound.specifier is None})


def _requirements(bounds: Sequence[Bound]) -> dict[str, str]:
    names = sorted({bound.package for bound in bounds if bound.specifier})
    return {
        name: name + tightest(bound.specifier for bound in bounds if bound.package == name and bound.specifier)
        for name in names
    }


@dataclass(frozen=True)
class Adviser:
    """Resolves the bad side again, as the project's own tool would with some more requirements."""

    packages: Packages
    good: Wheels
    bad: Wheels
    keeps_unneeded: bool = False
    """Whether a package stays when nothing requires it any more, as in a plain file of pins."""

    def _newest(self, requirement: Requirement) -> Wheel | None:
        releases = self.packages.releases(requirement.name)
        is_exact = any(bound.operator == "==" for bound in requirement.specifier)
        allowed = [
            version for version in requirement.specifier.filter(releases) if is_exact or not releases[version].yanked
        ]
        wheels = (self.packages.release(requirement.name, str(version)) for version in reversed(allowed))
        return next(filter(None, islice(wheels, _MOST_RELEASES_TRIED)), None)

    def _wanted_for_themselves(self) -> set[str]:
        """Return the packages of the bad side that no other package brought along."""
        needs = self.packages.needs(self.bad)
        brought = {canonicalize_name(need.name) for name, own in needs.items() if name != PROJECT for need in own}
        declared = {canonicalize_name(need.name) for need in needs[PROJECT]}
        return {name for name in self.bad if self.keeps_unneeded or name in declared or name not in brought}

    def _without_unneeded(self, wheels: Wheels, wanted: Collection[str]) -> dict[str, Wheel]:
        needs = self.packages.needs(wheels)
        reached = [name for name in wanted if name in wheels]
        for name in reached:
            reached += {canonicalize_name(need.name) for need in needs[name]} & wheels.keys() - set(reached)
        return {name: wheels[name] for name in reached}

    def _wheels(self, bounds: Sequence[Bound], ignored: Collection[str]) -> Wheels | None:
        """Return the bad side within these bounds. The project's own requirements on `ignored` need not be met."""
        requirements = {name: Requirement(line) for name, line in _requirements(bounds).items()}
        newest = {name: self._newest(line) for name, line in requirements.items()}
        if not all(newest.values()):
            return None
        replaced = {bound.package: self.good.get(bound.package) for bound in bounds} | newest
        wheels = {name: wheel for name, wheel in {**self.bad, **replaced}.items() if wheel}
        wanted = (self._wanted_for_themselves() | replaced.keys()) & wheels.keys()
        conflicts = new_conflicts(self.packages, wheels, self.bad)
        if all(owner == PROJECT and canonicalize_name(need.name) in ignored for owner, need in conflicts):
            return self._without_unneeded(wheels, wanted)
        own = [need for need in self.packages.needs(self.bad)[PROJECT] if is_met(need, self.bad)]
        own = [need for need in own if canonicalize_name(need.name) not in ignored]
        needs = [*requirements.values(), *own, *map(Requirement, sorted(wanted))]
        resolved = self.packages.resolve(
            needs, {name: wheel for name, wheel in wheels.items() if name not in requirements}
        )
        is_removed = [name for name, wheel in replaced.items() if not wheel]
        return resolved if resolved and not resolved.keys() & is_removed else None

    def with_bounds(self, bounds: Sequence[Bound], *, may_conflict: bool = False) -> Advice | None:
        wheels = self._wheels(bounds, {bound.package for bound in bounds} if may_conflict else ())
        if not wheels:
            return None
        conflicts = (str(need) for owner, need in new_conflicts(self.packages, wheels, self.bad) if owner == PROJECT)
        return Advice(tuple(bounds), wheels, tuple(dict.fromkeys(conflicts)))

    def best(self, choices: Sequence[Sequence[Remedy]]) -> Advice | None:
        """Take one remedy from each list, the first that can be installed together.

        If the project's own requirements allow none, take the first that would do without those.
        """

        def candidates() -> Iterator[Advice | None]:
            for may_conflict in (False, True):
                for remedies in islice(product(*choices), _MOST_COMBINATIONS):
                    yield self.with_bounds(
                        [bound for remedy in remedies for bound in remedy], may_conflict=may_conflict
                    )

        return next(filter(None, candidates()), None)

"""What the search needs of the world: packages, and runs of the project's tests."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.base.model.lock import Wheel
from harness.base.model.release import ReleaseMap

from .results import SuiteResult

# A set of packages, by their names.
Wheels = Mapping[str, Wheel]
# Stands for the project, where packages are listed with what they require.
PROJECT = ""


def is_release(wheel: Wheel) -> bool:
    """Say whether a wheel comes from an index, and not from git or a path."""
    return wheel.source != "candidate"


def is_met(need: Requirement, wheels: Wheels) -> bool:
    wheel = wheels.get(canonicalize_name(need.name))
    return bool(wheel and need.specifier.contains(wheel.version, prereleases=True))


def key_of(wheels: Wheels) -> frozenset[str]:
    return frozenset(wheel.key for wheel in wheels.values())


class Packages(Protocol):
    """The package index and the resolver, for one Python."""

    def releases(self, name: str) -> ReleaseMap: ...

    def release(self, name: str, version: str) -> Wheel | None:
        """Return the wheel of a release. None if it cannot be installed."""

    def needs(self, wheels: Wheels) -> dict[str, list[Requirement]]:
        """Return what PROJECT and each package require, with the extras that the others ask of it."""

    def resolve(self, needs: Sequence[Requirement], like: Wheels) -> dict[str, Wheel] | None:
        """Meet the requirements with as many of these wheels as they allow. None if they conflict."""

    def label(self, wheel: Wheel) -> str:
        """Return a wheel's version as people are told it: with its commit, if it comes from git."""

    def changelog(self, wheel: Wheel) -> str | None:
        """Return the address that a wheel's metadata gives for its changelog."""


class Suite(Protocol):
    """The project's command. Several threads may call it at once, each for another set of packages."""

    def results(self, wheels: Wheels, tests: Collection[str] | None, runs: int) -> list[SuiteResult]:
        """Run those tests, or all, until these packages have had at least that many runs. Return them all."""

    def warnings(self, wheels: Wheels, tests: Collection[str] | None) -> list[tuple[str, str]]:
        """Run the tests once, and return each warning after the project's "file:line" that led to it."""


def new_conflicts(packages: Packages, wheels: Wheels, like: Wheels) -> list[tuple[str, Requirement]]:
    """Return each requirement that is not met, after who has it. Those that `like` does not meet are left out."""
    known = {str(need) for needs in packages.needs(like).values() for need in needs if not is_met(need, like)}
    pairs = ((name, need) for name, needs in packages.needs(wheels).items() for need in needs)
    return [(name, need) for name, need in pairs if not is_met(need, wheels) and str(need) not in known]

"""What the search needs from outside: packages, and runs of the project's tests."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.base.model.lock import Wheel
from harness.base.model.release import ReleaseMap

from .results import SuiteResult

# A set of packages: the wheel of each, by the package's normalised name.
Wheels = Mapping[str, Wheel]
# The key of the user's project, where packages are listed with their requirements.
PROJECT = ""


class Packages(Protocol):
    """The package index and the resolver, for one Python."""

    def releases(self, name: str) -> ReleaseMap:
        """Return the releases of a package, the oldest first."""

    def release(self, name: str, version: str) -> Wheel | None:
        """Return the wheel of a release, or None if it cannot be installed."""

    def needs(self, wheels: Wheels) -> dict[str, list[Requirement]]:
        """Return the requirements of PROJECT and of each package, including those of the extras that are in use."""

    def resolve(self, requirements: Sequence[Requirement], preferred: Wheels) -> dict[str, Wheel] | None:
        """Resolve requirements, keeping as many of the preferred wheels as possible. Return None on a conflict."""

    def label(self, wheel: Wheel) -> str:
        """Return a wheel's version as it is shown to the user: with its commit, if it comes from git."""

    def changelog(self, wheel: Wheel) -> str | None:
        """Return the URL of the changelog that a wheel's metadata names."""


class Suite(Protocol):
    """Runs the project's command. Several threads may call it at once, each for a different set of packages.

    `tests` narrows a run to those tests. With None, the whole command is run.
    """

    def results(self, wheels: Wheels, tests: Collection[str] | None, runs: int) -> list[SuiteResult]:
        """Return the results of at least `runs` runs. Earlier runs of the same packages and tests are reused."""

    def warnings(self, wheels: Wheels, tests: Collection[str] | None) -> list[tuple[str, str]]:
        """Run the tests once. For each warning, return the project's "file:line" that led to it, and its text."""


class Conflict(NamedTuple):
    """A requirement that a set of packages does not meet."""

    owner: str
    """The package that has the requirement, or PROJECT."""
    requirement: Requirement

    @property
    def required_package(self) -> str:
        return canonicalize_name(self.requirement.name)


def is_from_index(wheel: Wheel) -> bool:
    """Say whether a wheel is a release on a package index. The others come from git or from a path."""
    return wheel.source != "candidate"


def is_met(requirement: Requirement, wheels: Wheels) -> bool:
    """Say whether the wheels include the required package, in a version that the requirement allows."""
    wheel = wheels.get(canonicalize_name(requirement.name))
    return wheel is not None and requirement.specifier.contains(wheel.version, prereleases=True)


def key_of(wheels: Wheels) -> frozenset[str]:
    """Return a hashable key, which is the same for two sets that install the same files."""
    return frozenset(wheel.key for wheel in wheels.values())


def required_names(requirements: Iterable[Requirement]) -> set[str]:
    """Return the normalised names of the packages that these requirements ask for."""
    return {canonicalize_name(requirement.name) for requirement in requirements}


def _conflicts(packages: Packages, wheels: Wheels) -> list[Conflict]:
    conflicts = []
    for owner, requirements in packages.needs(wheels).items():
        conflicts += [Conflict(owner, requirement) for requirement in requirements if not is_met(requirement, wheels)]
    return conflicts


def new_conflicts(packages: Packages, wheels: Wheels, *, baseline: Wheels) -> list[Conflict]:
    """Return the requirements that `wheels` does not meet, except those that `baseline` does not meet either."""
    known = {str(conflict.requirement) for conflict in _conflicts(packages, baseline)}
    return [conflict for conflict in _conflicts(packages, wheels) if str(conflict.requirement) not in known]

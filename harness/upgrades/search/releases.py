"""For one package of a cause, find the release that broke the tests, and the release that fixes them."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.base.host.threads import Once
from harness.base.model.blame import Changes
from harness.base.model.lock import Wheel
from harness.base.model.upgrade import Blamed
from harness.base.progress import Progress
from harness.pipeline.search.bracket import Bracket, Mark
from harness.pipeline.search.predicate import Attempt
from harness.pipeline.search.walk import Walk, run_last_installable

from .causes import Breakage
from .interfaces import PROJECT, Conflict, Packages, Wheels, is_from_index, new_conflicts
from .mixes import Mixes
from .predicate import BreakagePredicate
from .runs import Runs

_OUTCOMES = {
    Mark.GOOD: "the tests pass",
    Mark.BAD: "a test fails",
    Mark.UNKNOWN: "the tests give no clear result",
    Mark.ABSENT: "it cannot be installed",
}
# The directions in which `Walk` searches a list of versions.
_BACKWARD = -1
_FORWARD = 1


class ReleaseSearch:
    """Searches the releases of one package of a cause.

    In each run, the other packages of the cause are upgraded. All others stay as on the good side, as far as the
    release's requirements allow.
    """

    def __init__(
        self, packages: Packages, runs: Runs, mixes: Mixes, breakage: Breakage, name: str, progress: Progress
    ) -> None:
        self.name = name
        self.breakage = breakage
        self.runs = runs
        self._packages = packages
        self._mixes = mixes
        self._progress = progress
        self._passing_mix = mixes.wheels(mixes.not_forcing(name, among=breakage.packages))
        """The cause without this package."""
        self._failing_mix = mixes.wheels(breakage.packages)
        """The whole cause."""
        self._wheels_by_version: Once[Wheels | None] = Once()
        self._predicate = BreakagePredicate(runs, breakage, self.wheels_with, on_result=self._announce)

    @property
    def has_releases(self) -> bool:
        """Whether both sides have the package from an index, so that there are releases between them to search."""
        sides = (self._mixes.good, self._mixes.bad)
        return all(self.name in side and is_from_index(side[self.name]) for side in sides)

    def _announce(self, version: str, mark: Mark) -> None:
        self._progress.notice(f"{self.name} {version}: {_OUTCOMES[mark]}.")

    def _version_in(self, wheels: Wheels | None, name: str) -> str | None:
        if not wheels or name not in wheels:
            return None
        return self._packages.label(wheels[name])

    def wheels_with(self, version: str) -> Wheels | None:
        """Return the packages to run for one release, or None if it cannot be installed."""
        return self._wheels_by_version.get(version, partial(self._choose_wheels, version))

    def _choose_wheels(self, version: str) -> Wheels | None:
        for mix in (self._failing_mix, self._passing_mix):
            if self._version_in(mix, self.name) == version:
                return mix
        wheel = self._packages.release(self.name, version)
        if not wheel:
            return None
        # Any other upgrade could break the tests too, so a package is upgraded only to settle a conflict.
        preferred = {**self._passing_mix, self.name: wheel}
        wheels = dict(preferred)
        while True:
            conflicts = new_conflicts(self._packages, wheels, baseline=self._passing_mix)
            conflicts = [conflict for conflict in conflicts if conflict.owner != PROJECT]
            if not conflicts:
                return wheels
            name = self._next_to_upgrade(wheels, conflicts)
            if name is None:
                break
            wheels[name] = self._failing_mix[name]
        requirements = [Requirement(f"{self.name}=={version}"), *(Requirement(name) for name in wheels)]
        return self._packages.resolve(requirements, preferred)

    def _next_to_upgrade(self, wheels: Wheels, conflicts: Sequence[Conflict]) -> str | None:
        """Choose a package whose upgrade may settle a conflict: one that is required, or else one that requires."""
        required = sorted(conflict.required_package for conflict in conflicts)
        owners = sorted(conflict.owner for conflict in conflicts)
        for name in required + owners:
            can_be_upgraded = name in self._failing_mix and wheels.get(name) != self._failing_mix[name]
            if can_be_upgraded and name != self.name:
                return name
        return None

    def describe_sides(self, name: str) -> Blamed:
        """Describe a package only by its versions on the two sides. Nothing is run."""
        good = self._version_in(self._mixes.good, name)
        bad = self._version_in(self._mixes.bad, name)
        return Blamed(package=name, good=good, bad=bad)

    def run(self) -> Blamed:
        """Search the releases, and describe the package by its last good one, its first bad one, and its fix."""
        blamed = self.describe_sides(self.name)
        good = blamed.good
        bad = blamed.bad
        if good and bad and self.has_releases:
            return self._search_between(blamed, good=good, bad=bad)
        return replace(blamed, last_good=good, first_bad=bad)

    def _search_between(self, blamed: Blamed, *, good: str, bad: str) -> Blamed:
        if Version(good) == Version(bad):
            # The two sides have different files of one release.
            return replace(blamed, last_good=good, first_bad=bad)
        versions = self._versions_to_search(good=good, bad=bad)
        start = versions.index(bad)
        self._predicate.test([Attempt(good, 1), Attempt(bad, 1)])
        brackets = Walk(self._predicate, versions).search_and_confirm(start, [_BACKWARD, _FORWARD])
        if not brackets:
            # The bad side's release did not fail again, so only the two sides are known.
            brackets = [Bracket(start, None), Bracket(start, None)]
        earlier, later = brackets
        last_good = earlier.good or 0
        blamed = replace(
            blamed,
            last_good=versions[last_good],
            first_bad=versions[earlier.bad],
            undecided=tuple(versions[last_good + 1 : earlier.bad]),
            changelog=self._packages.changelog(self._mixes.bad[self.name]),
        )
        is_downgrade = Version(good) > Version(bad)
        if is_downgrade:
            return blamed
        if later.good is None:
            return replace(blamed, newest_bad=versions[later.bad])
        fixed_in = versions[later.good]
        return replace(
            blamed,
            fixed_in=fixed_in,
            cure_moves=self._changes_required_by(fixed_in),
            broken_again_in=self._find_regression(versions[later.good :]),
        )

    def _versions_to_search(self, *, good: str, bad: str) -> list[str]:
        """List the releases from the good one to the bad one. Unless that is a downgrade, the later ones follow."""
        releases = self._packages.releases(self.name)
        finals = [version for version in releases if not version.is_prerelease]
        low, high = sorted([Version(good), Version(bad)])
        between = [str(version) for version in finals if low < version < high]
        if Version(good) > Version(bad):
            return [good, *reversed(between), bad]
        later = [str(version) for version in finals if version > high and not releases[version].yanked]
        return [good, *between, bad, *later]

    def _changes_required_by(self, version: str) -> Changes:
        """Return the other packages that a release needs in a version which neither side has."""
        wheels = self.wheels_with(version) or {}
        others = (wheels.keys() & self._mixes.bad.keys()) - {self.name}
        changes = {}
        for name in sorted(others):
            sides = self.describe_sides(name)
            required = self._version_in(wheels, name)
            if required not in (sides.good, sides.bad):
                changes[name] = (sides.bad, required)
        return changes

    def _find_regression(self, since_the_fix: Sequence[str]) -> str | None:
        """Run the newest release. If a release after the fix breaks the tests again, return the first that does."""
        run_last_installable(self._predicate, [since_the_fix])
        walk = Walk(self._predicate, since_the_fix)
        if Mark.BAD not in walk.marks:
            return None
        brackets = walk.search_and_confirm(walk.marks.index(Mark.BAD), [_BACKWARD])
        if not brackets:
            return None
        return since_the_fix[brackets[0].bad]

    def describe_companion(self, name: str, lead: Blamed) -> Blamed:
        """Describe a package that is inseparable from this one, by the versions that go with this one's boundaries.

        `lead` is what `run` returned.
        """

        def version_beside(lead_version: str | None) -> str | None:
            if not lead_version or not self.has_releases:
                return None
            return self._version_in(self.wheels_with(lead_version), name)

        blamed = self.describe_sides(name)
        return replace(
            blamed,
            last_good=version_beside(lead.last_good) or blamed.good,
            first_bad=version_beside(lead.first_bad) or blamed.bad,
            fixed_in=version_beside(lead.fixed_in),
        )

    def wheels_at_release_date(self, blamed: Blamed) -> Wheels | None:
        """Return the first bad release, with the dependencies that it brought along as they were at its release date.

        The release may have worked with those, and only a later release of one of them broke it.
        Return None if no dependency can be replaced with an older release.
        """
        if not (self.has_releases and blamed.last_good and blamed.first_bad):
            return None
        before = self.wheels_with(blamed.last_good) or {}
        after = self.wheels_with(blamed.first_bad) or {}
        release = self._packages.releases(self.name).get(Version(blamed.first_bad))
        release_date = release.published if release else None
        wheels = dict(after)
        for name, wheel in after.items():
            if name == self.name or before.get(name) == wheel or not is_from_index(wheel):
                continue
            older = self._older_release(name, wheels, release_date)
            if older and not new_conflicts(self._packages, {**wheels, name: older}, baseline=after):
                wheels[name] = older
        if wheels == after:
            return None
        return wheels

    def _older_release(self, name: str, wheels: Wheels, date: datetime | None) -> Wheel | None:
        """Return an older release of a package that the others allow: the newest at that date, or else the oldest."""
        specifiers = []
        for requirements in self._packages.needs(wheels).values():
            specifiers += [line.specifier for line in requirements if canonicalize_name(line.name) == name]
        current = Version(wheels[name].version)
        allowed = []
        published_by_then = []
        for version, release in self._packages.releases(name).items():
            is_usable = version < current and not version.is_prerelease and not release.yanked
            if not is_usable or not all(version in specifier for specifier in specifiers):
                continue
            allowed.append(version)
            if not date or not release.published or release.published <= date:
                published_by_then.append(version)
        if published_by_then:
            return self._packages.release(name, str(published_by_then[-1]))
        if allowed:
            return self._packages.release(name, str(allowed[0]))
        return None

"""For one package of a cause: the release that broke the tests, and the one that fixes them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.base.host.threads import Once, in_background
from harness.base.model.blame import Changes
from harness.base.model.lock import Wheel
from harness.base.model.upgrade import Blamed
from harness.base.progress import Progress
from harness.pipeline.search.bracket import Bracket, Mark
from harness.pipeline.search.predicate import Attempt, Tally
from harness.pipeline.search.walk import Walk, run_the_newest

from .causes import Breakage
from .interfaces import PROJECT, Packages, Wheels, is_release, new_conflicts
from .mixes import Mixes
from .results import SuiteResult
from .runs import Runs

_ENDINGS = {
    Mark.GOOD: "passes",
    Mark.BAD: "breaks it",
    Mark.UNKNOWN: "gives no answer",
    Mark.ABSENT: "cannot be installed",
}


@dataclass
class TestsPredicate:
    """Whether a release or a commit breaks the tests of a cause. Any failure counts, whatever its error."""

    all_runs: Runs
    breakage: Breakage
    wheels_with: Callable[[str], Wheels | None]
    on_result: Callable[[str, Mark], None] = lambda point, mark: None
    _tallies: dict[str, Tally] = field(default_factory=dict)

    @property
    def runs(self) -> int:
        return self.all_runs.usual_runs

    @property
    def confirming_runs(self) -> int:
        return self.all_runs.usual_runs

    def _fails(self, result: SuiteResult) -> bool:
        failures = filter(None, map(result.failure, self.breakage.failures))
        return any(not self.all_runs.why_no_package(failure) for failure in failures)

    def _tally(self, attempt: Attempt[str]) -> Tally:
        wheels = self.wheels_with(attempt.point)
        if not wheels:
            return Tally(Mark.ABSENT, cannot_be_installed=True)
        (results,) = self.all_runs.each([wheels], self.breakage.selection, attempt.runs)
        if failures := sum(map(self._fails, results)):
            return Tally(Mark.BAD, failures, len(results))
        all_pass = all(result.passed.issuperset(self.breakage.failures) for result in results)
        return Tally(Mark.GOOD if all_pass else Mark.UNKNOWN, 0, len(results))

    def known(self, point: str) -> Tally | None:
        return self._tallies.get(point)

    def test(self, attempts: Sequence[Attempt[str]]) -> list[Tally | None]:
        started = [in_background(partial(self._tally, attempt)) for attempt in attempts]
        for attempt, future in zip(attempts, started, strict=True):
            before = self.known(attempt.point)
            tally = self._tallies[attempt.point] = future.result()
            if not before or before.mark is not tally.mark:
                self.on_result(attempt.point, tally.mark)
        return [self.known(attempt.point) for attempt in attempts]


class ReleaseSearch:
    """Searches one package's releases, with the rest of its cause upgraded and all else as on the good side."""

    def __init__(
        self, packages: Packages, runs: Runs, mixes: Mixes, breakage: Breakage, name: str, progress: Progress
    ) -> None:
        self._packages = packages
        self._mixes = mixes
        self.name = name
        self.breakage = breakage
        self.runs = runs
        self._without = mixes.wheels([other for other in breakage.packages if name not in mixes.forced_by([other])])
        self._with = mixes.wheels(breakage.packages)
        self._sets: Once[Wheels | None] = Once()
        self._predicate = TestsPredicate(
            runs, breakage, self.wheels, lambda version, mark: progress.notice(f"{name} {version} {_ENDINGS[mark]}.")
        )

    @property
    def has_releases(self) -> bool:
        """Whether both sides have a release of the index, so that there is a line of releases to search."""
        ends = (side.get(self.name) for side in (self._mixes.good, self._mixes.bad))
        return all(wheel and is_release(wheel) for wheel in ends)

    def _label(self, wheels: Wheels | None, name: str) -> str | None:
        return self._packages.label(wheels[name]) if wheels and name in wheels else None

    def _around(self, version: str) -> Wheels | None:
        for known in (self._with, self._without):
            if self._label(known, self.name) == version:
                return known
        wheel = self._packages.release(self.name, version)
        if not wheel:
            return None
        # Each other package that is upgraded could break the tests too, so only those are that must be.
        wheels = {**self._without, self.name: wheel}
        while conflicts := [
            pair for pair in new_conflicts(self._packages, wheels, self._without) if pair[0] != PROJECT
        ]:
            names = {name for owner, need in conflicts for name in (canonicalize_name(need.name), owner)} - {self.name}
            required = {canonicalize_name(need.name) for _, need in conflicts}
            movable = sorted(name for name in names & self._with.keys() if wheels.get(name) != self._with[name])
            if not movable:
                wanted = [Requirement(f"{self.name}=={version}"), *(Requirement(name) for name in wheels)]
                return self._packages.resolve(wanted, {**self._without, self.name: wheel})
            name = max(movable, key=required.__contains__)
            wheels[name] = self._with[name]
        return wheels

    def wheels(self, version: str) -> Wheels | None:
        """Return the packages with that release among them. None if it cannot be installed."""
        return self._sets.get(version, partial(self._around, version))

    def unsearched(self, name: str) -> Blamed:
        """Describe a package by its two sides alone."""
        return Blamed(package=name, good=self._label(self._mixes.good, name), bad=self._label(self._mixes.bad, name))

    def _moved_by(self, version: str) -> Changes:
        """Return the other packages that a release needs in a version which neither side has."""
        wheels = self.wheels(version) or {}
        moved = {}
        for name in sorted(wheels.keys() & self._mixes.bad.keys() - {self.name}):
            good, bad, needed = (self._label(side, name) for side in (self._mixes.good, self._mixes.bad, wheels))
            if needed not in (good, bad):
                moved[name] = bad, needed
        return moved

    def _line(self, good: str, bad: str) -> list[str]:
        """List the releases from the good one to the bad one and, after an upgrade, those that came later."""
        releases = self._packages.releases(self.name)
        finals = [version for version in releases if not version.is_prerelease]
        low, high = sorted(map(Version, (good, bad)))
        between = [str(version) for version in finals if low < version < high]
        if Version(good) > Version(bad):
            return [good, *reversed(between), bad]
        return [
            good,
            *between,
            bad,
            *(str(version) for version in finals if version > high and not releases[version].yanked),
        ]

    def _with_its_fix(self, blamed: Blamed, line: Sequence[str], later: Bracket) -> Blamed:
        if later.good is None:
            return replace(blamed, newest_bad=line[later.bad])
        fixed_in = line[later.good]
        blamed = replace(blamed, fixed_in=fixed_in, cure_moves=self._moved_by(fixed_in))
        rest = line[later.good :]
        run_the_newest(self._predicate, [rest])
        walk = Walk(self._predicate, rest)
        failing = [position for position, mark in enumerate(walk.marks) if mark is Mark.BAD]
        again = walk.confirmed(failing[0], [-1]) if failing else None
        return replace(blamed, broken_again_in=rest[again[0].bad]) if again else blamed

    def blamed(self) -> Blamed:
        """Search the releases, and describe the package by what they do."""
        blamed = self.unsearched(self.name)
        good, bad = blamed.good, blamed.bad
        if not (good and bad and self.has_releases) or Version(good) == Version(bad):
            return replace(blamed, last_good=good, first_bad=bad)
        line = self._line(good, bad)
        start = line.index(bad)
        self._predicate.test([Attempt(good, 1), Attempt(bad, 1)])
        earlier, later = Walk(self._predicate, line).confirmed(start, [-1, 1]) or (Bracket(start, None),) * 2
        last_good = earlier.good or 0
        blamed = replace(
            blamed,
            last_good=line[last_good],
            first_bad=line[earlier.bad],
            undecided=tuple(line[last_good + 1 : earlier.bad]),
            changelog=self._packages.changelog(self._mixes.bad[self.name]),
        )
        return blamed if Version(good) > Version(bad) else self._with_its_fix(blamed, line, later)

    def _as_of(self, day: datetime | None, name: str, wheels: Wheels) -> Wheel | None:
        """Return an older release of a package that the others allow: the newest on that day, or else the oldest."""
        needs = (need for own in self._packages.needs(wheels).values() for need in own)
        bounds = [need.specifier for need in needs if canonicalize_name(need.name) == name]
        releases = self._packages.releases(name)
        older = [version for version in releases if version < Version(wheels[name].version)]
        usable = [version for version in older if not (version.is_prerelease or releases[version].yanked)]
        allowed = [version for version in usable if all(version in bound for bound in bounds)]
        by_then = [version for version in allowed if not day or (releases[version].published or day) <= day]
        chosen = by_then[-1:] or allowed[:1]
        return self._packages.release(name, str(chosen[0])) if chosen else None

    def with_dependencies_of_its_date(self, blamed: Blamed) -> Wheels | None:
        """Return the first bad release's packages, with those that it brought along as they were at its release date.

        It may have been fine with these, and broken only by a later release of one. None if none can go back.
        """
        if not (self.has_releases and blamed.last_good and blamed.first_bad):
            return None
        before = self.wheels(blamed.last_good) or {}
        after = self.wheels(blamed.first_bad) or {}
        release = self._packages.releases(self.name).get(Version(blamed.first_bad))
        day = release.published if release else None
        wheels = dict(after)
        for name, wheel in after.items():
            if name == self.name or before.get(name) == wheel or not is_release(wheel):
                continue
            earlier = self._as_of(day, name, wheels)
            if earlier and not new_conflicts(self._packages, {**wheels, name: earlier}, after):
                wheels[name] = earlier
        return wheels if wheels != after else None

    def companion(self, name: str, lead: Blamed) -> Blamed:
        """Describe a package that can only move together with this one, by its versions at this one's boundaries."""
        blamed = self.unsearched(name)
        ends = (lead.last_good, lead.first_bad, lead.fixed_in)
        last_good, first_bad, fixed_in = (
            self._label(self.wheels(version), name) if version and self.has_releases else None for version in ends
        )
        return replace(blamed, last_good=last_good or blamed.good, first_bad=first_bad or blamed.bad, fixed_in=fixed_in)

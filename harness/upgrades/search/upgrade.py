"""The whole search: find a cause, find its releases, run the advice, and go on from there until the tests pass."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name

from harness.base.model.upgrade import Blamed, Cause, Fix
from harness.base.progress import Progress
from harness.base.text import count, listed

from . import migration
from .advice import Advice, Adviser, Remedy, as_before, release_bounds
from .causes import Breakage, CauseSearch
from .interfaces import PROJECT, Packages, Wheels
from .mixes import Mixes
from .releases import ReleaseSearch
from .results import COMMAND, Failure
from .runs import Runs

_MOST_ROUNDS = 20
# About how many releases are run for one package.
_USUAL_RELEASES = 6


@dataclass
class Finding:
    """One breakage, with what is known of its packages so far."""

    cause: Cause
    searches: list[ReleaseSearch]
    is_on_the_bad_side: bool
    """False for a release that only the advice would have brought."""
    remedies: list[Remedy] = field(default_factory=list)


def _duration(seconds: float) -> str:
    return f"{math.ceil(seconds)} s" if seconds < 120 else f"{seconds / 60:.0f} min"


@dataclass
class UpgradeSearch:
    """What it has found stays in its fields, so that a search which is stopped can still be reported."""

    packages: Packages
    runs: Runs
    causes: CauseSearch
    adviser: Adviser
    files: Mapping[str, bytes]
    """The project's own."""
    progress: Progress
    findings: list[Finding] = field(default_factory=list)
    advice: Advice | None = None
    failing: dict[str, Failure] = field(default_factory=dict)
    """The tests that pass on the good side, and still fail with the advice."""
    is_verified: bool = False
    """Whether the whole command was run with the advice, and no such test failed."""

    def _searchable(self) -> dict[str, Failure]:
        pairs = self.failing.items()
        return {
            test: failure
            for test, failure in pairs
            if test not in self.runs.flaky and not self.runs.why_no_package(failure)
        }

    def _say_how_long(self, upgraded: int) -> None:
        good = self.runs.good
        broken = self._searchable()
        others = sum(seconds for test, seconds in good.durations.items() if test not in broken)
        narrowed = max(good.seconds - others, 0.5) if self.runs.selection(broken) else good.seconds
        short_runs = math.ceil(math.log2(upgraded + 1)) + _USUAL_RELEASES + 4 * self.runs.usual_runs
        total = short_runs * narrowed / min(self.causes.width, 2) + 2 * good.seconds
        self.progress.notice(
            f"The upgrade breaks {count(len(broken), 'test')}. The command takes {_duration(good.seconds)}, "
            f"so expect about {_duration(total)} for each cause, and the downloads. --budget sets a limit."
        )

    def _lead(self, mixes: Mixes, name: str) -> list[str]:
        """List the packages that move only together with this one. First comes the one that requires the others."""
        together = [name, *mixes.inseparable_from(name)]
        needs = self.packages.needs(mixes.bad)
        required = {canonicalize_name(need.name) for other in together for need in needs.get(other, ())}
        return sorted(together, key=lambda other: (other in required, not (other in mixes.good and other in mixes.bad)))

    def _remedies(self, mixes: Mixes, blamed: list[Blamed], searches: list[ReleaseSearch]) -> list[Remedy]:
        """List the ways to avoid a cause, the best first: a later fix, holding a package back, and the good side."""
        fixes: list[Remedy] = []
        holds: list[Remedy] = []
        last_resorts: list[Remedy] = []
        needs = self.packages.needs(mixes.bad)
        for package, search in zip(blamed, searches, strict=True):
            name = package.package
            if search.has_releases:
                to_the_fix, held_back = release_bounds(package)
                fixes += [(bound,) for bound in to_the_fix]
                holds += [(bound,) for bound in held_back]
            # A package that is new goes away with the upgrades that brought it.
            owners = [
                owner for owner, own in needs.items() if any(canonicalize_name(need.name) == name for need in own)
            ]
            bringing = [owner for owner in owners if owner != PROJECT and name not in mixes.good]
            last_resorts.append(tuple(as_before(other, mixes.good, self.packages) for other in (*bringing, name)))
        return [*fixes, *holds, *last_resorts]

    def _with_migration_help(self, cause: Cause, search: ReleaseSearch) -> Cause:
        """Add what the first bad release does differently from the bad side, and the last good release's warning."""
        blamed = cause.packages[0]
        breakage = search.breakage
        failure = next(iter(breakage.failures.values()))
        if not (search.has_releases and blamed.last_good and blamed.first_bad):
            return cause
        first = self.runs.once(search.wheels(blamed.first_bad) or {}, breakage.selection)
        broken_at_first = tuple(filter(first.failure, breakage.failures))
        at_first = next(filter(None, map(first.failure, broken_at_first)), failure)
        warnings = self.runs.suite.warnings(search.wheels(blamed.last_good) or {}, breakage.selection)
        return replace(
            cause,
            first_tests=broken_at_first if len(broken_at_first) < len(cause.tests) else (),
            first_error=None if at_first.is_like(failure) else at_first.error,
            warning=migration.deprecation(warnings, cause.place, failure),
        )

    def _among_its_dependencies(self, search: ReleaseSearch, blamed: Blamed) -> tuple[Mixes, Breakage] | None:
        """If the first bad release passes with the dependencies of its release date, find the cause among those."""
        failures = search.breakage.failures
        passing = search.with_dependencies_of_its_date(blamed)
        if not passing or not self.runs.once(passing, search.breakage.selection).passed.issuperset(failures):
            return None
        self.progress.notice(f"{blamed.package} {blamed.first_bad} passes with older releases of what it requires.")
        failing = search.wheels(str(blamed.first_bad)) or {}
        result = self.runs.once(failing, search.breakage.selection)
        mixes = Mixes(passing, failing, self.packages.needs(passing), self.packages.needs(failing))
        breakage = self.causes.find(mixes, {test: failure for test in failures if (failure := result.failure(test))})
        # Only a release that the user has can be named as the cause.
        is_theirs = breakage and all(failing.get(name) == self.adviser.bad.get(name) for name in breakage.packages)
        return (mixes, breakage) if breakage and is_theirs else None

    def _investigate(self, mixes: Mixes, breakage: Breakage) -> None:
        """Note a breakage at once, and then search the releases of its packages."""
        groups = [self._lead(mixes, name) for name in breakage.packages]
        searches = [
            ReleaseSearch(self.packages, self.runs, mixes, breakage, names[0], self.progress) for names in groups
        ]
        names = [name for together in groups for name in together]
        failure = next(iter(breakage.failures.values()))
        place, code = migration.own_line(failure, self.files) or (None, None)
        along = (searches[0].unsearched(name) for name in sorted(mixes.forced_by(names) - set(names)))
        cause = Cause(
            packages=tuple(map(searches[0].unsearched, names)),
            tests=tuple(breakage.failures),
            error=failure.error,
            place=place,
            code=code,
            along={other.package: (other.good, other.bad) for other in along},
        )
        by_advice = [name for name in names if mixes.bad.get(name) != self.adviser.bad.get(name)]
        finding = Finding(cause, searches, is_on_the_bad_side=not by_advice)
        self.findings.append(finding)
        leads = [search.blamed() for search in searches]
        if inner := self._among_its_dependencies(searches[0], leads[0]):
            self.findings.pop()
            self._investigate(*inner)
            return
        blamed = []
        for search, lead, together in zip(searches, leads, groups, strict=True):
            blamed += [lead, *(search.companion(name, lead) for name in together[1:])]
        finding.cause = replace(cause, packages=tuple(blamed))
        # Where our own advice broke a test, it is the advice that gives way, and not the user's other upgrades.
        ours = [number for number, together in enumerate(groups) if not by_advice or set(together) & set(by_advice)]
        finding.remedies = self._remedies(
            mixes, [leads[number] for number in ours], [searches[number] for number in ours]
        )
        if finding.is_on_the_bad_side:
            finding.cause = self._with_migration_help(finding.cause, searches[0])

    def _still_failing(self, wheels: Wheels, suspected: frozenset[str]) -> dict[str, Failure]:
        """Return the tests that pass on the good side and fail here. The suspected ones are run first."""
        runs = self.runs
        suspected -= runs.flaky
        selection = runs.selection(suspected) if suspected else None
        if selection:
            good, narrowed = (results[0] for results in runs.each([runs.good_wheels, wheels], selection))
            failures = {test: narrowed.failure(test) for test in sorted(selection & good.passed)}
            if failing := {test: failure for test, failure in failures.items() if failure}:
                return failing
        result = runs.once(wheels, None)
        failing = runs.broken_in(result)
        # A test that was broken must pass, and not merely be skipped or never get its turn.
        must_pass = suspected if result.is_complete else runs.good.passed_tests - runs.flaky
        ending = result.failed.get(COMMAND) or Failure(error="it was not run")
        return failing or dict.fromkeys(sorted(must_pass - result.passed), ending)

    def _suspected(self) -> frozenset[str]:
        return frozenset(test for finding in self.findings for test in finding.cause.tests)

    def _drop_needless_bounds(self) -> None:
        """Let each package go that need not be held once the others are. It broke only a mix, and is then no cause."""
        assert self.advice
        for name in dict.fromkeys(bound.package for bound in self.advice.bounds):
            rest = [bound for bound in self.advice.bounds if bound.package != name]
            lighter = self.adviser.with_bounds(rest, may_conflict=bool(self.advice.conflicts)) if rest else None
            if not lighter:
                continue
            self.progress.notice(f"Trying the advice without its bound on {name}.")
            if not self._still_failing(lighter.wheels, self._suspected()):
                self.advice = lighter
        wheels = self.advice.wheels

        def is_avoided(finding: Finding) -> bool:
            return any(
                wheels.get(blamed.package) != self.adviser.bad.get(blamed.package) for blamed in finding.cause.packages
            )

        # If none is avoided, what mended the tests is unknown, and the confirmed causes stand.
        avoided = list(filter(is_avoided, self.findings))
        if any(finding.is_on_the_bad_side for finding in avoided):
            self.findings = avoided

    def run(self) -> None:
        good = self.adviser.good
        wheels = self.adviser.bad
        self.failing = self.runs.broken_in(self.runs.bad)
        for _ in range(_MOST_ROUNDS):
            mixes = Mixes(good, wheels, self.packages.needs(good), self.packages.needs(wheels))
            if not self._searchable() or not mixes.moved:
                break
            if not self.findings:
                self._say_how_long(len(mixes.moved))
            breakage = self.causes.find(mixes, self._searchable())
            if breakage:
                self._investigate(mixes, breakage)
                advice = self.adviser.best([finding.remedies for finding in self.findings])
                if not advice or advice.wheels == wheels:
                    return
                self.advice = advice
                suspected = self._suspected() | self.failing.keys()
                self.failing = {}
                wheels = advice.wheels
                self.progress.notice(
                    f"Running the tests with {listed([*advice.requirements.values(), *advice.restored])}."
                )
            elif self.advice and not self._searchable():
                # The tests that failed with the advice were flaky.
                suspected = self._suspected()
            else:
                return
            self.failing = self._still_failing(wheels, suspected)
        self.is_verified = bool(self.advice) and not self.failing
        if self.is_verified:
            self._drop_needless_bounds()

    def found_causes(self) -> list[Cause]:
        """Return the causes among the user's own packages, each with the requirement that the advice has for it."""
        requirements = self.advice.requirements if self.advice else {}

        def completed(blamed: Blamed) -> Blamed:
            good = self.adviser.good.get(blamed.package)
            return replace(
                blamed, good=self.packages.label(good) if good else None, requirement=requirements.get(blamed.package)
            )

        causes = []
        for finding in self.findings:
            tests = tuple(test for test in finding.cause.tests if test not in self.runs.flaky_before)
            if finding.is_on_the_bad_side and tests:
                causes.append(
                    replace(finding.cause, packages=tuple(map(completed, finding.cause.packages)), tests=tests)
                )
        return causes

    def fix(self) -> Fix | None:
        """Describe the advice as far as it has got. Its command is left to the caller, who knows the project's tool."""
        advice = self.advice
        if not advice:
            return None
        pins = {name: self.packages.label(wheel) for name, wheel in sorted(advice.wheels.items())}
        before = {name: self.packages.label(wheel) for name, wheel in self.adviser.bad.items()}
        names = sorted(before.keys() | pins.keys())
        return Fix(
            requirements=tuple(advice.requirements.values()),
            restored=tuple(advice.restored),
            pins=pins,
            changes={name: (before.get(name), pins.get(name)) for name in names if before.get(name) != pins.get(name)},
            verified=self.is_verified and not advice.conflicts,
            passed=len(self.runs.once(advice.wheels, None).passed_tests) if self.is_verified else 0,
            failing=tuple(test for test in self.failing if test not in self.runs.flaky),
            conflicts=advice.conflicts,
            avoids=tuple(finding.cause for finding in self.findings if not finding.is_on_the_bad_side),
        )

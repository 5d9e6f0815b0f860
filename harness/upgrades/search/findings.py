"""Investigate a confirmed cause: the releases behind it, the ways to avoid it, and hints for adapting to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.base.model.upgrade import Blamed, Cause
from harness.base.progress import Progress

from . import migration
from .advice import AdviceOption, bound_to_good_side, release_bounds
from .causes import Breakage, CauseSearch
from .interfaces import PROJECT, Packages, Wheels, required_names
from .mixes import Mixes, mixes_between
from .releases import ReleaseSearch
from .runs import Runs


@dataclass
class Finding:
    """One cause, with what is known of its packages so far."""

    cause: Cause
    searches: list[ReleaseSearch]
    is_on_the_bad_side: bool
    """False if the user does not have the failing release, and only our own advice would have installed it."""
    options: list[AdviceOption] = field(default_factory=list)
    """The ways to avoid the cause, the best first."""


@dataclass(frozen=True)
class _InseparableGroup:
    """Packages that can only be upgraded together. Most groups have a single package."""

    search: ReleaseSearch
    """The search among the releases of the lead package, such as pydantic."""
    companions: Sequence[str]
    """The packages whose versions follow from the lead's version, such as pydantic-core."""

    @property
    def names(self) -> list[str]:
        return [self.search.name, *self.companions]


@dataclass(frozen=True, kw_only=True)
class Investigator:
    """Turns each confirmed cause into a `Finding`."""

    packages: Packages
    runs: Runs
    causes: CauseSearch
    bad_side: Wheels
    """The user's own bad side, without any advice."""
    files: Mapping[str, bytes]
    """The project's files."""
    progress: Progress
    findings: list[Finding]
    """A finding is added here before its releases are searched, so that a stopped search can still report it."""

    def investigate(self, mixes: Mixes, breakage: Breakage) -> None:
        """Add a finding for a cause, and fill it in by searching the releases of its packages."""
        groups = [self._group_of(name, mixes, breakage) for name in breakage.packages]
        searches = [group.search for group in groups]
        names = [name for group in groups for name in group.names]
        from_advice = {name for name in names if not self._user_has(name, mixes.bad)}
        finding = Finding(self._describe(names, mixes, searches[0]), searches, is_on_the_bad_side=not from_advice)
        self.findings.append(finding)

        leads = [search.run() for search in searches]
        in_a_dependency = self._find_cause_in_dependencies(searches[0], leads[0])
        if in_a_dependency:
            self.findings.pop()
            self.investigate(*in_a_dependency)
            return

        blamed = []
        to_bound = []
        for group, lead in zip(groups, leads, strict=True):
            blamed.append(lead)
            blamed += [group.search.describe_companion(name, lead) for name in group.companions]
            # If our own advice broke a test, we change that advice, and leave the user's other upgrades alone.
            if not from_advice or from_advice.intersection(group.names):
                to_bound.append((group.search, lead))
        finding.cause = replace(finding.cause, packages=tuple(blamed))
        finding.options = self._advice_options(mixes, to_bound)
        if finding.is_on_the_bad_side:
            finding.cause = self._with_migration_hints(finding.cause, searches[0])

    def _user_has(self, name: str, wheels: Wheels) -> bool:
        """Say whether a package is the same in these wheels as on the user's bad side."""
        return wheels.get(name) == self.bad_side.get(name)

    def _group_of(self, name: str, mixes: Mixes, breakage: Breakage) -> _InseparableGroup:
        """Group a package with those that are inseparable from it. The one that requires the others is the lead."""
        members = [name, *mixes.inseparable_from(name)]
        requirements = self.packages.needs(mixes.bad)
        required: set[str] = set()
        for member in members:
            required |= required_names(requirements.get(member, ()))

        def rank(member: str) -> tuple[bool, bool]:
            is_added_or_removed = member not in mixes.good or member not in mixes.bad
            return member in required, is_added_or_removed

        lead, *companions = sorted(members, key=rank)
        search = ReleaseSearch(self.packages, self.runs, mixes, breakage, lead, self.progress)
        return _InseparableGroup(search, companions)

    def _describe(self, names: Sequence[str], mixes: Mixes, search: ReleaseSearch) -> Cause:
        """Describe a cause by what is known before any of its releases is run."""
        failure = search.breakage.first_failure
        place, code = migration.failing_project_line(failure, self.files) or (None, None)
        forced = [search.describe_sides(name) for name in sorted(mixes.forced_by(names) - set(names))]
        return Cause(
            packages=tuple(search.describe_sides(name) for name in names),
            tests=tuple(search.breakage.failures),
            error=failure.error,
            place=place,
            code=code,
            along={other.package: (other.good, other.bad) for other in forced},
        )

    def _find_cause_in_dependencies(self, search: ReleaseSearch, blamed: Blamed) -> tuple[Mixes, Breakage] | None:
        """If the first bad release passes with the dependencies of its release date, find the cause among those."""
        breakage = search.breakage
        passing = search.wheels_at_release_date(blamed)
        if not passing:
            return None
        if not self.runs.run_once(passing, breakage.selection).passed.issuperset(breakage.failures):
            return None
        self.progress.notice(f"{blamed.package} {blamed.first_bad} passes with older releases of its dependencies.")
        failing = search.wheels_with(str(blamed.first_bad)) or {}
        failures = self.runs.run_once(failing, breakage.selection).failures_among(breakage.failures)
        mixes = mixes_between(self.packages, good=passing, bad=failing)
        inner = self.causes.find(mixes, failures)
        # Only a release that the user has can be named as the cause.
        if inner and all(self._user_has(name, failing) for name in inner.packages):
            return mixes, inner
        return None

    def _advice_options(self, mixes: Mixes, searched: Sequence[tuple[ReleaseSearch, Blamed]]) -> list[AdviceOption]:
        """List the ways to avoid a cause, the best first: upgrade to a fix, hold back, or restore the good side."""
        upgrades: list[AdviceOption] = []
        holds: list[AdviceOption] = []
        restores: list[AdviceOption] = []
        for search, blamed in searched:
            if search.has_releases:
                bounds = release_bounds(blamed)
                if bounds.upgrade:
                    upgrades.append((bounds.upgrade,))
                if bounds.hold_back:
                    holds.append((bounds.hold_back,))
            restores.append(self._restoring_option(blamed.package, mixes))
        return upgrades + holds + restores

    def _restoring_option(self, name: str, mixes: Mixes) -> AdviceOption:
        """Return the bounds that put a package back as on the good side."""
        dependants = []
        # A new package can only be removed if the upgrades that brought it are undone too.
        if name not in mixes.good:
            for owner, requirements in self.packages.needs(mixes.bad).items():
                if owner != PROJECT and name in required_names(requirements):
                    dependants.append(owner)
        return tuple(bound_to_good_side(other, mixes.good, self.packages) for other in [*dependants, name])

    def _with_migration_hints(self, cause: Cause, search: ReleaseSearch) -> Cause:
        """Add how the first bad release differs from the bad side, and the last good release's deprecation warning."""
        blamed = cause.packages[0]
        if not (search.has_releases and blamed.last_good and blamed.first_bad):
            return cause
        breakage = search.breakage
        first_bad_result = self.runs.run_once(search.wheels_with(blamed.first_bad) or {}, breakage.selection)
        first_failures = first_bad_result.failures_among(breakage.failures)
        if len(first_failures) < len(cause.tests):
            cause = replace(cause, first_tests=tuple(first_failures))
        first_failure = next(iter(first_failures.values()), breakage.first_failure)
        if not first_failure.is_like(breakage.first_failure):
            cause = replace(cause, first_error=first_failure.error)
        warnings = self.runs.suite.warnings(search.wheels_with(blamed.last_good) or {}, breakage.selection)
        return replace(cause, warning=migration.deprecation_warning(warnings, cause.place, breakage.first_failure))

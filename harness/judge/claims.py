"""What a record's cells support: where a bug came and went. `claims` decides that for every command."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from packaging.version import Version

from ..model.cell import Cell
from ..model.commits import CommitSearch, Turn
from ..model.record import Blame, Entry, Record
from ..model.verdict import AFFECTED, CANNOT_BE_INSTALLED, Verdict
from .counts import runs_to_rule_out


class Doubt(Enum):
    """Why a boundary is not called the subject's fix, or its fault."""

    YANKED = auto()
    """The clean release is yanked."""
    OLDER = auto()
    """The clean release came out before the affected one."""
    CRASH_AT_EXIT = auto()
    DEPENDENCY = auto()
    UNEXPLAINED = auto()
    """The dependencies differ too, and no experiment has cleared them."""


@dataclass(frozen=True)
class Boundary:
    good: Entry
    bad: Entry
    exact: bool
    """Whether the two releases are neighbours."""
    blame: Blame | None = None
    doubt: Doubt | None = None

    @property
    def holds(self) -> bool:
        return self.exact and not self.doubt


@dataclass(frozen=True)
class Finding:
    """What the cells of one series show."""

    entries: tuple[Entry, ...]
    affected: tuple[Entry, ...]
    start: Boundary | None = None
    fix: Boundary | None = None
    is_open: bool = False
    """Whether the newest release that can be installed is affected."""
    upgrade: Entry | None = None
    """The oldest release to which upgrading was seen to cure it."""

    @property
    def series(self) -> Hashable:
        return self.entries[0].series

    @property
    def introduced_in(self) -> str | None:
        return self.start.bad.version if self.start and self.start.holds else None

    @property
    def fixed_in(self) -> str | None:
        return self.fix.good.version if self.fix and self.fix.holds else None


@dataclass(frozen=True)
class Claims:
    findings: tuple[Finding, ...]
    searches: tuple[CommitSearch, ...] = ()
    """Those among commits whose boundaries still stand."""

    @property
    def affected(self) -> list[Finding]:
        """The series that speak for the recipe. One that it no longer has gets no new releases, and so no fix."""
        affected = [finding for finding in self.findings if finding.affected]
        return [finding for finding in affected if finding.affected[0].planned] or affected

    @property
    def introduced_in(self) -> str | None:
        return _agreed(finding.introduced_in for finding in self.affected)

    @property
    def fixed_in(self) -> str | None:
        return _agreed(finding.fixed_in for finding in self.affected)

    def commit(self, turn: Turn) -> str | None:
        return _agreed(search.commit.hash if search.commit else None for search in self.searches if search.turn == turn)

    def of(self, cell: Cell) -> Finding | None:
        return next((finding for finding in self.findings if finding.series == cell.series), None)


def _agreed(versions: Iterable[str | None]) -> str | None:
    distinct = set(versions)
    return distinct.pop() if len(distinct) == 1 else None


def by_series(entries: Iterable[Entry]) -> dict[Hashable, list[Entry]]:
    """The plain cells of each series, in PEP 440 order."""
    series = defaultdict(list)
    for entry in entries:
        if entry.is_plain:
            series[entry.series].append(entry)
    return {key: sorted(column, key=lambda entry: entry.order) for key, column in series.items()}


def clean_runs_needed(bad: Entry) -> int:
    return runs_to_rule_out(bad.reproduced, bad.total) if bad.verdict == Verdict.FLAKY else 1


def standing_blames(record: Record) -> list[Blame]:
    """Those whose two cells are still as they were."""
    cells = [entry for entry in record.cells if entry.is_plain and not entry.stale]
    clean = {entry.fingerprint for entry in cells if entry.verdict == Verdict.NOT_REPRODUCED}
    affected = {entry.fingerprint for entry in cells if entry.verdict in AFFECTED}
    # The first rules did not try packages that were added or removed.
    tried = [one for one in record.blames if one.rules > 1 or all(map(all, one.changed.values()))]
    return [one for one in tried if one.fingerprints[0] in clean and one.fingerprints[1] in affected]


def dependencies_differ(first: Entry, second: Entry) -> bool:
    """The Python counts as one."""
    known = [entry.evidence.dependencies for entry in (first, second) if entry.evidence]
    return first.python != second.python or len(set(filter(None, known))) > 1


class _History:
    """The subject's releases, and what experiments showed of the boundaries among them."""

    def __init__(self, record: Record) -> None:
        self._releases = sorted(map(Version, record.releases))
        self._published = {Version(version): moment for version, moment in record.published.items()}
        self._yanked = set(map(Version, record.yanked))
        self._blames = {blame.fingerprints: blame for blame in standing_blames(record)}

    def finding(self, column: Sequence[Entry]) -> Finding:
        affected = [entry for entry in column if entry.verdict in AFFECTED]
        if not affected:
            return Finding(tuple(column), ())
        # A yanked release that brought the bug back reaches nobody who upgrades.
        last = ([entry for entry in affected if not self._is_yanked(entry)] or affected)[-1]
        for entry in (entry for entry in column if entry.order > last.order):
            if entry.verdict == Verdict.NOT_REPRODUCED and not self._is_yanked(entry):
                break
            last = entry if entry.verdict in AFFECTED else last
        later = [entry for entry in column if entry.order > last.order]
        back = any(entry.has_sighting and not self._is_yanked(entry) for entry in later)
        earlier = [entry for entry in reversed(column) if entry.order < affected[0].order]
        start = None if any(entry.has_sighting for entry in earlier) else self._boundary(affected[0], earlier)
        fix = None if back else self._boundary(last, later)
        return Finding(
            tuple(column), tuple(affected), start, fix, self._is_newest(last, later), self._upgrade(fix, later)
        )

    def _is_yanked(self, entry: Entry) -> bool:
        return entry.order in self._yanked if self._published or self._yanked else entry.yanked

    def _is_newest(self, entry: Entry, later: Sequence[Entry]) -> bool:
        out_of_reach = self._yanked | {one.order for one in later if one.reason in CANNOT_BE_INSTALLED}
        newer = (release for release in self._releases if release > entry.order)
        return bool(self._releases) and out_of_reach.issuperset(newer) and not self._is_yanked(entry)

    def _boundary(self, bad: Entry, beyond: Sequence[Entry]) -> Boundary | None:
        good = next((entry for entry in beyond if self._is_clean(entry, bad)), None)
        if not good:
            return None
        low, high = sorted((good.order, bad.order))
        between = good is not beyond[0] or any(low < release < high for release in self._releases)
        # Only final releases are listed, so a pre-release has no known neighbour.
        exact = bool(self._releases) and not between and not (low.is_prerelease or high.is_prerelease)
        blame = self._blames.get((good.fingerprint, bad.fingerprint))
        is_fix = good.order > bad.order
        doubt = self._dependency_doubt(good, bad, blame, is_fix) or (self._fix_doubt(good, bad) if is_fix else None)
        return Boundary(good, bad, exact, blame, doubt)

    @staticmethod
    def _is_clean(entry: Entry, bad: Entry) -> bool:
        return entry.verdict == Verdict.NOT_REPRODUCED and entry.total >= clean_runs_needed(bad)

    @staticmethod
    def _dependency_doubt(good: Entry, bad: Entry, blame: Blame | None, is_fix: bool) -> Doubt | None:
        if not blame:
            return Doubt.UNEXPLAINED if dependencies_differ(good, bad) else None
        # If the bug takes the affected release as well, leaving that release cures it.
        if blame.package == bad.subject or (is_fix and blame.needs_subject):
            return None
        return Doubt.DEPENDENCY if blame.package else Doubt.UNEXPLAINED

    def _fix_doubt(self, good: Entry, bad: Entry) -> Doubt | None:
        if good.crashed_at_exit:
            return Doubt.CRASH_AT_EXIT
        dates = self._published.get(good.order), self._published.get(bad.order)
        if dates[0] and dates[1] and dates[0] < dates[1]:
            return Doubt.OLDER
        return Doubt.YANKED if self._is_yanked(good) else None

    def _upgrade(self, fix: Boundary | None, later: Sequence[Entry]) -> Entry | None:
        if not fix or fix.doubt not in (None, Doubt.YANKED):
            return None
        clean = (entry for entry in later if self._is_clean(entry, fix.bad) and not self._fix_doubt(entry, fix.bad))
        return next(clean, None)


def claims(record: Record) -> Claims:
    history = _History(record)
    columns = by_series(entry for entry in record.cells if entry.verdict and not entry.stale).values()
    findings = tuple(map(history.finding, columns))
    boundaries = (one for finding in findings for one in (finding.start, finding.fix) if one)
    ends = {(one.good.fingerprint, one.bad.fingerprint) for one in boundaries if one.doubt is not Doubt.DEPENDENCY}
    return Claims(findings, tuple(one for one in record.commits if not one.fingerprints or one.fingerprints in ends))

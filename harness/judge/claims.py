"""What a record's cells support: where a bug came and went. `claims` decides that for every command and page."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import takewhile, zip_longest
from typing import Literal

from packaging.version import Version

from harness.base.model.cell import Cell
from harness.base.model.commits import CommitSearch, Turn
from harness.base.model.record import Blame, Change, Entry, Head, Record, SpanEnds
from harness.base.model.ruling import Ruling
from harness.base.model.state import State
from harness.base.model.verdict import AFFECTED, CANNOT_BE_INSTALLED, Verdict

from .confidence import runs_to_rule_out
from .output_matching import same_values

OnMain = Literal[
    "open in both",
    "only on main",
    "back on main",
    "affected",
    "fixed on main",
    "changed",
    "clean",
    "outdated",
    "unknown",
]


class Doubt(Enum):
    """Why a boundary is not called the subject's fix, or its fault."""

    YANKED = auto()
    """The clean release is yanked."""
    OLDER = auto()
    """The clean release came out before every affected one."""
    CRASH_AT_EXIT = auto()
    SEEN_ELSEWHERE = auto()
    """The clean release showed the symptom in another series."""
    SEEN_IN_THREAD = auto()
    """Somebody in the report's thread saw the bug on the clean release, or on a later one."""
    DEPENDENCY = auto()
    UNEXPLAINED = auto()
    """The dependencies differ too, and no experiment has cleared them."""


@dataclass(frozen=True)
class Boundary:
    good: Entry
    bad: Entry
    exact: bool
    """Whether no release between the two is in doubt."""
    blame: Blame | None = None
    doubt: Doubt | None = None

    @property
    def holds(self) -> bool:
        return self.exact and not self.doubt


@dataclass(frozen=True)
class Span:
    """Affected releases in a row, with the clean ones on either side."""

    affected: tuple[Entry, ...] = ()
    start: Boundary | None = None
    fix: Boundary | None = None
    change: Boundary | None = None
    """The boundary to the first release that does something else, which is not known to be right."""
    upgrade: Entry | None = None
    """The oldest release to which upgrading was seen to cure it."""

    @property
    def introduced_in(self) -> str | None:
        return self.start.bad.version if self.start and self.start.holds else None

    @property
    def fixed_in(self) -> str | None:
        return self.fix.good.version if self.fix and self.fix.holds else None

    @property
    def changed_in(self) -> str | None:
        return self.change.good.version if self.change and self.change.holds and not self.fixed_in else None


@dataclass(frozen=True)
class Finding:
    """What the cells of one series show."""

    entries: tuple[Entry, ...]
    spans: tuple[Span, ...] = ()
    """Oldest first."""
    newest: Span = Span()
    """The last span that reaches anybody who upgrades: a yanked relapse does not."""
    is_open: bool = False
    """Whether the newest release that can be installed is affected, and as much as the others."""

    @property
    def series(self) -> Hashable:
        return self.entries[0].series

    @property
    def affected(self) -> tuple[Entry, ...]:
        return tuple(entry for span in self.spans for entry in span.affected)

    @property
    def boundaries(self) -> list[Boundary]:
        return [one for span in self.spans for one in (span.start, span.change, span.fix) if one]


@dataclass(frozen=True)
class Claims:
    findings: tuple[Finding, ...]
    searches: tuple[CommitSearch, ...] = ()
    """The searches among commits whose boundaries still stand."""
    changes: tuple[Change, ...] = ()
    head: Head | None = None
    is_seen_unreleased: bool = False
    """Whether a commit before the head has the bug."""
    published: Mapping[str, str] = field(default_factory=dict)
    ruling: Ruling | None = None

    @property
    def is_accepted_without_cells(self) -> bool:
        """Whether a maintainer has accepted a change of which no recipe's cells can speak."""
        return bool(self.changes and self.ruling)

    @property
    def affected(self) -> list[Finding]:
        """Affected series, leaving out those removed from the recipe unless no others remain."""
        affected = [finding for finding in self.findings if finding.spans]
        return [finding for finding in affected if finding.affected[0].planned] or affected

    @property
    def introduced_in(self) -> str | None:
        return _agreed(finding.newest.introduced_in for finding in self.affected)

    @property
    def fixed_in(self) -> str | None:
        if self.is_accepted_without_cells:
            return self.changes[0].release
        return _agreed(finding.newest.fixed_in for finding in self.affected)

    @property
    def changed_in(self) -> str | None:
        if self.changes:
            return None if self.ruling else self.changes[0].release
        return _agreed(finding.newest.changed_in for finding in self.affected)

    @property
    def upgrade(self) -> Entry | None:
        """The release that cures every affected series."""
        cures = [finding.newest.upgrade for finding in self.affected]
        return max(filter(None, cures), key=lambda entry: entry.order) if cures and all(cures) else None

    @property
    def spans(self) -> tuple[SpanEnds, ...]:
        """The ends of each span, oldest first.

        Series are matched from their newest span back, and an end is given where they all agree.
        """
        rows = zip_longest(*(reversed(finding.spans) for finding in self.affected))
        ends = [
            SpanEnds(
                introduced_in=_agreed(span.introduced_in if span else None for span in row),
                fixed_in=_agreed(span.fixed_in if span else None for span in row),
            )
            for row in rows
        ]
        return tuple(reversed(ends))

    @property
    def state(self) -> State:
        """The state of the bug in the releases."""
        if self.ruling and self.ruling.is_dismissal:
            return State.DISMISSED
        if self.upgrade or self.is_accepted_without_cells:
            return State.FIXED
        if any(finding.is_open for finding in self.affected):
            return State.OPEN
        if self.changed_in or self.changes:
            return State.CHANGED
        return State.REPRODUCED if self.affected else State.NOT_SHOWN

    @property
    def is_clean(self) -> bool:
        """Whether some release is clean, and no run showed the bug."""
        entries = [entry for finding in self.findings for entry in finding.entries]
        has_clean = any(entry.verdict == Verdict.NOT_REPRODUCED for entry in entries)
        return has_clean and not any(entry.has_sighting for entry in entries)

    @property
    def is_undecided(self) -> bool:
        """Whether no cell says that the bug is there, or that it is not."""
        return self.state is State.NOT_SHOWN and not self.is_clean

    def _came_after(self, moment: str, entries: Iterable[Entry]) -> bool:
        """Say whether one of these releases is younger than the head, as in a clone that was never updated."""
        return any(moment < self.published.get(entry.version, "") for entry in entries)

    @property
    def on_main(self) -> OnMain | None:
        """How the head of the default branch stands to the releases. It changes no claim about those."""
        if not self.head or self.head.is_affected is None:
            return "unknown" if self.head else None
        if self.head.is_affected:
            beside: dict[State, OnMain] = {State.OPEN: "open in both", State.FIXED: "back on main"}
            otherwise: OnMain = "only on main" if self.is_clean else "affected"
            entries, cure = (one for finding in self.affected for one in finding.entries), self.upgrade
            cured = (one for one in entries if cure and one.order >= cure.order)
            is_outdated = self._came_after(self.head.fetched or self.head.date, cured)
            return "outdated" if is_outdated else beside.get(self.state, otherwise)
        if self._came_after(self.head.date, (one.newest.affected[-1] for one in self.affected if one.is_open)):
            return "outdated"
        if self.state is not State.OPEN and not (self.is_seen_unreleased and not self.affected):
            return "clean"
        return "fixed on main" if all(entry.effect == "works" for entry in self.head.cells) else "changed"

    @property
    def of_issue(self) -> State:
        """The state of the bug, with the head of the default branch taken into account."""
        if self.on_main == "fixed on main":
            return State.FIXED_ON_MAIN
        if self.head and self.head.is_affected and self.on_main != "outdated":
            return State.OPEN
        return self.state

    def commit(self, turn: Turn) -> str | None:
        return _agreed(search.commit.hash if search.commit else None for search in self.searches if search.turn == turn)

    def of(self, cell: Cell) -> Finding | None:
        return next((finding for finding in self.findings if finding.series == cell.series), None)


def _agreed(versions: Iterable[str | None]) -> str | None:
    distinct = set(versions)
    return distinct.pop() if len(distinct) == 1 else None


def by_series(entries: Iterable[Entry]) -> dict[Hashable, list[Entry]]:
    """Return the plain cells of each series, in PEP 440 order."""
    series = defaultdict(list)
    for entry in entries:
        if entry.is_plain:
            series[entry.series].append(entry)
    return {key: sorted(column, key=lambda entry: entry.order) for key, column in series.items()}


def clean_runs_needed(bad: Entry) -> int:
    return runs_to_rule_out(bad.reproduced, bad.total) if bad.verdict == Verdict.FLAKY else 1


def standing_blames(record: Record) -> list[Blame]:
    """Return the blames whose two cells are still as they were."""
    cells = [entry for entry in record.cells if entry.is_plain and not entry.stale]
    clean = {entry.fingerprint for entry in cells if entry.verdict == Verdict.NOT_REPRODUCED}
    affected = {entry.fingerprint for entry in cells if entry.verdict in AFFECTED}
    return [one for one in record.blames if one.fingerprints[0] in clean and one.fingerprints[1] in affected]


def dependencies_differ(first: Entry, second: Entry) -> bool:
    """Say whether two cells differ in more than the subject. The Python counts as a dependency."""
    known = [entry.evidence.dependencies for entry in (first, second) if entry.evidence]
    return first.python != second.python or len(set(filter(None, known))) > 1


def is_right(entry: Entry, before: Entry | None) -> bool:
    """Say whether a clean cell is known to be right.

    Another value is, only if the release `before` the span printed it.
    """
    if not entry.outcome or entry.outcome.kind == "right":
        return True
    if entry.outcome.kind == "unchecked":
        return False
    earlier = before.outcome if before else None
    return bool(earlier and entry.outcome.text.strip() and same_values(earlier.text, entry.outcome.text))


def _is_clean(entry: Entry, bad: Entry) -> bool:
    return entry.verdict == Verdict.NOT_REPRODUCED and entry.total >= clean_runs_needed(bad)


def _has_changed(entry: Entry) -> bool:
    return bool(entry.outcome and entry.outcome.kind in ("value", "error", "unchecked"))


class _History:
    """The subject's releases, and what experiments showed of the boundaries among them."""

    def __init__(self, record: Record, current: Sequence[Entry]) -> None:
        self._releases = sorted(map(Version, record.releases))
        self._published = {Version(version): moment for version, moment in record.published.items()}
        self._yanked = {*map(Version, record.yanked), *(entry.order for entry in record.cells if entry.yanked)}
        self._blames = {blame.fingerprints: blame for blame in standing_blames(record)}
        last_seen = record.reported.last_seen if record.reported else None
        self._last_seen = Version(last_seen) if last_seen else None
        self._sighted = {entry.order for entry in current if entry.has_sighting and entry.planned}

    def finding(self, column: Sequence[Entry]) -> Finding:
        if not (rows := self._rows(column)):
            return Finding(tuple(column))
        spans = []
        for position, row in enumerate(rows):
            earlier = [entry for entry in reversed(column) if entry.order < row[0].order]
            later = [entry for entry in column if entry.order > row[-1].order]
            if position + 1 < len(rows):
                later = [entry for entry in later if entry.order < rows[position + 1][0].order]
            spans.append(self._span(row, earlier, later))
        reaching = [span for span in spans if not self._yanked.issuperset(entry.order for entry in span.affected)]
        newest = (reaching or spans)[-1]
        is_open = self._is_newest(newest.affected, column) and not self._partial_change(newest.affected)
        return Finding(tuple(column), tuple(spans), newest, is_open)

    def _partial_change(self, affected: Sequence[Entry]) -> Boundary | None:
        """Return the boundary from which only some of the statements that failed still do.

        What is left may be the rest of the bug, or an error that is right. Only a person can tell.
        """
        partial = list(takewhile(lambda entry: entry.is_partial, reversed(affected)))
        if not 0 < len(partial) < len(affected):
            return None
        return replace(self._boundary(partial[-1], affected[-len(partial) - 1]), doubt=None)

    def _rows(self, column: Sequence[Entry]) -> list[list[Entry]]:
        """Return the cells with a sighting, split wherever a clean release that is not yanked lies between two."""
        rows: list[list[Entry]] = []
        is_split = True
        for entry in column:
            if entry.has_sighting:
                rows += [[]] if is_split else []
                rows[-1].append(entry)
                is_split = False
            elif rows and _is_clean(entry, rows[-1][-1]) and entry.order not in self._yanked:
                is_split = True
        return rows

    def _span(self, row: Sequence[Entry], earlier: Sequence[Entry], later: Sequence[Entry]) -> Span:
        """Find the ends of a span. `earlier` and `later` go outward from the affected cells."""
        first, last = row[0], row[-1]
        before = next((entry for entry in earlier if _is_clean(entry, first)), None)
        start = self._boundary(before, first) if before else None
        cures = [entry for entry in later if _is_clean(entry, last) and is_right(entry, before)]
        changed = list(takewhile(lambda entry: entry not in cures and _has_changed(entry), later))
        change = self._boundary(changed[0], last) if changed else None
        if change and changed[0].verdict != Verdict.NOT_REPRODUCED:
            # No experiment can be made with a failed cell, and "changed" does not say whose doing it is.
            change = replace(change, doubt=None)
        if not cures:
            return Span(tuple(row), start, None, self._partial_change(row) or change)
        other_values = [entry for entry in changed if entry.outcome and entry.outcome.kind == "value"]
        fix = self._boundary(cures[0], last, other_values)
        fix = replace(fix, doubt=fix.doubt or self._fix_doubt(cures[0], row))
        sound = (entry for entry in cures if not self._fix_doubt(entry, row))
        upgrade = next(sound, None) if fix.doubt in (None, Doubt.YANKED, Doubt.SEEN_ELSEWHERE) else None
        return Span(tuple(row), start, fix, change, upgrade)

    def _is_newest(self, affected: Sequence[Entry], column: Sequence[Entry]) -> bool:
        out_of_reach = self._yanked | {entry.order for entry in column if entry.reason in CANNOT_BE_INSTALLED}
        standing = [entry for entry in affected if entry.order not in self._yanked]
        if not standing or not self._releases:
            return False
        return out_of_reach.issuperset(release for release in self._releases if release > standing[-1].order)

    def _boundary(self, good: Entry, bad: Entry, accounted_for: Sequence[Entry] = ()) -> Boundary:
        low, high = sorted((good.order, bad.order))
        between = {release for release in self._releases if low < release < high}
        between -= {entry.order for entry in accounted_for}
        # Only final releases are listed, so a pre-release has no known neighbour.
        exact = bool(self._releases) and not between and not (low.is_prerelease or high.is_prerelease)
        blame = self._blames.get((good.fingerprint, bad.fingerprint))
        return Boundary(good, bad, exact, blame, self._dependency_doubt(good, bad, blame))

    @staticmethod
    def _dependency_doubt(good: Entry, bad: Entry, blame: Blame | None) -> Doubt | None:
        if not blame:
            return Doubt.UNEXPLAINED if dependencies_differ(good, bad) else None
        # If the bug also needs the affected release, leaving that release cures it.
        if blame.package == bad.subject or (good.order > bad.order and blame.needs_subject):
            return None
        return Doubt.DEPENDENCY if blame.package else Doubt.UNEXPLAINED

    def _is_affected_again(self, good: Entry) -> bool:
        """Say whether runs show the bug to come back after a clean release, which explains the thread's word."""
        return any(good.order < release for release in self._sighted)

    def _fix_doubt(self, good: Entry, affected: Sequence[Entry]) -> Doubt | None:
        if good.crashed_at_exit:
            return Doubt.CRASH_AT_EXIT
        if self._last_seen and good.order <= self._last_seen and not self._is_affected_again(good):
            return Doubt.SEEN_IN_THREAD
        if good.order in self._sighted:
            return Doubt.SEEN_ELSEWHERE
        # A fix need not be backported: what came out later on the old line does not undo it.
        day = self._published.get(good.order)
        if day and all(self._published.get(entry.order, "") > day for entry in affected):
            return Doubt.OLDER
        return Doubt.YANKED if good.order in self._yanked else None


def claims(record: Record) -> Claims:
    """Decide all that may be said of a record."""
    return Claims((), ruling=record.ruling) if record.is_dismissed else claims_of_the_runs(record)


def claims_of_the_runs(record: Record) -> Claims:
    """Return what a record's runs show, even if a maintainer has dismissed that. Searches go by this."""
    current = [entry for entry in record.cells if entry.is_plain and entry.verdict and not entry.stale]
    columns = by_series(current).values()
    if any(entry.verdict in AFFECTED for entry in current):
        findings = tuple(map(_History(record, current).finding, columns))
    else:
        findings = tuple(Finding(tuple(column)) for column in columns)
    boundaries = (one for finding in findings for one in finding.boundaries if one.doubt is not Doubt.DEPENDENCY)
    ends = {(one.good.fingerprint, one.bad.fingerprint) for one in boundaries}
    searches = tuple(one for one in record.commits if not one.fingerprints or one.fingerprints in ends)
    is_seen = bool(record.reported_commit and record.reported_commit.is_affected)
    is_seen = is_seen or bool(record.main and record.main.was_affected)
    claimed = Claims(findings, searches, (), record.main, is_seen, record.published, record.ruling)
    # The cells decide. The changes that `try` saw count only where the cells show neither a fix nor an open bug.
    return claimed if claimed.state in (State.FIXED, State.OPEN) else replace(claimed, changes=record.changes)


def with_claims(record: Record) -> Record:
    """Return the record with the fields that state its claims."""
    claimed = claims(record)
    return replace(
        record,
        introduced_in=claimed.introduced_in,
        fixed_in=claimed.fixed_in,
        changed_in=claimed.changed_in,
        spans=claimed.spans,
        introduced_by=claimed.commit("introduced"),
        fixed_by=claimed.commit("fixed"),
    )

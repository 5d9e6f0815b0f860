"""What a record's cells support: where a bug came and went. `claims` decides that for every command and page.

`spans.py` looks at each series alone. This module combines the series, the default branch and a maintainer's ruling.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Literal

from harness.base.model.cell import Cell
from harness.base.model.commits import CommitEffect, CommitSearch
from harness.base.model.record import Change, Entry, Head, Record, SpanEnds
from harness.base.model.ruling import Ruling
from harness.base.model.state import State
from harness.base.model.verdict import AFFECTED, Verdict

from .spans import Doubt, Finding, Span, SpanFinder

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


@dataclass(frozen=True)
class Claims:
    """All that may be said of a record. A release is named only if every affected series agrees on it.

    For example, `claims(record).fixed_in` is "1.3" if upgrading to 1.3 fixes the bug on every Python and launcher.
    """

    findings: tuple[Finding, ...]
    """One for each series."""
    searches: tuple[CommitSearch, ...] = ()
    """The searches among commits whose boundaries still apply."""
    changes: tuple[Change, ...] = ()
    head: Head | None = None
    """The head of the default branch, if it was run."""
    is_seen_unreleased: bool = False
    """Whether a commit before the head has the bug."""
    published: Mapping[str, str] = field(default_factory=dict)
    """When each release was published."""
    ruling: Ruling | None = None

    @property
    def is_accepted_without_cells(self) -> bool:
        """Whether a maintainer has accepted a change that no recipe's cells can show."""
        return bool(self.changes and self.ruling)

    @property
    def affected(self) -> list[Finding]:
        """The affected series. Those that the recipe does not have count only if there are no others."""
        affected = [finding for finding in self.findings if finding.spans]
        planned = [finding for finding in affected if finding.affected[0].planned]
        return planned or affected

    @property
    def introduced_in(self) -> str | None:
        return _unanimous(finding.newest.introduced_in for finding in self.affected)

    @property
    def fixed_in(self) -> str | None:
        if self.is_accepted_without_cells:
            return self.changes[0].release
        return _unanimous(finding.newest.fixed_in for finding in self.affected)

    @property
    def changed_in(self) -> str | None:
        if self.is_accepted_without_cells:
            return None
        if self.changes:
            return self.changes[0].release
        return _unanimous(finding.newest.changed_in for finding in self.affected)

    @property
    def upgrade(self) -> Entry | None:
        """The release that fixes the bug in every affected series."""
        upgrades = []
        for finding in self.affected:
            if not finding.newest.upgrade:
                return None
            upgrades.append(finding.newest.upgrade)
        return max(upgrades, key=lambda entry: entry.order, default=None)

    @property
    def spans(self) -> tuple[SpanEnds, ...]:
        """The ends of each span, oldest first.

        Series are matched from their newest span back, and an end is given where they all agree.
        """
        newest_first = [reversed(finding.spans) for finding in self.affected]
        ends = []
        # A series with fewer spans is filled up with empty ones, which name no release.
        for matched in zip_longest(*newest_first, fillvalue=Span()):
            introduced_in = _unanimous(span.introduced_in for span in matched)
            fixed_in = _unanimous(span.fixed_in for span in matched)
            ends.append(SpanEnds(introduced_in=introduced_in, fixed_in=fixed_in))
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
        if self.affected:
            return State.REPRODUCED
        return State.NOT_SHOWN

    @property
    def is_clean(self) -> bool:
        """Whether some release is clean, and no run showed the bug. Simulated GPUs may simply be unable to show it."""
        entries = [entry for finding in self.findings for entry in finding.entries]
        has_clean = any(entry.verdict == Verdict.NOT_REPRODUCED and not entry.is_simulated for entry in entries)
        return has_clean and not any(entry.has_sighting for entry in entries)

    @property
    def is_undecided(self) -> bool:
        """Whether no cell says that the bug is there, or that it is not."""
        return self.state is State.NOT_SHOWN and not self.is_clean

    @property
    def on_main(self) -> OnMain | None:
        """How the head of the default branch compares with the releases. It changes no claim about those."""
        if not self.head:
            return None
        if self.head.is_affected is None:
            return "unknown"
        if self.head.is_affected:
            return self._compare_affected_head(self.head)
        return self._compare_clean_head(self.head)

    def _compare_affected_head(self, head: Head) -> OnMain:
        upgrade = self.upgrade
        if upgrade:
            entries = [entry for finding in self.affected for entry in finding.entries]
            fixed = [entry for entry in entries if entry.order >= upgrade.order]
            if self._any_published_after(head.fetched or head.date, fixed):
                return "outdated"
        state = self.state
        if state is State.OPEN:
            return "open in both"
        if state is State.FIXED:
            return "back on main"
        if self.is_clean:
            return "only on main"
        return "affected"

    def _compare_clean_head(self, head: Head) -> OnMain:
        still_affected = [finding.newest.affected[-1] for finding in self.affected if finding.is_open]
        if self._any_published_after(head.date, still_affected):
            return "outdated"
        was_only_in_commits = self.is_seen_unreleased and not self.affected
        if self.state is not State.OPEN and not was_only_in_commits:
            return "clean"
        if all(entry.effect == "works" for entry in head.cells):
            return "fixed on main"
        return "changed"

    def _any_published_after(self, moment: str, entries: Iterable[Entry]) -> bool:
        """Say whether one of these releases is newer than the head, as with a clone that was never updated."""
        return any(moment < self.published.get(entry.version, "") for entry in entries)

    @property
    def issue_state(self) -> State:
        """The state of the bug, with the head of the default branch taken into account."""
        on_main = self.on_main
        if on_main == "fixed on main":
            return State.FIXED_ON_MAIN
        if self.head and self.head.is_affected and on_main != "outdated":
            return State.OPEN
        return self.state

    def commit(self, turn: CommitEffect) -> str | None:
        """Return the hash of the commit that introduced or fixed the bug, if all searches for it agree."""
        commits = [search.commit for search in self.searches if search.turn == turn]
        hashes = [commit.hash if commit else None for commit in commits]
        return _unanimous(hashes)

    def finding_for(self, cell: Cell) -> Finding | None:
        """Return the finding of this cell's series."""
        return next((finding for finding in self.findings if finding.series == cell.series), None)


def _unanimous(answers: Iterable[str | None]) -> str | None:
    """Return the answer if all are the same."""
    distinct = set(answers)
    return distinct.pop() if len(distinct) == 1 else None


def by_series(entries: Iterable[Entry]) -> dict[Hashable, list[Entry]]:
    """Return the plain cells of each series, in PEP 440 order."""
    groups = defaultdict(list)
    for entry in entries:
        if entry.is_plain:
            groups[entry.series].append(entry)
    return {series: sorted(group, key=lambda entry: entry.order) for series, group in groups.items()}


def claims(record: Record) -> Claims:
    """Decide all that may be said of a record. Nothing is claimed of one that a maintainer has dismissed."""
    if record.is_dismissed:
        return Claims(findings=(), ruling=record.ruling)
    return claims_even_if_dismissed(record)


def claims_even_if_dismissed(record: Record) -> Claims:
    """Return what a record's runs show, even if a maintainer has dismissed that. The searches use this."""
    findings = _findings(record)
    reported_commit_has_bug = record.reported_commit and record.reported_commit.is_affected
    earlier_head_had_bug = record.main and record.main.was_affected
    claimed = Claims(
        findings=findings,
        searches=_current_searches(record, findings),
        head=record.main,
        is_seen_unreleased=bool(reported_commit_has_bug or earlier_head_had_bug),
        published=record.published,
        ruling=record.ruling,
    )
    # The cells decide. The changes that `try` saw count only where the cells show neither a fix nor an open bug.
    if claimed.state in (State.FIXED, State.OPEN):
        return claimed
    return replace(claimed, changes=record.changes)


def _findings(record: Record) -> tuple[Finding, ...]:
    current = [entry for entry in record.cells if entry.is_plain and entry.verdict and not entry.stale]
    all_series = by_series(current).values()
    if not any(entry.verdict in AFFECTED for entry in current):
        return tuple(Finding(tuple(series)) for series in all_series)
    finder = SpanFinder(record, current)
    return tuple(finder.finding(series) for series in all_series)


def _current_searches(record: Record, findings: Sequence[Finding]) -> tuple[CommitSearch, ...]:
    """Return the commit searches, without those whose boundary is gone or is caused by a dependency."""
    boundary_fingerprints = set()
    for finding in findings:
        for boundary in finding.boundaries:
            if boundary.doubt is not Doubt.DEPENDENCY:
                boundary_fingerprints.add((boundary.good.fingerprint, boundary.bad.fingerprint))
    return tuple(
        search for search in record.commits if not search.fingerprints or search.fingerprints in boundary_fingerprints
    )


def with_claims(record: Record) -> Record:
    """Return the record with the fields that state its claims filled in."""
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

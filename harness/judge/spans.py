"""Find the spans of affected releases in one series, and decide how far their boundaries can be trusted."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import takewhile

from packaging.version import Version

from harness.base.model.record import Blame, Entry, Record
from harness.base.model.verdict import AFFECTED, CANNOT_BE_INSTALLED, Verdict

from .confidence import runs_to_rule_out
from .output_matching import same_values


class Doubt(Enum):
    """Why we do not say that the subject brought or fixed the bug at a boundary."""

    YANKED = auto()
    """The clean release is yanked."""
    OLDER = auto()
    """The clean release was published before every affected one."""
    CRASH_AT_EXIT = auto()
    """The clean release still dies of the symptom's signal, when Python exits."""
    SEEN_ELSEWHERE = auto()
    """The clean release showed the symptom in another series."""
    SEEN_IN_THREAD = auto()
    """Somebody in the report's thread saw the bug on the clean release, or on a later one."""
    DEPENDENCY = auto()
    """Experiments showed that a dependency, or the Python, causes the change."""
    UNEXPLAINED = auto()
    """The dependencies differ too, and no experiment has ruled them out."""


@dataclass(frozen=True)
class Boundary:
    """An affected release, and the nearest one that is clean or does something else. Either may be the older."""

    good: Entry
    bad: Entry
    exact: bool
    """Whether no release between the two is in doubt."""
    blame: Blame | None = None
    doubt: Doubt | None = None

    @property
    def supports_claim(self) -> bool:
        """Whether a claim may name the release at this boundary."""
        return self.exact and not self.doubt


@dataclass(frozen=True)
class Span:
    """Affected releases in a row, with the clean ones on either side.

    If 1.0 is clean, 1.1 and 1.2 are affected and 1.3 is clean, the span is introduced in 1.1 and fixed in 1.3.
    """

    affected: tuple[Entry, ...] = ()
    start: Boundary | None = None
    fix: Boundary | None = None
    change: Boundary | None = None
    """The boundary to the first release that does something else, which is not known to be right."""
    upgrade: Entry | None = None
    """The oldest release that can be recommended as an upgrade that fixes the bug."""

    @property
    def introduced_in(self) -> str | None:
        if self.start and self.start.supports_claim:
            return self.start.bad.version
        return None

    @property
    def fixed_in(self) -> str | None:
        if self.fix and self.fix.supports_claim:
            return self.fix.good.version
        return None

    @property
    def changed_in(self) -> str | None:
        if self.change and self.change.supports_claim and not self.fixed_in:
            return self.change.good.version
        return None


@dataclass(frozen=True)
class Finding:
    """What the cells of one series show."""

    entries: tuple[Entry, ...]
    spans: tuple[Span, ...] = ()
    """Oldest first."""
    newest: Span = Span()
    """The last span that a user can meet by upgrading. A regression in yanked releases alone does not count."""
    is_open: bool = False
    """Whether the newest release that can be installed is affected, and not only in part."""

    @property
    def series(self) -> Hashable:
        return self.entries[0].series

    @property
    def affected(self) -> tuple[Entry, ...]:
        return tuple(entry for span in self.spans for entry in span.affected)

    @property
    def boundaries(self) -> list[Boundary]:
        return [boundary for span in self.spans for boundary in (span.start, span.change, span.fix) if boundary]


def clean_runs_needed(bad: Entry) -> int:
    """Return how many clean runs of another cell rule out a bug that is as rare as in this one."""
    if bad.verdict == Verdict.FLAKY:
        return runs_to_rule_out(bad.reproduced, bad.total)
    return 1


def current_blames(record: Record) -> list[Blame]:
    """Return the blames that still apply: their two cells have kept their fingerprints and their verdicts."""
    cells = [entry for entry in record.cells if entry.is_plain and not entry.stale]
    clean = {entry.fingerprint for entry in cells if entry.verdict == Verdict.NOT_REPRODUCED}
    affected = {entry.fingerprint for entry in cells if entry.verdict in AFFECTED}
    return [blame for blame in record.blames if blame.fingerprints[0] in clean and blame.fingerprints[1] in affected]


def dependencies_differ(first: Entry, second: Entry) -> bool:
    """Say whether two cells differ in more than the subject. The Python counts as a dependency."""
    if first.python != second.python:
        return True
    digests = {entry.evidence.dependencies for entry in (first, second) if entry.evidence}
    known_digests = {digest for digest in digests if digest}
    return len(known_digests) > 1


def is_known_right(entry: Entry, before: Entry | None) -> bool:
    """Say whether the result of a clean cell is known to be right.

    A value that the recipe does not name is right only if `before`, the clean release before the span, printed it too.
    """
    if not entry.outcome or entry.outcome.kind == "right":
        return True
    if entry.outcome.kind == "unchecked" or not entry.outcome.text.strip():
        return False
    if not before or not before.outcome:
        return False
    return same_values(before.outcome.text, entry.outcome.text)


def _is_clean(entry: Entry, *, next_to: Entry) -> bool:
    """Say whether a cell is clean, in enough runs to rule out the bug of the affected cell that it is next to."""
    return entry.verdict == Verdict.NOT_REPRODUCED and entry.total >= clean_runs_needed(next_to)


def _does_something_else(entry: Entry) -> bool:
    return entry.outcome is not None and entry.outcome.kind in ("value", "error", "unchecked")


def _dependency_doubt(*, good: Entry, bad: Entry, blame: Blame | None) -> Doubt | None:
    if not blame:
        if dependencies_differ(good, bad):
            return Doubt.UNEXPLAINED
        return None
    if blame.package == bad.subject:
        return None
    # If the bug needs the affected release as well as a dependency, upgrading from that release fixes it.
    if blame.needs_subject and good.order > bad.order:
        return None
    if blame.package:
        return Doubt.DEPENDENCY
    return Doubt.UNEXPLAINED


class SpanFinder:
    """Finds the spans of each series of a record.

    It holds what all series share: the subject's releases, the blames, and where the bug was seen.
    `current` are the record's plain cells that have a verdict and are not stale.
    """

    def __init__(self, record: Record, current: Sequence[Entry]) -> None:
        self._releases = sorted(map(Version, record.releases))
        self._published = {Version(version): moment for version, moment in record.published.items()}
        self._yanked = {Version(version) for version in record.yanked}
        self._yanked.update(entry.order for entry in record.cells if entry.yanked)
        self._blames = {blame.fingerprints: blame for blame in current_blames(record)}
        self._seen_in_any_series = {entry.order for entry in current if entry.has_sighting and entry.planned}
        self._last_seen_in_thread: Version | None = None
        if record.reported and record.reported.last_seen:
            self._last_seen_in_thread = Version(record.reported.last_seen)

    def finding(self, series: Sequence[Entry]) -> Finding:
        """Return what the cells of one series show. They are given oldest release first."""
        groups = self._affected_groups(series)
        if not groups:
            return Finding(tuple(series))

        spans = []
        for position, affected in enumerate(groups):
            earlier = [entry for entry in reversed(series) if entry.order < affected[0].order]
            later = [entry for entry in series if entry.order > affected[-1].order]
            if position + 1 < len(groups):
                next_affected = groups[position + 1][0]
                later = [entry for entry in later if entry.order < next_affected.order]
            spans.append(self._span(affected, earlier=earlier, later=later))

        not_yanked = [span for span in spans if not self._yanked.issuperset(entry.order for entry in span.affected)]
        newest = (not_yanked or spans)[-1]
        is_open = self._reaches_newest_release(newest, series) and not self._partial_change(newest.affected)
        return Finding(tuple(series), spans=tuple(spans), newest=newest, is_open=is_open)

    def _affected_groups(self, series: Sequence[Entry]) -> list[list[Entry]]:
        """Group the cells that showed the bug. A clean release ends a group, unless it is yanked."""
        groups: list[list[Entry]] = []
        starts_new_group = True
        for entry in series:
            if entry.has_sighting:
                if starts_new_group:
                    groups.append([])
                groups[-1].append(entry)
                starts_new_group = False
            elif groups and _is_clean(entry, next_to=groups[-1][-1]) and entry.order not in self._yanked:
                starts_new_group = True
        return groups

    def _span(self, affected: Sequence[Entry], *, earlier: Sequence[Entry], later: Sequence[Entry]) -> Span:
        """Find the ends of a span. `earlier` and `later` are ordered outward from the affected cells."""
        first = affected[0]
        last = affected[-1]
        before = next((entry for entry in earlier if _is_clean(entry, next_to=first)), None)
        start = self._boundary(good=before, bad=first) if before else None

        fixed = [entry for entry in later if _is_clean(entry, next_to=last) and is_known_right(entry, before)]
        changed = list(takewhile(lambda entry: entry not in fixed and _does_something_else(entry), later))
        change = self._change(changed[0], last_affected=last) if changed else None
        if not fixed:
            return Span(tuple(affected), start=start, change=self._partial_change(affected) or change)

        other_values = [entry for entry in changed if entry.outcome and entry.outcome.kind == "value"]
        fix = self._boundary(good=fixed[0], bad=last, accounted_for=other_values)
        if not fix.doubt:
            fix = replace(fix, doubt=self._fix_doubt(fixed[0], affected))
        upgrade = None
        # These two doubts are about that one release, so a later one may still be recommended.
        if fix.doubt in (None, Doubt.YANKED, Doubt.SEEN_ELSEWHERE):
            upgrade = next((entry for entry in fixed if not self._fix_doubt(entry, affected)), None)
        return Span(tuple(affected), start=start, fix=fix, change=change, upgrade=upgrade)

    def _change(self, changed: Entry, *, last_affected: Entry) -> Boundary:
        boundary = self._boundary(good=changed, bad=last_affected)
        if changed.verdict == Verdict.NOT_REPRODUCED:
            return boundary
        # No experiment can be made with a failed cell, and "changed" does not say which package caused the change.
        return replace(boundary, doubt=None)

    def _partial_change(self, affected: Sequence[Entry]) -> Boundary | None:
        """Return the boundary after which only some of the failing statements still fail.

        What is left may be the rest of the bug, or an error that is right. Only a person can tell.
        """
        partial = list(takewhile(lambda entry: entry.is_partial, reversed(affected)))
        if not 0 < len(partial) < len(affected):
            return None
        oldest_partial = partial[-1]
        newest_complete = affected[-len(partial) - 1]
        return replace(self._boundary(good=oldest_partial, bad=newest_complete), doubt=None)

    def _reaches_newest_release(self, span: Span, series: Sequence[Entry]) -> bool:
        """Say whether every release after the span is yanked or cannot be installed."""
        not_yanked = [entry for entry in span.affected if entry.order not in self._yanked]
        if not not_yanked or not self._releases:
            return False
        last_affected = not_yanked[-1].order
        unavailable = self._yanked | {entry.order for entry in series if entry.reason in CANNOT_BE_INSTALLED}
        return unavailable.issuperset(release for release in self._releases if release > last_affected)

    def _boundary(self, *, good: Entry, bad: Entry, accounted_for: Sequence[Entry] = ()) -> Boundary:
        """Describe a boundary. The releases `accounted_for` may lie between its two without making it inexact."""
        low, high = sorted((good.order, bad.order))
        between = {release for release in self._releases if low < release < high}
        between -= {entry.order for entry in accounted_for}
        # Only final releases are listed, so a pre-release has no known neighbour.
        has_prerelease = low.is_prerelease or high.is_prerelease
        exact = bool(self._releases) and not between and not has_prerelease
        blame = self._blames.get((good.fingerprint, bad.fingerprint))
        doubt = _dependency_doubt(good=good, bad=bad, blame=blame)
        return Boundary(good=good, bad=bad, exact=exact, blame=blame, doubt=doubt)

    def _is_contradicted_by_thread(self, good: Entry) -> bool:
        if not self._last_seen_in_thread or good.order > self._last_seen_in_thread:
            return False
        # If our runs show that the bug comes back in a later release, that explains what the thread says.
        comes_back = any(good.order < release for release in self._seen_in_any_series)
        return not comes_back

    def _fix_doubt(self, good: Entry, affected: Sequence[Entry]) -> Doubt | None:
        """Return why a clean release cannot be called the fix, whatever its dependencies are."""
        if good.crashed_at_exit:
            return Doubt.CRASH_AT_EXIT
        if self._is_contradicted_by_thread(good):
            return Doubt.SEEN_IN_THREAD
        if good.order in self._seen_in_any_series:
            return Doubt.SEEN_ELSEWHERE
        # A fix need not be backported, so one late release on the old line does not undo it.
        published = self._published.get(good.order)
        if published and all(self._published.get(entry.order, "") > published for entry in affected):
            return Doubt.OLDER
        if good.order in self._yanked:
            return Doubt.YANKED
        return None

"""What a record's cells support: where a bug came and went. Pure."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from packaging.version import Version

from ..model.record import Blame, Entry, Record
from ..model.verdict import AFFECTED, Verdict
from .counts import runs_to_rule_out


@dataclass(frozen=True)
class Boundary:
    good: Entry
    bad: Entry
    exact: bool
    """Whether the two releases are neighbours."""


@dataclass(frozen=True)
class Finding:
    """One series."""

    entries: tuple[Entry, ...]
    affected: tuple[Entry, ...]
    start: Boundary | None
    fix: Boundary | None

    @property
    def introduced_in(self) -> str | None:
        return self.start.bad.version if self.start and self.start.exact else None

    @property
    def fixed_in(self) -> str | None:
        return self.fix.good.version if self.fix and self.fix.exact else None


def by_series(entries: Iterable[Entry]) -> dict[Hashable, list[Entry]]:
    """The plain cells of each series, in PEP 440 order."""
    series = defaultdict(list)
    for entry in entries:
        if entry.is_plain:
            series[entry.series].append(entry)
    return {key: sorted(column, key=lambda entry: entry.order) for key, column in series.items()}


def clean_runs_needed(bad: Entry) -> int:
    return runs_to_rule_out(bad.reproduced, bad.total) if bad.verdict == Verdict.FLAKY else 1


def are_final(*entries: Entry) -> bool:
    """Only final releases are listed, so a pre-release has no known neighbour."""
    return not any(entry.order.is_prerelease for entry in entries)


def _boundary(bad: Entry, beyond: Sequence[Entry], releases: Sequence[Version]) -> Boundary | None:
    # A symptom further out, even in a cell that failed otherwise, may be the same bug.
    if any(entry.reproduced and entry.reason != "control" for entry in beyond):
        return None
    for good in beyond:
        if good.verdict == Verdict.NOT_REPRODUCED and good.total >= clean_runs_needed(bad):
            low, high = sorted((good.order, bad.order))
            between = good is not beyond[0] or any(low < release < high for release in releases)
            return Boundary(good, bad, exact=bool(releases) and not between and are_final(good, bad))
    return None


def findings(entries: Iterable[Entry], releases: Iterable[str]) -> list[Finding]:
    known = [Version(release) for release in releases]
    found = []
    for column in by_series(entry for entry in entries if entry.verdict and not entry.stale).values():
        places = [place for place, entry in enumerate(column) if entry.verdict in AFFECTED]
        start = fix = None
        if places:
            start = _boundary(column[places[0]], column[: places[0]][::-1], known)
            later = column[places[-1] + 1 :]
            fix = None if any(entry.reproduced for entry in later) else _boundary(column[places[-1]], later, known)
        found.append(Finding(tuple(column), tuple(column[place] for place in places), start, fix))
    return found


def affected_series(found: Sequence[Finding]) -> list[Finding]:
    """Those that speak for the recipe. A series that it no longer has gets no new releases, and so no fix."""
    affected = [finding for finding in found if finding.affected]
    return [finding for finding in affected if finding.affected[0].planned] or affected


def claims(found: Sequence[Finding]) -> tuple[str | None, str | None]:
    """`introduced_in` and `fixed_in`, each where every affected series agrees."""
    starts = {finding.introduced_in for finding in affected_series(found)}
    fixes = {finding.fixed_in for finding in affected_series(found)}
    return starts.pop() if len(starts) == 1 else None, fixes.pop() if len(fixes) == 1 else None


def standing_blames(record: Record) -> list[Blame]:
    """Those whose two cells are still as they were."""
    cells = [entry for entry in record.cells if entry.is_plain and not entry.stale]
    clean = {entry.fingerprint for entry in cells if entry.verdict == Verdict.NOT_REPRODUCED}
    affected = {entry.fingerprint for entry in cells if entry.verdict in AFFECTED}
    return [blame for blame in record.blames if blame.fingerprints[0] in clean and blame.fingerprints[1] in affected]

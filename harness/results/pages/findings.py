"""Say in which releases a bug is, where it was introduced, and where it was fixed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from packaging.version import Version

from harness.base.model.cell import SIMULATED_GPUS
from harness.base.model.record import Record
from harness.base.model.verdict import Verdict
from harness.base.text import sentence
from harness.judge.claims import claims
from harness.judge.output_matching import output_in_one_line
from harness.judge.spans import Boundary, Doubt, Finding, Span

from .advice import recipe_command
from .blame import name_bad_package
from .cell_groups import CellGroupNames, describe_versions

# Up to this many affected releases are always listed one by one.
_MAX_LISTED_RELEASES = 3


def _describe_affected_range(record: Record, finding: Finding) -> str:
    affected = finding.affected
    first = affected[0]
    last = affected[-1]
    cell_count = sum(first.order <= entry.order <= last.order for entry in finding.entries)
    release_count = sum(first.order <= Version(release) <= last.order for release in record.releases)
    is_affected_throughout = cell_count == len(affected)
    if is_affected_throughout and _MAX_LISTED_RELEASES < cell_count < release_count:
        return f"{first.version} to {last.version} ({cell_count} of those {release_count} releases were run)"
    return describe_versions(record, (entry.version for entry in affected))


def _why_cause_is_unknown(record: Record, boundary: Boundary) -> str:
    if boundary.good.python != boundary.bad.python:
        return "but the Python changed too, so the cause is not known"
    if boundary.blame:
        return "but dependencies changed too, and the runs could not tell which change is the cause"
    return f"but dependencies changed too (to find the cause, run `{recipe_command(record, 'bisect')}`)"


def describe_start(record: Record, span: Span) -> str:
    """Say where a span begins. Empty if no clean release is known before the affected ones."""
    start = span.start
    if not start:
        return ""
    good = start.good.version
    bad = start.bad.version
    if start.doubt is Doubt.DEPENDENCY:
        assert start.blame
        dependency = name_bad_package(start.blame)
        if start.blame.needs_subject:
            return f"caused by {dependency} together with {start.bad.subject} {bad}"
        return f"caused by {dependency}, not by {start.bad.subject}"
    if start.doubt:
        return f"{good} is clean and {bad} is not, {_why_cause_is_unknown(record, start)}"
    if start.exact:
        return f"introduced in {bad}"
    return f"introduced after {good} and no later than {bad}"


def describe_change(record: Record, change: Boundary) -> str:
    """Say where the outcome changed. Both sides are quoted, because only a person can tell if the new one is right."""
    assert change.good.outcome
    old = output_in_one_line((change.bad.seen or "").removeprefix("printed: "))
    new = output_in_one_line(change.good.outcome.text) or "nothing"
    if change.exact:
        text = f"changed in {change.good.version}"
    else:
        text = f"changed after {change.bad.version} and no later than {change.good.version}"
    text += f", from `{old}` to `{new}`"
    if change.doubt:
        text += f", {_why_cause_is_unknown(record, change)}"
    return text


def describe_fix(record: Record, span: Span, *, is_open: bool = False) -> str:
    """Say where a span ends, or why a later clean release is not called the fix."""
    fix = span.fix
    if not fix:
        if span.change:
            return describe_change(record, span.change)
        if is_open:
            return "not fixed in the latest release"
        return "no fix seen"

    good = fix.good.version
    bad = fix.bad.version
    match fix.doubt:
        case Doubt.DEPENDENCY if fix.blame:
            if fix.blame.package_good:
                return f"fixed by {fix.blame.package} {fix.blame.package_good}, not by {fix.good.subject} {good}"
            return f"fixed by removing {fix.blame.package}, not by {fix.good.subject} {good}"
        case Doubt.UNEXPLAINED:
            return f"{good} is clean, {_why_cause_is_unknown(record, fix)}"
        case Doubt.OLDER:
            return f"no fix seen: {good} is clean, but came out before {bad}"
        case Doubt.SEEN_IN_THREAD:
            return f"no fix seen: {good} is clean, but the report's thread says that the bug is still there"
        case Doubt.CRASH_AT_EXIT:
            return f"no fix seen: on {good} the probe returns, but every run then dies of the same signal"
        case Doubt.YANKED:
            return _with_later_clean_release(f"{good} is clean but yanked", span)
        case Doubt.SEEN_ELSEWHERE:
            return _with_later_clean_release(f"{good} is clean but shows the symptom in another series", span)
    if fix.exact:
        return f"fixed in {good}"
    return f"fixed after {bad} and no later than {good}"


def _with_later_clean_release(text: str, span: Span) -> str:
    if not span.upgrade:
        return text
    return f"{text}; {span.upgrade.version} is clean too"


def describe_newest_fix(record: Record, finding: Finding) -> str:
    return describe_fix(record, finding.newest, is_open=finding.is_open)


def describe_regression(finding: Finding) -> str:
    """Say that the bug had been fixed and came back. Empty if it was never fixed before its newest span."""
    earlier_spans = finding.spans[: finding.spans.index(finding.newest)]
    for span in reversed(earlier_spans):
        if not span.upgrade:
            continue
        fix = f"fixed in {span.fixed_in}" if span.fixed_in else f"gone in {span.upgrade.version}"
        if finding.newest.introduced_in:
            return f"it was {fix}, and came back in {finding.newest.introduced_in}"
        return f"it was {fix}, and came back later"
    return ""


def describe_other_spans(record: Record, finding: Finding) -> str:
    """Describe every span except the newest, for a bug that came back."""
    descriptions = []
    for span in finding.spans:
        if span is finding.newest:
            continue
        versions = describe_versions(record, (entry.version for entry in span.affected))
        parts = [versions, describe_start(record, span), describe_fix(record, span)]
        descriptions.append(", ".join(filter(None, parts)))
    return "; ".join(descriptions)


def _group_series(findings: Iterable[Finding], describe: Callable[[Finding], str]) -> dict[str, list[Hashable]]:
    """Return the series for which `describe` gives each text."""
    series_by_text = defaultdict(list)
    for finding in findings:
        series_by_text[describe(finding)].append(finding.series)
    return series_by_text


def describe_by_series(findings: Sequence[Finding], describe: Callable[[Finding], str], names: CellGroupNames) -> str:
    """Describe each finding: "with torchrun: fixed in 1.2; with plain python: no fix seen".

    Series with the same text share it, and empty texts are left out. If all findings agree, no series is named.
    """
    series_by_text = _group_series(findings, describe)
    if len(series_by_text) == 1:
        (text,) = series_by_text
        return text
    return "; ".join(names.prefix_with_series(text, series) for text, series in series_by_text.items() if text)


def _was_run(finding: Finding) -> bool:
    return any(entry.was_run for entry in finding.entries)


def _describe_finding(record: Record, finding: Finding) -> str:
    if finding.affected:
        is_only_flaky = all(entry.verdict == Verdict.FLAKY for entry in finding.affected)
        verb = "reproduced in some runs" if is_only_flaky else "reproduced"
        parts = [f"{verb} on {record.subject} {_describe_affected_range(record, finding)}"]
        for span in finding.spans:
            parts.append(describe_start(record, span))
            parts.append(describe_fix(record, span, is_open=finding.is_open))
        return ", ".join(filter(None, parts))
    clean_versions = [entry.version for entry in finding.entries if entry.verdict == Verdict.NOT_REPRODUCED]
    if clean_versions and finding.entries[0].is_simulated:
        return f"not shown on {SIMULATED_GPUS}"
    if clean_versions:
        return f"not reproduced on {record.subject} {describe_versions(record, clean_versions)}"
    if _was_run(finding):
        return "could not tell"
    return "could not be tested"


def describe_all_series(record: Record) -> str:
    """Describe every series in one sentence, the affected ones first."""
    findings = sorted(claims(record).findings, key=lambda finding: (not finding.affected, not _was_run(finding)))
    if not findings:
        return "No cell has a current verdict."
    names = CellGroupNames(record)
    series_by_text = _group_series(findings, partial(_describe_finding, record))
    return sentence("; ".join(names.prefix_with_series(text, series) for text, series in series_by_text.items()))


class RangeAndFix(NamedTuple):
    """Two columns of an overview: the affected releases, and the fix."""

    affected: str
    fix: str


def range_and_fix(record: Record) -> RangeAndFix:
    """Summarise the affected range and the fix over all series."""
    claimed = claims(record)
    findings = claimed.affected
    if not findings:
        return RangeAndFix(affected="none seen", fix="-")

    widest = max(findings, key=lambda finding: (len(finding.affected), finding.affected[-1].order))
    affected = _describe_affected_range(record, widest)
    ranges = {(finding.affected[0].order, finding.affected[-1].order) for finding in findings}
    if len(ranges) > 1:
        affected += ", in the series with the most affected releases"

    fixes = {describe_newest_fix(record, finding) for finding in findings}
    if claimed.fixed_in:
        fix = claimed.fixed_in
    elif len(fixes) == 1:
        fix = fixes.pop()
    else:
        fix = "differs between series"
    return RangeAndFix(affected=affected, fix=fix)

"""A record's claims, in words."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

from packaging.version import Version

from harness.base.model.record import Record
from harness.base.model.verdict import Verdict
from harness.base.text import sentence
from harness.judge.claims import Boundary, Doubt, Finding, Span, claims
from harness.judge.output_matching import in_a_line

from .cell_groups import CellGroupNames, spans


def affected_range(record: Record, found: Finding) -> str:
    first, last = found.affected[0], found.affected[-1]
    within = [entry for entry in found.entries if first.order <= entry.order <= last.order]
    releases = sum(first.order <= Version(release) <= last.order for release in record.releases)
    if len(within) == len(found.affected) > 3 and releases > len(within):
        return f"{first.version} to {last.version} ({len(within)} of those {releases} releases were run)"
    return spans(record, (entry.version for entry in found.affected))


def _dependency(boundary: Boundary) -> str:
    blame = boundary.blame
    assert blame
    return f"{blame.package} {blame.package_bad}" if blame.package_bad else f"the lack of {blame.package}"


def _dependencies_too(boundary: Boundary) -> str:
    if boundary.good.python != boundary.bad.python:
        return "but on another Python, so the cause is not known"
    if boundary.blame:
        return "but dependencies changed too, and the cause could not be told"
    return "but dependencies changed too (`repro bisect` tells which did it)"


def start_in_words(span: Span) -> str:
    """Say in words where a span begins. Empty if no clean release is known before the affected ones."""
    if not (start := span.start):
        return ""
    good, bad = start.good.version, start.bad.version
    if start.doubt is Doubt.DEPENDENCY:
        if start.blame and start.blame.needs_subject:
            return f"caused by {_dependency(start)} together with {start.bad.subject} {bad}"
        return f"caused by {_dependency(start)}, not by {start.bad.subject}"
    if start.doubt:
        return f"{good} is clean and {bad} is not, {_dependencies_too(start)}"
    return f"introduced in {bad}" if start.exact else f"introduced after {good}, by {bad}"


def change_in_words(change: Boundary) -> str:
    """Say in words what changed. Both sides are quoted, since only a person can tell whether the new one is right."""
    assert change.good.outcome
    old = in_a_line((change.bad.seen or "").removeprefix("printed: "))
    where = f"in {change.good.version}" if change.exact else f"after {change.bad.version}, by {change.good.version}"
    doubt = f", {_dependencies_too(change)}" if change.doubt else ""
    return f"changed {where}, from `{old}` to `{in_a_line(change.good.outcome.text) or 'nothing'}`{doubt}"


def fix_in_words(span: Span, *, is_open: bool = False) -> str:
    if not (fix := span.fix):
        unfixed = "not fixed in the latest release" if is_open else "no fix seen"
        return change_in_words(span.change) if span.change else unfixed
    good, bad = fix.good.version, fix.bad.version
    if fix.doubt is Doubt.DEPENDENCY and fix.blame:
        cure = (
            f"{fix.blame.package} {fix.blame.package_good}"
            if fix.blame.package_good
            else f"dropping {fix.blame.package}"
        )
        return f"cured by {cure}, not by {fix.good.subject} {good}"
    if fix.doubt is Doubt.UNEXPLAINED:
        return f"{good} is clean, {_dependencies_too(fix)}"
    if fix.doubt is Doubt.OLDER:
        return f"no fix seen: {good} is clean, but came out before {bad}"
    if fix.doubt is Doubt.SEEN_IN_THREAD:
        return f"no fix seen: {good} is clean, but the report's thread says that the bug is still there"
    if fix.doubt is Doubt.CRASH_AT_EXIT:
        return f"no fix seen: on {good} the probe returns, but every run then dies of the same signal"
    if fix.doubt in (Doubt.YANKED, Doubt.SEEN_ELSEWHERE):
        why = "yanked" if fix.doubt is Doubt.YANKED else "shows the symptom in another series"
        return f"{good} is clean but {why}" + (f"; {span.upgrade.version} is clean too" if span.upgrade else "")
    return f"fixed in {good}" if fix.exact else f"fixed after {bad}, by {good}"


def newest_fix(finding: Finding) -> str:
    return fix_in_words(finding.newest, is_open=finding.is_open)


def relapse(finding: Finding) -> str:
    """Say in words that a bug had been fixed before its newest span. Empty if it had not."""
    earlier = finding.spans[: finding.spans.index(finding.newest)]
    fixed = [span for span in earlier if span.upgrade]
    if not fixed or not fixed[-1].upgrade:
        return ""
    span = fixed[-1]
    fix = f"fixed in {span.fixed_in}" if span.fixed_in else f"gone in {fixed[-1].upgrade.version}"
    back = finding.newest.introduced_in
    return f"it was {fix}, and came back" + (f" in {back}" if back else " later")


def other_spans(record: Record, finding: Finding) -> str:
    """Describe each span but the newest, for a bug that came back."""
    words = (
        (spans(record, (entry.version for entry in span.affected)), start_in_words(span), fix_in_words(span))
        for span in finding.spans
        if span is not finding.newest
    )
    return "; ".join(", ".join(filter(None, parts)) for parts in words)


def _clause(record: Record, finding: Finding) -> str:
    if finding.affected:
        only_flaky = all(entry.verdict == Verdict.FLAKY for entry in finding.affected)
        how = "reproduced in some runs" if only_flaky else "reproduced"
        seen = f"{how} on {record.subject} {affected_range(record, finding)}"
        ends = (
            words
            for span in finding.spans
            for words in (start_in_words(span), fix_in_words(span, is_open=finding.is_open))
        )
        return ", ".join(filter(None, (seen, *ends)))
    if clean := [entry.version for entry in finding.entries if entry.verdict == Verdict.NOT_REPRODUCED]:
        return f"not reproduced on {record.subject} {spans(record, clean)}"
    return "could not tell" if any(entry.was_run for entry in finding.entries) else "could not be tested"


def by_words(
    findings: Iterable[Finding], words: Callable[[Finding], str], places: CellGroupNames, among: int = 0
) -> str:
    """Return what is said of each series, those that agree together. They go unnamed if all `among` series agree."""
    groups = defaultdict(list)
    for finding in findings:
        groups[words(finding)].append(finding.series)
    named = ((said, "" if len(group) == among else places.series(group)) for said, group in groups.items() if said)
    return "; ".join(f"with {names}: {said}" if names else said for said, names in named)


def outcome(record: Record) -> str:
    """Describe every series, in one sentence."""
    findings = claims(record).findings
    ordered = sorted(findings, key=lambda one: (not one.affected, not any(entry.was_run for entry in one.entries)))
    return sentence(
        by_words(ordered, partial(_clause, record), CellGroupNames(record)) or "no cell has a current verdict"
    )


def overall(record: Record) -> tuple[str, str]:
    """Return the affected range and the fix, over all series."""
    claimed = claims(record)
    if not (affected := claimed.affected):
        return "none seen", "-"
    widest = max(affected, key=lambda one: (len(one.affected), one.affected[-1].order))
    same = len({(one.affected[0].order, one.affected[-1].order) for one in affected}) == 1
    fixes = set(map(newest_fix, affected))
    fix = claimed.fixed_in or (fixes.pop() if len(fixes) == 1 else "differs between series")
    return affected_range(record, widest) + ("" if same else ", in the widest series"), fix

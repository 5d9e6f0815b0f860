"""Say which verdicts a recheck changed."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import pairwise

from harness.base.model.record import Entry, Record
from harness.base.model.verdict import AFFECTED, Verdict
from harness.base.text import count, sentence
from harness.judge.claims import claims
from harness.judge.spans import Boundary, Finding

from .findings import describe_fix, describe_start
from .grid import column_names


def describe_verdict_changes(record: Record, before: Mapping[Hashable, Entry]) -> list[str]:
    """Return a line for each changed verdict. `before` has the earlier entries by key.

    A cell is compared with its earlier entry. A new release has none, and is compared with the previous release.
    """
    findings = [finding for finding in claims(record).findings if any(entry.was_run for entry in finding.entries)]
    names = column_names(finding.entries[0] for finding in findings)
    lines = []
    for finding in findings:
        prefix = f"[{names[finding.series]}] " if len(names) > 1 else ""
        lines += [prefix + line for line in _new_release_changes(record, finding, before)]
    for entry in record.cells:
        earlier = before.get(entry.key)
        if earlier and entry.was_run and earlier.verdict != entry.verdict:
            lines.append(f"{entry.describe()}: now {_describe_verdict(entry)}; it was {earlier.verdict}.")
    return lines


def _describe_verdict(entry: Entry) -> str:
    if entry.verdict == Verdict.NOT_REPRODUCED:
        return f"not reproduced in {count(entry.total, 'run')}"
    if entry.verdict in AFFECTED:
        return f"reproduced in {entry.reproduced} of {count(entry.total, 'run')}"
    return f"{entry.verdict} ({entry.detail})"


def _new_release_changes(record: Record, finding: Finding, before: Mapping[Hashable, Entry]) -> Iterator[str]:
    column = [entry for entry in finding.entries if entry.was_run]
    # A series that is run for the first time has nothing to differ from.
    if not any(entry.key in before for entry in column):
        return
    for older, newer in pairwise(column):
        if newer.key not in before and older.verdict != newer.verdict:
            yield _describe_new_release(record, finding, older=older, newer=newer)


def _describe_new_release(record: Record, finding: Finding, *, older: Entry, newer: Entry) -> str:
    result = f"{newer.subject} {newer.version}: {_describe_verdict(newer)}"
    if older.verdict in AFFECTED and newer.verdict == Verdict.NOT_REPRODUCED:
        sentences = [f"{result}; {older.version} has the bug."]
        sentences += _explain_end(record, finding, affected=older, clean=newer)
    elif older.verdict == Verdict.NOT_REPRODUCED and newer.verdict in AFFECTED:
        sentences = [f"{result}; {older.version} is clean."]
        sentences += _explain_start(record, finding, affected=newer)
    else:
        sentences = [f"{result}; {older.version} is {older.verdict}."]
    return " ".join(filter(None, sentences))


def _explain_end(record: Record, finding: Finding, *, affected: Entry, clean: Entry) -> list[str]:
    """Say whether the clean release is the fix. Nothing is said unless the claims put the span's end there."""
    span = next(span for span in finding.spans if affected in span.affected)
    for boundary in (span.fix, span.change):
        if boundary and boundary.good.key == clean.key:
            return [sentence(describe_fix(record, span)), _explain_dependencies(boundary)]
    return []


def _explain_start(record: Record, finding: Finding, *, affected: Entry) -> list[str]:
    first_span = finding.spans[0]
    if first_span.affected[0].key != affected.key:
        return ["The bug is back."]
    return [sentence(describe_start(record, first_span)), _explain_dependencies(first_span.start)]


def _explain_dependencies(boundary: Boundary | None) -> str:
    """Return what the experiments showed, if dependencies changed at this boundary."""
    if boundary and boundary.blame and boundary.blame.changed:
        return boundary.blame.detail
    return ""

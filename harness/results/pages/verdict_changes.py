"""What a recheck found that was not known before, in words."""

from collections.abc import Hashable, Mapping
from itertools import pairwise

from harness.base.model.record import Entry, Record
from harness.base.model.verdict import AFFECTED, Verdict
from harness.base.text import count, sentence
from harness.judge.claims import Finding, claims

from .findings import fix_in_words, start_in_words
from .grid import column_names


def _state(entry: Entry) -> str:
    if entry.verdict == Verdict.NOT_REPRODUCED:
        return f"not reproduced in {count(entry.total, 'run')}"
    if entry.verdict in AFFECTED:
        return f"reproduced in {entry.reproduced} of {count(entry.total, 'run')}"
    return f"{entry.verdict} ({entry.detail})"


def _release_news(finding: Finding, older: Entry, newer: Entry) -> str:
    said = f"{newer.subject} {newer.version}: {_state(newer)}; {older.version}"
    if older.verdict in AFFECTED and newer.verdict == Verdict.NOT_REPRODUCED:
        span = next(span for span in finding.spans if older in span.affected)
        boundary = next((one for one in (span.fix, span.change) if one and one.good.key == newer.key), None)
        parts = [f"{said} still is.", sentence(fix_in_words(span)) if boundary else ""]
    elif older.verdict == Verdict.NOT_REPRODUCED and newer.verdict in AFFECTED:
        first = finding.spans[0]
        back = first.affected[0].key != newer.key
        boundary = None if back else first.start
        parts = [f"{said} is not.", "The bug is back." if back else sentence(start_in_words(first))]
    else:
        return f"{said} is {older.verdict}."
    if boundary and boundary.blame and boundary.blame.changed:
        parts.append(boundary.blame.detail)
    return " ".join(filter(None, parts))


def news(record: Record, before: Mapping[Hashable, Entry]) -> list[str]:
    """Return a sentence for each verdict that is unlike the cell's last one or, for a new release, its
    predecessor's.
    """
    findings = [finding for finding in claims(record).findings if any(entry.was_run for entry in finding.entries)]
    names, lines = column_names(finding.entries[0] for finding in findings), []
    for finding in findings:
        column = [entry for entry in finding.entries if entry.was_run]
        where = f"[{names[finding.series]}] " if len(names) > 1 else ""
        # In a series that was never run, there is nothing to differ from.
        if any(entry.key in before for entry in column):
            pairs = [
                (old, new) for old, new in pairwise(column) if new.key not in before and old.verdict != new.verdict
            ]
            lines += [where + _release_news(finding, *pair) for pair in pairs]
    for entry in record.cells:
        if (last := before.get(entry.key)) and entry.was_run and last.verdict != entry.verdict:
            lines.append(f"{entry.describe()}: now {_state(entry)}; it was {last.verdict}.")
    return lines

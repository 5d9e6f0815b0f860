"""A tracker's issues: one row from each record, the answer in a line, and what the tracker's page needs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from harness.base.model.record import Record
from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer, Tracker
from harness.base.model.values import digest
from harness.base.model.verdict import AFFECTED
from harness.base.text import count, listed
from harness.judge.claims import claims
from harness.judge.places import place_of

from . import remarks
from .answer import DISMISSED, answer, exhibit

STATES = {
    State.FIXED: "can be closed",
    State.FIXED_ON_MAIN: "fixed on main",
    State.CHANGED: "changed",
    State.OPEN: "still open",
    State.REPRODUCED: "reproduced",
    State.UNCHANGED: "unchanged",
    State.NOT_SHOWN: "not shown",
    State.DECLINED: "nothing to run",
    State.DISMISSED: "dismissed",
    State.TROUBLE: "trouble",
}


def dismissed(row: IssueAnswer) -> IssueAnswer:
    """Return an issue's row after a maintainer has dismissed it. Nothing of its answer is left."""
    return IssueAnswer(
        number=row.number,
        title=row.title,
        labels=row.labels,
        state=State.DISMISSED,
        said=DISMISSED,
        record=row.record,
        commented=row.commented,
        comment_id=row.comment_id,
        basis=replace(row.basis, subject="", releases="", is_cut_short=False),
    )


def with_record(row: IssueAnswer, record: Record) -> IssueAnswer:
    if record.is_dismissed:
        return dismissed(row)
    claimed, shown = claims(record), exhibit(record)
    place = place_of(shown) if shown and "raises: " in record.about.symptoms[0] else None
    state, is_confirmed = claimed.of_issue, bool(shown and shown.verdict in AFFECTED)
    # Nobody knows yet what a change means for the reporter.
    is_confirmed = is_confirmed and state is not State.CHANGED
    cells = sorted(remarks.current(record), key=lambda entry: entry.has_sighting)
    told = state, record.spans, record.changed_in, claimed.on_main, record.about.symptoms, record.about.files
    return replace(
        row,
        state=state,
        introduced_in=record.introduced_in,
        fixed_in=record.fixed_in,
        changed_in=record.changed_in,
        said=answer(record).headline,
        lacks=None,
        spans=record.spans,
        place=f"{place.what} in {place.where}" if place and ".py:" in place.where else None,
        verdicts={entry.version: str(entry.verdict) for entry in cells},
        record=record.recipe,
        answer=digest(*told)[:12] if is_confirmed else None,
    )


def in_order(rows: Sequence[IssueAnswer]) -> list[IssueAnswer]:
    return sorted(rows, key=lambda row: (list(STATES).index(row.state), row.number))


def headline(tracker: Tracker) -> str:
    counts = Counter(row.state for row in tracker.rows)
    others = [
        f"{counts[state]} {words}" for state, words in STATES.items() if counts[state] and state is not State.FIXED
    ]
    rest = f" The others: {listed(others)}." if others else ""
    return f"Of {count(len(tracker.rows), 'open issue')} of {tracker.name}, {counts[State.FIXED]} can be closed.{rest}"


def choices(tracker: Tracker) -> dict[str, list[str]]:
    """Return what the page can be filtered by."""
    return {
        "states": sorted({row.state for row in tracker.rows}),
        "labels": sorted({label for row in tracker.rows for label in row.labels}),
        "releases": sorted({row.fixed_in or row.changed_in or "" for row in tracker.rows}),
    }


def release_axis(tracker: Tracker) -> dict[str, float]:
    """Return every release that some issue was run on, evenly spaced, in percent."""
    named = {one for row in tracker.rows for one in (*row.verdicts, row.changed_in) if one}
    versions = sorted(named, key=Version)
    return {version: round(100 * (place + 0.5) / len(versions), 2) for place, version in enumerate(versions)}

"""A tracker's issues: one row from each record, the answer in a line, and what the tracker's page needs."""

from collections import Counter
from collections.abc import Sequence

from packaging.version import Version

from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer, Tracker
from harness.base.text import count, listed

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

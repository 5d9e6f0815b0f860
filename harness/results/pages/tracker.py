"""What the terminal and the site show about a tracker as a whole: its headline, and the order of its issues."""

from collections import Counter
from collections.abc import Sequence

from packaging.version import Version

from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer, Tracker
from harness.base.text import count, listed

# The label of each state, in the order in which issues are shown.
STATE_LABELS = {
    State.FIXED: "can be closed",
    State.FIXED_ON_MAIN: "fixed on main",
    State.CHANGED: "changed",
    State.OPEN: "still open",
    State.REPRODUCED: "reproduced",
    State.UNCHANGED: "unchanged",
    State.NOT_SHOWN: "not shown",
    State.DECLINED: "nothing to run",
    State.DISMISSED: "dismissed",
    State.TROUBLE: "unfinished",
}


def sorted_issues(rows: Sequence[IssueAnswer]) -> list[IssueAnswer]:
    """Sort issues by state and then by number. Those that can be closed come first."""
    states = list(STATE_LABELS)
    return sorted(rows, key=lambda row: (states.index(row.state), row.number))


def headline(tracker: Tracker) -> str:
    """Say how many issues can be closed, and count the others by state."""
    counts = Counter(row.state for row in tracker.rows)
    fixed_count = counts.pop(State.FIXED, 0)
    text = f"Of {count(len(tracker.rows), 'open issue')} of {tracker.name}, {fixed_count} can be closed."
    others = [f"{counts[state]} {label}" for state, label in STATE_LABELS.items() if counts[state]]
    if others:
        text += f" The others: {listed(others)}."
    return text


def filter_choices(tracker: Tracker) -> dict[str, list[str]]:
    """Return the values that the page's filters offer."""
    return {
        "states": sorted({row.state for row in tracker.rows}),
        "labels": sorted({label for row in tracker.rows for label in row.labels}),
        "releases": sorted({row.fixed_in or row.changed_in or "" for row in tracker.rows}),
    }


def release_axis(tracker: Tracker) -> dict[str, float]:
    """Return a position in percent for every release that some issue was run on. They are spaced evenly."""
    unsorted = {version for row in tracker.rows for version in (*row.verdicts, row.changed_in) if version}
    versions = sorted(unsorted, key=Version)
    return {version: round(100 * (index + 0.5) / len(versions), 2) for index, version in enumerate(versions)}

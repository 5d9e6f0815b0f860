"""Say whether the head of the default branch has the bug."""

from harness.base.model.record import Record
from harness.base.model.state import State
from harness.base.text import one_line
from harness.judge.claims import Claims, claims

# The keys are the values of `Claims.on_main`.
_SENTENCES = {
    "open in both": "Still there on main",
    "only on main": "Only on main, and in no release that was run",
    "back on main": "Back on main",
    "affected": "Main has the bug",
    "fixed on main": "Fixed on main, and not released",
    "changed": "Main behaves differently, but that is not known to be right",
    "clean": "Main is clean",
    "outdated": "The commit that was run is older than the newest release, so it says nothing about main today",
    "unknown": "Main gave no answer",
}
_MAX_LOG_LINES = 4


def describe_main(claimed: Claims) -> str:
    """Return a sentence about the head, with its commit and date. Empty if no head was run."""
    if not claimed.head or not claimed.on_main:
        return ""
    return f"{_SENTENCES[claimed.on_main]} ({claimed.head.commit[:10]}, {claimed.head.date[:10]})."


def describe_head_failure(record: Record) -> str:
    """Say why a cell of the head gave no answer. Empty if all gave one."""
    if not record.main:
        return ""
    for entry in record.main.cells:
        if entry.reason:
            # The end of a build's log is its most useful part.
            first_line, *log = (entry.detail or "-").splitlines()
            return one_line(" / ".join([first_line, *log[-_MAX_LOG_LINES:]]), 800)
    return ""


def describe_head_change(record: Record) -> list[str]:
    """Return a sentence if the bug went or came since the last head. The first head is compared with the releases."""
    claimed = claims(record)
    head = record.main
    if not head or head.is_affected is None or claimed.on_main == "outdated":
        return []
    was_affected = head.was_affected
    if was_affected is None:
        was_affected = claimed.state is State.OPEN
    if head.is_affected == was_affected:
        return []
    return [describe_main(claimed)]

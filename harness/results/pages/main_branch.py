"""What the head of the default branch showed, in words."""

from collections.abc import Iterator

from harness.base.model.record import Head, Record
from harness.base.model.state import State
from harness.base.text import one_line
from harness.judge.claims import Claims, claims

_WORDS = {
    "open in both": "Still there on main",
    "only on main": "Only on main, and in no release that was run",
    "back on main": "Back on main",
    "affected": "Main has the bug",
    "fixed on main": "Fixed on main, and not released",
    "changed": "Main does something else, which is not known to be right",
    "clean": "Main is clean",
    "outdated": "The head that was run is older than the newest release, so it says nothing of main today",
    "unknown": "Main gave no answer",
}


def head_name(head: Head, what: str = "main") -> str:
    return f"{what} {head.commit[:10]} ({head.date[:10]})"


def on_main(claimed: Claims) -> str:
    if not claimed.head or not claimed.on_main:
        return ""
    return f"{_WORDS[claimed.on_main]} ({claimed.head.commit[:10]}, {claimed.head.date[:10]})."


def head_facts(record: Record) -> Iterator[tuple[str, str]]:
    """Say why the head gave no answer. Of a build's log, the last lines say most."""
    for entry in [entry for entry in (record.main.cells if record.main else ()) if entry.reason][:1]:
        first, *log = (entry.detail or "-").splitlines()
        yield "Main", one_line(" / ".join([first, *log[-4:]]), 800)


def head_news(record: Record) -> list[str]:
    """Return a cure or a relapse since the last head or, for the first head, against the newest release."""
    claimed, head = claims(record), record.main
    if not head or head.is_affected is None or claimed.on_main == "outdated":
        return []
    was_affected = claimed.state is State.OPEN if head.was_affected is None else head.was_affected
    return [on_main(claimed)] if head.is_affected != was_affected else []

"""The two outcomes of a change or a fix, side by side, with the words in which they differ."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from harness.base.model.record import Entry, Record
from harness.judge.claims import claims

from .runs import failing_statement, telling_run

# A text in pieces, each with whether the other side lacks it.
Marked = list[tuple[str, bool]]
_LONGEST = 2000


@dataclass(frozen=True)
class Contrast:
    statement: str
    old_release: str
    old: str
    new_release: str
    new: str

    def marked(self) -> tuple[Marked, Marked]:
        """Cut both outcomes into the pieces that they share, and those that are their own."""
        old, new = (re.findall(r"\w+|\W", text[:_LONGEST]) for text in (self.old, self.new))
        edits = SequenceMatcher(None, old, new).get_opcodes()
        return (
            [("".join(old[start:end]), kind != "equal") for kind, start, end, _, _ in edits if end > start],
            [("".join(new[start:end]), kind != "equal") for kind, _, _, start, end in edits if end > start],
        )


def what_it_did(entry: Entry) -> str:
    """Return a cell's outcome as its probe showed it, in no words of ours."""
    if entry.has_sighting:
        return (entry.seen or entry.detail or "").removeprefix("printed: ")
    return entry.outcome.text if entry.outcome else "no error"


def contrasts(record: Record) -> list[Contrast]:
    """Return each statement that changes or, from a recipe's cells, the newest fix or change."""
    if claims(record).changes:
        return [
            Contrast(one.statement, one.old.version, one.old.outcome, one.new.version, one.new.outcome)
            for one in record.changes
        ]
    spans = (finding.newest for finding in claims(record).affected)
    if not (boundary := next(filter(None, (span.fix or span.change for span in spans)), None)):
        return []
    old, new, run = boundary.bad, boundary.good, telling_run(boundary.bad)
    statement = failing_statement(record, run) if run and not record.about.statements else ""
    return [
        Contrast(statement or record.about.probe or "", old.version, what_it_did(old), new.version, what_it_did(new))
    ]

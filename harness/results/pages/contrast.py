"""The outcomes before and after a change or a fix, side by side, with the words that differ marked."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from harness.base.model.record import Change, Entry, Record
from harness.judge.claims import claims
from harness.judge.spans import Boundary

from .runs import failing_statement, representative_run

# A text in pieces. Each piece has a flag that is true if the other text lacks it.
Marked = list[tuple[str, bool]]
_MAX_COMPARED_LENGTH = 2000
# A word, or any other single character.
_TOKEN = re.compile(r"\w+|\W")


@dataclass(frozen=True)
class Contrast:
    """What one statement gives in two releases. `old` and `new` are the two outcomes."""

    statement: str
    old_release: str
    old: str
    new_release: str
    new: str

    def marked(self) -> tuple[Marked, Marked]:
        """Split the old and the new outcome into the pieces that they share and the pieces that differ."""
        old_tokens = _TOKEN.findall(self.old[:_MAX_COMPARED_LENGTH])
        new_tokens = _TOKEN.findall(self.new[:_MAX_COMPARED_LENGTH])
        edits = SequenceMatcher(None, old_tokens, new_tokens).get_opcodes()
        old_pieces = []
        new_pieces = []
        for kind, old_start, old_end, new_start, new_end in edits:
            differs = kind != "equal"
            if old_end > old_start:
                old_pieces.append(("".join(old_tokens[old_start:old_end]), differs))
            if new_end > new_start:
                new_pieces.append(("".join(new_tokens[new_start:new_end]), differs))
        return old_pieces, new_pieces


def probe_outcome(entry: Entry) -> str:
    """Return what a cell's probe printed or raised, without the harness's own wording."""
    if entry.has_sighting:
        symptom = entry.seen or entry.detail or ""
        return symptom.removeprefix("printed: ")
    if entry.outcome:
        return entry.outcome.text
    return "no error"


def contrasts(record: Record) -> list[Contrast]:
    """Return a contrast for each statement that `try` saw change, or else one for the newest fix or change."""
    claimed = claims(record)
    if claimed.changes:
        return [_contrast_of_change(change) for change in record.changes]
    for finding in claimed.affected:
        boundary = finding.newest.fix or finding.newest.change
        if boundary:
            return [_contrast_at_boundary(record, boundary)]
    return []


def _contrast_of_change(change: Change) -> Contrast:
    return Contrast(
        statement=change.statement,
        old_release=change.old.version,
        old=change.old.outcome,
        new_release=change.new.version,
        new=change.new.outcome,
    )


def _contrast_at_boundary(record: Record, boundary: Boundary) -> Contrast:
    run = representative_run(boundary.bad)
    statement = ""
    if run and not record.about.statements:
        statement = failing_statement(record, run)
    return Contrast(
        statement=statement or record.about.probe or "",
        old_release=boundary.bad.version,
        old=probe_outcome(boundary.bad),
        new_release=boundary.good.version,
        new=probe_outcome(boundary.good),
    )

"""Keep one comment on an issue. It is known by its marker and its author, and edited only when the answer changes."""

from dataclasses import replace

from harness.base.model.tracker import IssueAnswer
from harness.pipeline.session import Session
from harness.reports.reading.report import MARKER, comments_on
from harness.results.ledger.locks import LockFolder
from harness.results.ledger.records import Ledger
from harness.results.pages.note import note
from harness.sources.github import GitHub

_WITHDRAWN = "An earlier answer stood here. It no longer follows from what this issue says, so it was withdrawn.\n"


def _text(session: Session, row: IssueAnswer) -> str:
    if not row.record:
        return _WITHDRAWN
    ledger = Ledger(session.results / row.record)
    untitled = replace(ledger.record, about=replace(ledger.record.about, title="On which releases?", source=None))
    return note(untitled, LockFolder(ledger.folder / "locks"))


def keep_comment(session: Session, github: GitHub, row: IssueAnswer) -> IssueAnswer:
    """Write, edit or withdraw our comment on an issue, and return the row with what the comment now says."""
    if row.answer == row.commented or row.state == "trouble":
        return row
    # The runs may have taken hours since the issue was listed.
    issue = github.still_open(row.number)
    if not issue or issue.locked:
        session.progress.notice(
            f"#{row.number} is {'locked' if issue else 'no longer open here'}, so it gets no comment."
        )
        return row
    marked = (one for one in comments_on(github, issue) if (one.body or "").startswith(MARKER))
    ours, stamp = next(filter(github.is_ours, marked), None), f"{MARKER}\n<!-- answer {row.answer} -->\n"
    if (ours or row.answer) and not (ours and (ours.body or "").replace("\r\n", "\n").startswith(stamp)):
        github.write_comment(row.number, stamp + _text(session, row), ours.id if ours else None)
        session.progress.notice(f"#{row.number}: {'edited the' if ours else 'wrote a'} comment.")
    return replace(row, commented=row.answer)

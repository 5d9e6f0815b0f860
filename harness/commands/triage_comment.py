"""Keep one comment on an issue. It is known by its marker and its author, and edited only when the answer changes."""

from dataclasses import dataclass, replace
from pathlib import Path

from harness.base.model.tracker import IssueAnswer
from harness.pipeline.session import Session
from harness.reports.reading.report import MARKER, comments_on
from harness.results.ledger.records import Ledger
from harness.results.pages.comment import WITHDRAWN, asking, comment
from harness.sources.github import GitHub


@dataclass(frozen=True)
class Commenting:
    """Which issues get a first comment. One that is there is kept true, whatever these say."""

    only_fixes: bool = False
    asks: bool = False
    """Whether the reporter is asked for a script where nothing could be run."""

    def begins(self, row: IssueAnswer) -> bool:
        if row.state == "declined":
            return self.asks
        return not self.only_fixes or row.state in ("fixed", "fixed-on-main")


def _text(results: Path, row: IssueAnswer) -> str:
    if not row.record:
        return asking(row.lacks or "")
    ledger = Ledger(results / row.record)
    return comment(ledger.record, ledger.locks)


def keep_comment(session: Session, github: GitHub, row: IssueAnswer, wanted: Commenting) -> IssueAnswer:
    """Write, edit or withdraw our comment on an issue, and return the row with what the comment now says."""
    if row.answer == row.commented or row.state == "trouble" or not (row.commented or wanted.begins(row)):
        return row
    # The runs may have taken hours since the issue was listed.
    issue = github.still_open(row.number)
    if not issue or issue.locked:
        why = "locked" if issue else "no longer open here"
        session.progress.notice(f"#{row.number} is {why}, so it gets no comment.")
        return row
    marked = (one for one in comments_on(github, issue) if (one.body or "").startswith(MARKER))
    ours = next(filter(github.is_ours, marked), None)
    answer = None if row.state == "declined" and not wanted.asks else row.answer
    stamp, written = f"{MARKER}\n<!-- answer {answer} -->\n", (ours.body or "") if ours else ""
    if not ours and not (answer and wanted.begins(row)):
        return replace(row, commented=None)
    if not written.replace("\r\n", "\n").startswith(stamp):
        text = _text(session.results, row) if answer else WITHDRAWN
        github.write_comment(row.number, stamp + text, ours.id if ours else None)
        session.progress.notice(f"#{row.number}: {'edited the' if ours else 'wrote a'} comment.")
    return replace(row, commented=answer)

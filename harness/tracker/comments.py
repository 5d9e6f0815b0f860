"""Keep one comment on an issue. It is known by its marker and its author, and edited only when the answer changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer
from harness.pipeline.session import Session
from harness.reports.parsing.report import MARKER, comments_on
from harness.results.pages.comment import WITHDRAWN, asking, comment
from harness.results.storage.locks import LockFolder
from harness.results.storage.rulings import ruled_record
from harness.sources.github import Comment, GitHub


@dataclass(frozen=True)
class CommentPolicy:
    """Which issues get a first comment. One that is there is kept true, whatever these say."""

    only_fixes: bool = False
    asks: bool = False
    """Whether the reporter is asked for a script where nothing could be run."""

    def begins(self, row: IssueAnswer) -> bool:
        if row.state is State.DECLINED:
            return self.asks
        return not self.only_fixes or row.state in (State.FIXED, State.FIXED_ON_MAIN)


def _text(results: Path, row: IssueAnswer) -> str:
    if not row.record:
        return asking(row.lacks or "")
    return comment(ruled_record(results / row.record), LockFolder(results / row.record / "locks"))


def _stamp(answer: str | None) -> str:
    return f"{MARKER}\n<!-- answer {answer} -->\n"


def _gives(written: Comment, answer: str | None) -> bool:
    return (written.body or "").replace("\r\n", "\n").startswith(_stamp(answer))


def _our_comment(github: GitHub, marked: Sequence[Comment], row: IssueAnswer) -> Comment | None:
    """Return the comment that we may edit. Anybody can copy the marker, so that is not enough.

    An App's token cannot ask for its name. Its comment is then the one that we are known to have written.
    """
    for candidate in marked:
        if row.comment_id:
            is_known = candidate.id == row.comment_id
        else:
            is_known = bool(row.commented) and _gives(candidate, row.commented)
        if github.is_ours(candidate) or (is_known and github.may_be_ours(candidate)):
            return candidate
    return None


def keep_comment(session: Session, github: GitHub, row: IssueAnswer, wanted: CommentPolicy) -> IssueAnswer:
    """Write, edit or withdraw our comment on an issue, and return the row with what the comment now says."""
    if row.answer == row.commented or row.state is State.TROUBLE or not (row.commented or wanted.begins(row)):
        return row
    # The runs may have taken hours since the issue was listed.
    issue = github.still_open(row.number)
    if not issue or issue.locked:
        why = "locked" if issue else "no longer open here"
        session.progress.notice(f"#{row.number} is {why}, so it gets no comment.")
        return row
    marked = [written for written in comments_on(github, issue) if (written.body or "").startswith(MARKER)]
    ours = _our_comment(github, marked, row)
    answer = None if row.state is State.DECLINED and not wanted.asks else row.answer
    # A run whose results were not kept may have written the same answer already.
    is_said = any(github.may_be_ours(written) and _gives(written, answer) for written in marked)
    if not ours and (is_said or not (answer and wanted.begins(row))):
        return replace(row, commented=None, comment_id=None)
    comment_id = ours.id if ours else None
    if not ours or not _gives(ours, answer):
        text = _text(session.results, row) if answer else WITHDRAWN
        comment_id = github.write_comment(row.number, _stamp(answer) + text, comment_id)
        session.progress.notice(f"#{row.number}: {'edited the' if ours else 'wrote a'} comment.")
    return replace(row, commented=answer, comment_id=comment_id)

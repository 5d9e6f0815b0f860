"""Keep one comment on an issue. It is recognised by its marker and its author, and edited if the answer changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer
from harness.pipeline.session import Session
from harness.reports.parsing.report import MARKER, fetch_comments
from harness.results.pages.comment import WITHDRAWN, asking, comment
from harness.results.storage.locks import LockFolder
from harness.results.storage.rulings import read_record_with_ruling
from harness.sources.github import Comment, GitHub


@dataclass(frozen=True)
class CommentPolicy:
    """Which issues get a first comment. A comment that exists is always kept up to date."""

    only_fixes: bool = False
    asks_for_script: bool = False
    """Whether the reporter is asked for a script where nothing could be run."""

    def allows_first_comment(self, row: IssueAnswer) -> bool:
        if row.state is State.DECLINED:
            return self.asks_for_script
        return not self.only_fixes or row.state in (State.FIXED, State.FIXED_ON_MAIN)


def sync_comment(session: Session, github: GitHub, row: IssueAnswer, policy: CommentPolicy) -> IssueAnswer:
    """Write, edit or withdraw our comment on an issue, and return the row with what the comment now says."""
    if row.answer == row.commented or row.state is State.TROUBLE:
        return row
    if not row.commented and not policy.allows_first_comment(row):
        return row
    # The runs may have taken hours since the issue was listed.
    issue = github.issue_if_open(row.number)
    if not issue or issue.locked:
        why = "locked" if issue else "no longer open here"
        session.progress.notice(f"#{row.number} is {why}, so it gets no comment.")
        return row

    # Without a digest of an answer, the comment is withdrawn.
    answer_digest = row.answer
    if row.state is State.DECLINED and not policy.asks_for_script:
        answer_digest = None
    marked = [existing for existing in fetch_comments(github, issue) if (existing.body or "").startswith(MARKER)]
    ours = _find_our_comment(github, marked, row)
    if ours:
        comment_id = ours.id
        if not _gives_answer(ours, answer_digest):
            comment_id = github.write_comment(row.number, _body(session.results, row, answer_digest), ours.id)
            session.progress.notice(f"#{row.number}: edited the comment.")
        return replace(row, commented=answer_digest, comment_id=comment_id)

    # A run whose results were not kept may have written the same answer already.
    is_posted = any(github.may_be_ours(existing) and _gives_answer(existing, answer_digest) for existing in marked)
    if is_posted or not answer_digest or not policy.allows_first_comment(row):
        return replace(row, commented=None, comment_id=None)
    comment_id = github.write_comment(row.number, _body(session.results, row, answer_digest), None)
    session.progress.notice(f"#{row.number}: wrote a comment.")
    return replace(row, commented=answer_digest, comment_id=comment_id)


def _find_our_comment(github: GitHub, marked: Sequence[Comment], row: IssueAnswer) -> Comment | None:
    """Return the comment that we may edit. Anybody can copy the marker, so the marker is not enough.

    An App's token cannot ask for its own name. Its comment is then the one that we are known to have written.
    """
    for candidate in marked:
        if row.comment_id:
            is_known = candidate.id == row.comment_id
        else:
            is_known = bool(row.commented) and _gives_answer(candidate, row.commented)
        if github.is_ours(candidate) or (is_known and github.may_be_ours(candidate)):
            return candidate
    return None


def _header(answer_digest: str | None) -> str:
    """Return the hidden first lines of a comment, which say that it is ours and which answer it gives."""
    return f"{MARKER}\n<!-- answer {answer_digest} -->\n"


def _gives_answer(existing: Comment, answer_digest: str | None) -> bool:
    body = (existing.body or "").replace("\r\n", "\n")
    return body.startswith(_header(answer_digest))


def _body(results: Path, row: IssueAnswer, answer_digest: str | None) -> str:
    if not answer_digest:
        text = WITHDRAWN
    elif row.record:
        folder = results / row.record
        text = comment(read_record_with_ruling(folder), LockFolder(folder / "locks"))
    else:
        text = asking(row.lacks or "")
    return _header(answer_digest) + text

"""Close an issue whose change the maintainer has accepted as the fix."""

from dataclasses import replace

from harness.base.errors import InputError, MachineError
from harness.base.model.record import Reported
from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer
from harness.judge.claims import claims
from harness.pipeline.session import Session
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import read_report
from harness.reports.parsing.report_digest import summarise_report
from harness.results.pages.answer import build_answer
from harness.sources.github import GitHub

from .comments import CommentPolicy, sync_comment
from .review_item import ReviewItem, RulingResult
from .rows import row_from_record


def check_closable(session: Session, item: ReviewItem) -> ReviewItem:
    """Return the item with what its issue says now. Raises InputError if that is not what was answered."""
    if not item.issue:
        raise InputError(f"--close needs an issue, and {item.name} is the answer to a file")
    GitHub(session.sources, item.issue).check_token("--close")
    current = _current_report_digest(session, item)
    answered = item.reported
    if answered and (answered.code != current.code or answered.results not in ("", current.results)):
        raise InputError(f"{item.issue} has changed since it was answered; run `repro try` on it again first")
    return replace(item, reported=current)


def close_issue(session: Session, item: ReviewItem, result: RulingResult) -> RulingResult:
    """Comment on the issue, close it, and take it off the tracker's page. Raises MachineError if no run shows a fix."""
    assert item.issue and result.record
    record = result.record
    github = GitHub(session.sources, item.issue)
    if claims(record).issue_state is not State.FIXED or not record.cells:
        raise MachineError(f"{item.issue} stays open, since no run confirms a fix: {build_answer(record).headline}")
    row = result.row or IssueAnswer(number=github.number, title="", state=State.FIXED)
    row = sync_comment(session, github, row_from_record(row, record), CommentPolicy())
    if github.issue_if_open(github.number):
        github.close_issue(github.number)
    if result.row and item.tracker:
        item.tracker.write_row(row)
        item.tracker.archive([row.number])
    return replace(result, is_closed=True)


def _current_report_digest(session: Session, item: ReviewItem) -> Reported:
    assert item.issue
    parsed = parse(read_report(item.issue, session.sources))
    if not item.record or not item.has_change:
        return summarise_report(parsed)
    return summarise_report(parsed, item.record.subject, session.releases(item.record.subject))

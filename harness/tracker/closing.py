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
from harness.reports.parsing.report_digest import reported
from harness.results.pages.answer import answer
from harness.sources.github import GitHub

from .comments import CommentPolicy, keep_comment
from .review_item import ReviewItem, RulingResult
from .rows import with_record


def _current_report_digest(session: Session, item: ReviewItem) -> Reported:
    assert item.issue
    parsed = parse(read_report(item.issue, session.sources))
    if not item.record or not item.has_change:
        return reported(parsed)
    return reported(parsed, item.record.subject, session.releases(item.record.subject))


def check_closable(session: Session, item: ReviewItem) -> ReviewItem:
    """Return the matter with what its issue says today. Raises InputError if that is not what was answered."""
    if not item.issue:
        raise InputError(f"--close needs an issue, and {item.name} is the answer to a file")
    GitHub(session.sources, item.issue).check_token("--close")
    today = _current_report_digest(session, item)
    known = item.reported
    if known and (known.code != today.code or known.results not in ("", today.results)):
        raise InputError(f"{item.issue} has changed since it was answered; answer it again first")
    return replace(item, reported=today)


def close_issue(session: Session, item: ReviewItem, settled: RulingResult) -> RulingResult:
    assert item.issue and settled.record
    github = GitHub(session.sources, item.issue)
    if claims(settled.record).of_issue is not State.FIXED or not settled.record.cells:
        raise MachineError(f"{item.issue} stays open, since no run confirms a fix: {answer(settled.record).headline}")
    row = settled.row or IssueAnswer(number=github.number, title="", state=State.FIXED)
    row = keep_comment(session, github, with_record(row, settled.record), CommentPolicy())
    if github.still_open(github.number):
        github.close_issue(github.number)
    if settled.row and item.tracker:
        item.tracker.keep(row)
        item.tracker.shelve([row.number])
    return replace(settled, is_closed=True)

"""`accept` and `dismiss`: a maintainer settles what runs cannot."""

from dataclasses import replace

from harness.base.errors import InputError
from harness.pipeline.session import Options, Session
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import read_report
from harness.reports.parsing.report_digest import reported
from harness.results.pages.answer import answer
from harness.tracker.closing import check_closable, close_issue
from harness.tracker.review_item import RulingResult, find_review_item, settle


def accept(what: str, options: Options | None = None, *, close: bool = False) -> RulingResult:
    """Rule that a change is the fix, and have a recipe watch it. `close` also comments on the issue and closes it."""
    with Session(options or Options()) as session:
        item = find_review_item(session, what)
        is_accepted = item.ruling and not item.ruling.is_dismissal
        if not (item.has_change or is_accepted):
            said = answer(item.record).headline if item.record else "It has no record; run `repro try` on it."
            raise InputError(f"{what} has no change to accept. {said}")
        if close:
            item = check_closable(session, item)
        if item.has_change:
            item.accept()
        settled = settle(session, item)
        return close_issue(session, item, settled) if close else settled


def dismiss(what: str, options: Options | None = None) -> RulingResult:
    """Rule that an answer is not about the bug, or that there is no bug."""
    with Session(options or Options()) as session:
        item = find_review_item(session, what)
        if item.issue and not item.reported:
            # Nothing stored says what the issue holds, and the ruling must lapse with that.
            item = replace(item, reported=reported(parse(read_report(item.issue, session.sources))))
        item.dismiss()
        return settle(session, item)

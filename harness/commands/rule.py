"""`accept` and `dismiss`: a maintainer decides what runs cannot."""

from dataclasses import replace

from harness.base.errors import InputError
from harness.pipeline.session import Options, Session
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import read_report
from harness.reports.parsing.report_digest import summarise_report
from harness.results.pages.answer import build_answer
from harness.tracker.closing import check_closable, close_issue
from harness.tracker.review_item import ReviewItem, RulingResult, apply_ruling, find_review_item


def accept(what: str, options: Options | None = None, *, close: bool = False) -> RulingResult:
    """Rule that a change is the fix, and write a recipe that watches it.

    `close` also comments on the issue and closes it.
    """
    with Session(options or Options()) as session:
        item = find_review_item(session, what)
        is_already_accepted = item.ruling and not item.ruling.is_dismissal
        if not item.has_change and not is_already_accepted:
            raise InputError(f"{what} has no change to accept. {_describe_answer(item)}")
        if close:
            item = check_closable(session, item)
        if item.has_change:
            item.accept()
        result = apply_ruling(session, item)
        if close:
            return close_issue(session, item, result)
        return result


def _describe_answer(item: ReviewItem) -> str:
    if not item.record:
        return "It has no record; run `repro try` on it."
    return build_answer(item.record).headline


def dismiss(what: str, options: Options | None = None) -> RulingResult:
    """Rule that an answer is not about the bug, or that there is no bug."""
    with Session(options or Options()) as session:
        item = find_review_item(session, what)
        if item.issue and not item.reported:
            # The ruling must expire when the issue changes, and nothing stored says what the issue has now.
            report = read_report(item.issue, session.sources)
            item = replace(item, reported=summarise_report(parse(report)))
        item.dismiss()
        return apply_ruling(session, item)

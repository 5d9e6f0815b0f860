from dataclasses import replace
from pathlib import Path

import pytest
from support import made_up

from harness.base.errors import InputError, MachineError
from harness.pipeline.session import Session
from harness.tracker.closing import check_closable, close_issue
from harness.tracker.review_item import ReviewItem, RulingResult

SESSION = "```pycon\n>>> import widget\n>>> widget.f()\n5\n```\n"


@pytest.fixture
def session(desk):
    with Session(desk.options()) as opened:
        yield opened


@pytest.fixture
def answered(session, github):
    """An issue with the digests of its present text."""
    return check_closable(session, ReviewItem(session.results, "widget_1", None, issue=github.open(SESSION)))


def test_the_answer_to_a_file_cannot_be_closed(session):
    with pytest.raises(InputError, match="--close needs an issue"):
        check_closable(session, ReviewItem(session.results, "bug", None))


@pytest.mark.parametrize(("old", "new"), [("f()", "g()"), ("5", "6")], ids=["its code", "a pasted result"])
def test_an_issue_that_has_changed_cannot_be_closed(session, github, answered, old, new):
    github.issues[1]["body"] = SESSION.replace(old, new)
    with pytest.raises(InputError, match="has changed since it was answered"):
        check_closable(session, answered)


def test_new_prose_does_not_keep_an_issue_open(session, github, answered):
    github.issues[1]["body"] += "Thanks for looking."
    assert check_closable(session, answered).reported.code == answered.reported.code


def test_an_answer_that_kept_no_digest_of_results_is_checked_by_its_code_alone(session, github, answered):
    github.issues[1]["body"] = SESSION.replace("5", "6")
    without_results = replace(answered, reported=replace(answered.reported, results=""))
    assert check_closable(session, without_results).reported.code == answered.reported.code


def test_an_issue_stays_open_if_no_run_confirms_a_fix(session, github, answered):
    with pytest.raises(MachineError, match="stays open, since no run confirms a fix"):
        close_issue(session, answered, RulingResult(Path("rulings/widget_1.yaml"), made_up.record("BB")))
    assert github.writes == []

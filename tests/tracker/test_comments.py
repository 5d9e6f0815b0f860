from dataclasses import replace

import pytest

from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer
from harness.pipeline.session import Session
from harness.sources.github import GitHub
from harness.tracker.comments import CommentPolicy, sync_comment

DECLINED = IssueAnswer(number=1, title="", state=State.DECLINED, lacks="it has no code", answer="first")
ASKING = CommentPolicy(asks_for_script=True)


@pytest.fixture
def sync(desk, github):
    github.open("An idea.")
    with Session(desk.options()) as session:
        yield lambda row, policy: sync_comment(session, GitHub(session.sources, github.address), row, policy)


@pytest.mark.parametrize(
    ("policy", "states"),
    [
        (CommentPolicy(), [State.FIXED, State.FIXED_ON_MAIN, State.OPEN]),
        (CommentPolicy(only_fixes=True), [State.FIXED, State.FIXED_ON_MAIN]),
        (CommentPolicy(only_fixes=True, asks_for_script=True), [State.FIXED, State.FIXED_ON_MAIN, State.DECLINED]),
    ],
)
def test_which_states_get_a_first_comment(policy, states):
    candidates = (State.FIXED, State.FIXED_ON_MAIN, State.OPEN, State.DECLINED)
    assert [state for state in candidates if policy.allows_first_comment(replace(DECLINED, state=state))] == states


def test_a_comment_is_written_once(sync, github):
    row = sync(DECLINED, ASKING)
    assert (row.commented, row.comment_id) == ("first", 1)
    assert "it has no code" in github.comments[1]["body"]
    sync(row, ASKING)
    assert github.writes == ["POST"]


def test_a_comment_is_found_again_after_its_row_was_lost(sync, github):
    sync(DECLINED, ASKING)
    assert sync(DECLINED, ASKING).comment_id == 1
    assert github.writes == ["POST"]


def test_a_request_for_a_script_is_withdrawn_once_the_user_no_longer_asks_for_those(sync, github):
    row = sync(DECLINED, ASKING)
    assert sync(replace(row, answer="second"), CommentPolicy()).commented is None
    assert "withdrawn" in github.comments[1]["body"]


def test_an_infrastructure_error_leaves_the_comment_alone(sync, github):
    row = sync(DECLINED, ASKING)
    assert sync(replace(row, state=State.TROUBLE, answer=None), ASKING).commented == "first"
    assert github.writes == ["POST"]


@pytest.mark.parametrize(
    ("change", "why"), [({"locked": True}, "locked"), ({"state": "closed"}, "no longer open here")]
)
def test_an_issue_that_was_locked_or_closed_meanwhile_gets_no_comment(sync, desk, github, change, why):
    github.issues[1] |= change
    assert sync(DECLINED, ASKING) == DECLINED
    assert f"#1 is {why}, so it gets no comment." in desk.notices
    assert github.writes == []

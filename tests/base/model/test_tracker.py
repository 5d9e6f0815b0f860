from dataclasses import replace

import pytest

from harness.base.model.state import State
from harness.base.model.tracker import Basis, IssueAnswer

BASIS = Basis(listing="l", report="r", subject="widget", releases="v", head="h")
ANSWER = IssueAnswer(number=1, title="", state=State.OPEN, record="widget_1", basis=BASIS)


@pytest.mark.parametrize("field", ["report", "recipe", "ruling", "releases", "head"])
def test_an_answer_expires_when_what_it_depends_on_changes(field):
    assert not ANSWER.stands(replace(BASIS, **{field: "new"}))


def test_a_new_listing_alone_does_not_expire_an_answer():
    assert ANSWER.stands(replace(BASIS, listing="new"))


def test_an_infrastructure_error_is_always_retried():
    assert not replace(ANSWER, state=State.TROUBLE).stands(BASIS)


def test_a_new_head_does_not_matter_to_an_issue_with_nothing_to_run():
    basis = replace(BASIS, subject="")
    assert replace(ANSWER, basis=basis).stands(replace(basis, head="new"))


@pytest.mark.parametrize(
    ("was_forward", "is_forward", "record", "applies"),
    [(False, True, "r", True), (True, True, "r", True), (True, False, "r", False), (True, False, None, True)],
)
def test_an_answer_expires_if_its_skipped_search_is_now_wanted(was_forward, is_forward, record, applies):
    answer = replace(ANSWER, record=record, basis=replace(BASIS, is_forward=was_forward))
    assert answer.stands(replace(BASIS, is_forward=is_forward)) is applies

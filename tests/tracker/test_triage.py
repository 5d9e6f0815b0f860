from pathlib import Path

import pytest

import harness
from harness.results.storage.trackers import trackers_in
from harness.sources.github import Issue, IssueLabel
from harness.tracker.triage import select_issues


def issue(number, *labels):
    return Issue(number=number, title="", labels=[IssueLabel(name=name) for name in labels])


def numbers_on_the_page():
    return [row.number for row in trackers_in(Path("results"))["team-widget"].rows]


@pytest.mark.parametrize(
    ("labels", "limit", "numbers"),
    [([], None, [3, 2, 1]), ([], 2, [3, 2]), (["BUG"], None, [3, 1]), (["bug,ui"], None, [1]), (["ui"], 1, [1])],
)
def test_issues_are_selected_by_all_their_labels_and_each_once(labels, limit, numbers):
    listed = [issue(3, "bug"), issue(3, "bug"), issue(2), issue(1, "Bug", "ui")]
    assert [selected.number for selected in select_issues(listed, labels, limit)] == numbers


def test_an_issue_that_was_not_asked_for_leaves_the_page_only_if_it_has_changed(desk, github):
    github.open("An idea.")
    github.open("Another idea.")
    harness.triage(github.address, desk.options())
    github.issues[1]["body"] = "A better idea."
    harness.triage(github.address, desk.options(), labels=["bug"])
    assert numbers_on_the_page() == [2]


def test_an_issue_that_is_deleted_during_the_call_gets_no_row(desk, github):
    github.open("An idea.", comments=1)
    github.deleted.add(1)
    assert harness.triage(github.address, desk.options()).rows == ()


def test_a_comment_that_cannot_be_written_does_not_cost_the_answer(desk, github):
    github.open("An idea.")
    github.failing["/issues/1"] = 403
    (row,) = harness.triage(github.address, desk.options(), comment=True, ask=True).rows
    assert row.state == "trouble"
    assert row.said.startswith("its comment could not be written")
    assert trackers_in(Path("results"))["team-widget"].rows[0].state == "declined"

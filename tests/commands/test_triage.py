from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.github import TOKEN
from support.repository import Checkout

import harness
from harness.reports.parsing.report import MARKER
from harness.results.storage.trackers import trackers_in
from harness.tracker import issue as tracker_issue

OLD = "def f(): raise ValueError('boom')\ndef g(): raise KeyError('@team/all')\n"
NEW = "def f(): pass\ndef g(): raise KeyError('@team/all')\n"


def report(call, error):
    return f"With widget 1.0:\n```\nimport widget\nwidget.{call}()\n```\n```\n{error}\n```\n"


FIXED = report("f", "ValueError: boom")
OPEN = report("g", "KeyError: '@team/all'")


def triage(lab, github, **more):
    return {row.number: row for row in harness.triage(github.address, lab.options(runs=1), **more).rows}


def test_a_backlog_is_sorted_and_a_second_call_needs_no_engine(lab, github, monkeypatch):
    lab.releases({"1.0": OLD, "1.1": NEW})
    for body in (FIXED, "An idea.", FIXED, OPEN):
        github.open(body, "<b>It fails</b>")
    github.open(FIXED, comments=1)
    github.deleted.add(5)
    rows = triage(lab, github)
    assert {number: row.state for number, row in rows.items()} == {1: "fixed", 2: "declined", 3: "fixed", 4: "open"}
    assert [row.same_as for row in rows.values()] == [3, None, 1, None]
    assert not github.writes
    assert TOKEN not in lab.stored_text()
    monkeypatch.setenv("REPRO_ENGINE", "none")
    assert triage(lab, github) == rows
    harness.publish()
    page = Path("results/_site/_trackers/team-widget.html").read_text()
    assert "2 can be closed" in page
    assert "<b>" not in page


def test_one_comment_is_kept_and_a_maintainers_recipe_overrules_the_guess(lab, github):
    lab.releases({"1.0": OLD, "1.1": NEW})
    github.open(OPEN)
    github.add_comment(1, MARKER + " not ours")
    for _ in range(2):
        triage(lab, github, comment=True)
    assert github.writes == ["POST"]
    recipe = Path("recipes/widget_1.yaml")
    recipe.write_text("probe: widget_1.py\nmatrix: {widget: '*'}\npython: auto\nsymptom: {raises: ValueError}\n")
    recipe.with_suffix(".py").write_text("import widget\nwidget.f()\n")
    github.add_comment(1, "Any news?")
    assert triage(lab, github, comment=True)[1].fixed_in == "1.1"
    assert github.writes == ["POST", "PATCH"]
    assert "Fixed in widget 1.1" in github.comments[2]["body"]


def test_a_comment_on_a_bug_that_came_back_names_the_release_that_had_fixed_it(lab, github):
    lab.releases({"1.0": OLD, "1.1": NEW, "1.2": OLD})
    github.open(FIXED)
    assert triage(lab, github, comment=True)[1].state == "open"
    assert "It was fixed in 1.1, and came back in 1.2." in github.comments[1]["body"]


def test_a_fault_in_one_issue_stops_no_other_and_is_tried_again(desk, github, monkeypatch):
    for body in ("An idea.", "Another."):
        github.open(body)
    answer = tracker_issue.answer_report

    def fail_on_the_second(session, report, *others):
        if "idea" not in report.text:
            raise ZeroDivisionError
        return answer(session, report, *others)

    with monkeypatch.context() as patch:
        patch.setattr(tracker_issue, "answer_report", fail_on_the_second)
        assert [row.state for row in triage(desk, github).values()] == ["declined", "trouble"]
    assert [row.state for row in triage(desk, github).values()] == ["declined", "declined"]


def test_comments_need_a_token(desk, github, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    with pytest.raises(harness.InputError, match="--comment needs GITHUB_TOKEN"):
        triage(desk, github, comment=True)


def states(lab, github, **more):
    return {number: row.state for number, row in triage(lab, github, **more).items()}


def test_an_answer_follows_the_issue_through_its_edits_and_its_closing(lab, github):
    lab.releases({"1.0": OLD, "1.1": NEW})
    lab.repro("try", github.open(FIXED), "--runs", "1")
    github.issues[1]["body"] = OPEN
    assert states(lab, github, comment=True) == {1: "open"}
    github.issues[1]["body"] = "Never mind."
    assert states(lab, github, comment=True) == {1: "declined"}
    assert "withdrawn" in github.comments[1]["body"]
    assert not Path("results/widget_1/results.json").exists()
    github.issues[1] |= {"body": FIXED, "state": "closed"}
    assert not harness.triage(github.address + "/issues/1", lab.options(), comment=True).rows
    assert not list(Path("results/_trackers").glob("*/1.json"))
    assert github.writes == ["POST", "PATCH"]


def test_two_repositories_of_one_name_share_nothing(lab, github):
    lab.releases({"1.0": OLD, "1.1": NEW})
    github.open(FIXED)
    assert states(lab, github) == {1: "fixed"}
    first = Path("recipes/widget_1.py").read_text()
    github.address = github.address.replace("team", "fork")
    github.issues[1]["body"] = OPEN
    assert states(lab, github) == {1: "open"}
    assert Path("recipes/widget_1.py").read_text() == first


def test_an_app_that_calls_twice_at_once_writes_one_comment(lab, github):
    lab.releases({"1.0": OLD, "1.1": NEW})
    github.open(FIXED)
    github.login = "helper[bot]"
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: triage(lab, github, comment=True), range(2)))
    Path("results/_trackers/team-widget/1.json").unlink()
    triage(lab, github, comment=True)
    assert github.writes == ["POST"]


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_is_trouble_and_is_tried_again(desk, github, status):
    github.open("An idea.")
    github.add_comment(1, "Same here.")
    github.failing["/comments"] = status
    assert str(status) in desk.repro("triage", github.address, status=3).stdout
    github.failing.clear()
    assert states(desk, github) == {1: "declined"}


def test_an_index_that_lacks_the_package_is_trouble(lab, github):
    github.open(FIXED)
    assert states(lab, github) == {1: "trouble"}
    lab.releases({"1.0": OLD, "1.1": NEW})
    assert states(lab, github) == {1: "fixed"}


def test_after_the_deadline_the_next_call_goes_on(desk, github):
    github.open("An idea.", "Half \ud83d of a character")
    assert states(desk, github, deadline=1e-9) == {1: "trouble"}
    assert states(desk, github) == {1: "declined"}
    harness.publish()


def test_labels_hold_beside_an_issues_address(desk, github):
    address = github.open("An idea.", labels=[{"name": "Idea"}])
    assert [len(harness.triage(address, desk.options(), labels=[label]).rows) for label in ("bug", "idea")] == [0, 1]


def test_a_main_that_cannot_run_takes_nothing_from_the_answer(lab, github):
    lab.releases({"1.0": OLD, "1.1": NEW})
    github.open(FIXED)
    Checkout(lab.folder / "repo").commit({"README": "No package is here."})
    assert states(lab, github, main="repo") == {1: "fixed"}


def test_a_draft_that_the_user_steered_or_built_on_is_theirs(lab, github):
    lab.releases({"1.0": OLD, "1.1": NEW})
    lab.repro("try", github.open(FIXED), "--env", "MODE=mine", "--runs", "1")
    github.open(FIXED)
    triage(lab, github)
    lab.recipe(name="variant", probe="widget_2.py")
    github.issues[2]["body"] = OPEN
    triage(lab, github)
    assert "MODE" in Path("recipes/widget_1.yaml").read_text()
    assert "widget.f()" in Path("recipes/widget_2.py").read_text()


def test_the_recipe_of_a_closed_issue_answers_no_other_repository(lab, github):
    lab.releases({"1.0": OLD, "1.1": NEW})
    github.open("An idea.")
    lab.recipe("import widget\nwidget.f()\n", name="widget_1")
    assert states(lab, github) == {1: "fixed"}
    github.issues[1]["state"] = "closed"
    triage(lab, github)
    github.issues[1] = {"number": 1, "title": "Another", "body": OPEN, "user": None}
    github.address = github.address.replace("team", "fork")
    assert states(lab, github) == {1: "open"}


def test_a_comment_follows_its_issue_after_the_answers_were_lost_or_the_error_changed(lab, github):
    lab.releases({"1.0": OLD})
    for _ in range(2):
        github.open(FIXED)
    triage(lab, github, comment=True)
    Path("results/_trackers/team-widget/1.json").unlink()
    github.issues[1]["body"] = "Never mind."
    github.issues[2]["body"] = OPEN
    triage(lab, github, comment=True)
    bodies = {comment["issue"]: comment["body"] for comment in github.comments.values()}
    assert "withdrawn" in bodies[1]
    assert "KeyError" in bodies[2]


def test_an_issue_that_was_not_asked_for_keeps_no_stale_answer_on_the_page(lab, github):
    lab.releases({"1.0": OLD, "1.1": NEW})
    for _ in range(2):
        github.open(FIXED)
    triage(lab, github)
    github.issues[1]["body"] = OPEN
    triage(lab, github, labels=["bug"])
    assert [row.number for row in trackers_in(Path("results"))["team-widget"].rows] == [2]

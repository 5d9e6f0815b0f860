from pathlib import Path

import pytest
from support.github import TOKEN

import harness
from harness.commands import triage_issue
from harness.reading.report import MARKER

OLD = "def f(): raise ValueError('boom')\ndef g(): raise KeyError('@team/all')\n"
NEW = "def f(): pass\ndef g(): raise KeyError('@team/all')\n"


def report(call, error):
    return f"With widget 1.0:\n```\nimport widget\nwidget.{call}()\n```\n```\n{error}\n```\n"


FIXED, OPEN = report("f", "ValueError: boom"), report("g", "KeyError: '@team/all'")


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


def test_one_comment_is_kept_and_a_maintainers_recipe_overrules_the_reading(lab, github):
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


def test_a_fault_in_one_issue_stops_no_other_and_is_tried_again(desk, github, monkeypatch):
    for body in ("An idea.", "Another."):
        github.open(body)
    answer = triage_issue.answer_report
    with monkeypatch.context() as patch:
        patch.setattr(
            triage_issue, "answer_report", lambda *given: answer(*given) if "idea" in given[1].text else 1 / 0
        )
        assert [row.state for row in triage(desk, github).values()] == ["declined", "trouble"]
    assert [row.state for row in triage(desk, github).values()] == ["declined", "declined"]


def test_comments_need_a_token(desk, github, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    with pytest.raises(harness.InputError, match="--comment needs GITHUB_TOKEN"):
        triage(desk, github, comment=True)

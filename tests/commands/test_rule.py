import asyncio
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.lab import BAD, BROKEN, GOOD

import harness
from harness.cli.review_screen import ReviewScreen
from harness.commands.review import apply_rulings, list_pending_changes

CALL = "```python\nimport widget\nwidget.work()\n```\n"
ODD = f"With widget 1.0 this is [b]odd:\n{CALL}"
RAISES = f"With widget 1.0:\n{CALL}```\nValueError: the bug\n```\n"
FIVE = "def work(): return 5"
SIX = "def work(): return 6"


def triage(lab, github, **more):
    return [(row.state, row.fixed_in) for row in harness.triage(github.address, lab.options(runs=1), **more).rows]


@pytest.mark.parametrize(("old", "new"), [(FIVE, SIX), (FIVE, BAD), (BAD, GOOD)], ids=["value", "to error", "to value"])
def test_an_accepted_change_is_the_fix_and_a_relapse_is_reported(lab, old, new):
    lab.releases({"1.0": old, "1.1": new})
    assert "repro accept issue" in lab.repro("try", lab.write("issue.md", ODD), "--runs", "1").stdout
    assert "Fixed in widget 1.1" in lab.repro("accept", "issue").stdout
    assert harness.read_record("issue").fixed_in == "1.1"
    lab.releases({"1.2": old})
    assert "NEWS issue" in lab.repro("recheck", status=1).stdout


def test_a_change_in_a_maintainers_own_recipe_is_accepted_and_the_recipe_left_alone(lab):
    lab.releases({"1.0": FIVE, "1.1": SIX})
    text = lab.recipe("import widget\nprint(widget.work())", symptom={"prints": "5"}).read_text()
    lab.matrix()
    assert harness.accept("bug", lab.options()).record.fixed_in == "1.1"
    assert Path("recipes/bug.yaml").read_text() == text


def test_without_a_change_there_is_nothing_to_accept(lab):
    lab.cell()
    assert "no change to accept" in lab.refusal("accept", "bug")
    assert 'no record "bugs"' in lab.refusal("dismiss", "bugs")
    assert not Path("rulings").exists()


def test_a_committed_ruling_is_enough_and_expires_with_the_code_alone(lab, github):
    lab.releases({"1.0": FIVE + "\ndef other(): return 1", "1.1": SIX + "\ndef other(): return 2"})
    address = github.open(ODD)
    assert triage(lab, github, comment=True) == [("changed", None)]
    assert not github.writes
    harness.accept(address, lab.options())
    for folder in ("results", "recipes"):
        shutil.rmtree(folder)
    github.add_comment(1, "Any news?")
    assert triage(lab, github) == [("fixed", "1.1")]
    github.issues[1]["body"] = ODD.replace("work", "other")
    assert triage(lab, github) == [("changed", None)]


def test_a_ruling_that_is_deleted_is_taken_back(lab, github):
    lab.releases({"1.0": FIVE, "1.1": SIX})
    address = github.open(ODD)
    triage(lab, github)
    harness.accept(address, lab.options()).ruling.unlink()
    assert triage(lab, github) == [("changed", None)]


def test_close_comments_and_closes_unless_the_code_has_changed(lab, github):
    lab.releases({"1.0": FIVE, "1.1": SIX})
    address = github.open(ODD)
    triage(lab, github)
    github.issues[1]["body"] = ODD.replace("work()", "work(1)")
    assert "has changed" in lab.refusal("accept", address, "--close")
    github.issues[1]["body"] = ODD
    lab.repro("accept", address, "--close")
    assert "Fixed in widget 1.1" in github.comments[1]["body"]
    assert github.issues[1]["state"] == "closed"


def test_a_dismissed_issue_loses_its_comment_and_is_not_run(lab, github, monkeypatch):
    lab.releases({"1.0": BAD})
    address = github.open(RAISES)
    triage(lab, github, comment=True)
    assert "withdraws the comment" in lab.repro("dismiss", address).stdout
    monkeypatch.setenv("REPRO_ENGINE", "none")
    lab.releases({"1.1": BAD})
    assert triage(lab, github, comment=True) == [("dismissed", None)]
    assert "withdrawn" in github.comments[1]["body"]
    assert harness.recheck() == []


def test_an_issue_that_was_never_answered_can_be_dismissed(desk, github):
    desk.repro("dismiss", github.open(RAISES))
    assert triage(desk, github) == [("dismissed", None)]


@pytest.mark.parametrize("text", ["ruling: maybe", "- a list", "ruling: [", "\x00"])
def test_a_damaged_ruling_is_named_and_is_no_answer(desk, github, text):
    github.open("An idea.")
    desk.write("rulings/widget_1.yaml", text)
    assert "rulings/widget_1.yaml" in desk.repro("triage", github.address, status=3).stdout


def test_the_user_chooses_who_gets_a_comment(lab, github):
    lab.releases({"1.0": BAD + BROKEN.replace("work", "other"), "1.1": GOOD + BROKEN.replace("work", "other")})
    still_open = RAISES.replace("work", "other").replace("ValueError: the bug", "KeyError: 'something else'")
    for body in (RAISES, still_open, "It does not work."):
        github.open(body)
    commented = []
    for choice in ({"only_fixes": True}, {}, {"ask": True}):
        triage(lab, github, comment=True, **choice)
        commented.append([comment["issue"] for comment in github.comments.values()])
    assert commented == [[1], [1, 2], [1, 2, 3]]
    assert "please add what is missing" in github.comments[3]["body"]


def test_the_script_of_a_comment_runs_as_it_is(lab, github):
    lab.releases({"1.0": FIVE, "1.1": SIX, "1.2": BROKEN})
    github.open("With widget 1.0:\n```\n>>> import widget\n>>> widget.work()\n5\n```\nExpected: `6`\n")
    triage(lab, github, comment=True)
    body = github.comments[1]["body"]
    assert not re.search(r"other-failure|not-reproduced|instead_of|block 1|exec\(|`repro ", body)
    lab.write("widget.py", FIVE)
    script = lab.write("script.py", re.search(r"(?s)```python\n(.*?)```", body)[1])
    assert subprocess.check_output([sys.executable, script], text=True) == "5\n"


def test_the_page_shows_a_change_with_its_command_and_what_the_others_lack(lab, github):
    lab.releases({"1.0": "def work(): return '<a> 5'", "1.1": "def work(): return '<a> 6'"})
    github.open(ODD, "`work` is odd")
    github.open(RAISES.replace("widget.work()", "widget.work(open('rows.csv'))"))
    triage(lab, github)
    harness.publish()
    page = Path("results/_site/_trackers/team-widget.html").read_text()
    for part in (
        "&lt;a&gt; <del>5</del>",
        "<ins>6</ins>",
        "repro accept widget_1",
        "<code>work</code>",
        "Missing: a file",
    ):
        assert part in page


def test_review_takes_one_key_for_each_ruling_and_can_undo_it(lab):
    lab.releases({"1.0": FIVE, "1.1": SIX})
    for name in "abc":
        lab.repro("try", lab.write(f"{name}.md", ODD), "--runs", "1")
    assert "3 changes to rule on" in lab.repro("review").stdout
    items = list_pending_changes(lab.options())

    async def press():
        async with ReviewScreen(items).run_test() as pilot:
            shown = [str(pilot.app.query_one(name).content) for name in ("#words", "#outcomes")]
            await pilot.press(*"dueadauaus")
            return shown

    words, outcomes = asyncio.run(press())
    assert "this is [b]odd" in words
    assert re.search(r"(?s)widget 1\.0\n5.*widget 1\.1\n6", outcomes)
    assert [item.ruling and item.ruling.ruling for item in items] == ["accepted", "dismissed", None]
    assert apply_rulings(items, lab.options())[0].record.fixed_in == "1.1"
    assert [item.name for item in list_pending_changes(lab.options())] == ["c"]


def test_the_summary_of_a_change_has_both_outcomes_and_the_command(lab):
    lab.releases({"1.0": FIVE, "1.1": SIX})
    summary = json.loads(lab.repro("try", lab.write("issue.md", ODD), "--format", "summary").stdout)
    assert (summary["old"], summary["new"]) == ({"release": "1.0", "outcome": "5"}, {"release": "1.1", "outcome": "6"})
    assert (summary["state"], summary["next"]) == ("changed", "repro accept issue")

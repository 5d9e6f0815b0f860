"""The flags of `repro triage`, typed as a user types them."""

import json

from support.lab import BAD, GOOD

RAISES = "With widget 1.0:\n```python\nimport widget\nwidget.work()\n```\n```\nValueError: the bug\n```\n"
PROSE = "With widget 1.0 the work gives the wrong word."


def triage(lab, github, *flags, status=0):
    done = lab.repro("triage", github.address, "--runs", "1", "--format", "json", *flags, status=status)
    return json.loads(done.stdout)


def states(rows):
    return {row["number"]: row["state"] for row in rows}


def test_label_takes_only_the_issues_that_have_it(desk, github):
    github.open("An idea.", labels=[{"name": "bug"}])
    github.open("An idea.", labels=[{"name": "docs"}])
    github.open("An idea.")
    assert states(triage(desk, github, "--label", "bug")) == {1: "declined"}


def test_limit_takes_only_the_newest_issues(desk, github):
    for _ in range(4):
        github.open("An idea.")
    assert states(triage(desk, github, "--limit", "3")) == {4: "declined", 3: "declined", 2: "declined"}


def test_deadline_leaves_an_issue_unanswered_when_the_time_is_over(desk, github):
    github.open("An idea.")
    assert states(triage(desk, github, "--deadline", "0.000001", status=3)) == {1: "trouble"}


def test_ask_comments_on_an_issue_that_cannot_be_run(double, github):
    double.releases({"1.0": BAD})
    github.open(PROSE)
    triage(double, github, "--comment")
    assert github.writes == []
    triage(double, github, "--comment", "--ask")
    assert github.writes == ["POST"]
    assert "a whole script that shows the bug is missing" in github.comments[1]["body"]


def test_ask_is_refused_without_comment(desk, github):
    assert "--only-fixes and --ask go with --comment" in desk.refusal("triage", github.address, "--ask")


def test_model_answers_an_issue_without_code(double, github, chat):
    double.releases({"1.0": "def work(): return 'poor'", "1.1": GOOD})
    github.open(PROSE)
    chat.replies = ["```python\nimport widget\nassert widget.work() == 'fine'\n```"]
    assert states(triage(double, github, "--model", "tiny")) == {1: "fixed"}


def test_json_has_every_documented_field_of_a_fixed_issue(double, github):
    double.releases({"0.9": GOOD, "1.0": BAD, "1.1": GOOD})
    address = github.open(RAISES, "Work raises")
    assert triage(double, github) == [
        {
            "number": 1,
            "state": "fixed",
            "introduced_in": "1.0",
            "fixed_in": "1.1",
            "changed_in": None,
            "same_as": None,
            "title": "Work raises",
            "url": address,
            "said": "Fixed in widget 1.1: upgrade.",
            "lacks": None,
        }
    ]


def test_json_names_the_release_that_changed_the_result(double, github):
    double.releases({"1.0": "def work(): return 5", "1.1": "def work(): return 6"})
    github.open("With widget 1.0 this is odd:\n```python\nimport widget\nwidget.work()\n```\n")
    [row] = triage(double, github)
    assert (row["state"], row["changed_in"], row["fixed_in"]) == ("changed", "1.1", None)


def test_json_names_the_other_issue_with_the_same_bug(double, github):
    double.releases({"1.0": BAD})
    github.open(RAISES)
    github.open(RAISES)
    assert {row["number"]: row["same_as"] for row in triage(double, github)} == {1: 2, 2: 1}


def test_json_says_what_an_unanswered_issue_lacks(double, github):
    double.releases({"1.0": BAD})
    github.open(PROSE)
    [row] = triage(double, github)
    assert (row["state"], row["lacks"]) == ("declined", "it has no code; a whole script that shows the bug is missing")

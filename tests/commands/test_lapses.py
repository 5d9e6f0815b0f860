"""A ruling applies only to what it was made on, and nobody else's work is overwritten. No engine is needed."""

import asyncio
import json
from pathlib import Path

import pytest
from support.lab import BAD, GOOD

import harness
from harness.cli.review_screen import ReviewScreen
from harness.commands.review import list_pending_changes
from harness.reports.parsing.report import MARKER
from harness.tracker import issue as tracker_issue

CALL = "```python\nimport widget\nwidget.work()\n```\n"
ODD = f"With widget 1.0 this is odd:\n{CALL}"
RAISES = f"With widget 1.0:\n{CALL}```\nValueError: the bug\n```\n"
FIVE = "def work(): return 5\n"
SIX = "def work(): return 6\n"


def other(value):
    return f"def other(): return {value}\n"


def triage(double, github, **more):
    (row,) = harness.triage(github.address, double.options(runs=1), **more).rows
    return row.state, row.fixed_in


def tried(double, *words):
    return json.loads(double.repro("try", *words, "--runs", "1", "--format", "summary").stdout)


def published():
    harness.publish()
    return "".join(path.read_text() for path in Path("results").rglob("*") if path.suffix in (".md", ".html"))


@pytest.mark.parametrize(("old", "new"), [(FIVE, SIX), (FIVE, BAD), (BAD, GOOD)], ids=["value", "to error", "to value"])
def test_nothing_that_is_stored_says_what_a_ruling_says(double, old, new):
    double.releases({"1.0": old, "1.1": new})
    tried(double, double.write("issue.md", ODD))
    settled = harness.accept("issue", double.options(runs=1))
    assert harness.read_record("issue").fixed_in == "1.1"
    assert "Fixed in widget 1.1" in published()
    stored = json.loads(Path("results/issue/results.json").read_text())
    assert (stored["fixed_in"], stored["changed_in"], stored["ruling"]) == (None, "1.1", None)
    settled.ruling.unlink()
    assert "Fixed in" not in published()
    assert harness.recheck(["issue"], double.options(runs=1))[0].record.fixed_in is None


def test_a_deleted_ruling_leaves_the_trackers_page_without_another_run(double, github):
    double.releases({"1.0": FIVE, "1.1": SIX})
    address = github.open(ODD)
    triage(double, github)
    ruling = harness.accept(address, double.options(runs=1)).ruling
    assert triage(double, github) == ("fixed", "1.1")
    ruling.unlink()
    assert "0 can be closed" in published()


def test_a_dismissed_answer_leaves_every_page_and_comes_back_without_its_ruling(double, github):
    double.releases({"1.0": BAD})
    address = github.open(RAISES)
    triage(double, github)
    assert "Still open" in published()
    ruling = harness.dismiss(address).ruling
    assert "Still open" not in published()
    assert triage(double, github) == ("dismissed", None)
    ruling.unlink()
    assert "Still open" in published()


@pytest.mark.parametrize("is_edited", [False, True], ids=["a guess", "a maintainer's recipe"])
@pytest.mark.parametrize(
    ("words", "still_applies"), [("Any news?", True), ("Same here on 1.0.", True), ("It is still wrong in 1.1.", False)]
)
def test_an_accepted_change_expires_when_the_thread_says_that_its_release_has_the_bug(
    double, github, words, still_applies, is_edited
):
    double.releases({"1.0": FIVE, "1.1": SIX})
    address = github.open(ODD)
    if is_edited:
        double.recipe("import widget\nprint(widget.work())", name="widget_1", symptom={"prints": "5"})
    triage(double, github)
    harness.accept(address, double.options(runs=1))
    github.add_comment(1, words)
    assert (triage(double, github) == ("fixed", "1.1")) is still_applies


def test_an_accepted_change_expires_when_the_report_expects_something_else(double, github):
    double.releases({"1.0": FIVE, "1.1": SIX})
    address = github.open(ODD)
    triage(double, github)
    harness.accept(address, double.options(runs=1))
    github.issues[1]["body"] += "Expected: `7`\n"
    assert triage(double, github) == ("changed", None)


def test_an_accepted_change_expires_with_its_probe(double):
    double.releases({"1.0": FIVE + other(5), "1.1": SIX + other(6)})
    double.recipe("import widget\nprint(widget.work())", symptom={"prints": "5"})
    double.matrix()
    harness.accept("bug", double.options())
    double.write("recipes/bug.py", "import widget\nprint(widget.other())")
    assert double.matrix().record.fixed_in is None


def test_another_report_in_the_same_file_has_no_ruling_and_the_earlier_recipe_is_kept_aside(double):
    double.releases({"1.0": FIVE + other(1), "1.1": SIX + other(2)})
    tried(double, double.write("issue.md", ODD))
    harness.accept("issue", double.options(runs=1))
    assert tried(double, double.write("issue.md", ODD.replace("work", "other")))["state"] == "changed"
    assert harness.read_record("issue").fixed_in is None
    assert "widget.work()" in Path("recipes/issue.py.replaced").read_text()


def test_a_report_of_the_same_name_from_another_folder_gets_a_name_of_its_own(double):
    double.releases({"1.0": BAD + other(1), "1.1": BAD + other(2)})
    tried(double, double.write("a/issue.md", RAISES))
    assert tried(double, double.write("b/issue.md", ODD.replace("work", "other")))["next"] == "repro accept issue_2"
    assert harness.read_record("issue").cells


def test_a_dismissal_expires_with_a_new_probe(double, github):
    double.releases({"1.0": BAD + other(1), "1.1": GOOD + other(2)})
    address = github.open("With widget 1.0:\n```\nValueError: the bug\n```\n")
    tried(double, address, "--probe", double.write("mine.py", "import widget\nassert widget.other() == 2\n"))
    harness.dismiss(address)
    assert triage(double, github) == ("dismissed", None)
    tried(double, address, "--probe", double.write("mine.py", "import widget\nwidget.work()\n"))
    assert triage(double, github, comment=True) == ("fixed", "1.1")
    assert "a probe that a maintainer supplied" in github.comments[1]["body"]
    assert "widget.other()" in Path("recipes/widget_1.py.replaced").read_text()


def test_a_probe_does_not_overrule_a_pasted_error_that_still_shows(double, github):
    double.releases({"1.0": BAD + other(1), "1.1": BAD + other(2)})
    address = github.open(RAISES)
    probe = double.write("mine.py", "import widget\nassert widget.other() == 2\n")
    assert "The probe is not used" in double.repro("try", address, "--probe", probe, "--runs", "1").stdout
    assert triage(double, github) == ("open", None)


def test_a_probe_that_passes_overnight_does_not_overrule_a_pasted_error_either(double, github):
    double.releases({"0.9": BAD + other(2), "1.0": BAD + other(1)})
    address = github.open(RAISES)
    probe = double.write("mine.py", "import widget\nassert widget.other() == 2\n")
    assert tried(double, address, "--probe", probe)["state"] == "open"
    double.releases({"1.1": BAD + other(2)})
    assert triage(double, github) == ("changed", None)


def test_accept_leaves_a_probe_that_another_recipe_uses(double):
    double.releases({"1.0": FIVE, "1.1": SIX})
    theirs = "import widget\nwidget.other()\n"
    double.write("recipes/issue.py", theirs)
    double.recipe(name="other", probe="issue.py")
    tried(double, double.write("issue.md", ODD))
    assert harness.accept("issue", double.options(runs=1)).record.fixed_in == "1.1"
    assert Path("recipes/issue.py").read_text() == theirs


@pytest.mark.parametrize("keys", ["au", "du", "su"])
def test_undo_puts_an_earlier_ruling_back(double, keys):
    double.releases({"1.0": FIVE, "1.1": SIX})
    tried(double, double.write("issue.md", ODD))
    earlier = double.write("rulings/issue.yaml", "ruling: dismissed\ncode: of other code\n").read_text()

    async def press():
        async with ReviewScreen(list_pending_changes(double.options())).run_test() as pilot:
            await pilot.press(*keys)

    asyncio.run(press())
    assert Path("rulings/issue.yaml").read_text() == earlier


def test_with_an_apps_token_only_the_comment_that_we_wrote_is_edited(double, github, monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    double.releases({"1.0": BAD})
    github.open(RAISES)
    github.login = "ours[bot]"
    theirs = dict(github.add_comment(1, f"{MARKER}\nCopied here.", author="mirror[bot]"))
    triage(double, github, comment=True)
    double.releases({"1.1": GOOD})
    triage(double, github, comment=True)
    assert github.writes == ["POST", "PATCH"]
    assert github.comments[1] == theirs
    assert "Fixed in widget 1.1" in github.comments[2]["body"]


def test_a_comment_names_an_earlier_fix_that_is_known_only_as_a_range(double, github):
    double.releases({"1.0": BAD, "1.1": "raise ImportError('a broken upload')", "1.2": GOOD, "1.3": BAD})
    github.open(RAISES)
    triage(double, github, comment=True)
    assert "It was gone in 1.2, and came back in 1.3." in github.comments[1]["body"]
    assert "a broken upload" in github.comments[1]["body"]


def test_debug_keeps_the_traceback_of_a_crash_inside_triage(desk, github, monkeypatch, capsys):
    github.open("An idea.")
    monkeypatch.setattr(tracker_issue, "answer_report", lambda *_: 1 / 0)
    assert harness.cli.run(["triage", github.address, "--debug"]) == 3
    assert "in <lambda>" in capsys.readouterr().err


def test_a_probe_for_one_of_two_pasted_errors_does_not_close_the_issue(double, github):
    second = "def other(): raise KeyError('size')\n"
    double.releases({"1.0": BAD + second})
    address = github.open(RAISES + "```pycon\n>>> widget.other()\nKeyError: 'size'\n```\n")
    tried(double, address, "--probe", double.write("mine.py", "import widget\nwidget.work()\n"))
    double.releases({"1.1": GOOD + second})
    assert triage(double, github) == ("changed", None)


def test_a_pasted_error_that_comes_back_overrules_a_probe_that_stays_clean(double, github):
    double.releases({"1.0": BAD + other(1), "1.1": GOOD + other(2)})
    address = github.open(RAISES)
    tried(double, address, "--probe", double.write("mine.py", "import widget\nassert widget.other() == 2\n"))
    assert triage(double, github) == ("fixed", "1.1")
    double.releases({"1.2": BAD + other(2)})
    assert triage(double, github) == ("open", None)
    assert "widget.other()" in Path("recipes/widget_1.py.replaced").read_text()


def test_a_probe_does_not_overrule_a_pasted_warning(double, github):
    warns = "import warnings\ndef work(): warnings.warn('the mode will change')\n"
    double.releases({"1.0": warns + other(1), "1.1": warns + other(2)})
    address = github.open(f"With widget 1.0:\n{CALL}```\na.py:1: UserWarning: the mode will change\n```\n")
    probe = double.write("mine.py", "import widget\nassert widget.other() == 2\n")
    assert tried(double, address, "--probe", probe)["state"] == "open"


def test_a_maintainers_recipe_claims_no_fix_in_a_release_that_the_thread_calls_broken(double, github):
    double.releases({"1.0": BAD, "1.1": GOOD})
    github.open(RAISES)
    double.recipe(name="widget_1")
    assert triage(double, github) == ("fixed", "1.1")
    github.add_comment(1, "Still broken in 1.1.")
    assert triage(double, github) == ("reproduced", None)


def test_try_keeps_an_accepted_recipe_and_so_reports_a_relapse(double):
    double.releases({"1.0": FIVE, "1.1": SIX})
    tried(double, double.write("issue.md", ODD))
    harness.accept("issue", double.options(runs=1))
    assert tried(double, "issue.md")["state"] == "fixed"
    double.releases({"1.2": FIVE})
    assert tried(double, "issue.md")["state"] == "open"


def test_the_searches_work_on_a_dismissed_recipe(double):
    double.releases({"1.0": BAD, "1.1": GOOD})
    tried(double, double.write("issue.md", RAISES))
    harness.dismiss("issue")
    assert tried(double, "issue.md")["state"] == "dismissed"
    assert double.repro("bisect", "issue", "--runs", "1").returncode == 0


def test_a_change_is_not_overwritten_by_another_file_of_the_same_name(double):
    double.releases({"1.0": FIVE + other(1), "1.1": SIX + other(2)})
    tried(double, double.write("a/issue.md", ODD))
    for _ in range(2):
        assert tried(double, double.write("b/issue.md", ODD.replace("work", "other")))["next"] == "repro accept issue_2"
    assert harness.read_record("issue").changes[0].statement == "widget.work()"


def test_an_answer_that_try_withdraws_leaves_the_trackers_page(double, github):
    double.releases({"1.0": BAD, "1.1": GOOD})
    address = github.open(RAISES)
    triage(double, github)
    github.add_comment(1, "Still broken in 1.1.")
    tried(double, address)
    assert "Fixed in" not in published()

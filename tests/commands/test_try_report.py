import json
from pathlib import Path

import pytest
from support.lab import BAD, BROKEN, GOOD

import harness
from harness.commands.try_it import try_it
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.flags import Flags

REPORT = "# widget 1.2 cannot work\n```pycon\n>>> import widget\n>>> widget.work()\n{}\n```\n"
RAISES = REPORT.format('Traceback (most recent call last):\n  File "<stdin>", line 1\nValueError: the bug')


def tried(lab, text, **flags):
    return try_it(str(lab.write("issue.md", text)), Flags(**flags), lab.options(runs=1))


def returning(value):
    return f"def work(): return {value}"


def test_a_report_on_stdin_gives_the_boundaries_a_note_and_a_recipe_to_watch(lab):
    lab.releases({"1.0": GOOD, "1.2": BAD, "2.0": GOOD})
    record = json.loads(lab.repro("try", "-", "--format", "json", "--runs", "1", stdin=RAISES).stdout)
    assert (record["introduced_in"], record["fixed_in"]) == ("1.2", "2.0")
    note = Path("results/report/evidence.md").read_text()
    assert "Fixed in widget 2.0" in note
    assert "--with widget==1.2 python report.py" in note
    assert len(note) < 2000
    lab.releases({"2.1": BAD})
    assert "NEWS report" in lab.repro("recheck", "--runs", "1", status=1).stdout


def test_a_bug_that_was_fixed_and_came_back_is_not_called_open_ever_since(lab):
    lab.releases({"1.2": BAD, "1.2.1": GOOD, "1.3": GOOD, "1.4": GOOD, "1.5": BAD, "2.0": BAD})
    printed = lab.repro("try", "-", "--runs", "1", stdin=RAISES).stdout
    assert "Still open in widget 2.0. It was fixed in 1.2.1, and came back in 1.5." in printed


def test_of_a_session_the_value_that_changes_is_the_bug_and_the_expected_one_its_fix(lab):
    code = "def size(): return 1\n"
    lab.releases({"1.2": code + returning([2, 1]), "2.0": code + returning([1, 2, 3])})
    text = REPORT.format("[2, 1]\n>>> widget.size()\n1") + "It should be:\n```\n[1, 2, 3]\n```\n"
    result = tried(lab, text)
    assert result.record.fixed_in == "2.0"
    assert result.recipe.with_suffix(".py").read_text() == "import widget\nwidget.work()\n"


def test_without_evidence_a_change_is_quoted_and_nothing_is_called_fixed(lab):
    lab.releases({"1.2": returning(5), "1.3": returning(5), "2.0": returning(7)})
    record = tried(lab, "# widget 1.2 is off\n```\nimport os, widget\nos.urandom(8)\nwork()\n```\n").record
    (change,) = record.changes
    assert (change.statement, change.old.outcome, change.new.outcome) == ("work()", "5", "7")
    assert (record.changed_in, record.fixed_in, record.cells) == ("2.0", None, ())
    assert "from widget import work" in record.about.files["issue.py"]
    assert not Path("recipes").exists()


def test_a_change_that_a_dependency_makes_is_not_the_subjects(lab):
    lab.index.publish("base", "1.0", returning(5))
    lab.index.publish("base", "2.0", returning(7))
    for version, needs in (("1.2", "base<2"), ("2.0", "base")):
        lab.index.publish("widget", version, "from base import work", requires=[needs])
    assert tried(lab, "# widget 1.2 is off\n```\nimport widget\nwidget.work()\n```\n").record.changed_in is None


def test_an_answer_without_a_claim_says_what_was_tried(lab):
    lab.releases({"1.2": BROKEN})
    notes = tried(lab, RAISES).notes
    assert notes[0] == (
        "The run on widget 1.2 did not show ValueError: the bug; "
        "the code fails with `KeyError: 'something else'`, so nothing is claimed."
    )
    assert "  widget 1.2: `widget.work()` gave: KeyError: 'something else'" in notes
    assert not Path("recipes").exists()


def test_a_hang_that_does_not_show_is_said_first_with_a_way_to_its_stacks(lab):
    lab.releases({"1.2": returning(1), "1.3": returning(2)})
    notes = tried(lab, "# widget 1.2 hangs\n```\nimport widget\nwidget.work()\n```\n").notes
    assert notes[0].startswith("The hang did not show")
    assert "faulthandler.dump_traceback_later" in notes[-1]


@pytest.mark.parametrize("words", ["Is this expected?\n", "### Expected behavior\n\n_No response_\n"])
def test_what_was_pasted_and_never_changes_is_unchanged_and_gets_no_recipe(lab, words):
    lab.releases({"1.2": returning(5), "1.3": returning(5)})
    result = tried(lab, REPORT.format(5) + words)
    assert (result.state, result.recipe, result.record.cells) == ("unchanged", None, ())


def test_the_recipe_keeps_the_expected_result_so_that_a_later_half_fix_is_no_fix(lab):
    lab.releases({"1.2": BAD})
    tried(lab, RAISES + "Expected: `6`\n")
    lab.releases({"1.3": returning(None)})
    assert harness.recheck(["issue"], lab.options(runs=1))[0].record.fixed_in is None
    lab.releases({"1.4": returning(6)})
    assert harness.recheck(["issue"], lab.options(runs=1))[0].record.fixed_in == "1.4"


def test_an_error_inside_a_group_is_found(lab):
    lab.releases({"1.2": "def work(): raise ExceptionGroup('all', [ValueError('the bug')])", "1.3": GOOD})
    assert tried(lab, RAISES, python=["3.12"]).record.fixed_in == "1.3"


def test_a_bug_that_needs_the_python_of_the_reports_date_is_searched_on_that_python(lab, github):
    code = "import sys\ndef work():\n    if sys.version_info[:2] == (3, 13): raise ValueError('the bug')"
    lab.releases({"1.2": code, "1.3": GOOD})
    record = try_it(github.open(RAISES, created_at="2025-02-01T00:00:00Z"), Flags(), lab.options(runs=1)).record
    assert (record.fixed_in, {entry.python for entry in record.cells}) == ("1.3", {"3.13"})


def test_a_helper_package_that_only_an_import_names_is_installed(lab):
    lab.releases({"1.2": "def work(size): raise ValueError('the bug')"})
    lab.index.publish("rulers", "1.0", "SIZE = 1")
    text = RAISES.replace("import widget", "import widget, rulers").replace("work()", "work(rulers.SIZE)")
    assert tried(lab, text).record.about.pins == ("rulers",)


def test_code_that_does_not_parse_is_refused_with_its_error_and_line(lab):
    lab.releases({"1.2": BAD})
    with pytest.raises(Declined, match=r"line 3 of block 1 of the report has a syntax error \(invalid syntax\)"):
        tried(lab, "# widget 1.2\n```python\nimport widget\ndef show():\n    widget.work().\nshow()\n```\n")


def test_a_symptom_that_the_good_release_shows_too_claims_nothing(lab):
    lab.releases({"1.1": BAD, "1.2": BAD})
    result = tried(lab, RAISES + "It works with widget 1.1.\n")
    assert not result.record.cells
    assert "which the report calls good, does the same" in result.notes[0]


@pytest.mark.parametrize(("words", "fixed_in"), [("widget 1.2", None), ("widget 1.2.dev0", "1.2")])
def test_the_reporters_release_is_the_fix_only_if_they_ran_a_development_version(lab, words, fixed_in):
    lab.releases({"1.1": BAD, "1.2": GOOD})
    assert tried(lab, RAISES.replace("widget 1.2", words)).record.fixed_in == fixed_in


def test_an_error_that_was_pasted_for_contrast_is_not_the_bug(lab):
    lab.releases({"1.1": BAD, "1.2": GOOD, "1.3": BAD})
    record = tried(lab, RAISES + "That is what widget 1.1 did.\n").record
    assert (record.cells, record.changed_in) == ((), "1.3")


def test_an_issue_of_which_only_one_error_is_fixed_is_not_called_fixed(lab):
    lab.releases({"1.2": BAD + "other = work", "1.3": BAD + "other = int"})
    record = tried(lab, REPORT.format("ValueError: the bug\n>>> widget.other()\nValueError: the bug")).record
    assert (record.fixed_in, record.changed_in) == (None, "1.3")


def test_a_warning_that_is_only_reworded_is_still_there(lab):
    warns = "import warnings\ndef work(): warnings.warn({!r})"
    lab.releases({"1.2": warns.format("too large"), "1.3": warns.format("it is far too large")})
    record = tried(lab, REPORT.format("a.py:1: UserWarning: too large")).record
    assert [entry.verdict for entry in record.cells] == ["reproduced", "reproduced"]


def test_an_error_is_not_the_bug_where_the_report_goes_on_to_what_no_run_did(lab):
    lab.releases({"1.2": BAD})
    assert not tried(lab, REPORT.format("ValueError: the bug\n>>> widget.work(<the other>)\n5")).record.cells


def test_a_comments_own_error_is_not_the_issues_bug(lab, github):
    lab.releases({"1.2": BAD + "def size(): return 1"})
    address = github.open("In widget 1.2:\n```\n>>> widget.size()\n2\n```\n")
    github.add_comment(1, "I also tried:\n```\n>>> widget.work()\nValueError: the bug\n```\n")
    assert not try_it(address, Flags(), lab.options(runs=1)).record.cells


@pytest.mark.parametrize("is_comment", [True, False])
def test_the_same_error_from_code_without_the_subject_is_not_its_bug(lab, github, is_comment):
    lab.releases({"1.2": GOOD})
    error = "TypeError: 'float' object cannot be interpreted as an integer"
    own = f"In widget 1.2:\n```\n>>> import widget\n>>> widget.work()\n{error}\n```\n"
    aside = f"Python is no better:\n```\n>>> import itertools\n>>> itertools.repeat(1, 3.0)\n{error}\n```\n"
    address = github.open(own if is_comment else own + aside)
    if is_comment:
        github.add_comment(1, aside)
    assert not try_it(address, Flags(), lab.options(runs=1)).record.cells


def test_a_panic_is_an_error_like_any_other(lab):
    lab.releases({"1.2": "class Panic(BaseException): pass\ndef work(): raise Panic('no')", "1.3": GOOD})
    assert tried(lab, REPORT.format("Panic: no")).record.fixed_in == "1.3"


def test_a_value_that_matches_beside_one_that_does_not_is_not_taken_for_the_bug(lab):
    lab.releases({"1.2": "def work(size=0): return size"})
    assert not tried(lab, REPORT.format("0\n>>> widget.work(5)\n4")).record.cells


def test_a_reports_files_never_lie_on_the_host(lab):
    lab.releases({"1.2": BAD})
    text = (
        RAISES.replace(">>> import widget", ">>> import conftest, widget") + "Save as conftest.py:\n```\nA = 1\n```\n"
    )
    assert tried(lab, text, save=".").record.cells
    assert not list(Path().rglob("conftest.py"))


def test_a_fragment_is_declined(lab):
    lab.releases({"1.2": BAD})
    with pytest.raises(Declined, match="uses `orders` without defining it"):
        tried(lab, "# widget 1.2\n```\nimport widget\nwidget.work(orders.total())\n```\n")


def test_the_budget_ends_a_try(lab):
    lab.releases({"1.2": "import time\ndef work(): time.sleep(60)"})
    assert tried(lab, RAISES, budget=1).is_cut_short


@pytest.mark.parametrize(
    ("expected", "claimed"),
    [("It should print:\n```\nthe first warning\nthe second warning\n```\n", ("2.0", None)), ("", (None, "2.0"))],
)
def test_a_line_that_a_command_left_out_is_not_still_open_once_it_is_printed(lab, expected, claimed):
    first = "def main():\n    print('the first warning')\n"
    for version, code in (("1.2", first), ("2.0", first + "    print('the second warning')\n")):
        lab.index.publish("widget", version, code, scripts={"widget": "widget:main"})
    record = tried(lab, f"# widget 1.2 misses one\n```\n$ widget\nthe first warning\n```\n{expected}").record
    assert (record.fixed_in, record.changed_in) == claimed


def test_a_session_pasted_for_an_older_release_is_no_evidence_of_the_bug(lab):
    refusing = "def work(): raise ValueError('the bug')\n"
    size = "def size(): return {}\n"
    lab.releases({"1.0": refusing + size.format(1), "1.2": returning(5) + "\n" + size.format(1)})
    lab.releases({"1.3": refusing + size.format(1), "2.0": refusing + size.format(2)})
    text = RAISES.replace("cannot work", "no longer refuses as widget 1.0 did")
    record = tried(lab, text.replace("bug\n", "bug\n>>> widget.size()\n1\n")).record
    assert (record.changed_in, record.cells) == ("1.3", ())


def test_a_command_that_fails_in_other_words_is_not_fixed_though_a_later_command_succeeds(lab):
    failing = "import sys\ndef main(): sys.exit({!r})"
    messages = {"1.2": "error: cannot format it on pass 1", "1.3": "sorry, no luck with that"}
    for version, message in messages.items():
        lab.index.publish("widget", version, failing.format(message), scripts={"widget": "widget:main"})
    record = tried(lab, f"# widget 1.2 fails\n```\n$ widget run\n{messages['1.2']}\n$ echo done\n```\n").record
    assert (record.fixed_in, record.changed_in) == (None, "1.3")
    assert "not-reproduced" not in [entry.verdict for entry in record.cells]


def test_an_error_that_does_not_show_is_tried_on_the_oldest_python(lab):
    code = "import sys\ndef work():\n    if sys.version_info < (3, 8): raise ValueError('the bug')"
    lab.releases({"1.2": code})
    assert [(entry.python, entry.verdict) for entry in tried(lab, RAISES).record.cells] == [("3.7", "reproduced")]

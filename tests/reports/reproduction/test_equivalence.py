import pytest

from harness.reports.parsing.outcomes import StatementOutcome
from harness.reports.parsing.output_matcher import OutputMatch
from harness.reports.reproduction.equivalence import compare
from harness.reports.reproduction.table import Result, Topic

UNUSED = "error: the name os is never used"
UNUSED_REWORDED = "error: the name os is not used"
TRACEBACK = "Traceback (most recent call last):"


def printed(*lines, status=0, pasted=(), versions=()):
    outcome = StatementOutcome("value", "\n".join(lines), status=status)
    match = OutputMatch(is_failure=True, lines=pasted) if pasted else None
    return Result(outcome, match, versions=frozenset(versions))


@pytest.mark.parametrize(
    ("new_lines", "comparison"),
    [
        ((UNUSED, "checked 4 files"), "same"),
        ((UNUSED_REWORDED, "checked 3 files"), "same"),
        (("checked 3 files",), "changed"),
    ],
    ids=["another line changes", "it is reworded", "it is gone"],
)
def test_only_the_pasted_line_of_a_commands_output_matters(new_lines, comparison):
    old = printed(UNUSED, "checked 3 files", pasted=(UNUSED,))
    assert compare(old, printed(*new_lines), Topic()) == comparison


def test_a_reworded_diagnostic_is_a_change_only_in_a_report_about_its_words():
    assert compare(printed(UNUSED), printed(UNUSED_REWORDED), Topic()) == "same"
    assert compare(printed(UNUSED), printed(UNUSED_REWORDED), Topic(is_about_wording=True)) == "changed"


def test_a_command_that_stops_failing_has_changed_whatever_it_prints():
    assert compare(printed("done", status=1), printed("done"), Topic()) == "changed"


def test_a_command_that_dies_of_two_errors_that_nobody_pasted_has_not_changed():
    old = printed(TRACEBACK, "KeyError: 1", status=1)
    new = printed(TRACEBACK, "OSError: no", status=1)
    assert compare(old, new, Topic()) == "same"


@pytest.mark.parametrize(
    ("old", "new", "comparison"),
    [
        ("0.30000000000000004", "0.3", "same"),
        ("0.31", "0.3", "changed"),
        ("['a']", '["a"]', "same"),
        ("widget 1.2", "widget 1.3", "same"),
        ("size 11.2", "size 11.3", "changed"),
        ("T(a, rows=0)", "T(a, rows=1)", "changed"),
    ],
)
def test_which_differences_between_values_count(old, new, comparison):
    assert compare(printed(old, versions=["1.2"]), printed(new, versions=["1.3"]), Topic()) == comparison

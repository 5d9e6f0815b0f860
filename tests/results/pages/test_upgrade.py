from dataclasses import replace

import pytest

from harness.base.model.upgrade import COMMAND, Blamed, Cause, Fix, Upgrade
from harness.results.pages.upgrade import as_markdown, terminal_lines

WIDGET = Blamed(package="widget", good="1", bad="4", last_good="2", first_bad="3")
CAUSE = Cause(packages=(WIDGET,), tests=("test_a",), error="KeyError")
FIX = Fix(requirements=("widget<3",), pins={}, changes={"widget": ("4", "2")}, passed=5, command="uv add 'widget<3'")


def upgrade(*causes, **fields):
    return Upgrade(good="HEAD", bad="uv.lock", python="3.12", causes=causes, **fields)


def lines(*causes, **fields):
    return list(terminal_lines(upgrade(*causes, **fields)))


def test_a_whole_answer_has_the_cause_its_facts_and_the_advice():
    cause = replace(CAUSE, error="KeyError\n  in f", place="app.py:3", code="f()", along={"dep": ("1", "2")})
    assert lines(cause, fix=FIX, moved={"widget": ("1", "4")}, failing_on_both=("test_b",), by_chance=("test_c",)) == [
        "widget 3 broke 1 test.",
        "Changed    widget 1 → 4; the last good release is 2",
        "Also       these had to change with it: dep 1 → 2",
        "Tests      test_a",
        "Your code  app.py:3: f()",
        "Error      KeyError",
        "             in f",
        "",
        "Ignored    failing before and after the upgrade: test_b",
        "Flaky      passed and failed on the same packages: test_c",
        "Upgrade    1 package changed from HEAD to uv.lock, on Python 3.12",
        "",
        "With widget<3, no test is broken any more, and 5 pass. That changes widget 4 → 2, and nothing else. "
        "To apply it:",
        "  uv add 'widget<3'",
    ]


@pytest.mark.parametrize(
    ("changes", "headline"),
    [
        ({"bad": None}, "Removing widget broke 1 test."),
        ({"first_bad": None}, "widget 4 broke 1 test."),
        ({"undecided": ("2.5",)}, "widget after 2 and no later than 3 broke 1 test."),
        ({"good": None, "last_good": None}, "widget 3, which is new, broke 1 test."),
        ({"fixed_in": "5"}, "widget 3 broke 1 test. It is fixed in widget 5."),
        (
            {"fixed_in": "5", "broken_again_in": "6"},
            "widget 3 broke 1 test. It is fixed in widget 5, and broken again in 6.",
        ),
        ({"newest_bad": "6"}, "widget 3 broke 1 test. No release up to widget 6 fixes it."),
        ({"newest_bad": "3"}, "widget 3 broke 1 test."),
    ],
)
def test_the_headline_names_a_release_only_as_far_as_it_is_known(changes, headline):
    assert lines(replace(CAUSE, packages=(replace(WIDGET, **changes),)))[0] == headline


def test_a_command_that_fails_as_a_whole_is_not_listed_as_a_test():
    result = lines(replace(CAUSE, tests=(COMMAND,)))
    assert result[0] == "widget 3 broke the command."
    assert not any(line.startswith("Tests") for line in result)


@pytest.mark.parametrize(
    ("fix", "last_line"),
    [
        (None, "No requirement was found that avoids it."),
        (replace(FIX, passed=0), "The search ended before widget<3 had been checked."),
        (
            replace(FIX, passed=0, failing=tuple("abcde"), restored=("dep",)),
            "No passing set of packages was found. "
            "With widget<3 and dep as before the upgrade, these still fail: a, b, c and 2 more.",
        ),
    ],
)
def test_advice_that_has_not_passed_gets_no_command(fix, last_line):
    assert lines(CAUSE, fix=fix)[-1] == last_line


@pytest.mark.parametrize(("nothing_broke", "start"), [(True, "Nothing broke"), (False, "Could not tell")])
def test_without_a_cause_the_headline_says_why(nothing_broke, start):
    assert lines(stopped="why.", output="log", nothing_broke=nothing_broke) == ["| log", f"{start}: why.", ""]


def test_a_long_error_is_cut():
    assert "           (2 more lines in --format json)" in lines(replace(CAUSE, error="line\n" * 42))


def test_markdown_has_errors_and_commands_as_code_and_the_changelog_as_a_link():
    cause = replace(CAUSE, packages=(replace(WIDGET, changelog="https://example.test/news"),), error="<b>")
    text = as_markdown(upgrade(cause, fix=FIX))
    assert "- **Changelog:** <https://example.test/news>\n\n```text\n<b>\n```" in text
    assert "To apply it:\n\n```text\nuv add 'widget<3'\n```" in text

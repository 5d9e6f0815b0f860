import pytest

from harness.base.model.observation import ObservedError
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.outcomes import StatementOutcome, error_outcome
from harness.reports.parsing.output_matcher import OutputMatcher
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import report_from_text

CODE = "```python\nimport widget\nwidget.f()\n```\n"
WARNING = ObservedError(type="UserWarning", message="too old")


def fenced(text):
    return f"\n```\n{text}\n```\n"


def value(text, **details):
    return StatementOutcome("value", text, **details)


def error(name, message, raised_by="package"):
    return error_outcome((ObservedError(type=name, message=message),), raised_by)


def group(member):
    wrapper = ObservedError(type="ExceptionGroup", message="in a task (1 sub-exception)")
    return error_outcome((wrapper, member.error), "package")


def read(text, symptom=None):
    """Return a report's matcher, and a program whose only step is the report's last use of widget."""
    parsed = parse(report_from_text("issue", "issue.md", text))
    steps = [step for step in parsed.steps if "widget." in step.code]
    return OutputMatcher(parsed, symptom or {}), Interpretation((steps[-1],))


def match_of(text, outcome):
    matcher, program = read(text)
    return matcher.match(program, 0, outcome)


def classify(text, outcome, symptom=None):
    matcher, program = read(text, symptom)
    if matcher.match(program, 0, outcome):
        return "reported"
    if matcher.is_expected(program, 0, outcome):
        return "expected"
    return None


@pytest.mark.parametrize(
    ("text", "outcome", "match"),
    [
        (fenced("KeyError: 'x'"), error("KeyError", "'x'"), "reported"),
        (fenced("KeyError: 'x'"), error("KeyError", "'y'"), None),
        (fenced("ValueError: too large"), error("OverflowError", "too large"), None),
        (fenced("ValueError: size 3"), error("ValueError", "size 4"), None),
        (fenced("ValueError: bad again"), error("ValueError", "bad"), None),
        (
            fenced("OSError: no /home/a/x.png at 0x7f00aa11"),
            error("OSError", "no /work/x.png at 0x55aa00ff"),
            "reported",
        ),
        (fenced("RecursionError: too deep in comparison"), error("RecursionError", "too deep"), "reported"),
        (fenced("\x1b[35mValueError\x1b[0m: bad\u00a0size"), error("ValueError", "bad size"), "reported"),
        ("> E   pkg.errors.Odd: bad\n", error("pkg.Odd", "bad"), "reported"),
        ("It raises a ValueError.\n", error("ValueError", ""), None),
        ("I expected a ValueError here.\n", error("ValueError", "bad"), "expected"),
        ("### Expected result\n" + fenced("ValueError: bad"), error("ValueError", "bad"), "expected"),
        (fenced("RuntimeError: too old"), error("RuntimeError", "too old", "check"), None),
        (fenced("NameError: name 'x' is not defined"), error("NameError", "name 'x' is not defined", "probe"), None),
        ("I'm stuck.\n", StatementOutcome("hang", "", raised_by="package"), None),
        ("It hangs.\n", StatementOutcome("hang", "", raised_by="package"), "reported"),
        ("It hangs.\n", StatementOutcome("hang", "", raised_by="probe"), None),
        ("This should return 1. Traceback:" + fenced("ValueError: bad"), error("ValueError", "bad"), "reported"),
        ("That should reproduce it:" + fenced("ValueError: bad"), error("ValueError", "bad"), "reported"),
        ("On my laptop it is fine:" + fenced("42"), value("42\n"), None),
        (fenced("KeyError: 'x'"), group(error("KeyError", "'x'")), "reported"),
        (
            fenced("  | ExceptionGroup: in a task (1 sub-exception)\n    | KeyError: 'x'"),
            group(error("KeyError", "'y'")),
            None,
        ),
        (fenced("KeyError: \u2018x\u2019"), error("KeyError", "'x'"), "reported"),
        ("It should raise an error.\n", error("ValueError", "bad"), "expected"),
        ("It should not raise an error.\n", error("ValueError", "bad"), None),
        ("It should be empty." + fenced("[1, 2]"), value("[1, 2]\n"), "reported"),
        ("Expected: `5`\n", value("'5'\n"), None),
        ("I get:" + fenced("5") + "Expected: `'5'`\n", value("'5'\n"), "expected"),
        ("I get:" + fenced("5") + "and it should be:" + fenced("4"), value("5\n"), "reported"),
        ("I get:" + fenced("5") + "and it should be:" + fenced("4"), value("4\n"), "expected"),
        ("Expected: `True`\n", value("True\n"), "expected"),
        ("It should return `4`, but I get `5`.\n", value("4\n"), "expected"),
        ("It should return `4`, but I get `5`.\n", value("5\n"), "reported"),
        ("It gives 5 instead of 4 for this input.\n", value("4\n"), "expected"),
        ("### Expected behavior\n\n4\n", value("4\n"), "expected"),
        ("It should return `4` instead of `None`.\n", value("None"), None),
        ("I expected it to work instead of raising an error.\n", error("KeyError", "'x'"), None),
        ("I don't expect an error here.\n", error("KeyError", "'x'"), None),
        ("It should raise an error.\n", error("AttributeError", "'NoneType' has no size"), None),
        ("### Expected behavior\n\nReturns `4`.\n", value("4\n"), "expected"),
        ("It should not raise, and return `4`.\n", value("4\n"), "expected"),
        ("I would expect `f()` to return `4`.\n", value("4\n"), "expected"),
        ("Expected: `'2021-02-28 00:00'`\n", value("'2021-02-28 00:00'\n"), "expected"),
        ("Expected: `'2021-02-28 00:00'`\n", value("'2021-03-03 00:00'\n"), None),
        ("Expected: `array([1], dtype=int64)`\n", value("array([1], dtype=object)\n"), None),
        ("Expected: `1000000.0`\n", value("1000001.0\n"), None),
        ("Expected: `True`\n", value("'True'\n"), None),
        ("It should work with `4`.\n", value("4\n"), None),
        ("It should not return `4`.\n", value("4\n"), None),
        ("There are 5 of them, or `5`.\n", value("5\n"), None),
    ],
)
def test_an_outcome_is_reported_or_expected_only_if_the_report_quotes_it(text, outcome, match):
    assert classify(CODE + text, outcome) == match


@pytest.mark.parametrize(("printed", "match"), [("3", "reported"), ("4", "expected"), ("34", None)])
def test_a_comment_can_give_both_values(printed, match):
    assert classify(fenced("import widget\nprint(widget.f())  # 3, expected 4"), value(printed)) == match


@pytest.mark.parametrize(
    "below",
    ["3  # should be 4", "3 <- wrong, expected 4", "3 (should be 4)", "3 \u2190 expected: 4", "3 but it should be 4"],
)
@pytest.mark.parametrize(("printed", "match"), [("3", "reported"), ("4", "expected"), ("5", None)])
def test_a_remark_may_follow_a_value(below, printed, match):
    assert classify(fenced(f">>> widget.f()\n{below}"), value(printed)) == match


def test_a_failure_on_purpose_matches_nothing():
    assert classify(CODE + fenced("AssertionError"), value("AssertionError", fails_on_purpose=True)) is None


@pytest.mark.parametrize(("signal", "match"), [("SIGSEGV", "reported"), ("SIGBUS", None)])
def test_a_crash_matches_the_signal_that_the_report_describes(signal, match):
    assert classify(CODE + "I get a segfault.", StatementOutcome("signal", signal)) == match


@pytest.mark.parametrize(("message", "match"), [("the size of this row is too large", "reported"), ("too large", None)])
def test_only_a_long_message_matches_apart_from_its_class(message, match):
    page = fenced(f"Exception Type: ValueError at /rows\nException Value: {message}")
    assert classify(CODE + page, error("ValueError", message)) == match


@pytest.mark.parametrize(("prose", "seen"), [("Why this warning?", WARNING), ("Why this value?", None)])
def test_a_warning_next_to_a_value_is_the_bug_only_if_the_report_mentions_it(prose, seen):
    text = fenced(">>> widget.f()\na.py:1: UserWarning: too old\n5") + prose
    assert match_of(text, value("5", warnings=(WARNING,))).error == seen


@pytest.mark.parametrize(("printed", "is_exact"), [("<Row at /home/a/x>", True), ("<Row at /work/b/y>", False)])
def test_a_value_with_another_path_matches_but_not_exactly(printed, is_exact):
    assert match_of(fenced(">>> widget.f()\n<Row at /home/a/x>"), value(printed)).is_exact is is_exact


def test_a_match_is_partial_if_the_report_also_shows_a_variant():
    text = CODE + fenced("Row(size=3, name='a')") + fenced("Row(size=4, name='a')")
    assert match_of(text, value("Row(size=3, name='a')")).is_partial


@pytest.mark.parametrize(
    ("symptom", "outcome", "match"),
    [
        ({"raises": "pkg.KeyError"}, error("KeyError", "'x'"), "reported"),
        ({"raises": "KeyError", "message": "y"}, error("KeyError", "'x'"), None),
        ({"raises": "KeyError"}, error("ValueError", "bad"), None),
        ({"raises": "KeyError", "instead_of": "TypeError"}, error("TypeError", "no"), "expected"),
        ({"prints": "5"}, value("55"), None),
        ({"output": "5"}, value("55"), "reported"),
        ({"prints": "5", "instead_of": "5\n6"}, value("5\n6"), "expected"),
    ],
)
def test_the_users_flags_replace_what_the_report_shows(symptom, outcome, match):
    assert classify(CODE + fenced("ValueError: bad"), outcome, symptom) == match


@pytest.mark.parametrize(
    ("printed", "met"), [("first row\nsecond row", {0, 1}), ("second row", {1}), ("third row", set())]
)
def test_a_statement_may_give_only_some_of_the_expected_lines(printed, met):
    matcher, program = read(CODE + "Expected:" + fenced("first row\nsecond row"))
    assert matcher.expected_lines_met(program, 0, value(printed)) == met


@pytest.mark.parametrize(
    ("text", "expected"),
    [(fenced("KeyError: 'x'"), True), (fenced("a.py:1: unused"), True), ("It hangs.", True), (fenced("42"), False)],
)
def test_a_wrong_value_alone_is_not_a_failure(text, expected):
    matcher, _ = read(CODE + text)
    assert matcher.shows_a_failure is expected

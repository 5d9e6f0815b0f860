import pytest
from packaging.version import Version
from support.tables import BOOM

from harness.reports.parsing.outcomes import StatementOutcome
from harness.reports.reproduction import gate
from harness.reports.reproduction.checks import checks_of
from harness.reports.reproduction.symptom import recipe_keys

UNUSED = "a.py:1: W1 the name os is never used"
LONG = "a.py:7: W2 this line has more than eighty characters"


def session(result, prose=""):
    return f"# A bug in widget 1.0\n```pycon\n>>> import widget\n>>> widget.f()\n{result}\n```\n{prose}\n"


def command(*lines):
    output = "\n".join(lines)
    return f"# A bug in widget 1.0\n```\n$ widget check\n{output}\n```\n"


def prints(*lines, status=0):
    return StatementOutcome("value", "\n".join(lines), status=status)


def keys_for(builder, other_on=None):
    checks = checks_of(builder, builder.ask(gate.read))
    return recipe_keys(builder, checks, {}, other_on, any_wording=False)


@pytest.mark.parametrize(
    ("text", "result", "symptom"),
    [
        (session(BOOM), BOOM, {"raises": "ValueError", "message": "the size is too large"}),
        (session("", "It hangs."), "hang", {"hangs": True}),
        (session("", "Segmentation fault"), "SIGSEGV", {"signal": "SIGSEGV"}),
        (session("5", "Expected: `6`"), "5", {"prints": "5", "instead_of": "6"}),
        (
            session("a.py:1: FutureWarning: the mode will change"),
            "5 + FutureWarning: the mode will change",
            {"warns": "FutureWarning", "message": "the mode will change"},
        ),
    ],
    ids=["an error", "a hang", "a crash", "a wrong value", "a warning"],
)
def test_each_kind_of_failure_has_its_symptom(builder_of, text, result, symptom):
    assert keys_for(builder_of(text, {"widget.f()": result})) == ((symptom,), ())


def test_an_expected_error_is_allowed_by_the_symptom_and_demanded_by_expected(builder_of):
    text = session(BOOM).replace("widget.f()", "widget.f()  # should raise TypeError")
    symptoms, expected = keys_for(builder_of(text, {"widget.f()  # should raise TypeError": BOOM, "widget.f()": BOOM}))
    assert symptoms[0]["instead_of"] == {"raises": "TypeError"}
    assert expected == ({"raises": "TypeError"},)


def test_each_wording_of_an_error_becomes_a_symptom(builder_of):
    results = {"1.0": BOOM, "1.1": BOOM, "1.2": "ValueError: that size is far too large"}
    symptoms, _ = keys_for(builder_of(session(BOOM), {"widget.f()": results}))
    assert [symptom["message"] for symptom in symptoms] == ["the size is too large", "that size is far too large"]


def test_each_pasted_diagnostic_of_a_command_is_a_part_of_the_symptom(builder_of):
    symptoms, _ = keys_for(builder_of(command(UNUSED, LONG), {"widget check": prints(UNUSED, LONG, status=1)}))
    assert [symptom.get("part") for symptom in symptoms] == [None, 2]
    assert "more than eighty characters" in symptoms[0]["output"]
    assert "the name os is never used" in symptoms[1]["output"]


def test_a_command_with_a_wrong_output_must_print_the_expected_one(builder_of):
    results = {"1.0": prints("the total is five"), "1.1": prints("the total is six"), "1.2": prints("the total is six")}
    text = command("the total is five") + "It should print:\n```\nthe total is six\n```\n"
    symptoms, _ = keys_for(builder_of(text, {"widget check": results}), other_on=Version("1.1"))
    assert symptoms == ({"prints": "the total is five", "instead_of": "the total is six"},)

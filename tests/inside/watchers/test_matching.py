import json

import pytest

from harness.inside.watchers import matching


def raised_by(source):
    with pytest.raises(BaseException) as caught:
        exec(source, {})
    return caught.value


def types(descriptions):
    return [description["type"] for description in descriptions]


@pytest.mark.parametrize(
    ("criterion", "matches"),
    [
        ("class:ValueError", True),
        ("class:json.decoder.JSONDecodeError", True),
        ("class:json.JSONDecodeError", True),
        ("class:DecodeError", False),
        ("class:KeyError", False),
        ("message:bad  value", True),
        ("message:a note", True),
        ("message:in work", False),
        ("pattern:^bad v", True),
        ("pattern:^value", False),
        ("at:in work", True),
        ("at:bad value", False),
        ("output:bad value", False),
    ],
)
def test_each_kind_of_criterion_looks_at_its_own_part_of_an_error(criterion, matches):
    error = json.JSONDecodeError("\x1b[31mbad\x1b[0m value", "", 0)
    error.add_note("a note")
    description = matching.describe(error, [criterion], traceback="line 2, in work")
    assert (criterion in description["found"]) is matches


def test_an_error_whose_str_fails_is_still_described():
    broken = type("Broken", (Exception,), {"__str__": lambda self: 1 / 0, "__module__": "widget"})
    assert matching.describe(broken(), []) == {
        "type": "widget.Broken",
        "message": "<the exception's str() failed>",
        "found": [],
        "missing_module": None,
    }


@pytest.mark.parametrize(
    ("statement", "shown", "hidden"),
    [
        ("raise OSError", ["OSError", "KeyError"], []),
        ("raise OSError from TypeError()", ["OSError", "TypeError"], []),
        ("raise OSError from None", ["OSError"], ["KeyError"]),
        ("raise SystemExit(2)", ["SystemExit"], ["KeyError"]),
        ("raise ExceptionGroup('', [TypeError()])", ["ExceptionGroup", "KeyError", "TypeError"], []),
    ],
)
def test_only_the_causes_that_a_traceback_shows_can_match(statement, shown, hidden):
    explanation = matching.explain([raised_by(f"try: {{}}[0]\nexcept KeyError: {statement}")], [])
    assert types(explanation["exceptions"]) == shown
    assert types(explanation["hidden_causes"]) == hidden


def test_errors_that_cause_each_other_are_described_once():
    first = KeyError()
    second = OSError()
    first.__cause__ = second
    second.__cause__ = first
    assert types(matching.explain([first], [])["exceptions"]) == ["KeyError", "OSError"]


def test_a_matching_member_of_a_large_group_is_kept():
    members = [OSError() for _ in range(100)]
    members[50] = KeyError()
    explanation = matching.explain([ExceptionGroup("", members)], ["class:KeyError"])
    assert types(explanation["exceptions"][20:]) == ["OSError", "KeyError"]

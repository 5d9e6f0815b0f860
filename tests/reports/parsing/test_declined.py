import pytest

from harness.reports.parsing import declined
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import report_from_text
from harness.reports.parsing.steps import Step

COMMENT = "\nada commented\n"
BROKEN_SCRIPT = "```python\nimport widget\nwidget.f(1 2)\n```\n"


def parsed(text):
    return parse(report_from_text("issue", "issue.md", text))


def test_only_a_report_without_code_is_asked_for_a_script():
    assert (
        declined.no_program_reason(parsed("It crashes."))
        == "it has no code; a whole script that shows the bug is missing"
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (BROKEN_SCRIPT, "line 2 of block 1 of the report has a syntax error"),
        ("It crashes." + COMMENT + BROKEN_SCRIPT, "line 2 of block 1 of comment 1 has a syntax error"),
        ("```python\nself.assertEqual(f(), 2)\n```", "its code is a fragment that uses `self` outside a method"),
        ("![a screenshot](a.png)\n```python\ncls.load()\n```", "its code is a fragment that uses `cls` outside"),
        ("```python\nlimit = 3\n```", "it has code, but no program that runs by itself"),
        ("See [bug.py](https://example.com/1).", "its code is in the attachment `bug.py`"),
    ],
)
def test_a_report_with_code_is_told_what_is_wrong_with_it(text, reason):
    message = declined.no_program_reason(parsed(text))
    assert message.startswith(reason)
    assert "script" not in message


def test_a_syntax_error_in_a_comment_is_no_reason_to_decline_a_report_that_runs():
    assert declined.syntax_error_reason(parsed("```python\nwidget.f()\n```" + COMMENT + BROKEN_SCRIPT)) is None


@pytest.mark.parametrize(
    "block", ["```python\nprint size\n```", "```python\n>>> f(1 2)\n```", "```\nnot Python at all\n```"]
)
def test_python_2_sessions_and_output_are_not_syntax_errors(block):
    assert declined.syntax_error_reason(parsed(block)) is None


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["rows"], "uses `rows` without defining it; add what defines it"),
        (["rows", "db"], "uses `rows` and `db` without defining them; add what defines them"),
    ],
)
def test_undefined_names_are_listed(names, words):
    assert declined.undefined_names_reason(names) == f"its code is a fragment that {words}"


def test_a_leak_that_only_valgrind_shows_is_declined():
    reason = declined.missing_tool_reason(parsed("```\n==41== 8 bytes are definitely lost\n```"))
    assert reason.startswith("its symptom shows only under valgrind")


@pytest.mark.parametrize(("code", "machine"), [("import winreg", "Windows"), ("model.to('cuda:0')", "a GPU")])
def test_code_for_another_machine_is_declined(code, machine):
    assert declined.missing_machine_reason(Interpretation((Step(code),))).startswith(f"its code needs {machine},")


@pytest.mark.parametrize("code", ["f()  # or f().cuda()", "device = 'cuda' if cuda.is_available() else 'cpu'"])
def test_code_that_can_do_without_a_gpu_is_not_declined(code):
    assert declined.missing_machine_reason(Interpretation((Step(code),))) is None


@pytest.mark.parametrize(("text", "platform"), [(r"In C:\work", "Windows"), ("On darwin", "macOS"), ("On Linux", None)])
def test_the_reporters_platform_is_named_if_it_differs(text, platform):
    assert declined.other_platform(parsed(text)) == platform

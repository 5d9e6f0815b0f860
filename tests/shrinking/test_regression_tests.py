import ast
from pathlib import Path

import pytest
from support.made_up import entry

from harness.recipes import Symptom, parse_recipe, plan
from harness.shrinking.regression_tests import regression_test_forms, symptoms_of_failing_test

PROBE = "import widget\nprint(widget.f('''a\nb'''))\n"


def forms(symptom, code=PROBE, probe="bug.py", more="", expected_output="4"):
    text = f"probe: {probe}\nmatrix: {{widget: '1'}}\nsymptom: {symptom}\n{more}"
    recipe = parse_recipe(text.encode(), Path("bug.yaml"), {"bug.py": code.encode()})
    return list(regression_test_forms(recipe, plan.trial_for(recipe, entry(1, "B")), expected_output))


def assertions(test):
    return [ast.unparse(node.test) for node in ast.walk(ast.parse(test)) if isinstance(node, ast.Assert)]


@pytest.mark.parametrize(
    ("symptom", "line"),
    [
        ("{raises: ValueError}", "    print(widget.f('''a\nb'''))"),
        ("{prints: '5'}", "    assert '4' in out.splitlines(), 'the bug is there'"),
        ("{warns: UserWarning}", "def test_bug(recwarn):"),
        ("{raises: ValueError, instead_of: {raises: TypeError}}", "    assert caught.typename == 'TypeError'"),
        ("{hangs: true}", "        timeout=60,"),
    ],
)
def test_the_simplest_form_checks_its_kind_of_symptom(symptom, line):
    simplest = forms(symptom)[0]
    assert ast.parse(simplest)
    assert line + "\n" in simplest


def test_imports_stay_above_the_test_function():
    simplest = forms("{raises: ValueError}", code="import widget\nwidget.f()\n")[0]
    assert simplest == "import widget\n\n\ndef test_bug():\n    widget.f()\n"


def test_a_function_is_called_by_the_test():
    simplest = forms("{raises: ValueError}", code="def fail(): pass\n", probe="bug.py:fail")[0]
    assert simplest == "def fail(): pass\n\n\ndef test_bug():\n    fail()\n"


def test_a_session_prints_its_last_value():
    assert "    print(repr(f()))\n" in forms("{prints: '5'}", code="f()\n", more="session: true")[0]


@pytest.mark.parametrize(
    "details", [{"more": "args: [x]"}, {"more": "env: {MODE: fast}"}, {"code": "class Row: pass\nf(Row())\n"}]
)
def test_a_probe_that_needs_its_own_process_has_only_that_form(details):
    (only,) = forms("{raises: ValueError}", **details)
    assert "subprocess.run(" in only


@pytest.mark.parametrize(
    ("symptom", "check"),
    [
        ("{raises: pkg.SizeError, message: large}", "not ('SizeError' in out + err and 'large' in out + err)"),
        ("{signal: SIGSEGV}", "not (done.returncode < 0 or 'SIGSEGV' in err)"),
        ("{exit: 3}", "done.returncode != 3"),
        ("{output: oops}", "'oops' not in out + err"),
    ],
)
def test_a_subprocess_test_checks_the_symptom_before_the_status(symptom, check):
    assert assertions(forms(symptom, expected_output=None)[-1]) == [check, "done.returncode in [0]"]


def test_a_wrong_line_that_the_correct_output_has_too_is_not_checked():
    (check,) = assertions(forms("{prints: '5'}", expected_output="5\n6")[0])
    assert check.startswith("re.search(")


def test_a_hang_fails_the_test_by_its_timeout():
    failures = symptoms_of_failing_test(Symptom(hangs=True))
    assert [failure.raises for failure in failures] == ["AssertionError", "TimeoutExpired"]

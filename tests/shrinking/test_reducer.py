import ast

import pytest
from support.made_up import evidence

from harness.recipes import parse_recipe
from harness.shrinking import cuts
from harness.shrinking.reducer import Reducer
from harness.shrinking.regression_tests import regression_test_forms

LONG = """\
import json, os
# Set-up.
sizes = [1, 2, 3, 4]
names = {"a": "\u00e9", "b": 2}


def control():
    return 1


for turn in range(2):
    print(turn)
    if sizes:
        work(sizes,   mode="fast", level=3)  # here
print(json.dumps(names))
"""


def reduced(protected=()):
    tried = []

    def keeps_bug(text):
        tried.append(text)
        calls = []
        try:
            exec(text, {"work": lambda *given, **named: calls.append((given, named)), "print": lambda *_: 0})
        except Exception:
            return False
        has_control = "def control" in text or not protected
        return has_control and any(given and 3 in given[0] and "mode" in named for given, named in calls)

    reducer = Reducer(LONG, keeps_bug, 2, protected)
    reducer.reduce(cuts.PYTHON_CUTTERS)
    return reducer.history[-1], tried


def test_what_is_left_is_small_and_reads_as_it_was_written():
    assert reduced()[0].split("\n\n") == ["sizes = [3]", 'work(sizes,   mode="fast")  # here\n']


def test_a_function_that_the_recipe_names_is_left_alone():
    assert "def control():\n    return 1\n" in reduced({"control"})[0]


def test_only_python_that_parses_is_run():
    assert all(map(ast.parse, reduced()[1]))


@pytest.mark.parametrize(
    ("symptom", "line"),
    [
        ("{raises: ValueError}", "    print(widget.f('''a\nb'''))"),
        ("{prints: '5'}", "    assert '4' in out.splitlines(), 'the bug is there'"),
        ("{warns: UserWarning}", "def test_bug(recwarn):"),
        ("{raises: ValueError, instead_of: {raises: TypeError}}", "    assert caught.typename == 'TypeError'"),
        ("{hangs: true}", "        timeout=1,"),
    ],
)
def test_a_regression_test_checks_its_kind_of_symptom(symptom, line, tmp_path):
    text = f"probe: bug.py\nmatrix: {{widget: '1'}}\nsymptom: {symptom}\n"
    recipe = parse_recipe(
        text.encode(), tmp_path / "bug.yaml", {"bug.py": b"import widget\nprint(widget.f('''a\nb'''))\n"}
    )
    first = next(regression_test_forms(recipe, evidence().trial, "4"))
    assert ast.parse(first)
    assert line + "\n" in first

import ast

from harness.shrinking import cuts
from harness.shrinking.reducer import Reducer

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


def has_bug(text):
    """The bug shows if `work` gets a mode and a list that holds 3."""
    calls = []
    try:
        exec(text, {"work": lambda *args, **keywords: calls.append((args, keywords)), "print": lambda *_: None})
    except Exception:
        return False
    return any(args and 3 in args[0] and "mode" in keywords for args, keywords in calls)


def reduced(keeps_bug=has_bug, protected=()):
    reducer = Reducer(LONG, keeps_bug, 2, protected)
    reducer.reduce(cuts.PYTHON_CUTTERS)
    return reducer.history[-1]


def texts_tried():
    tried = []

    def keeps_bug(text):
        tried.append(text)
        return has_bug(text)

    reduced(keeps_bug)
    return tried


def test_what_is_left_is_small_and_reads_as_it_was_written():
    assert reduced().split("\n\n") == ["sizes = [3]", 'work(sizes,   mode="fast")  # here\n']


def test_a_function_that_the_recipe_names_is_left_alone():
    assert "def control():\n    return 1\n" in reduced(protected={"control"})


def test_only_python_that_parses_is_run():
    assert all(map(ast.parse, texts_tried()))


def test_a_cut_that_leaves_a_name_undefined_is_not_run():
    uses_sizes = [text for text in texts_tried() if "work(sizes" in text]
    assert uses_sizes
    assert all("sizes = " in text for text in uses_sizes)

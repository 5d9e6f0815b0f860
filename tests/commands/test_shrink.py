from pathlib import Path

import pytest

import harness

PICKY = "def work(items):\n    if not items: raise ValueError('empty')\n"
LONG = "import os, widget\nitems = [1, 2, 3]\nos.getcwd()\nwidget.work(items)\nprint('done')\n"


def test_the_bug_stays_the_same_and_a_spare_package_goes(lab):
    lab.releases({"1.0": PICKY + "    if 3 in items: raise ValueError('boom')\n", "1.1": PICKY})
    lab.index.publish("spare", "1.0", "")
    recipe = lab.recipe(LONG, pins={"spare": "1.0"})
    harness.shrink("bug", lab.options(), save=True)
    assert Path("recipes/bug.py").read_text() == "import widget\nitems = [3]\nwidget.work(items)\n"
    assert Path("recipes/bug.py.original").read_text() == LONG
    assert "spare" not in recipe.read_text()


def test_a_wrong_value_on_two_ranks_is_kept(lab):
    lab.publish_launcher()
    lab.releases({"1.0": "def work(): return 5"})
    lab.recipe("import widget\nprint('a')\nprint(widget.work())\n", symptom={"prints": "5"}, launcher="torchrun:2")
    assert harness.shrink("bug", lab.options()).probe == "import widget\nprint(widget.work())\n"


def test_a_comparison_is_refused_by_name(lab):
    lab.recipe(symptom={"slower": 2, "than": "1.0"})
    with pytest.raises(harness.InputError, match="`slower`"):
        harness.shrink("bug", lab.options())

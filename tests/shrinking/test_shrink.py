"""The whole search, with a test double in place of the engine."""

import pytest
from support.lab import BAD, GOOD

import harness

# An empty list is an error on every release, and 3 only on the affected one.
FIXED = "def work(items):\n    if not items: raise ValueError('empty')\n"
AFFECTED = FIXED + "    if 3 in items: raise ValueError('boom')\n"
PROBE = "import widget\nspare = 1\nwidget.work([1, 3])\n"


def shrink(double, **arguments):
    return harness.shrink("bug", double.options(), **arguments)


def test_with_a_fix_the_data_is_cut_but_the_error_stays_the_same(double):
    double.releases({"1.0": AFFECTED, "1.1": FIXED})
    double.recipe(PROBE)
    assert shrink(double).probe == "import widget\nwidget.work([3])\n"


def test_without_a_fix_only_unrelated_code_is_cut(double):
    double.releases({"1.0": AFFECTED})
    double.recipe(PROBE)
    result = shrink(double)
    assert result.probe == "import widget\nwidget.work([1, 3])\n"
    assert "No release with a fix is known" in result.notes[1]


def test_a_file_and_a_pin_that_the_bug_does_not_need_are_dropped(double):
    double.releases({"1.0": BAD, "1.1": GOOD})
    double.index.publish("spare", "1.0", "")
    double.write("recipes/data.csv", "1")
    double.recipe(files=["data.csv"], pins={"spare": "1.0"})
    assert shrink(double).notes[-1] == "It does not need spare and data.csv."


def test_without_time_the_probe_is_returned_whole(double):
    double.releases({"1.0": AFFECTED})
    double.recipe(PROBE)
    assert shrink(double, budget=0).probe == PROBE
    assert "time budget of 0 s is used up" in double.notices


def test_a_bug_that_shows_only_in_the_shutdown_is_shrunk_too(lab):
    lab.releases({"1.0": "class Handle:\n    def __del__(self, error=ValueError): raise error", "1.1": "Handle = int"})
    lab.recipe("import widget\nspare = 1\nkept = widget.Handle()\n")
    assert "spare" not in shrink(lab).probe


def test_a_recipe_that_shows_no_bug_is_refused(double):
    double.releases({"1.0": GOOD})
    double.recipe()
    with pytest.raises(harness.InputError, match="nothing to shrink"):
        shrink(double)

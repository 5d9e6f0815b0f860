import subprocess
import sys
from pathlib import Path

import pytest
from support.lab import BAD, GOOD

import harness
from harness.recipes import load_recipe
from harness.shrinking.interestingness import InterestingnessTest

PICKY = "def work(items):\n    if not items: raise ValueError('empty')\n"
LONG = "import os, widget\nitems = [1, 2, 3]\nos.getcwd()\nwidget.work(items)\nprint('done')\n"


def pytest_status(folder):
    return subprocess.run([sys.executable, "-Bm", "pytest"], cwd=folder, env={"PYTHONPATH": str(folder)}).returncode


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


def test_every_probe_that_a_save_replaces_is_kept(lab):
    lab.releases({"1.0": BAD, "1.1": GOOD})
    probes = [f"import widget\nmine = {number}\nwidget.work()\n" for number in range(2)]
    for probe in probes:
        lab.recipe(probe)
        harness.shrink("bug", lab.options(), save=True)
    assert [Path(f"recipes/bug.py.original{end}").read_text() for end in ("", ".2")] == probes


def test_a_file_that_another_recipe_uses_is_left_alone(lab):
    lab.releases({"1.0": BAD, "1.1": GOOD})
    shared = "import widget\ndef one(): widget.work()\ndef other(): pass\n"
    lab.recipe(shared, probe="bug.py:one")
    lab.recipe(name="second", probe="bug.py:other")
    harness.shrink("bug", lab.options(), save=True)
    assert Path("recipes/bug.py").read_text() == shared
    assert load_recipe("bug").files == {"bug_small.py": b"import widget\ndef one(): widget.work()\n"}


def test_a_workaround_works_as_before(lab):
    lab.releases({"1.0": "def work(safe=False):\n    if not safe: raise ValueError('boom')", "1.1": "work = dict"})
    probe = "import os, widget\nprint(1)\nwidget.work(safe='SAFE' in os.environ)\n"
    lab.recipe(probe, workarounds={"safe": {"env": {"SAFE": "1"}}})
    assert harness.shrink("bug", lab.options()).probe == probe.replace("print(1)\n", "")


# Column b is called missing although it is there. With no column, the same error is right.
COLUMNS = "known = []\ndef work(given):\n    if 'a' not in given + known or 'b' in given: raise KeyError('missing')\n"


@pytest.mark.parametrize(
    ("releases", "needed"),
    [
        ({"1.0": COLUMNS}, "import widget\nwidget.known.append('a')\nwidget.work(['b'])\n"),
        ({"0.9": "def work(given=None): pass", "1.0": COLUMNS}, "import widget\nwidget.work(['a', 'b'])\n"),
        ({"1.0": COLUMNS}, "from widget import *\nknown.append('a')\nwork(['b'])\n"),
        ({"0.9": "work = list", "1.0": COLUMNS}, "import widget\nours = ['b']\nours.append('a')\nwidget.work(ours)\n"),
    ],
)
def test_without_a_fix_the_data_stay(lab, releases, needed):
    lab.releases(releases)
    lab.recipe(f"import json\nprint(json.dumps(1))\n{needed}print('done')\n", symptom={"raises": "KeyError"})
    assert harness.shrink("bug", lab.options()).probe == needed


@pytest.mark.parametrize("rest", ["value = widget.work()\nprint(value)\n", "widget.work()\nprint('fine')\n"])
def test_without_a_fix_what_instead_of_expects_stays(lab, rest):
    lab.recipe(f"import widget\nspare = 1\n{rest}", symptom={"raises": "ValueError", "instead_of": "fine"})
    assert harness.shrink("bug", lab.options()).probe == f"import widget\n{rest}"


def test_ctrl_c_while_confirming_gives_the_best_so_far(lab, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(InterestingnessTest, "is_confirmed", interrupt)
    lab.recipe("import widget\nx = 1\nwidget.work()\n")
    shrunk = harness.shrink("bug", lab.options())
    assert (shrunk.probe, shrunk.is_interrupted) == ("import widget\nwidget.work()\n", True)


@pytest.mark.parametrize(
    ("probe", "bad", "good", "keys"),
    [
        ("widget.work()", r"print('b\na')", r"print('a\nb')", {"symptom": {"prints": "b\na", "instead_of": "a\nb"}}),
        ("import sys\nwidget.work(sys.argv[1])", "int(given[0])", "assert given == ('x',)", {"args": ["x"]}),
        ("class Own: pass\nwidget.work(Own())", "int('x')", "import pickle; pickle.dumps(given)", {}),
    ],
)
def test_the_test_fails_for_the_bug_and_passes_after_a_later_fix(lab, probe, bad, good, keys):
    lab.index.publish_pytest()
    lab.releases({"1.0": f"def work(*given): {bad}"})
    lab.recipe(f"import widget\n{probe}\n", **keys)
    lab.write("suite/test_it.py", harness.shrink("bug", lab.options(), test=True).test)
    statuses = []
    for code in (bad, good):
        folder = lab.write("suite/widget.py", f"def work(*given): {code}").parent
        statuses.append(pytest_status(folder))
    assert statuses == [1, 0]


def test_without_a_fix_what_pytest_calls_by_name_stays(lab):
    lab.index.publish_pytest()
    lab.releases({"1.0": COLUMNS})
    probe = "import widget\ndef setup_function():\n    widget.known.append('a')\ndef test():\n    widget.work(['b'])\n"
    lab.recipe(probe, probe="bug.py::test", symptom={"raises": "KeyError"})
    assert harness.shrink("bug", lab.options()).probe == probe


def test_only_the_shared_probe_itself_is_renamed(lab):
    lab.releases({"1.0": BAD, "1.1": GOOD})
    lab.write("recipes/fixed/bug.py", "import widget\n")
    lab.recipe("import widget\nx = 1\nwidget.work()\n", workarounds={"safe": {"probe": "fixed/bug.py"}})
    lab.recipe(name="second", probe="bug.py")
    harness.shrink("bug", lab.options(), save=True)
    assert list(load_recipe("bug").files) == ["bug_small.py", "fixed/bug.py"]


def test_without_a_fix_unused_assignments_inside_a_function_are_cut(lab):
    unused = "".join(f"    value_{number} = {number}\n" for number in range(30))
    lab.recipe(f"import widget\ndef probe():\n{unused}    widget.work()\n", probe="bug.py:probe")
    assert harness.shrink("bug", lab.options()).probe == "import widget\ndef probe():\n    widget.work()\n"


def test_of_a_session_every_judged_statement_stays_and_is_in_the_test(lab):
    lab.index.publish_pytest()
    half = "def f(): pass\ndef g(): raise KeyError\n"
    lab.releases({"1.0": half.replace("pass", "raise ValueError"), "1.1": "def f(): pass\ndef g(): pass\n"})
    symptoms = [{"statement": "widget.f()", "raises": "ValueError"}, {"statement": "widget.g()", "raises": "KeyError"}]
    lab.recipe("import widget\nspare = 1\nwidget.f()\nwidget.g()\n", session=True, symptom=symptoms)
    shrunk = harness.shrink("bug", lab.options(), test=True)
    assert shrunk.probe == "import widget\nwidget.f()\nwidget.g()\n"
    lab.write("suite/test_it.py", shrunk.test)
    folder = lab.write("suite/widget.py", half).parent
    assert pytest_status(folder) == 1

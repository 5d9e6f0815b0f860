from pathlib import Path

import pytest
import yaml
from packaging.version import Version

from harness.base.model.release import Download, Release
from harness.recipes import parse_recipe, plan

MIB = 1 << 20
GIB = 1 << 30
MINIMAL = {"probe": "bug.py:run", "matrix": {"widget[fast]": "1.0"}, "symptom": {"raises": "KeyError"}}
FILES = {"bug.py": b"def run(): pass\ndef safe(): pass\ndef fixed(): pass\ndef test_a(): pass\n"}
FILE = Download(filename="a.whl", url="", sha256=None, size=None, uploaded=None, requires_python=None, yanked=False)


def releases(name):
    return {Version(version): Release(version=version, files=(FILE,)) for version in ("1.0", "2.0", "3.0rc1")}


def recipe_and_cell(workaround=None, **keys):
    """Return a recipe and its first cell, with the workaround applied if there is one."""
    if workaround:
        keys["workarounds"] = {"avoid it": workaround}
    recipe = parse_recipe(yaml.safe_dump(MINIMAL | keys, sort_keys=False).encode(), Path("bug.yaml"), FILES)
    cell = plan.matrix_cells(recipe, releases, "x86_64")[0]
    if workaround:
        cell = cell.but(workaround="avoid it")
    return recipe, cell


def requirements(**keys):
    recipe, cell = recipe_and_cell(**keys)
    return plan.lock_request(recipe, cell, plan.trial_for(recipe, cell), releases).requirements


def sandbox(input_bytes=0, **keys):
    recipe, cell = recipe_and_cell(**keys)
    return plan.sandbox_for(recipe, cell, plan.trial_for(recipe, cell), input_bytes)


def test_a_workaround_overrides_the_recipe_and_the_cell():
    workaround = {"probe": "fixed", "env": {"A": None}, "args": [], "launcher": "python"}
    keys = {"env": {"A": ["1", "2"], "B": "3"}, "args": "-v", "launcher": "torchrun:2", "launcher_args": "--debug"}
    trial = plan.trial_for(*recipe_and_cell(workaround, **keys))
    assert (str(trial.probe), trial.env, trial.args) == ("bug.py:fixed", {"A": None, "B": "3"}, ())
    assert (trial.launcher, trial.launcher_args) == ("python", ())


def test_a_control_keeps_a_workarounds_settings_but_not_its_probe():
    workaround = {"probe": "fixed", "env": {"A": "1"}}
    [(_, trial)] = plan.control_trials(*recipe_and_cell(workaround, controls={"env": {"B": "2"}}))
    assert (str(trial.probe), trial.env) == ("bug.py:run", {"A": "1", "B": "2"})


def test_controls_are_not_repeated_for_a_workaround_that_only_changes_the_probe():
    assert plan.control_trials(*recipe_and_cell("fixed", controls="safe")) == []


@pytest.mark.parametrize(
    ("control", "name"),
    [
        ("safe", "safe"),
        ({"launcher": "torchrun:1", "args": ["", "-v"]}, "torchrun:1 -v"),
        ({"env": {"A": None, "B": "2"}, "pins": {"other": "1.0"}}, "A unset B=2 other=1.0"),
        ({"args": []}, "without arguments"),
    ],
)
def test_a_control_is_named_by_what_it_changes(control, name):
    assert dict(plan.control_trials(*recipe_and_cell(controls=control))).keys() == {name}


def test_prepare_has_its_own_probe_and_launcher_and_ignores_the_workaround():
    keys = {"prepare": "safe", "launcher": "torchrun:2", "args": "-v", "env": {"A": "1"}}
    trial = plan.prepare_trial(*recipe_and_cell({"env": {"A": "2"}}, **keys))
    assert (str(trial.probe), trial.launcher, trial.args, trial.env) == ("bug.py:safe", "python", (), {"A": "1"})


def test_the_subject_is_required_first_and_the_pins_are_sorted():
    pins = {"d": "*", "c": ">=1", "b": "latest", "a[x]": "1.0"}
    assert requirements(pins=pins) == ("widget[fast]==1.0", "a[x]==1.0", "b==2.0", "c>=1", "d")


@pytest.mark.parametrize(("name", "expected"), [("widget", "widget[fast]==2.0"), ("widget[lean]", "widget[lean]==2.0")])
def test_a_workarounds_pin_keeps_the_extras_unless_it_names_its_own(name, expected):
    assert requirements(workaround={"pins": {name: "2.0"}}) == (expected,)


def test_the_launcher_and_pytest_are_installed_where_they_are_needed():
    assert requirements(probe="bug.py::test_a", launcher="torchrun:2") == ("widget[fast]==1.0", "pytest", "torch")


def test_a_pin_of_the_launcher_is_kept():
    assert requirements(launcher="torchrun:2", pins={"torch": "2.0"}) == ("widget[fast]==1.0", "torch==2.0")


@pytest.mark.parametrize(
    ("keys", "memory", "cpus", "pids"),
    [
        ({}, 2 * GIB, 1, 512),
        ({"launcher": "torchrun:3"}, 4 * GIB, 2, 1024),
        ({"launcher": "torchrun:2", "variant": "cuda"}, 9 * GIB, 1, 768),
        ({"limits": {"memory": "1g", "cpus": 4, "pids": 10}}, GIB, 4, 10),
        ({"limits": {"memory": "1g", "pids": 10}, "services": "redis"}, GIB + 512 * MIB, 1, 138),
    ],
)
def test_resources_grow_with_ranks_and_servers(keys, memory, cpus, pids):
    limits = sandbox(**keys)
    assert (limits.memory, limits.cpus, limits.pids) == (memory, cpus, pids)


def test_inputs_get_a_server_and_room_in_steps_of_256_mib():
    limits = sandbox(input_bytes=1, inputs="team/model")
    assert (limits.for_services, limits.tmp) == (512 * MIB, GIB)
    assert limits.memory == 2 * GIB + 512 * MIB + 3 * 256 * MIB

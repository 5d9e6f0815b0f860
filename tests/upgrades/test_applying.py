import pytest
from packaging.requirements import Requirement

from harness.base.model.upgrade import Fix
from harness.upgrades.applying import how_to_apply
from harness.upgrades.project.manifest import Group, Manifest, read_manifest
from harness.upgrades.project.pins import LockContents, Pin

PROJECT = b'[project]\ndependencies = ["widget[fast]>=1,<9"]\n[dependency-groups]\ntest = ["pytest"]\n'
FIX = Fix(requirements=("widget<3",), pins={"widget": "2.1"}, changes={"widget": ("3", "2.1"), "core": (None, "1")})
PINS = {"widget": Pin("widget", "3", "requirements.txt")}
COMPILER = ["pip-compile", "requirements.in"]


@pytest.mark.parametrize(
    ("contents", "command"),
    [
        (LockContents(tool="uv"), "uv lock --upgrade-package 'widget<3'"),
        (LockContents(tool="poetry"), "poetry add 'widget[fast]<3,>=1'"),
        (LockContents(tool="pipenv"), "pipenv install 'widget[fast]<3,>=1'"),
        (LockContents(PINS), "In requirements.txt, replace widget==3 with widget==2.1 and add core==1."),
        (
            LockContents(PINS, compile_commands={"requirements.txt": COMPILER}),
            "pip-compile requirements.in --upgrade-package 'widget<3' --upgrade-package core==1",
        ),
    ],
)
def test_the_command_is_that_of_the_projects_tool(contents, command):
    assert how_to_apply(FIX, contents, read_manifest({"pyproject.toml": PROJECT})) == command


@pytest.mark.parametrize(
    ("tool", "kind", "name", "command"),
    [
        ("pdm", "group", "test", "pdm add --dev --group test"),
        ("pdm", "extra", "test", "pdm add --group test"),
        ("poetry", "group", "test", "poetry add --group test"),
        ("poetry", "extra", "test", "poetry add --optional test"),
        ("rye", "group", "dev", "rye add --dev"),
        ("rye", "extra", "test", "rye add --optional test"),
        ("pipenv", "group", "dev", "pipenv install --dev"),
        ("pipenv", "group", "test", "pipenv install --categories test"),
    ],
)
def test_a_package_stays_in_its_group(tool, kind, name, command):
    fix = Fix(requirements=("pytest<9",), pins={"pytest": "8"})
    manifest = Manifest(groups=(Group(kind, name, (Requirement("pytest"),)),))
    assert how_to_apply(fix, LockContents(tool=tool), manifest) == f"{command} 'pytest<9'"


def test_what_no_command_can_do_is_said_first():
    pins = {"widget": "2", "near": "1.0+gabc"}
    fix = Fix(requirements=("widget<3",), restored=("near", "plugin"), pins=pins, conflicts=("Widget>=3",))
    assert how_to_apply(fix, LockContents(), Manifest(), is_a_day=True).splitlines() == [
        "Your own requirement Widget>=3 forbids this. Change it to allow widget 2.",
        "Take near back to 1.0+gabc, as on the good side.",
        "Remove plugin.",
        "Add widget<3 to your requirements.",
    ]


@pytest.mark.parametrize(
    ("declared", "advised", "version", "added"),
    [
        ("widget>=1.1,<2", "widget<1.1", "1.0", "widget<1.1"),
        ("widget>=1,<2", "widget>=1.2,<3", "1.2", "widget<2,>=1.2"),
        ("widget==1.1", "widget>=1.2", "1.2", "widget>=1.2"),
        ("widget; os_name == 'posix'", "widget<2", "1", 'widget<2; os_name == "posix"'),
    ],
    ids=["a raised floor", "a cap", "an exact pin", "a marker"],
)
def test_an_added_requirement_keeps_what_the_project_declared_as_far_as_it_allows_the_fix(
    declared, advised, version, added
):
    fix = Fix(requirements=(advised,), pins={"widget": version})
    manifest = Manifest(requirements=(Requirement(declared),))
    assert how_to_apply(fix, LockContents(tool="poetry"), manifest) == f"poetry add '{added}'"


def test_a_package_that_the_upgrade_dropped_is_declared():
    fix = Fix(requirements=("gadget==1",), pins={}, changes={"gadget": (None, "1")})
    assert how_to_apply(fix, LockContents(tool="uv"), Manifest()) == "uv add gadget==1"
    compiled = LockContents(PINS, compile_commands={"requirements.txt": COMPILER})
    assert how_to_apply(fix, compiled, Manifest()).startswith("Add gadget==1 to requirements.in.")


def test_a_pin_is_replaced_in_each_file_that_has_it_and_with_its_hashes():
    contents = LockContents(PINS, repeated=[Pin("widget", "3", "dev.txt", frozenset(["00"]))])
    steps = how_to_apply(FIX, contents, Manifest())
    assert steps.endswith("In dev.txt, replace widget==3 with widget==2.1. Give each new pin its own hashes.")

import pytest

from harness.base.model.upgrade import Fix
from harness.upgrades.applying import how_to_apply
from harness.upgrades.project.manifest import read_manifest
from harness.upgrades.project.pins import LockContents, Pin

PROJECT = b'[project]\ndependencies = ["widget[fast]>=1,<9"]\n[dependency-groups]\ntest = ["pytest"]\n'
FIX = Fix(requirements=("widget<3",), pins={}, changes={"widget": ("3", "2.1"), "core": (None, "1")})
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
            LockContents(PINS, compilers={"requirements.txt": COMPILER}),
            "pip-compile requirements.in --upgrade-package 'widget<3' --upgrade-package core==1",
        ),
    ],
)
def test_the_command_is_that_of_the_projects_tool(contents, command):
    assert how_to_apply(FIX, contents, read_manifest({"pyproject.toml": PROJECT})) == command


def test_a_package_stays_in_its_group():
    fix = Fix(requirements=("pytest<9",), pins={})
    manifest = read_manifest({"pyproject.toml": PROJECT})
    assert how_to_apply(fix, LockContents(tool="pdm"), manifest) == "pdm add --dev --group test 'pytest<9'"

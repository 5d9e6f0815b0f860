import io
import zipfile

from harness.upgrades.environments.editable_wheel import make_editable_wheel
from harness.upgrades.project.manifest import read_manifest

PYPROJECT = b"""
[project]
name = "my-app"
dependencies = ["widget"]
optional-dependencies = {fast = ["turbo; os_name == 'posix'"]}
scripts = {serve = "my_app:main"}
"""


def lines_of(path):
    wheel = make_editable_wheel(read_manifest({"pyproject.toml": PYPROJECT}), ["src", ""])
    return zipfile.ZipFile(io.BytesIO(wheel.content)).read(path).decode().splitlines()


def test_the_projects_folders_are_put_on_the_path():
    assert lines_of("_my_app-0.1.dev0.pth") == ["/work/src", "/work"]


def test_the_requirement_of_an_extra_keeps_its_own_marker():
    assert lines_of("my_app-0.1.dev0.dist-info/METADATA")[3:] == [
        "Requires-Dist: widget",
        'Requires-Dist: turbo; extra == "fast" and os_name == "posix"',
    ]


def test_the_projects_scripts_are_declared():
    assert lines_of("my_app-0.1.dev0.dist-info/entry_points.txt") == ["[console_scripts]", "serve = my_app:main"]

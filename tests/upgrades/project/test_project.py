import os
import tarfile

import pytest

from harness.base.errors import InputError
from harness.sources.clients import Sources
from harness.upgrades.project.project import read_project

WORKSPACE = {
    "pyproject.toml": '[project]\nname = "root"\n[tool.uv.workspace]\nmembers = ["libs/*"]\nexclude = ["libs/old"]\n',
    "main.py": "import core",
    "libs/core/pyproject.toml": '[project]\nname = "core"\n',
    "libs/core/core.py": "import numpy",
    "libs/web/pyproject.toml": '[project]\nname = "web"\n',
    "libs/web/web.py": "import flask",
    "libs/old/pyproject.toml": '[project]\nname = "old"\n',
}


@pytest.fixture
def read(app, tmp_path):
    def read(files, folder=".", command="pytest"):
        app.write(files)
        return read_project(Sources(), app.folder / folder, command.split(), tmp_path)

    return read


@pytest.mark.parametrize(
    ("place", "command", "installed"),
    [
        (".", "pytest", ["root", "core"]),
        ("libs/web", "pytest", ["web"]),
        ("libs/web", "uv run --package Core pytest", ["web", "core"]),
        (".", "uv run --all-packages pytest", ["root", "core", "web"]),
    ],
)
def test_the_members_that_the_folder_imports_or_the_command_names_are_installed(read, place, command, installed):
    assert [manifest.name for manifest in read(WORKSPACE, place, command).manifests] == installed


def test_the_imports_of_a_member_that_is_not_installed_do_not_count(read):
    assert read(WORKSPACE).imported == {"core", "numpy"}


@pytest.mark.parametrize(("place", "root"), [("libs/web", "."), ("libs/old", "libs/old")], ids=["member", "excluded"])
def test_only_a_member_has_the_workspace_as_its_root(app, read, place, root):
    assert read(WORKSPACE, place).root == app.folder / root


@pytest.mark.parametrize(
    ("files", "command", "python"),
    [
        ({".python-version": "3.10"}, "uv run -p python3.9 pytest", "3.9"),
        ({".python-version": "cpython@3.10.2", ".venv/pyvenv.cfg": "version = 3.11.1"}, "pytest", "3.10"),
        ({".venv/pyvenv.cfg": "version_info = 3.11.1"}, "pytest", "3.11"),
        ({"pyproject.toml": '[project]\nrequires-python = "<3.11"'}, "pytest", "3.10"),
        ({}, "pytest", "3.12"),
    ],
    ids=["the command", ".python-version", ".venv", "the nearest allowed", "the usual one"],
)
def test_the_python_is_the_one_that_the_developer_uses(read, files, command, python):
    assert read({"app.py": "", **files}, command=command).choose_python() == python


def test_a_project_for_python_2_is_asked_to_name_a_python(read):
    project = read({"pyproject.toml": '[project]\nrequires-python = "<3"'})
    with pytest.raises(InputError, match="name one with --python"):
        project.choose_python()


def test_an_edit_after_the_snapshot_changes_nothing(app, read):
    project = read({"a.py": "first", "b.py": "second"})
    app.write({"b.py": "edited"})
    assert dict(project.files) == {"a.py": b"first", "b.py": b"second"}


def test_the_snapshots_digest_does_not_depend_on_modification_times(app, read):
    digest = read({"a.py": ""}).files.digest
    os.utime(app.folder / "a.py", (0, 0))
    assert read({}).files.digest == digest


def test_an_ignored_folder_is_created_empty_and_a_script_is_executable(read):
    project = read({".gitignore": "data\nbuild", "data/big.csv": "", "build/lib.so": "", "run.sh": "#!/bin/sh"})
    with tarfile.open(project.files.archive) as archive:
        assert {member.name: member.mode for member in archive} == {".gitignore": 0o644, "run.sh": 0o755, "data": 0o755}

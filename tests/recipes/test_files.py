import os

import pytest

from harness.recipes.files import FileCollector


def write(folder, *names):
    for name in names:
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name)


def test_a_folder_is_added_without_bytecode_and_git_files(tmp_path):
    write(tmp_path, "data/a.csv", "data/deep/b.csv", "data/__pycache__/a.pyc", "data/.git/HEAD", "other.csv")
    files = FileCollector(tmp_path)
    files.add("data")
    assert files.content == {"data/a.csv": b"data/a.csv", "data/deep/b.csv": b"data/deep/b.csv"}


def test_a_test_gets_the_pytest_settings_of_its_folder_and_those_above(tmp_path):
    write(tmp_path, "pytest.ini", "tests/conftest.py", "tests/unit/conftest.py", "tests/other/conftest.py")
    files = FileCollector(tmp_path)
    files.add_pytest_settings("tests/unit/test_a.py")
    assert files.content.keys() == {"pytest.ini", "tests/conftest.py", "tests/unit/conftest.py"}


def test_a_link_within_a_folder_cannot_lead_outside(tmp_path):
    write(tmp_path, "secret", "recipes/data/a.csv")
    (tmp_path / "recipes/data/link").symlink_to(tmp_path / "secret")
    with pytest.raises(ValueError, match="data/link is a link that leads out"):
        FileCollector(tmp_path / "recipes").add("data")


def test_a_pipe_is_refused_instead_of_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="pipe is not a regular file"):
        FileCollector(tmp_path).add("pipe")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"there is no a\.csv"):
        FileCollector(tmp_path).add("a.csv")

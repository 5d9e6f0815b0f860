import zipfile

import pytest
from support.sources import sdist

from harness.base.errors import InputError, Untestable
from harness.environments.builds.project import SourceTree, find_project_folder, read_sdist


@pytest.mark.parametrize(
    ("names", "tools"),
    [
        (["setup.py", "tests/helper.c"], []),
        (["setup.py", "src/fast.pyx"], ["compiler"]),
        (["pyproject.toml", "rust/Cargo.toml"], ["compiler", "rust"]),
    ],
)
def test_only_sources_that_need_a_compiler_get_one(names, tools):
    assert SourceTree("widget", dict.fromkeys(names, b"")).build_tools == tools


@pytest.mark.parametrize(
    "text", [b"[build-system]\nrequires = 1", b'[build-system]\nrequires = ["x @ file:///x"]', b"["]
)
def test_a_build_system_that_cannot_be_used_is_refused(text):
    with pytest.raises(InputError, match="widget"):
        SourceTree("widget", {"pyproject.toml": text}).check()


def test_an_sdists_names_cannot_leave_its_folder(tmp_path):
    name, content = sdist("widget", "1", {"../../etc/x": "", "setup.py": ""})
    (tmp_path / name).write_bytes(content)
    assert sorted(read_sdist(tmp_path / name)) == ["setup.py", "x"]


def test_what_an_earlier_build_left_is_no_source():
    kept = {"setup.py": b"", "widget/a.py": b"", "build/helper.py": b"", "src/build/lib/a.py": b""}
    left = {"build/lib/widget/a.py": b"", "build/lib.linux-x86_64-3.12/widget/a.so": b""}
    assert SourceTree("widget", kept | left).sources == kept


def test_a_top_folder_with_only_the_settings_of_tools_is_not_the_project():
    files = {"pyproject.toml": b'[tool.towncrier]\nname = "Widget"', "python/setup.py": b"setup(name=NAME)"}
    assert find_project_folder("widget", files) == "python/"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"setup.py": b"", "lib/core/setup.py": b"setup(name='My_Widget')"}, "lib/core/"),
        ({"setup.py": b"", "my_widget/setup.py": b""}, ""),
        ({"a/setup.py": b"name='my-widget-extras'", "lib/my_widget/setup.py": b""}, "lib/my_widget/"),
        ({"a/setup.py": b"", "lib/other/setup.py": b""}, "a/"),
        ({f"{name}/setup.py": b"" for name in "zyxwvua"}, "a/"),
        ({"README": b""}, ""),
    ],
)
def test_the_subjects_folder_is_found_among_several(files, expected):
    assert find_project_folder("my-widget", files) == expected


@pytest.mark.parametrize(("more_files", "expected"), [({}, True), ({"PKG-INFO": b"Version: 1"}, False)])
def test_only_a_checkout_needs_git_for_its_version(more_files, expected):
    assert SourceTree("widget", {"setup.py": b"import versioneer", **more_files}).needs_git is expected


def test_a_folder_without_a_build_file_is_refused():
    with pytest.raises(InputError, match=r"neither pyproject\.toml nor setup\.py"):
        SourceTree("widget", {"README": b""}).check()


def test_a_zip_is_read_like_a_tar(tmp_path):
    with zipfile.ZipFile(tmp_path / "widget-1.zip", "w") as archive:
        archive.writestr("widget-1/docs/", "")
        archive.writestr("widget-1/setup.py", "pass")
    assert read_sdist(tmp_path / "widget-1.zip") == {"setup.py": b"pass"}


def test_a_damaged_sdist_is_untestable(tmp_path):
    (tmp_path / "widget-1.tar.gz").write_bytes(b"no archive")
    with pytest.raises(Untestable, match="cannot be unpacked"):
        read_sdist(tmp_path / "widget-1.tar.gz")

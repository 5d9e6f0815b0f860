import pytest
from support.sources import sdist

from harness.builds.project import Project, read_sdist
from harness.errors import InputError


@pytest.mark.parametrize(
    ("names", "tools"),
    [
        (["setup.py", "tests/helper.c"], []),
        (["setup.py", "src/fast.pyx"], ["compiler"]),
        (["pyproject.toml", "rust/Cargo.toml"], ["compiler", "rust"]),
    ],
)
def test_only_sources_that_need_a_compiler_get_one(names, tools):
    assert Project("widget", dict.fromkeys(names, b"")).tools == tools


@pytest.mark.parametrize(
    "text", [b"[build-system]\nrequires = 1", b'[build-system]\nrequires = ["x @ file:///x"]', b"["]
)
def test_a_build_system_that_cannot_be_used_is_refused(text):
    with pytest.raises(InputError, match="widget"):
        Project("widget", {"pyproject.toml": text}).check()


def test_an_sdists_names_cannot_leave_its_folder(tmp_path):
    name, content = sdist("widget", "1", {"../../etc/x": "", "setup.py": ""})
    (tmp_path / name).write_bytes(content)
    assert sorted(read_sdist(tmp_path / name)) == ["setup.py", "x"]

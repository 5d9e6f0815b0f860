import struct

import pytest

from harness.sources.bases.assembled import CondaForgeSource
from harness.sources.clients import Sources
from harness.sources.conda import Conda

SYSROOT = "x86_64-conda-linux-gnu/sysroot"


class FakeConda:
    """Solves to one Python, remembers what was asked for, and installs the given files."""

    packages = staticmethod(Conda.packages)

    def __init__(self, python="3.12.4", files=None):
        self._python = python
        self._files = files or {}

    def solve(self, specs, arch, optional, glibc, virtual_packages):
        self.python_spec = specs[0]
        self.virtual_packages = virtual_packages
        archive = {"subdir": "linux-64", "fn": "python.conda", "sha256": "a" * 64, "size": 1}
        return [{"name": "python", "version": self._python, **archive}]

    def install(self, packages, arch, target, prefix):
        for name, content in self._files.items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(content)


@pytest.fixture
def assemble(desk, monkeypatch):
    """A function that returns the files and links of the image for a conda prefix, by name."""
    monkeypatch.setenv("REPRO_CACHE", str(desk.folder / "cache"))

    def assemble(files):
        bases = Sources().bases
        bases.sources["conda-forge"] = CondaForgeSource(FakeConda(files=files))
        return {file.name: file for file in bases.files(bases.choose("3.12", "x86_64")) if file.folder_mode is None}

    return assemble


def pyc(*, flags, source_size):
    return struct.pack("<4sIII", b"head", flags, 0, source_size) + b"code"


@pytest.mark.parametrize(
    ("python", "spec"),
    [
        ("3.12", "python 3.12.* *"),
        ("3.11.2", "python ==3.11.2 *"),
        ("3.13", "python 3.13.* *_cp313"),
        ("3.14t", "python 3.14.* *_cp314t"),
    ],
)
def test_the_right_build_of_python_is_asked_for(python, spec):
    conda = FakeConda()
    CondaForgeSource(conda).current(python, "x86_64")
    assert (conda.python_spec, conda.virtual_packages) == (spec, [])


def test_a_prerelease_is_unlocked_and_keeps_its_suffix():
    conda = FakeConda("3.15.0rc1")
    base = CondaForgeSource(conda).current("3.15.0rc1", "x86_64")
    assert (base.python, base.prerelease, conda.virtual_packages) == ("3.15.0", "rc1", ["_python_rc"])


def test_python_goes_under_usr_local_and_the_c_library_to_the_root(assemble):
    names = ["include/python3.12/Python.h", f"{SYSROOT}/lib64/libc.so.6", f"{SYSROOT}/usr/lib64/locale/C.utf8/LC_CTYPE"]
    expected = {"usr/local/include/python3.12/Python.h", "lib64/libc.so.6", "usr/lib/locale/C.utf8/LC_CTYPE"}
    assert expected <= assemble(dict.fromkeys(names, b"")).keys()


@pytest.mark.parametrize(
    "name",
    ["conda-meta/unused", "include/unused", f"{SYSROOT}/usr/include/unused", "lib/python3.12/site-packages/unused"],
)
def test_files_that_no_run_needs_are_left_out(assemble, name):
    assert not any(path.endswith("unused") for path in assemble({name: b""}))


def test_programs_and_a_shell_are_at_their_usual_paths(assemble):
    files = assemble({"bin/bash": b"", "bin/dash": b"", "bin/env": b""})
    assert [files[name].link for name in ("bin", "usr/bin/sh", "usr/bin/env")] == [
        "usr/bin",
        "bash",
        "../local/bin/env",
    ]


def test_bytecode_is_marked_as_unchecked_or_dropped_if_its_source_has_changed(assemble):
    files = assemble(
        {
            "lib/same.py": b"12345",
            "lib/changed.py": b"123456",
            "lib/__pycache__/same.cpython-312.pyc": pyc(flags=0, source_size=5),
            "lib/__pycache__/changed.cpython-312.pyc": pyc(flags=0, source_size=5),
        }
    )
    bytecode = {name: file.read() for name, file in files.items() if name.endswith(".pyc")}
    assert bytecode == {"usr/local/lib/__pycache__/same.cpython-312.pyc": pyc(flags=1, source_size=5)}

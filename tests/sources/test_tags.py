import pytest

from harness.base.model.release import Download, Release
from harness.sources import tags

PURE = "a-1-py3-none-any.whl"
LINUX_312 = "a-1-cp312-cp312-manylinux_2_28_x86_64.whl"
LINUX_39 = "a-1-cp39-cp39-manylinux2014_x86_64.whl"
WINDOWS = "a-1-cp312-cp312-win_amd64.whl"


def release(*filenames, requires_python=None):
    fields = {"url": "", "sha256": None, "size": None, "uploaded": None, "yanked": False}
    files = [Download(filename=filename, requires_python=requires_python, **fields) for filename in filenames]
    return Release(version="1", files=tuple(files))


def usable(release, *, build=False):
    return [file.filename for file in tags.usable_files(release, "3.12.4", "x86_64", build=build)]


@pytest.mark.parametrize(
    ("tag", "python", "expected"),
    [
        ("cp38-abi3-manylinux_2_34_x86_64", "3.12.4", True),
        ("cp38-abi3-manylinux_2_35_x86_64", "3.12.4", False),
        ("cp38-abi3-manylinux_2_34_aarch64", "3.12.4", False),
        ("cp38-abi3-musllinux_1_1_x86_64", "3.12.4", False),
        ("cp37-cp37m-manylinux1_x86_64", "3.7.17", True),
        ("cp314-cp314t-linux_x86_64", "3.14.0t", True),
        ("cp314-cp314-linux_x86_64", "3.14.0t", False),
        ("malformed", "3.12.4", False),
    ],
)
def test_a_wheel_must_fit_the_python_the_architecture_and_glibc(tag, python, expected):
    assert (tags.wheel_priority(f"a-1-{tag}.whl", python, "x86_64") is not None) == expected


def test_the_most_specific_wheel_comes_first():
    assert usable(release(PURE, WINDOWS, "a-1.tar.gz", LINUX_312)) == [LINUX_312, PURE]


@pytest.mark.parametrize(("requires_python", "expected"), [(">=3.12.4", [PURE]), (">3.12.4", []), ("3.x!", [PURE])])
def test_requires_python_counts_if_it_is_valid(requires_python, expected):
    assert usable(release(PURE, requires_python=requires_python)) == expected


@pytest.mark.parametrize(
    ("filenames", "build", "expected"),
    [
        ([WINDOWS, "a-1.zip", "a-1.tar.gz"], False, ["a-1.tar.gz"]),
        (["a-1.zip"], False, ["a-1.zip"]),
        ([LINUX_39, "a-1.tar.gz"], False, []),
        ([LINUX_39, "a-1.tar.gz"], True, ["a-1.tar.gz"]),
        ([LINUX_312, "a-1.tar.gz"], True, [LINUX_312]),
    ],
)
def test_an_sdist_is_built_if_linux_has_no_wheel_or_the_recipe_asks(filenames, build, expected):
    assert usable(release(*filenames), build=build) == expected


def test_the_pythons_with_a_wheel_are_listed():
    assert tags.pythons_with_wheels(release(LINUX_312, LINUX_39, WINDOWS), "x86_64") == ["3.9", "3.12"]

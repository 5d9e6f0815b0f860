from datetime import UTC, datetime

import pytest
from packaging.version import Version
from support.made_up import entry
from support.scripted import Scripted

from harness.base.errors import Untestable
from harness.base.model.release import Download, Release
from harness.environments.locks.pythons import PythonChooser
from harness.sources import tags


def release(version, day, *tags):
    uploaded = datetime.fromisoformat(day).replace(tzinfo=UTC)
    names = [f"widget-{version}-{tag}-{tag}-manylinux2014_x86_64.whl" for tag in tags]
    if not names:
        names = [f"widget-{version}-py3-none-any.whl"]
    files = (
        Download(filename=name, url="", sha256=None, size=0, uploaded=uploaded, requires_python=None, yanked=False)
        for name in names
    )
    return Release(version=version, files=tuple(files))


@pytest.mark.parametrize(
    ("releases", "uninstallable", "expected"),
    [
        ([release("1", "2024-06-01"), release("2", "2025-12-01")], [], ["3.12", "3.12"]),
        ([release("1", "2019-08-18"), release("2", "2025-12-01")], [], ["3.7", "3.7"]),
        ([release("1", "2012-01-01")], [], ["3.7"]),
        ([release("1", "2021-11-01"), release("2", "2025-12-01", "cp310", "cp312")], [], ["3.10", "3.10"]),
        (
            [release("1", "2021-01-01", "cp38", "cp39"), release("2", "2025-12-01", "cp313", "cp314")],
            [],
            ["3.8", "3.13"],
        ),
        ([release("1", "2022-06-01"), release("2", "2022-06-02")], [("1", "3.10")], ["3.9", "3.9"]),
    ],
)
def test_a_series_keeps_to_a_python_of_its_oldest_release_date(releases, uninstallable, expected):
    def lock(cell):
        if (cell.version, cell.python) in uninstallable:
            raise Untestable("conflict", "")
        return Scripted({cell.version: {}}, None).lock(cell)

    by_version = {Version(release.version): release for release in releases}
    cells = [entry(version, "G", python="auto", auto_python=True).but() for version in by_version]
    pythons = PythonChooser(lambda name: by_version, lock, cells, build=False)
    assert [pythons.choose(cell) for cell in cells] == expected


@pytest.mark.parametrize(
    ("filename", "python", "fits"),
    [
        ("x-1-cp37-cp37m-manylinux1_x86_64.whl", "3.7.12", True),
        ("x-1-cp314-cp314t-manylinux2014_x86_64.whl", "3.14.1t", True),
        ("x-1-cp314-cp314t-manylinux2014_x86_64.whl", "3.14.1", False),
        ("x-1-cp39-abi3-manylinux2014_x86_64.whl", "3.14.1t", False),
    ],
)
def test_which_wheels_fit_a_python(filename, python, fits):
    assert (tags.wheel_priority(filename, python, "x86_64") is not None) == fits

import io
import warnings
import zipfile

import pytest
from support.index import wheel

from harness.base.errors import MachineError
from harness.base.model.lock import Wheel, WheelFile
from harness.sources.wiring import Sources


def unpacked(version, *files):
    filename, content = wheel("widget", version)
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(packed := io.BytesIO(content), "a") as archive:
        for name, text in files:
            archive.writestr(name, text)
    store, key = Sources().store, version.replace(".", "") * 32
    store.attach(key, WheelFile(filename, packed.getvalue()))
    tree = store.unpacked(Wheel(name="widget", version=version, filename=filename, sha256=key))
    return {file.name.rpartition("/")[2]: file.read() for file in tree.files()}


@pytest.fixture(autouse=True)
def _cache(desk, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(desk.folder / "cache"))


@pytest.mark.parametrize("size", [10, 1 << 20])
def test_a_wheel_that_names_a_file_twice_cannot_change_another_releases(size):
    good, bad = b"g" * size, b"b" * size
    unpacked("1.0", ("widget/data", good))
    assert unpacked("1.1", ("widget/data", good), ("widget/data", bad), ("widget/copy", good))["copy"] == good
    assert unpacked("1.2", ("widget/data", good))["data"] == good
    assert unpacked("1.0")["data"] == good


def test_a_file_outside_of_the_package_is_refused():
    with pytest.raises(MachineError, match="cannot be unpacked"):
        unpacked("1.0", ("../../../../escaped", b"x"))

import base64
import hashlib
import io
import random
import warnings
import zipfile
from pathlib import Path

import pytest
from support.index import wheel

from harness.base.errors import MachineError
from harness.base.model.lock import Wheel, WheelFile
from harness.sources.clients import Sources

SIZES = [10, 4 << 20, 9 << 20]


def stored(version, *files):
    filename, content = wheel("widget", version)
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(packed := io.BytesIO(content), "a") as archive:
        for name, text in files:
            archive.writestr(name, text)
    store, key = Sources().store, version.replace(".", "") * 32
    store.attach(key, WheelFile(filename, packed.getvalue()))
    tree = store.unpacked(Wheel(name="widget", version=version, filename=filename, sha256=key))
    return {file.name.rpartition("/")[2]: Path(file.source) for file in tree.files()}


def unpacked(version, *files):
    return {name: path.read_bytes() for name, path in stored(version, *files).items()}


@pytest.fixture(autouse=True)
def _cache(desk, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(desk.folder / "cache"))


@pytest.mark.parametrize("size", SIZES)
def test_a_file_of_any_size_is_stored_once_whole_and_listed_with_its_hash(size):
    content = random.Random(0).randbytes(size)
    first, second = (stored(version, ("widget/data", content)) for version in ("1.0", "1.1"))
    sha256 = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    assert second["data"].samefile(first["data"])
    assert second["data"].read_bytes() == content
    assert f"widget/data,sha256={sha256},{size}" in second["RECORD"].read_text().splitlines()


@pytest.mark.parametrize("size", SIZES)
def test_a_wheel_that_names_a_file_twice_cannot_change_another_releases(size):
    good, bad = b"g" * size, b"b" * size
    unpacked("1.0", ("widget/data", good))
    assert unpacked("1.1", ("widget/data", good), ("widget/data", bad), ("widget/copy", good))["copy"] == good
    assert unpacked("1.2", ("widget/data", good))["data"] == good
    assert unpacked("1.0")["data"] == good


def test_a_file_outside_of_the_package_is_refused():
    with pytest.raises(MachineError, match="cannot be unpacked"):
        unpacked("1.0", ("../../../../escaped", b"x"))

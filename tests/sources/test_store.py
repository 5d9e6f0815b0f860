import base64
import hashlib
import io
import random
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.version import Version
from support.index import wheel

from harness.base.errors import MachineError, SourceError
from harness.base.model.lock import Wheel, WheelFile
from harness.sources.clients import Sources
from harness.sources.store import files_in_image

SIZES = [10, 4 << 20, 9 << 20]


def stored(version, *files):
    """Store a wheel with these further files, and return where each file is in the cache, by its base name."""
    filename, content = wheel("widget", version)
    packed = io.BytesIO(content)
    # zipfile warns of a name that is written twice.
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(packed, "a") as archive:
        for name, text in files:
            archive.writestr(name, text)
    store = Sources().store
    key = version.replace(".", "") * 32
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
    first = stored("1.0", ("widget/data", content))
    second = stored("1.1", ("widget/data", content))
    sha256 = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    assert second["data"].samefile(first["data"])
    assert second["data"].read_bytes() == content
    assert f"widget/data,sha256={sha256},{size}" in second["RECORD"].read_text().splitlines()


@pytest.mark.parametrize("size", SIZES)
def test_a_wheel_that_names_a_file_twice_cannot_change_another_releases(size):
    good = b"g" * size
    bad = b"b" * size
    unpacked("1.0", ("widget/data", good))
    assert unpacked("1.1", ("widget/data", good), ("widget/data", bad), ("widget/copy", good))["copy"] == good
    assert unpacked("1.2", ("widget/data", good))["data"] == good
    assert unpacked("1.0")["data"] == good


def test_a_file_outside_of_the_package_is_refused():
    with pytest.raises(MachineError, match="cannot be unpacked"):
        unpacked("1.0", ("../../../../escaped", b"x"))


def published(index, **more):
    index.publish("widget", "1.0", **more)
    [file] = index.projects["widget"]
    return Wheel(name="widget", version="1.0", filename=file["filename"], sha256=file["hashes"]["sha256"])


def test_modules_and_scripts_get_their_paths_in_the_image(index):
    tree = Sources().store.unpacked(published(index, scripts={"tool": "widget:main"}))
    files = {file.name: file for file in files_in_image(tree, "3.14t")}
    assert "usr/local/lib/python3.14t/site-packages/widget/__init__.py" in files
    assert files["usr/local/bin/tool"].executable
    assert files["usr/local/bin/tool"].read().startswith(b"#!/usr/local/bin/python\n")


def test_the_metadata_is_the_wheels_own(index):
    locked = published(index, files={"a/bundled-2.0.dist-info/METADATA": "Name: bundled"})
    assert b"Name: widget" in Sources().store.metadata(locked)


def test_a_download_that_does_not_match_the_lock_is_not_stored(index):
    locked = published(index)
    index.faults["/files/"] = "tamper"
    store = Sources().store
    with pytest.raises(SourceError, match="wrong hash"):
        store.unpacked(locked)
    assert not store.has(locked)


def test_a_wheel_is_obtainable_only_from_the_index_that_the_lock_names(index):
    locked = published(index)
    store = Sources().store
    assert store.is_available(locked)
    assert not store.is_available(replace(locked, version="2.0"))
    assert not store.is_available(replace(locked, source="cpu-index"))


def test_a_size_that_the_lock_lacks_is_asked_of_the_server(index):
    locked = published(index)
    assert Sources().store.size(locked) == len(index.files[locked.filename])


def test_only_the_cached_wheels_of_a_release_are_listed(index):
    locked = published(index)
    index.publish("widget", "1.0", tag="cp312-cp312-linux_x86_64")
    store = Sources().store
    store.unpacked(locked)
    assert store.cached_filenames("widget", Version("1.0")) == ["widget-1.0-py3-none-any.whl"]

import io
import tarfile
from dataclasses import replace

import pytest

from harness.base.errors import SourceError, Unreachable
from harness.base.model.lock import Base, CondaPackage
from harness.sources.bases.official import OfficialImageSource
from harness.sources.clients import Sources
from harness.sources.conda import Conda

BASE = Base(kind="registry", python="3.12.4", arch="x86_64", digest="sha256:" + "1" * 64, size=1)


def layer(files):
    """Pack files. A text that starts with `->` or `=>` makes a symbolic or a hard link."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, text in files.items():
            info = tarfile.TarInfo(name)
            if text.startswith(("->", "=>")):
                info.type = tarfile.SYMTYPE if text.startswith("->") else tarfile.LNKTYPE
                info.linkname = text[2:]
            else:
                info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    return packed.getvalue()


class FakeRegistry:
    """Has one image, with the given layers."""

    def __init__(self, layers):
        self._layers = layers

    def ping(self):
        pass

    def current(self, python, arch):
        return BASE

    def pull(self, base, folder):
        paths = [folder / f"layer-{number}" for number in range(len(self._layers))]
        for path, content in zip(paths, self._layers, strict=True):
            path.write_bytes(content)
        return paths


class FakeConda:
    """Cannot solve, but installs three libraries."""

    packages = staticmethod(Conda.packages)

    def solve(self, specs, arch):
        raise Unreachable("offline")

    def install(self, packages, arch, target, prefix):
        (target / "lib").mkdir(parents=True)
        for name in ("libgomp.so.1", "libexpat.so.1", "libother.so.1"):
            (target / "lib" / name).write_text("from conda")


@pytest.fixture
def flatten(desk, monkeypatch):
    """A function that returns the files and links of an image with these layers, by name."""
    monkeypatch.setenv("REPRO_CACHE", str(desk.folder / "cache"))

    def flatten(*layers, base=BASE):
        bases = Sources().bases
        bases.sources["registry"] = OfficialImageSource(FakeRegistry(layers), FakeConda(), desk.notices)
        return {file.name: file for file in bases.files(base) if file.folder_mode is None}

    return flatten


def names_under(folder, files):
    return {name.removeprefix(folder) for name in files if name.startswith(folder)}


def test_an_upper_layer_replaces_a_file(flatten):
    assert flatten(layer({"opt/a": "old"}), layer({"./opt/a": "new"}))["opt/a"].read() == b"new"


def test_a_whiteout_deletes_a_folder_but_not_a_longer_name(flatten):
    files = flatten(layer({"opt/a/b": "", "opt/ab": ""}), layer({"opt/.wh.a": ""}))
    assert names_under("opt/", files) == {"ab"}


def test_an_opaque_whiteout_deletes_only_from_the_layers_below(flatten):
    files = flatten(layer({"opt/old": ""}), layer({"opt/new": "", "opt/.wh..wh..opq": ""}))
    assert names_under("opt/", files) == {"new"}


def test_a_hard_link_becomes_a_copy_and_a_symbolic_link_stays(flatten):
    files = flatten(layer({"opt/a": "text", "opt/hard": "=>opt/a", "opt/soft": "->a"}))
    assert (files["opt/hard"].read(), files["opt/soft"].link) == (b"text", "a")


def test_a_name_cannot_lead_out_of_the_image(flatten):
    assert names_under("opt/", flatten(layer({"../../opt/a": ""}))) == {"a"}


def test_pip_and_setuptools_are_left_out(flatten):
    names = ["bin/pip3.12", "bin/python3", "lib/python3.12/site-packages/setuptools/a.py", "lib/python3.12/os.py"]
    files = flatten(layer({f"usr/local/{name}": "" for name in names}))
    assert names_under("usr/local/", files) == {"bin/python3", "lib/python3.12/os.py"}


def test_the_probes_user_is_added_to_the_images_own(flatten):
    files = flatten(layer({"etc/passwd": "daemon:x:1:1::/:/bin/false\n"}))
    assert files["etc/passwd"].read() == b"daemon:x:1:1::/:/bin/false\nprobe:x:65532:65532:probe:/home/probe:/bin/sh\n"


def test_only_the_libraries_that_the_image_lacks_are_added(flatten):
    package = CondaPackage(subdir="linux-64", filename="libgomp.conda", sha256="a" * 64, size=1)
    files = flatten(layer({"usr/lib/libexpat.so.1": ""}), base=replace(BASE, packages=(package,)))
    assert names_under("usr/local/lib/", files) == {"libgomp.so.1"}


def test_a_broken_layer_is_an_error_of_the_source(flatten):
    with pytest.raises(SourceError, match="set REPRO_REGISTRY=none"):
        flatten(b"not an archive")


def test_without_conda_forge_the_image_goes_without_the_libraries(desk):
    source = OfficialImageSource(FakeRegistry([]), FakeConda(), desk.notices)
    assert source.current("3.12", "x86_64") == BASE
    assert "libgomp, libexpat and libatomic" in desk.notices


def test_an_official_image_is_unavailable_without_a_registry(desk):
    with pytest.raises(SourceError, match="REPRO_REGISTRY is none"):
        OfficialImageSource(None, FakeConda(), desk.notices).check_available(BASE)

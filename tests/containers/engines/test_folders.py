import os

import pytest
from support.lab import BAD

from harness.base.host.cache import Cache, File, in_memory_file
from harness.base.host.threads import Stop
from harness.containers.engines.folders import FolderStore
from harness.containers.engines.protocol import Image


def test_layers_are_merged_only_where_a_folder_gains_an_entry(tmp_path):
    def layer(name, parent, *files):
        rootfs = None if parent else list
        return Image(f"x:{name}", lambda: [in_memory_file(file, name) for file in files], rootfs=rootfs, parent=parent)

    base = layer("base", None, "etc/cache", "etc/other", "site/kept.py", "site/space/a.py")
    large = layer("large", base, *(f"site/large/{number}.py" for number in range(300)))
    view = FolderStore(Cache(tmp_path / "cache", Stop())).view(layer("cell", large, "etc/cache", "site/space/b.py"))
    assert set(view.mounts) == {"/etc/cache", "/site", "/site/large"}
    assert view.mounts["/etc/cache"].read_text() == "cell"
    merged = {str(path.relative_to(view.mounts["/site"])) for path in view.mounts["/site"].rglob("*")}
    assert merged == {"kept.py", "large", "space", "space/a.py", "space/b.py"}


def root_of(tmp_path, rootfs, files=()):
    raw = Image("x:raw", list, rootfs=lambda: rootfs)
    base = Image("x:base", lambda: files, parent=raw, is_base=True)
    return FolderStore(Cache(tmp_path / "cache", Stop())).view(base).root


def test_a_file_that_replaces_another_does_not_change_the_cached_one(tmp_path):
    cached = tmp_path / "cached"
    cached.write_text("old")
    root = root_of(tmp_path, [File("etc/file", str(cached), 3)], [in_memory_file("etc/file", "new")])
    assert (root / "etc/file").read_text() == "new"
    assert cached.read_text() == "old"


def test_nothing_is_written_through_a_link_of_the_base(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    links = [
        File("a", b"", 0, link=str(outside)),
        File("b", b"", 0, link=str(outside)),
        File("b/link", b"", 0, link="x"),
    ]
    root = root_of(tmp_path, [*links, in_memory_file("a/file", "")])
    assert (root / "b").is_symlink()
    assert list(outside.iterdir()) == []


@pytest.mark.parametrize("engine", ["docker", "podman"], indirect=True)
def test_mounted_packages_look_as_they_do_in_an_image_whatever_the_umask(lab, engine, monkeypatch):
    lab.index.publish("torch", "2.0", f"# {engine} {lab.folder}", scripts={"torchrun": "torch:main"})
    lab.releases({"1.0": BAD})
    probe = """
        import os, shutil, torch, widget
        print(sorted(os.listdir(torch.__path__[0] + "/..")), shutil.which("torchrun"), os.path.exists(torch.__cached__))
        print([os.statvfs(module.__file__).f_flag & os.ST_RDONLY for module in (os, torch, widget)])
        print(os.stat(torch.__file__).st_mode)
    """
    lab.recipe(probe, pins={"torch": "2.0"})
    proofs = []
    umask = os.umask(0o077)
    try:
        for setting in ("auto", "never"):
            monkeypatch.setenv("REPRO_MOUNT", setting)
            proofs.append(lab.matrix(results=setting).entries[0].evidence)
    finally:
        os.umask(umask)
    assert [proof.mounted for proof in proofs] == [True, False]
    assert "[1, 1, 1]" in proofs[0].runs[0].ranks[0].stdout
    assert proofs[0].runs[0].ranks[0].stdout == proofs[1].runs[0].ranks[0].stdout

import os

import pytest
from support.lab import BAD

from harness.base.host.cache import Cache, literal
from harness.base.host.threads import Stop
from harness.containers.engines.daemon import unenforced_limits
from harness.containers.engines.folders import FolderStore
from harness.containers.engines.gpus import gpu_request
from harness.containers.engines.protocol import Image


def test_layers_are_merged_only_where_a_folder_gains_an_entry(tmp_path):
    def layer(name, parent, *files):
        return Image(f"x:{name}", lambda: [literal(file, name) for file in files], None if parent else list, parent)

    base = layer("base", None, "etc/cache", "etc/other", "site/kept.py", "site/space/a.py")
    large = layer("large", base, *(f"site/large/{number}.py" for number in range(300)))
    view = FolderStore(Cache(tmp_path / "cache", Stop())).view(layer("cell", large, "etc/cache", "site/space/b.py"))
    assert set(view.mounts) == {"/etc/cache", "/site", "/site/large"}
    assert view.mounts["/etc/cache"].read_text() == "cell"
    merged = {str(path.relative_to(view.mounts["/site"])) for path in view.mounts["/site"].rglob("*")}
    assert merged == {"kept.py", "large", "space", "space/a.py", "space/b.py"}


@pytest.mark.parametrize("engine", ["docker", "podman"], indirect=True)
def test_mounted_packages_look_as_they_do_in_an_image_whatever_the_umask(lab, engine, monkeypatch):
    lab.index.publish("torch", "2.0", f"# {engine} {lab.folder}", scripts={"torchrun": "torch:main"})
    lab.releases({"1.0": BAD})
    probe = """
        import os, shutil, torch, widget
        print(sorted(os.listdir(torch.__path__[0] + "/..")), shutil.which("torchrun"), os.path.exists(torch.__cached__))
        print([os.statvfs(one.__file__).f_flag & os.ST_RDONLY for one in (os, torch, widget)])
        print(os.stat(torch.__file__).st_mode)
    """
    lab.recipe(probe, pins={"torch": "2.0"})
    proofs, umask = [], os.umask(0o077)
    try:
        for setting in ("auto", "never"):
            monkeypatch.setenv("REPRO_MOUNT", setting)
            proofs.append(lab.matrix(results=setting).entries[0].evidence)
    finally:
        os.umask(umask)
    assert [proof.mounted for proof in proofs] == [True, False]
    assert "[1, 1, 1]" in proofs[0].runs[0].ranks[0].stdout
    assert proofs[0].runs[0].ranks[0].stdout == proofs[1].runs[0].ranks[0].stdout


@pytest.mark.parametrize(
    ("info", "is_podman"), [({"DiscoveredDevices": [{"ID": "nvidia.com/gpu=1"}]}, False), ({}, True)]
)
def test_gpus_are_asked_for_through_cdi_where_nothing_else_works(info, is_podman):
    request = gpu_request(["1"], info, is_podman=is_podman)
    assert (request["Driver"], request["DeviceIDs"]) == ("cdi", ["nvidia.com/gpu=1"])


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ({"cgroupVersion": "v2", "cgroupControllers": ["memory", "pids"]}, ("cpus",)),
        ({"cgroupVersion": "v1", "cgroupControllers": ["cpu", "memory", "pids"]}, ("memory", "cpus", "pids")),
    ],
)
def test_rootless_podman_sets_only_the_limits_that_it_was_given(host, expected):
    assert unenforced_limits({"Rootless": True}, host) == expected

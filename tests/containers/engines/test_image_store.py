"""How images get into an engine and out of it. A double stands in for its API."""

import io
import json
import tarfile
from types import SimpleNamespace

import pytest
from docker.errors import NotFound

from harness.base.host.cache import Cache, in_memory_file
from harness.base.host.threads import Stop
from harness.containers.engines import Image
from harness.containers.engines.daemon import EngineRefusal
from harness.containers.engines.image_store import ImageStore

BASE = Image("repro-harness:base", list, rootfs=lambda: [in_memory_file("etc/hosts", "")])
CELL = Image(
    "repro-harness:cell", lambda: [in_memory_file("widget.py", "")], parent=BASE, dockerfile="FROM base", env=("A=1",)
)


class FakeApi:
    """Each upload that it accepts makes the next image: first BASE, of 100 bytes, and then CELL, which adds 20."""

    base_url = ""
    api_version = "1"

    def __init__(self):
        self.tags = {}
        self.uploads = []
        self.refused_path = None
        self._unbuilt = [(BASE.name, ["sha256:a"], 100), (CELL.name, ["sha256:a", "sha256:b"], 120)]

    def post(self, url, params, data, **options):
        path = url.removeprefix("/v1")
        with tarfile.open(fileobj=io.BytesIO(b"".join(data))) as tar:
            self.uploads.append(
                (path, {member.name: tar.extractfile(member).read() for member in tar if member.isreg()})
            )
        if path == self.refused_path:
            return SimpleNamespace(ok=True, content=b'{"errorDetail": "no"}', text="no")
        name, layers, size = self._unbuilt.pop(0)
        config = {"Env": ["PATH=/bin"], "Labels": {"repro-harness.sizes": "100"}}
        self.tags[name] = {
            "Id": name,
            "Size": size,
            "Architecture": "amd64",
            "Config": config,
            "RootFS": {"Layers": layers},
        }
        return SimpleNamespace(ok=True, content=b"")

    def inspect_image(self, name):
        if name not in self.tags:
            raise NotFound(name)
        return self.tags[name]

    def tag(self, name, repository, tag):
        self.tags[f"{repository}:{tag}"] = self.tags[name]

    def images(self, filters):
        return [{"RepoTags": list(self.tags)}]

    def remove_image(self, tag):
        self.inspect_image(tag)
        del self.tags[tag]

    def paths(self):
        return [path for path, _ in self.uploads]


@pytest.fixture
def api():
    return FakeApi()


@pytest.fixture
def make_store(api, tmp_path, monkeypatch):
    monkeypatch.delenv("REPRO_IMAGE_NAME", raising=False)

    def make_store(cache="cache", kind="docker"):
        info = {"DriverStatus": [["driver-type", kind]]}
        daemon = SimpleNamespace(api=api, info=info, is_podman=kind == "podman", machine=SimpleNamespace(arch="x86_64"))
        return ImageStore(daemon, Cache(tmp_path / cache, Stop()), Stop())

    return make_store


@pytest.mark.parametrize(
    ("kind", "paths"),
    [
        ("docker", ["/images/create", "/images/load"]),
        ("containerd", ["/images/load", "/images/load"]),
        ("podman", ["/images/create", "/build"]),
    ],
)
def test_each_engine_gets_an_image_in_the_way_that_suits_it(make_store, api, kind, paths):
    assert make_store(kind=kind).ensure(CELL) == CELL.name
    assert api.paths() == paths


def test_a_loaded_layer_leaves_out_its_parent_and_inherits_its_variables(make_store, api):
    make_store().ensure(CELL)
    _, files = api.uploads[-1]
    assert json.loads(files["manifest.json"])[0]["Layers"] == ["absent.tar", "layer.tar"]
    assert json.loads(files["image.json"])["config"]["Env"] == ["PATH=/bin", "A=1"]


def test_containerd_is_told_the_size_of_every_layer(make_store, api):
    make_store(kind="containerd").ensure(CELL)
    _, files = api.uploads[-1]

    def blob(descriptor):
        return files["blobs/" + descriptor["digest"].replace(":", "/")]

    (manifest,) = json.loads(files["index.json"])["manifests"]
    parent, layer = json.loads(blob(manifest))["layers"]
    assert (parent["digest"], parent["size"]) == ("sha256:a", 100)
    assert layer["size"] == len(blob(layer))


def test_a_refused_load_is_followed_by_a_build(make_store, api):
    api.refused_path = "/images/load"
    make_store().ensure(CELL)
    assert api.uploads[-1] == ("/build", {"Dockerfile": b"FROM base", "layer/widget.py": b""})


def test_an_error_in_the_body_counts_despite_a_good_status(make_store, api):
    api.refused_path = "/images/create"
    with pytest.raises(EngineRefusal):
        make_store().ensure(BASE)


def test_another_cache_builds_nothing_that_the_engine_has(make_store, api):
    make_store().ensure(CELL)
    api.uploads.clear()
    make_store("other").ensure(CELL)
    assert api.uploads == []


def test_images_are_listed_before_their_parents_with_what_each_adds(make_store):
    store = make_store()
    store.ensure(CELL)
    assert list(store.removable_sizes(everything=False).items()) == [(CELL.name, 20), (BASE.name, 100)]
    assert make_store("other").removable_sizes(everything=False) == {}


def test_a_shared_image_stays_until_its_last_cache_removes_it(make_store, api):
    first = make_store()
    second = make_store("other")
    first.ensure(BASE)
    second.ensure(BASE)
    assert first.removable_sizes(everything=False) == {BASE.name: 0}
    first.remove([BASE.name])
    assert BASE.name in api.tags
    second.remove([BASE.name])
    assert api.tags == {}


def test_everything_removes_another_caches_image_too(make_store, api):
    make_store("other").ensure(BASE)
    make_store().remove([BASE.name], everything=True)
    assert api.tags == {}

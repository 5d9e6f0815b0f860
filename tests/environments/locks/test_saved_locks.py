"""When a saved lock is reused, and when it is made again. Doubles stand in for the resolver and the sources."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from packaging.version import Version
from support.lab import Notices

from harness.base.errors import SourceError
from harness.base.model.lock import Base, Wheel
from harness.base.model.request import Request
from harness.environments.locks.locker import Locker
from harness.environments.locks.resolve import Resolution

BASE = Base(kind="registry", python="3.12.0", arch="x86_64", digest="sha256:" + "0" * 64, size=0)
REQUEST = Request(requirements=("widget==1",), python="3.12", arch="x86_64", variant="cpu", as_of="release")


class World:
    """An index whose packages are all at `version`, and a folder with at most one saved lock."""

    def __init__(self):
        self.version = "1"
        self.saved = None
        self.lost = set()
        self.cpu_index_answers = False
        self.cached_files = []
        self.requests = []
        self.sources = SimpleNamespace(
            index=SimpleNamespace(offline=None, torch_index=None),
            bases=SimpleNamespace(choose=lambda *_: BASE, refreshed=lambda *_: BASE),
            store=SimpleNamespace(
                is_available=lambda wheel: wheel.name not in self.lost, cached_filenames=self._filenames
            ),
            system=SimpleNamespace(solve=lambda *_: ()),
            progress=Notices(),
        )

    def _filenames(self, name, version):
        return self.cached_files

    def find(self, key):
        return self.saved

    def resolve(self, request):
        self.requests.append(request)
        names = ("torch", "widget")
        wheels = tuple(Wheel(name=name, version=self.version, filename=name, sha256=self.version) for name in names)
        return Resolution(wheels, None)

    def with_cpu_torch(self, request, wheels):
        if not self.cpu_index_answers:
            raise SourceError("no answer")
        return tuple(replace(wheel, source="cpu-index") for wheel in wheels)

    def locker(self):
        return Locker(self.sources, self, self)


@pytest.fixture
def world():
    return World()


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({}, "9c8032e3b45c"),
        ({"system": ("jq",)}, "24cc0b00a272"),
        ({"constraints": ("dep<2",)}, "ba09358fd124"),
        ({"alone": True}, "e80c7326c859"),
    ],
)
def test_a_request_keeps_the_key_under_which_its_lock_was_saved(world, changes, key):
    assert world.locker().lock(replace(REQUEST, **changes)).inputs == key


@pytest.mark.parametrize(
    ("changes", "version"),
    [
        ({}, "1"),
        ({"as_of": "latest"}, "2"),
        ({"as_of": "latest", "alone": True}, "1"),
        ({"as_of": "latest", "cutoff": "2024-01-01T00:00:00Z"}, "1"),
    ],
)
def test_only_a_lock_for_the_latest_packages_follows_the_index(world, changes, version):
    request = replace(REQUEST, **changes)
    world.saved = world.locker().lock(request)
    world.version = "2"
    assert world.locker().lock(request).versions["widget"] == version


@pytest.mark.parametrize(("is_offline", "version"), [(True, "2"), (False, "1")])
def test_a_lock_for_the_latest_packages_is_kept_offline_or_if_nothing_changed(world, is_offline, version):
    request = replace(REQUEST, as_of="latest")
    world.saved = world.locker().lock(request)
    world.version = version
    world.sources.index.offline = is_offline
    assert world.locker().lock(request) is world.saved


def test_a_lock_with_a_lost_wheel_is_remade_with_the_other_versions_kept(world):
    world.saved = world.locker().lock(REQUEST)
    world.lost = {"torch"}
    world.locker().lock(REQUEST)
    assert world.requests[-1].held == {"widget": "1"}
    assert "torch cannot be downloaded" in world.sources.progress


def test_a_lock_moves_to_the_cpu_build_of_torch_once_that_index_answers(world):
    world.sources.index.torch_index = "an index"
    world.saved = world.locker().lock(REQUEST)
    assert world.saved.torch_source == "index"
    world.cpu_index_answers = True
    assert world.locker().lock(REQUEST).torch_source == "cpu-index"
    assert "CPU index answers now" in world.sources.progress


def test_a_cuda_cell_never_gets_the_cpu_build(world):
    world.sources.index.torch_index = "an index"
    world.cpu_index_answers = True
    assert world.locker().lock(replace(REQUEST, variant="cuda")).torch_source == "index"


def test_of_the_pythons_with_a_cached_wheel_the_usual_one_comes_first(world):
    world.cached_files = [f"torch-2-{tag}-{tag}-manylinux2014_x86_64.whl" for tag in ("cp39", "cp312", "cp313")]
    assert world.locker().pythons_with("torch", Version("2"), "x86_64") == ["3.12", "3.9", "3.13"]

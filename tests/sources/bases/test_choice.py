from dataclasses import replace

import pytest

from harness.base.errors import SourceError, Unreachable
from harness.base.model.lock import Base, CondaPackage
from harness.sources.clients import Sources

LIBRARY = CondaPackage(subdir="linux-64", filename="libgomp.conda", sha256="a" * 64, size=1)
OFFICIAL = Base(
    kind="registry", python="3.12.4", arch="x86_64", digest="sha256:" + "1" * 64, size=1, packages=(LIBRARY,)
)
OLDER_OFFICIAL = replace(OFFICIAL, digest="sha256:" + "2" * 64)
ASSEMBLED = replace(OFFICIAL, kind="conda-forge", digest="sha256:" + "3" * 64)


class FakeSource:
    """A source of base images that a test can change, empty or make fail."""

    def __init__(self, base):
        self.newest = base
        self.deleted = []
        self.error = None
        self.lookups = 0

    def current(self, python, arch):
        self.lookups += 1
        if self.error:
            raise self.error
        return self.newest

    def check_available(self, base):
        if self.error or base in self.deleted:
            raise SourceError("it is gone")

    def write(self, base, scratch, rootfs):
        rootfs.finish({})


@pytest.fixture
def registry():
    return FakeSource(OFFICIAL)


@pytest.fixture
def new_bases(desk, index, registry, monkeypatch):
    """A function that starts a new invocation, with the same cache and fake sources."""
    monkeypatch.setenv("REPRO_CACHE", str(desk.folder / "cache"))
    monkeypatch.setenv("REPRO_REGISTRY", f"127.0.0.1:{index.server_port}")

    def start():
        bases = Sources(desk.notices).bases
        bases.sources = {"registry": registry, "conda-forge": FakeSource(ASSEMBLED)}
        return bases

    return start


def test_the_official_image_is_chosen_and_kept_when_its_tag_moves(new_bases, registry):
    assert new_bases().choose("3.12", "x86_64") == OFFICIAL
    registry.newest = OLDER_OFFICIAL
    assert new_bases().choose("3.12", "x86_64") == OFFICIAL


def test_an_earlier_choice_that_was_deleted_is_replaced(new_bases, registry):
    registry.newest = OLDER_OFFICIAL
    new_bases().choose("3.12", "x86_64")
    registry.newest = OFFICIAL
    registry.deleted.append(OLDER_OFFICIAL)
    assert new_bases().choose("3.12", "x86_64") == OFFICIAL


def test_a_cached_image_is_used_without_its_registry(new_bases, registry):
    bases = new_bases()
    bases.files(bases.choose("3.12", "x86_64"))
    registry.error = Unreachable("cannot be reached")
    assert new_bases().choose("3.12", "x86_64") == OFFICIAL


def test_a_free_threaded_python_comes_from_conda_forge(new_bases):
    assert new_bases().choose("3.14t", "x86_64") == ASSEMBLED


@pytest.mark.parametrize(("error_type", "lookups"), [(Unreachable, 1), (SourceError, 2)])
def test_conda_forge_is_the_fallback_and_an_unreachable_registry_is_asked_once(
    new_bases, registry, desk, error_type, lookups
):
    registry.error = error_type("failed")
    bases = new_bases()
    assert [bases.choose(python, "x86_64") for python in ("3.11", "3.12")] == [ASSEMBLED, ASSEMBLED]
    assert registry.lookups == lookups
    assert "The registry failed" in desk.notices


def test_new_locks_get_the_image_of_the_first_saved_lock(new_bases):
    bases = new_bases()
    bases.prefer("3.12", OLDER_OFFICIAL)
    bases.prefer("3.12", OFFICIAL)
    assert bases.choose("3.12", "x86_64") == OLDER_OFFICIAL


def test_a_saved_fallback_is_replaced_once_the_registry_answers(new_bases, desk):
    assert new_bases().refreshed("3.12", ASSEMBLED) == OFFICIAL
    assert "The registry answers now" in desk.notices


def test_a_saved_image_that_was_deleted_is_replaced(new_bases, registry):
    registry.deleted.append(OLDER_OFFICIAL)
    assert new_bases().refreshed("3.12", OLDER_OFFICIAL) == OFFICIAL


@pytest.mark.parametrize(("packages", "expected"), [((LIBRARY,), OLDER_OFFICIAL), ((), OFFICIAL)])
def test_a_saved_image_becomes_the_default_only_if_it_has_the_added_libraries(new_bases, packages, expected):
    new_bases().refreshed("3.12", replace(OLDER_OFFICIAL, packages=packages))
    assert new_bases().choose("3.12", "x86_64") == expected

from dataclasses import replace

import pytest

from harness.base.model.inputs import InputFile, Pin
from harness.base.model.lock import Base, Build, CondaPackage, Lock, Wheel, differences, is_gpu_runtime

HASH = "a" * 64
BASE = Base(kind="registry", python="3.14.1", arch="x86_64", digest=f"sha256:{HASH}", size=1)
COREUTILS = CondaPackage(subdir="linux-64", filename="coreutils-9.conda", sha256="b" * 64, size=1)
PIN = Pin(key="0" * 12, commit="c" * 40, files=(InputFile(path="a", size=5), InputFile(path="b", size=7)))


def wheel(name, version):
    return Wheel(name=name, version=version, filename=f"{name}.whl", sha256=HASH)


def lock(**versions):
    wheels = tuple(wheel(name, version) for name, version in versions.items())
    return Lock(inputs="x", subject="widget", resolved="2025", cutoff=None, variant="cpu", wheels=wheels, base=BASE)


@pytest.mark.parametrize(
    "changes",
    [{"variant": "cuda"}, {"system": (COREUTILS,)}, {"data": (PIN,)}, {"base": replace(BASE, packages=(COREUTILS,))}],
)
def test_the_id_changes_with_what_is_installed(changes):
    assert replace(lock(widget="1"), **changes).id != lock(widget="1").id


def test_a_fetched_input_file_is_served_and_does_not_change_the_id():
    before = replace(lock(widget="1"), data=(PIN,))
    files = (replace(PIN.files[0], sha256=HASH), PIN.files[1])
    after = replace(before, data=(replace(PIN, files=files),))
    assert after.served == {HASH: 5}
    assert after.id == before.id


def test_the_key_of_an_sdist_depends_on_what_builds_it():
    build = Build(abi="3.12", arch="x86_64", requirements=())
    builds = [None, build, replace(build, abi="3.13"), replace(build, tools=(COREUTILS,))]
    keys = {replace(wheel("widget", "1"), build=build).key for build in builds}
    assert len(keys) == 4


def test_the_digest_of_the_dependencies_ignores_the_subject():
    assert lock(widget="1", dep="1").dependencies == lock(widget="2", dep="1").dependencies
    assert lock(widget="1", dep="1").dependencies != lock(widget="1", dep="2").dependencies


def test_differences_has_added_removed_and_changed_packages():
    old = lock(widget="1", same="1", changed="1", removed="1")
    new = lock(widget="2", same="1", changed="2", added="1")
    expected = {"added": (None, "1"), "changed": ("1", "2"), "removed": ("1", None)}
    assert differences(old, new, ignoring="widget") == expected


def test_only_a_lock_with_torch_has_a_torch_source():
    assert lock(widget="1", torch="2").torch_source == "index"
    assert lock(widget="1").torch_source is None


@pytest.mark.parametrize(
    ("name", "expected"), [("triton", True), ("nvidia-nccl-cu12", True), ("nvidia-ml-py", False), ("torch", False)]
)
def test_which_packages_are_gpu_libraries(name, expected):
    assert is_gpu_runtime(name) is expected


def test_a_free_threaded_python_has_its_own_names():
    base = replace(BASE, kind="conda-forge", prerelease="rc1", free_threaded=True)
    assert (base.abi, base.target, base.name) == ("3.14t", "3.14.1t", "conda-forge Python 3.14.1rc1, free-threaded")


def test_only_an_assembled_image_needs_coreutils_to_have_tools():
    assembled = replace(BASE, kind="conda-forge")
    assert BASE.has_tools
    assert not assembled.has_tools
    assert replace(assembled, packages=(COREUTILS,)).has_tools

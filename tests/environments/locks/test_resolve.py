"""Which packages a cell gets. Nothing is run."""

from dataclasses import replace

import pytest

from harness.base.errors import Untestable
from harness.base.model.request import Request
from harness.environments.locks.resolve import NO_DATES, Resolver
from harness.environments.locks.uv import Uv
from harness.sources.clients import Sources

REQUEST = Request(requirements=("widget==1.0",), python="3.12.4", arch="x86_64", variant="cpu", as_of="release")


class NoBuilds:
    def build(self, sdist, published, request):
        raise Untestable("build", sdist.filename)


def resolve(*others, **changes):
    sources = Sources()
    return Resolver(sources.index, Uv(sources), NoBuilds()).resolve(
        replace(REQUEST, requirements=(*REQUEST.requirements, *others), **changes)
    )


def versions(resolution):
    return {wheel.name: wheel.version for wheel in resolution.wheels}


@pytest.fixture
def history(desk):
    desk.index.publish("widget", "1.0", requires=["dep"], day="2024-06-01")
    for version, day in {"1.0": "2024-05-01", "2.0": "2024-09-01", "3.0": "2025-02-01"}.items():
        desk.index.publish("dep", version, day=day)
    return desk.index


@pytest.mark.parametrize(("as_of", "expected"), [("release", "1.0"), ("2024-09-01", "2.0"), ("latest", "3.0")])
def test_dependencies_are_those_of_the_date(history, as_of, expected):
    assert versions(resolve(as_of=as_of))["dep"] == expected


def test_a_newer_pin_brings_nothing_newer_than_it_must(history):
    history.publish("pinned", "5.0", requires=["dep>=2"], day="2025-06-01")
    assert versions(resolve("pinned==5.0")) == {"widget": "1.0", "pinned": "5.0", "dep": "2.0"}


def test_the_cutoff_is_no_earlier_than_the_python_allows(history):
    assert versions(resolve(python="3.13.1"))["dep"] == "3.0"


@pytest.mark.parametrize(
    ("day", "cutoff"), [("2024-06-02", "2024-06-03"), ("2024-06-20", "2024-07-02"), ("2025-05-01", "2025-06-02")]
)
def test_the_cutoff_steps_forward_until_something_resolves(desk, day, cutoff):
    desk.index.publish("widget", "1.0", requires=["late"], day="2024-06-01")
    desk.index.publish("late", "1.0", day=day)
    desk.index.publish("late", "2.0", day="2025-07-01")
    resolution = resolve()
    assert versions(resolution)["late"] == "1.0" and f"those of {cutoff} are used" in resolution.notes[0]


def test_an_sdist_that_does_not_build_at_a_later_step_hides_no_earlier_one(desk):
    desk.index.publish("widget", "1.0", requires=["late"], day="2024-06-01")
    desk.index.publish("late", "1.0", day="2024-06-04")
    desk.index.publish("late", "2.0", day="2024-06-20", sdist=True)
    desk.index.publish("late", "3.0", day="2026-06-01")
    assert versions(resolve())["late"] == "1.0"


def test_a_release_with_a_bound_that_is_no_version_today_gets_its_dependencies(desk):
    requires = ["frames", "zones>dev; os_name == 'posix'", "absent>1k; os_name == 'nt'"]
    desk.index.publish("widget", "1.0", requires=requires)
    desk.index.publish("frames", "0.9", day="2024-01-01", tag="cp36-cp36m-manylinux1_x86_64")
    desk.index.publish("frames", "1.0", requires=["zones (>=2011k)", "dep<2", "far @ http://127.0.0.1:1/far.zip"])
    for name, version in (("zones", "2024.1"), ("dep", "1.0"), ("dep", "2.0")):
        desk.index.publish(name, version)
    assert versions(resolve()) == {"widget": "1.0", "frames": "1.0", "zones": "2024.1", "dep": "1.0"}


def test_an_index_without_dates_gives_the_latest_and_says_so(history):
    history.dates = False
    resolution = resolve()
    assert versions(resolution)["dep"] == "3.0" and NO_DATES in resolution.notes


def test_wheels_are_for_the_engines_architecture(desk):
    for arch in ("x86_64", "aarch64"):
        desk.index.publish("widget", "1.0", tag=f"cp312-cp312-manylinux_2_17_{arch}")
    for arch in ("x86_64", "aarch64"):
        assert resolve(arch=arch).wheels[0].filename.endswith(f"{arch}.whl")


@pytest.mark.parametrize(
    ("pin", "reason"),
    [
        ("dep==9", "no-release"),
        ("source==1", "build"),
        ("wrapper", "build"),
        ("binary==1", "no-wheel"),
        ("on-binary", "no-wheel"),
        ("rival", "conflict"),
    ],
)
def test_a_cell_that_cannot_exist_says_why(history, pin, reason):
    history.publish("source", "1", sdist=True)
    history.publish("wrapper", "1", requires=["source"])
    history.publish("binary", "0.1", sdist=True)
    history.publish("binary", "1", tag="cp39-cp39-manylinux_2_17_x86_64")
    history.publish("on-binary", "1", requires=["binary"])
    history.publish("rival", "1", requires=["widget>1"])
    with pytest.raises(Untestable) as caught:
        resolve(pin)
    assert caught.value.reason == reason


@pytest.mark.parametrize(("day", "has_note"), [("2022-01-01", True), ("2024-06-01", False)])
def test_a_release_older_than_its_python_says_whose_dependencies_it_got(desk, day, has_note):
    desk.index.publish("widget", "1.0", requires=["dep"], day=day)
    desk.index.publish("dep", "1.0", day="2021-01-01")
    assert any("before 2024-03-30 get the dependencies of that date" in note for note in resolve().notes) == has_note


def test_a_release_that_dropped_the_python_does_not_lack_a_wheel(desk):
    desk.index.publish("widget", "1.0")
    desk.index.projects["widget"][0]["requires-python"] = ">=3.13"
    with pytest.raises(Untestable, match=r"requires Python >=3\.13") as caught:
        resolve()
    assert caught.value.reason == "python"


def test_a_held_version_is_kept_even_if_it_is_newer_than_the_cutoff(history):
    assert versions(resolve(held={"dep": "3.0"}))["dep"] == "3.0"


def test_a_held_version_that_conflicts_gives_way_with_a_note(history):
    resolution = resolve("dep<3", held={"dep": "3.0"})
    assert versions(resolution)["dep"] == "1.0"
    assert resolution.notes == ("dep could not be kept at 3.0.",)


def test_torch_gets_the_cuda_libraries_of_its_own_release_date(desk):
    desk.index.publish("nvidia-runtime", "1.0", day="2024-01-01")
    desk.index.publish("torch", "2.0", requires=["nvidia-runtime"], day="2024-02-01")
    desk.index.publish("nvidia-runtime", "2.0", day="2024-05-01")
    desk.index.publish("widget", "1.0", requires=["torch"], day="2024-06-01")
    assert versions(resolve())["nvidia-runtime"] == "1.0"

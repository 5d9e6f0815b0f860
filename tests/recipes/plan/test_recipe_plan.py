import pytest
from packaging.version import Version

from harness import InputError
from harness.base.model.release import Download, Release
from harness.recipes import load_recipe, plan


def release(version, *, yanked=False):
    file = Download(filename="a", url="", sha256=None, size=None, uploaded=None, requires_python=None, yanked=yanked)
    return {Version(version): Release(version=version, files=(file,))}


RELEASES = release("1.0") | release("2.0") | release("2.1", yanked=True) | release("3.0rc1")


@pytest.fixture
def widget_plan(desk):
    recipe = load_recipe(desk.recipe(matrix={"widget": "1.0"}))
    return plan.Plan(recipe, tuple(plan.matrix_cells(recipe, lambda name: RELEASES, "x86_64")), RELEASES, runs=3)


@pytest.mark.parametrize(("typed", "expected"), [("latest", "2.0"), ("==1.0.0", "1.0"), ("v3.0-rc1", "3.0rc1")])
def test_a_typed_release_is_written_as_on_the_index(widget_plan, typed, expected):
    assert widget_plan.find_release(typed) == expected


@pytest.mark.parametrize("typed", ["9.0", "main"])
def test_an_unknown_release_is_refused(widget_plan, typed):
    with pytest.raises(InputError, match=f"has no release {typed} of widget"):
        widget_plan.find_release(typed)


def test_a_plan_includes_its_series_on_any_release_and_architecture(widget_plan):
    cell = widget_plan.cells[0]
    assert widget_plan.includes(cell.at("2.0").but(arch="aarch64"))
    assert not widget_plan.includes(cell.but(python="3.9"))


@pytest.mark.parametrize(("version", "yanked"), [("2.0", False), ("2.1", True), ("9.0", False)])
def test_a_new_entry_says_whether_its_release_is_yanked(widget_plan, version, yanked):
    assert widget_plan.blank_entry(widget_plan.cells[0].at(version)).yanked is yanked


def test_every_package_outside_the_matrix_is_listed_with_its_place(desk):
    path = desk.recipe(
        symptom={"slower": 2, "than": "0.9"},
        prepare={"probe": "bug.py", "with": {"writer[x]": ["1.0", "2.0"]}},
        pins={"pinned[x]": "1.0"},
        controls={"pins": {"controlled": "1.0"}},
        workarounds={"older": {"pins": {"downgraded": "<1"}}},
    )
    assert list(plan.named_packages(load_recipe(path))) == [
        (("symptom",), "widget", "0.9"),
        (("prepare",), "writer", "1.0"),
        (("prepare",), "writer", "2.0"),
        (("pins", "pinned[x]"), "pinned", None),
        (("controls",), "controlled", None),
        (("workarounds", "older"), "downgraded", None),
    ]

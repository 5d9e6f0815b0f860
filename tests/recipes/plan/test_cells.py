import pytest
from packaging.version import Version

from harness import InputError
from harness.base.model.release import Release
from harness.recipes import load_recipe, plan

VERSIONS = ["0.9", "1.0", "1.0.1", "1.2", "1.10", "2.0rc1", "2.0", "3.0a1"]
RELEASES = {Version(version): Release(version=version, files=()) for version in VERSIONS}


def cells(desk, **keys):
    return plan.matrix_cells(load_recipe(desk.recipe(**keys)), lambda name: RELEASES, "x86_64")


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        (">=1", "1.0 1.0.1 1.2 1.10 2.0"),
        (["latest", "1.0.0"], "1.0 2.0"),
        ("2.0rc1", "2.0rc1"),
        ("1.*", "1.0 1.0.1 1.2 1.10"),
        ({"range": "*", "pick": "minors"}, "0.9 1.0.1 1.2 1.10 2.0"),
        ({"range": "*", "pick": "majors"}, "0.9 1.10 2.0"),
        ({"range": "*", "pick": 2}, "0.9 2.0"),
        ({"range": "1.*", "pick": 1}, "1.10"),
        ({"range": "<2", "pick": 3}, "0.9 1.0.1 1.10"),
        ({"range": "<1.1", "pick": 9}, "0.9 1.0 1.0.1"),
    ],
)
def test_versions_are_chosen_in_pep_440_order(desk, choice, expected):
    assert [cell.version for cell in cells(desk, matrix={"widget": choice})] == expected.split()


def test_every_axis_multiplies(desk):
    axes = {"python": ["3.11", "3.12"], "launcher": ["python", "torchrun:2"], "as_of": ["release", "latest"]}
    planned = cells(desk, matrix={"widget": ["1.0", "2.0"], "other": ["1.0", "2.0"]}, env={"A": ["1", None]}, **axes)
    assert len({cell.key for cell in planned}) == 64
    assert len({cell.series for cell in planned}) == 32


def test_too_many_cells_are_refused(desk):
    with pytest.raises(InputError, match=r"bug\.yaml:2: this makes 7776 cells"):
        cells(desk, matrix=dict.fromkeys("abcde", "*"))


def test_the_fingerprint_follows_what_can_change_an_outcome(desk):
    def fingerprint(*source, **keys):
        return plan.fingerprint(load_recipe(desk.recipe(*source, **keys)), cell)

    cell = cells(desk)[0]
    assert fingerprint() == fingerprint(title="new", runs=9, matrix={"widget": "1.0"})
    changes = [{}, {"env": {"A": "1"}}, {"timeout": 5}, {"limits": {"pids": 99}}, {"symptom": {"exit": 1}}]
    fingerprints = {fingerprint(**change) for change in changes}
    fingerprints.add(fingerprint("print(1)"))
    assert len(fingerprints) == 6


def test_a_range_without_releases_is_refused(desk):
    with pytest.raises(InputError, match=r"no release of widget matches >9; the newest is 2\.0"):
        cells(desk, matrix={"widget": ">9"})


def test_a_package_that_the_index_lacks_is_refused_unless_no_release_is_needed(desk):
    recipe = load_recipe(desk.recipe())
    with pytest.raises(InputError, match='has no package "widget"'):
        plan.matrix_cells(recipe, lambda name: {}, "x86_64")
    [cell] = plan.matrix_cells(recipe.without_releases(), lambda name: {}, "x86_64")
    assert cell.version == "0.0.0.dev0"


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"python": "3.9", "versions": {"widget": "7.0"}}, True),
        ({"versions": {"other": "1.0"}}, False),
        ({"versions": {"widget": "1.0", "other": "1.0"}}, False),
        ({"versions": {"widget": "1.0", "other": "1.0"}, "held": {}}, True),
        ({"env": {"A": "1"}}, False),
        ({"prepared_with": {"widget": "1.0"}}, False),
        ({"workaround": "kept"}, True),
        ({"workaround": "removed"}, False),
    ],
)
def test_a_stored_cell_can_run_if_the_recipe_still_has_its_axes_and_workaround(desk, changes, expected):
    cell = cells(desk)[0].but(**changes)
    recipe = load_recipe(desk.recipe(workarounds={"kept": {"env": {"A": "1"}}}))
    assert plan.can_still_run(recipe, cell) == expected


def test_the_baseline_is_the_plain_cell_of_the_other_release(desk):
    [cell] = cells(desk, matrix={"widget": "2.0"})
    recipe = load_recipe(desk.recipe(symptom={"slower": 2, "than": "1.0"}))
    assert plan.baseline_cell(recipe, cell.but(candidate="fix")) == cell.at("1.0")
    assert plan.baseline_cell(recipe, cell.at("1.0")) is None


def test_prepare_runs_with_each_of_its_own_releases(desk):
    planned = cells(desk, matrix={"widget": "2.0"}, prepare={"probe": "bug.py", "with": {"widget": ["0.9", "1.0"]}})
    recipe = load_recipe("bug")
    assert [(cell.version, plan.prepare_cell(recipe, cell).version) for cell in planned] == [
        ("2.0", "0.9"),
        ("2.0", "1.0"),
    ]

import pytest
from packaging.version import Version

from harness import InputError
from harness.base.model.release import Release
from harness.recipes import load_recipe, plan

VERSIONS = ["0.9", "1.0", "1.0.1", "1.2", "1.10", "2.0rc1", "2.0", "3.0a1"]
RELEASES = {Version(version): Release(version=version, files=()) for version in VERSIONS}


def cells(desk, **keys):
    return plan.matrix(load_recipe(desk.recipe(**keys)), lambda name: RELEASES, "x86_64")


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
    ],
)
def test_versions_are_chosen_in_pep_440_order(desk, choice, expected):
    assert [cell.version for cell in cells(desk, matrix={"widget": choice})] == expected.split()


def test_every_axis_multiplies(desk):
    axes = {"python": ["3.11", "3.12"], "launcher": ["python", "torchrun:2"], "as_of": ["release", "latest"]}
    found = cells(desk, matrix={"widget": ["1.0", "2.0"], "other": ["1.0", "2.0"]}, env={"A": ["1", None]}, **axes)
    assert (len({cell.key for cell in found}), len({cell.series for cell in found})) == (64, 32)


def test_too_many_cells_are_refused(desk):
    with pytest.raises(InputError, match=r"bug\.yaml:2: this makes 7776 cells"):
        cells(desk, matrix=dict.fromkeys("abcde", "*"))


def test_the_fingerprint_follows_what_can_change_an_outcome(desk):
    def fingerprint(*source, **keys):
        return plan.fingerprint(load_recipe(desk.recipe(*source, **keys)), cell)

    cell = cells(desk)[0]
    assert fingerprint() == fingerprint(title="new", runs=9, matrix={"widget": "1.0"})
    changes = [{}, {"env": {"A": "1"}}, {"timeout": 5}, {"limits": {"pids": 99}}, {"symptom": {"exit": 1}}]
    assert len({fingerprint("print(1)"), *(fingerprint(**change) for change in changes)}) == 6

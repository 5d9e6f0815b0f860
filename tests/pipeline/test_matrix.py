"""A recipe's cells and their record, with the test double in place of an engine."""

import pytest
from support.doubles import FakeExecutor
from support.lab import BAD, GOOD, PROBE

import harness


@pytest.fixture
def fixed_in_2(double):
    double.releases({"1.0": BAD, "2.0": GOOD})
    double.recipe()
    return double


def totals():
    return [entry.total for entry in harness.read_record("bug").cells]


def test_resume_makes_only_the_missing_runs(fixed_in_2):
    fixed_in_2.matrix(runs=2)
    fixed_in_2.matrix(runs=3, resume=True)
    assert totals() == [3, 3]


def test_without_resume_new_runs_are_added(fixed_in_2):
    fixed_in_2.matrix(runs=2)
    fixed_in_2.matrix(runs=3)
    assert totals() == [5, 5]


def test_the_runs_of_an_edited_probe_are_not_pooled_with_the_old_ones(fixed_in_2):
    fixed_in_2.matrix(runs=2)
    fixed_in_2.recipe(PROBE + "# edited")
    fixed_in_2.matrix(runs=1, resume=True)
    assert totals() == [1, 1]


def test_a_cell_outside_the_matrix_becomes_stale_when_the_probe_is_edited(fixed_in_2):
    fixed_in_2.matrix()
    fixed_in_2.recipe(PROBE + "# edited", matrix={"widget": "2.0"})
    record = fixed_in_2.matrix().record
    assert ([entry.stale for entry in record.cells], record.fixed_in) == ([True, False], None)


def test_a_workaround_is_tried_on_the_newest_affected_release(double):
    double.releases({"1.0": BAD, "1.1": BAD, "2.0": GOOD})
    double.write("recipes/safe.py", "import widget")
    double.recipe(workarounds={"safe": {"probe": "safe.py"}, "other": {"env": {"OTHER": "1"}}})
    tried = [(entry.version, entry.workaround, entry.effect) for entry in double.matrix().entries if entry.workaround]
    assert tried == [("1.1", "safe", "works"), ("1.1", "other", "no-effect")]


def test_a_removed_workaround_goes_to_the_history(fixed_in_2):
    fixed_in_2.recipe(workarounds={"safe": {"env": {"SAFE": "1"}}})
    fixed_in_2.matrix()
    fixed_in_2.recipe()
    record = fixed_in_2.matrix(resume=True).record
    assert [entry.workaround for entry in record.history] == ["safe"]
    assert "no longer includes 1 cell" in fixed_in_2.notices


def test_a_cell_that_needs_a_gpu_is_untestable_without_one(fixed_in_2):
    fixed_in_2.recipe(variant="cuda")
    assert {(entry.verdict, entry.reason) for entry in fixed_in_2.matrix().entries} == {("untestable", "no-gpu")}


@pytest.mark.parametrize("method", ["announce", "run"])
def test_an_infrastructure_error_is_never_a_verdict(fixed_in_2, monkeypatch, method):
    def fail(executor, argument):
        raise harness.MachineError("the engine stopped")

    monkeypatch.setattr(FakeExecutor, method, fail)
    result = harness.matrix("bug", fixed_in_2.options())
    assert [str(error) for error in result.troubles] == ["the engine stopped"] * 2
    assert fixed_in_2.verdicts() == {"1.0": None, "2.0": None}


def test_the_record_of_another_recipe_with_the_same_name_is_refused(fixed_in_2):
    fixed_in_2.matrix()
    fixed_in_2.write("elsewhere/bug.py", "print()")
    fixed_in_2.write("elsewhere/bug.yaml", "probe: bug.py\nmatrix: {widget: '1.0'}\nsymptom: {raises: KeyError}")
    with pytest.raises(harness.InputError, match="holds the results of"):
        fixed_in_2.matrix(name="elsewhere/bug.yaml")


def test_a_recipe_that_was_moved_keeps_its_record(fixed_in_2):
    fixed_in_2.matrix()
    (fixed_in_2.folder / "recipes").rename(fixed_in_2.folder / "moved")
    fixed_in_2.matrix(name="moved/bug.yaml")
    assert totals() == [2, 2]

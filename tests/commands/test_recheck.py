import secrets

from support.lab import BAD, BROKEN, GOOD, own_lines
from support.repository import Checkout

import harness


def recheck(lab):
    (result,) = harness.recheck(["bug"], lab.options())
    assert not result.error
    return result


def test_a_fix_is_news_once_and_so_is_a_regression(lab):
    lab.releases({"0.9": BAD, "1.0": BAD})
    lab.recipe(matrix={"widget": ["0.9", "1.0"]})
    oldest = lab.matrix().entries[0]
    lab.releases({"1.1": GOOD})
    process = lab.repro("recheck", status=1)
    assert "bug: widget 1.1: not reproduced in 10 runs; 1.0 has the bug. Fixed in 1.1." in process.stdout
    record = harness.read_record("bug")
    assert record.fixed_in == "1.1" and record.cells[0] == oldest
    assert "1.0" in [entry.version for entry in record.history], "the last bad release is rerun as a control"

    again = lab.repro("recheck")
    assert "nothing new" in again.stdout and not own_lines(again.stderr)
    assert harness.read_record("bug").cells == record.cells

    lab.releases({"1.2": BAD})
    assert (
        "widget 1.2: reproduced in 2 of 2 runs; 1.1 is clean. The bug is back." in lab.repro("recheck", status=1).stdout
    )
    assert harness.read_record("bug").fixed_in is None


def test_a_release_that_changes_nothing_is_no_news(lab):
    lab.cell()
    lab.releases({"1.1": BAD})
    lab.index.publish("widget", "1.2", sdist=True)
    result = recheck(lab)
    assert ([entry.version for entry in result.ran], result.news) == (["1.1"], ())


def test_a_gap_is_closed(lab):
    lab.releases({"1.0": BAD, "1.1": BAD, "1.2": GOOD, "1.3": GOOD})
    lab.cell(matrix={"widget": "1.0"})
    result = recheck(lab)
    assert result.record.fixed_in == "1.2" and "Fixed in 1.2" in result.news[0]


def test_a_release_that_fails_otherwise_is_news_but_no_fix(lab):
    lab.cell()
    lab.releases({"1.1": BROKEN})
    result = recheck(lab)
    assert result.record.fixed_in is None and "other-failure" in result.news[0]


def test_a_changed_probe_makes_cells_stale_and_they_are_rerun(lab):
    lab.cell()
    lab.recipe("print()")
    assert recheck(lab).news == ("widget 1.0, Python 3.12: now not reproduced in 1 run; it was reproduced.",)


def test_a_flaky_bug_needs_more_clean_runs(lab):
    lab.releases({"1.0": "import random\ndef work(): random.random() < 0.5 and int('x')"})
    assert lab.cell(runs=24).verdict == "flaky"
    lab.releases({"1.1": GOOD})
    record = recheck(lab).record
    assert record.fixed_in == "1.1" and record.cells[1].total >= 24


def test_one_broken_recipe_does_not_stop_the_others(lab):
    lab.cell()
    lab.write("recipes/a_broken.yaml", "probe: [")
    lab.releases({"1.1": BROKEN})
    process = lab.repro("recheck", status=2)
    assert "a_broken.yaml:1" in process.stderr and "bug: widget 1.1" in process.stdout


def test_an_error_in_the_middle_of_one_recipe_does_not_stop_the_next(lab):
    lab.recipe(name="a_first", as_of="latest")
    lock = lab.matrix(name="a_first").entries[0].evidence.lock
    lab.cell()
    lab.write(f"results/a_first/locks/{lock.replace(lock[-21:-5], '0' * 16)}", "damaged")
    lab.releases({"1.1": BAD})
    first, second = harness.recheck([], lab.options())
    assert "damaged" in str(first.error) and [entry.version for entry in second.ran] == ["1.1"]


def test_a_change_is_still_reported_after_an_infrastructure_error(lab):
    lab.cell()
    lab.recipe("print()")
    lab.releases({"1.1": f"# {secrets.token_hex()}"})
    lab.index.faults["widget-1.1"] = 401
    assert harness.recheck(["bug"], lab.options())[0].error and lab.verdicts()["1.0"] == "not-reproduced"
    lab.index.faults.clear()
    assert "it was reproduced" in recheck(lab).news[0]
    assert not recheck(lab).news


def test_a_start_across_a_gap_is_a_range(lab):
    lab.releases({"1.0": GOOD})
    lab.cell()
    lab.index.publish("widget", "1.1", sdist=True)
    lab.releases({"1.2": BAD})
    assert "Introduced after 1.0 and no later than 1.2." in recheck(lab).news[0]


def test_a_repository_without_a_main_hides_no_news(lab):
    lab.cell()
    repository = Checkout(lab.folder / "repo")
    repository.git("checkout", "-qb", "develop")
    repository.code(BAD)
    repository.git("checkout", "-qb", "topic")
    lab.releases({"1.1": GOOD})
    (result,) = harness.recheck(["bug"], lab.options(), main="repo")
    assert "Fixed in 1.1" in result.news[0]
    assert "no default branch" in str(result.error)


def test_a_new_failure_after_a_release_with_fewer_runs_than_usual_is_reported(double):
    double.releases({"1.0": GOOD})
    double.recipe(runs=3)
    double.matrix(runs=1)
    double.releases({"1.1": BROKEN})
    recheck(double)
    assert double.verdicts() == {"1.0": "not-reproduced", "1.1": "other-failure"}

"""Which cells a recheck runs, with the test double in place of an engine."""

from support.lab import BAD, GOOD, PROBE

from harness.pipeline.recheck import recheck_recipe
from harness.pipeline.session import Session


def recheck(lab, **options):
    with Session(lab.options()) as session:
        return recheck_recipe(session, "bug", **options)


def versions_run(result):
    return sorted({entry.version for entry in result.ran})


def test_nothing_is_run_if_nothing_is_new(double):
    double.cell(workarounds={"other": {"env": {"OTHER": "1"}}})
    result = recheck(double)
    assert (result.ran, result.news) == ((), ())


def test_a_new_release_is_run_whatever_the_matrix_says(double):
    double.cell(matrix={"widget": "1.0"})
    double.releases({"1.1": BAD})
    result = recheck(double)
    assert (versions_run(result), result.news) == (["1.1"], ())


def test_a_fix_is_confirmed_and_reported_once(double):
    double.cell()
    double.releases({"1.1": GOOD})
    result = recheck(double)
    assert (result.record.fixed_in, len(result.news)) == ("1.1", 1)
    assert [entry.total for entry in result.record.cells] == [2, 10]
    assert recheck(double).news == ()


def test_a_stale_cell_is_run_again(double):
    double.cell()
    double.recipe(PROBE + "# edited")
    assert versions_run(recheck(double)) == ["1.0"]


def test_a_bad_repository_hides_no_change_among_the_releases(double):
    double.cell()
    double.releases({"1.1": GOOD})
    result = recheck(double, main="nowhere")
    assert (result.record.fixed_in, str(result.error)) == ("1.1", "nowhere: no such folder, and not a git URL")

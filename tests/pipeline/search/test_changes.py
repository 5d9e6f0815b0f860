import pytest

from harness.pipeline.search.changes import locate_changes


def recheck(runner, *, newest):
    """Run the first release as an earlier check did, then a new one, and search between them."""
    first = runner.run_release(1)
    runner.run_release(newest)
    locate_changes(runner, first.series, {first.key: first})


@pytest.mark.parametrize(("truth", "good", "bad"), [("BBBGGG", "4", "3"), ("GGBBBB", "2", "3")])
def test_a_new_verdict_is_traced_to_its_release_and_confirmed(scripted_releases, truth, good, bad):
    runner = scripted_releases(truth)
    recheck(runner, newest=6)
    assert {(blame.good, blame.bad) for blame in runner.blames} == {(good, bad)}
    assert runner.totals[good] == 10


def test_another_failure_is_traced_to_its_release_and_gets_no_blame(scripted_releases):
    runner = scripted_releases("BBB?????")
    recheck(runner, newest=8)
    assert {"3", "4"} <= runner.totals.keys()
    assert runner.blames == []


def test_a_difference_that_was_known_before_is_not_searched_again(scripted_releases):
    runner = scripted_releases("BBGG")
    entries = [runner.run_release(1), runner.run_release(4)]
    locate_changes(runner, entries[0].series, {entry.key: entry for entry in entries})
    assert runner.totals == {"1": 1, "4": 1}

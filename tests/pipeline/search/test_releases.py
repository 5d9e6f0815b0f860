import pytest
from packaging.version import Version
from support.made_up import entry

from harness.pipeline.search.releases import find_range, recent_releases, run_newest


def test_both_ends_of_a_span_are_named(scripted_releases):
    runner = scripted_releases("GGGBBBBGGG")
    result = find_range(runner, runner.run_release(5))
    assert (result.good_before, result.first_bad, result.last_bad, result.good_after) == ("3", "4", "7", "8")
    assert (result.introduced_in, result.fixed_in, result.undecided) == ("4", "8", ())


def test_the_clean_ends_get_ten_runs_and_the_affected_ends_a_control(scripted_releases):
    runner = scripted_releases("GBBG")
    find_range(runner, runner.run_release(2))
    assert runner.totals == {"1": 10, "2": 2, "3": 2, "4": 10}


def test_next_to_a_flaky_release_a_clean_one_gets_the_runs_that_its_rate_needs(scripted_releases):
    runner = scripted_releases("FG")
    result = find_range(runner, runner.run_release(1, runs=3))
    # After the control, the bug has shown in 2 of 4 runs. Its rate may be as low as 15%, and 0.85 ** 19 < 0.05.
    assert (result.fixed_in, runner.totals["2"]) == ("2", 19)


@pytest.mark.parametrize("sign", ["?", "-"])
def test_a_release_without_an_answer_leaves_a_range(scripted_releases, sign):
    runner = scripted_releases(f"G{sign}B{sign}G")
    result = find_range(runner, runner.run_release(3))
    assert (result.good_before, result.good_after, result.undecided) == ("1", "5", ("2", "4"))
    assert (result.introduced_in, result.fixed_in) == (None, None)


def test_a_bug_in_every_release_has_no_clean_end(scripted_releases):
    runner = scripted_releases("BBBB")
    result = find_range(runner, runner.run_release(2))
    assert (result.good_before, result.first_bad, result.last_bad, result.good_after) == (None, "1", "4", None)


def test_a_bug_that_comes_back_is_followed(scripted_releases):
    runner = scripted_releases("BGGGBB")
    find_range(runner, runner.run_release(1))
    assert [(blame.good, blame.bad) for blame in runner.blames] == [("2", "1"), ("4", "5")]


def test_after_a_yanked_fix_the_next_release_is_run(scripted_releases):
    runner = scripted_releases("BGGG", yanked=("2",))
    result = find_range(runner, runner.run_release(1))
    assert (result.good_after, result.fixed_in, result.not_run) == ("2", None, ())


def test_the_search_does_not_go_back_beyond_oldest(scripted_releases):
    runner = scripted_releases("GBBG")
    find_range(runner, runner.run_release(3), oldest=Version("3"))
    assert sorted(runner.totals) == ["3", "4"]


def test_there_is_no_range_if_the_start_no_longer_fails(scripted_releases):
    runner = scripted_releases("BG")
    start = runner.run_release(1)
    runner.truth["1"] = "G"
    assert find_range(runner, start) is None


def test_the_newest_release_is_the_last_that_can_be_installed_and_is_not_yanked(scripted_releases):
    runner = scripted_releases("GG-G", yanked=("4",))
    run_newest(runner, [entry(1, "G").but()])
    assert runner.totals == {"3": 0, "2": 1}


@pytest.mark.parametrize(("start", "expected"), [(4, ["3", "4"]), (2, ["1", "2", "3", "4"])])
def test_a_quick_search_leaves_out_releases_from_long_before_its_start(scripted_releases, start, expected):
    published = {"1": "2014-01-01", "2": "2015-01-01", "3": "2023-01-01", "4": "2024-01-01"}
    runner = scripted_releases("BBBB", published=published)
    assert recent_releases(runner, entry(start, "B")) == expected

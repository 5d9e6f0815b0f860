import random

import pytest

from harness.judge.comparisons import compare
from harness.judge.ratios import ratio_of
from harness.model.observation import Rank, Run
from harness.recipe.symptom import Symptom


def timed(*seconds):
    return [Run(ending="finished", ranks=(Rank(rank=0, outcome="returned", seconds=one),)) for one in seconds]


def slower(ours, theirs):
    return compare(Symptom(slower=1.5, than="1.0"), ours, theirs, "widget", "2.0", 60)


def test_one_disturbed_pair_leaves_it_open_until_there_are_more():
    assert not slower(timed(1, 1, 1, 1, 1, 9), timed(*[1] * 6)).is_final
    assert slower(timed(*[1] * 11, 9), timed(*[1] * 12)).shows is False


def test_a_run_that_is_stopped_at_the_timeout_counts_as_at_least_that_slow():
    stopped = [Run(ending="deadline", ranks=(Rank(rank=0, outcome="running"),))] * 6
    assert slower(stopped, timed(*[1] * 6)).detail.startswith("at least 60.0x")
    assert slower(stopped, timed(*[50] * 6)).shows is None


@pytest.mark.parametrize(("pairs", "least"), [(6, 0.95), (12, 0.98), (24, 0.98)])
def test_the_interval_holds_the_true_ratio_under_heavy_noise(pairs, least):
    noise = random.Random(pairs).paretovariate
    found = [ratio_of([(2 * noise(1), noise(1)) for _ in range(pairs)]) for _ in range(500)]
    assert sum(one.low <= 2 <= one.high for one in found) >= least * 500


def differs(ours, theirs):
    def printing(texts):
        return [Run(ending="finished", ranks=(Rank(rank=0, outcome="returned", stdout=text),)) for text in texts]

    return compare(Symptom(differs=True, than="1.0"), printing(ours), printing(theirs), "widget", "2.0", 60)


@pytest.mark.parametrize(
    ("ours", "theirs", "shows"),
    [
        ("took 0.7 s: 41", ["took 0.51 s: 41", "took 1e-05 s: 41"], False),
        ("took 0.7 s: 42", ["took 0.51 s: 41", "took 0.52 s: 41"], True),
        ("<A at 0x7f0000000020>", ["<A at 0x7f0000000010>"] * 2, False),
        ("widget 2.0\n41", ["widget 1.0\n41"] * 2, False),
        ("41\n41", ["41"] * 2, True),
        ("a  b", ["a b"] * 2, True),
        ("retry\nretry\nretry\n41", ["41", "retry\n41"], False),
        ("retry\n42", ["41", "retry\n41"], True),
        ("1700000003.1", ["1700000001.5", "1700000002.5"], None),
        ("", ["", ""], None),
    ],
)
def test_differs_ignores_what_varies_in_the_baseline(ours, theirs, shows):
    assert differs([ours] * 6, theirs).shows is shows


def test_a_difference_in_some_runs_is_never_flaky():
    assert differs(["41", "42"] * 3, ["41"] * 7).shows is None


def test_the_first_lines_that_differ_are_kept():
    assert differs(["a\n42"] * 6, ["a\n41"] * 7).difference == ("- 41", "+ 42")

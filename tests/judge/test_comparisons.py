import random

import pytest

from harness.base.model.observation import Rank, Run
from harness.judge.comparisons import compare
from harness.judge.ratios import ratio_of
from harness.recipes.symptom import Symptom


def compare_runs(symptom, runs, baseline_runs):
    return compare(symptom, runs=runs, baseline_runs=baseline_runs, subject="widget", version="2.0", timeout=60)


def timed(*times):
    return [Run(ending="finished", ranks=(Rank(rank=0, outcome="returned", seconds=seconds),)) for seconds in times]


def slower(measured, baseline):
    return compare_runs(Symptom(slower=1.5, than="1.0"), measured, baseline)


def test_one_disturbed_pair_leaves_it_open_until_there_are_more():
    assert not slower(timed(1, 1, 1, 1, 1, 9), timed(*[1] * 6)).is_final
    assert slower(timed(*[1] * 11, 9), timed(*[1] * 12)).shows_symptom is False


def test_a_run_that_is_stopped_at_the_timeout_counts_as_at_least_that_slow():
    stopped = [Run(ending="deadline", ranks=(Rank(rank=0, outcome="running"),))] * 6
    assert slower(stopped, timed(*[1] * 6)).detail.startswith("at least 60.0x")
    assert slower(stopped, timed(*[50] * 6)).shows_symptom is None


@pytest.mark.parametrize(("pairs", "least"), [(6, 0.95), (12, 0.98), (24, 0.98)])
def test_the_interval_holds_the_true_ratio_under_heavy_noise(pairs, least):
    noise = random.Random(pairs).paretovariate
    ratios = [ratio_of([(2 * noise(1), noise(1)) for _ in range(pairs)]) for _ in range(500)]
    assert sum(ratio.low <= 2 <= ratio.high for ratio in ratios) >= least * 500


def differs(measured, baseline):
    def printing(texts):
        return [Run(ending="finished", ranks=(Rank(rank=0, outcome="returned", stdout=text),)) for text in texts]

    return compare_runs(Symptom(differs=True, than="1.0"), printing(measured), printing(baseline))


@pytest.mark.parametrize(
    ("measured", "baseline", "shows"),
    [
        ("took 0.7 s: 41", ["took 0.51 s: 41", "took 1e-05 s: 41"], False),
        ("took 0.7 s: 42", ["took 0.51 s: 41", "took 0.52 s: 41"], True),
        ("<A at 0x7f0000000020>", ["<A at 0x7f0000000010>"] * 2, False),
        ("widget 2.0\n41", ["widget 1.0\n41"] * 2, False),
        ("41\n41", ["41"] * 2, True),
        ("after a b c sum 41", ["after a sum 41", "after b b sum 41"], False),
        ("after a b c sum 42", ["after a sum 41", "after b b sum 41"], True),
        ("a  b", ["a b"] * 2, True),
        ("retry\nretry\nretry\n41", ["41", "retry\n41"], False),
        ("retry\n42", ["41", "retry\n41"], True),
        ("1700000003.1", ["1700000001.5", "1700000002.5"], None),
        ("", ["", ""], None),
        ('<?xml version="1.0"?>', ['<?xml version="1.0"?>'] * 2, False),
        ("crc 0x7bd0a211", ["crc 0x1c291ca3"] * 2, True),
        ("a,b\r\n", ["a,b\n"] * 2, True),
        ("b\nwrong\na", ["a\nb\nright", "right\na\nb"], True),
        ("b\nright\na", ["a\nb\nright", "right\na\nb"], False),
        ("took 0.4 result 42", ["took 0.1 result 41", "retry\ntook 0.2 result 41"], True),
        ("took 0.4 result 41", ["took 0.1 result 41", "retry\ntook 0.2 result 41"], False),
    ],
)
def test_differs_ignores_what_varies_in_the_baseline(measured, baseline, shows):
    assert differs([measured] * 6, baseline).shows_symptom is shows


def test_a_difference_in_some_runs_is_never_flaky():
    assert differs(["41", "42"] * 3, ["41"] * 7).shows_symptom is None


def test_the_first_lines_that_differ_are_kept():
    assert differs(["a\n42"] * 6, ["a\n41"] * 7).difference == ("- 41", "+ 42")


@pytest.mark.parametrize("value", ["<widget.Result object at 0x7f00>", "array([1, 2, 3, ..., 7, 8, 9])"])
def test_a_value_whose_repr_hides_its_content_is_not_called_the_same(value):
    runs = [Run(ending="finished", ranks=(Rank(rank=0, outcome="returned", value=value),))] * 6
    assert compare_runs(Symptom(differs=True, than="1.0"), runs, runs).shows_symptom is None


def test_a_slowdown_that_the_measuring_itself_could_mask_is_not_called_clean():
    assert slower(timed(*[0.0016] * 6), timed(*[0.0012] * 6)).shows_symptom is None
    assert slower(timed(*[0.16] * 6), timed(*[0.12] * 6)).shows_symptom is False


def test_a_probe_that_was_not_measured_gives_no_answer():
    assert slower(timed(*[9] * 5, None), timed(*[1] * 6)).shows_symptom is None


@pytest.mark.parametrize(("growth", "baseline_growth", "shows"), [(30 << 20, 10 << 20, True), (900_000, 1000, False)])
def test_memory_is_compared_from_one_mebibyte_on(growth, baseline_growth, shows):
    def growing(size):
        return [Run(ending="finished", growth=size, ranks=(Rank(rank=0, outcome="returned"),))] * 6

    symptom = Symptom(more_memory=2, than="1.0")
    assert compare_runs(symptom, growing(growth), growing(baseline_growth)).shows_symptom is shows

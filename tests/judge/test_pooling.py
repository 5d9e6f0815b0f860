from dataclasses import replace

import pytest
from support.made_up import ran

from harness.base.model.record import Baseline, Outcome
from harness.judge.pooling import can_pool, pooled


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("SS", "CC", True), ("CC", "CC", True), ("CC", "CF", False), ("SS", "FF", False), ("SF", "CF", True)],
)
def test_runs_that_failed_otherwise_are_pooled_only_to_show_a_flaky_bug(old, new, expected):
    assert can_pool(ran(1, old), ran(1, new)) is expected
    assert can_pool(ran(1, new), ran(1, old)) is expected


def test_runs_with_another_fingerprint_are_not_pooled():
    assert not can_pool(ran(1, "S"), ran(1, "S", fingerprint="other.lock"))


def test_runs_that_older_rules_judged_are_not_pooled():
    new = ran(1, "S")
    old = replace(new, evidence=replace(new.evidence, rules=1))
    assert not can_pool(old, new)


def test_clean_runs_beside_a_failed_control_are_not_pooled():
    assert not can_pool(ran(1, "S"), ran(1, "C", verdict="other-failure", reason="control"))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("SS", "S", ("reproduced", 3, 3)), ("CC", "C", ("not-reproduced", 0, 3)), ("S", "CC", ("flaky", 1, 3))],
)
def test_the_verdict_follows_from_all_the_runs(old, new, expected):
    entry = pooled(ran(1, old), ran(1, new))
    assert (entry.verdict, entry.reproduced, entry.total) == expected
    assert len(entry.evidence.runs) == 3


def test_two_comparisons_that_disagree_are_noise_and_not_flaky():
    clean = ran(1, "C")
    compared = replace(clean, evidence=replace(clean.evidence, baseline=Baseline(version="0", lock="", runs=())))
    entry = pooled(ran(1, "S"), compared)
    assert (entry.verdict, entry.reason) == ("other-failure", "noise")


def test_a_workaround_that_once_showed_the_bug_does_not_work():
    old = ran(1, "S", workaround="cast", effect="no-effect")
    new = ran(1, "C", workaround="cast", effect="works")
    assert pooled(old, new).effect == "no-effect"


def test_a_workaround_that_works_still_does_after_a_few_more_clean_runs():
    old = ran(1, "CCC", workaround="cast", effect="works")
    new = ran(1, "C", workaround="cast", effect="inconclusive")
    assert pooled(old, new).effect == "works"


def test_a_flaky_cell_does_not_keep_the_outcome_of_its_clean_runs():
    assert pooled(ran(1, "S"), ran(1, "C", outcome=Outcome(kind="right", text="4"))).outcome is None

"""Whether the weights that the ranks share stay the same."""

from dataclasses import replace

import pytest
from support.trainings import GRADIENT, START, sgd, times, training

from harness.judge.training.replicas import compare_ranks
from harness.judge.training.result import NotComparable

RIGHT = [GRADIENT] * 3


def with_replicas(steps, replicas):
    def renamed(pieces):
        return tuple(replace(piece, replicas=replicas) for piece in pieces)

    return [replace(step, starts=renamed(step.starts), weights=renamed(step.weights)) for step in steps]


def test_equal_replicas_agree():
    result = compare_ranks(training(sgd(RIGHT), sgd(RIGHT)))
    assert (result.divergence, result.detail) == (None, "the ranks agree over 3 steps")


@pytest.mark.parametrize(
    ("other", "step", "explanation"),
    [
        (sgd([GRADIENT, times(2), GRADIENT]), 2, "are not averaged"),
        (sgd(RIGHT, start=times(2, START)), 1, "starting weights"),
        (sgd(RIGHT, rate=0.2), 1, "learning rates differ"),
    ],
)
def test_the_first_drift_is_explained(other, step, explanation):
    result = compare_ranks(training(sgd(RIGHT), sgd(RIGHT), other))
    assert result.detail.startswith(f"Ranks 0 and 2 differ after step {step}.")
    assert explanation in result.detail


def test_separate_groups_of_replicas_may_differ():
    first = with_replicas(sgd(RIGHT), "[0, 1]")
    second = with_replicas(sgd(RIGHT, rate=0.2), "[2, 3]")
    assert compare_ranks(training(first, first, second, second)).divergence is None


@pytest.mark.parametrize(
    "observed",
    [
        training(sgd(RIGHT), ()),
        training(with_replicas(sgd(RIGHT), None), with_replicas(sgd(RIGHT, start=times(2, START)), None)),
        training(with_replicas(sgd(RIGHT), "only 0"), with_replicas(sgd(RIGHT, rate=0.2), "only 1")),
    ],
    ids=["one rank trains", "shards made by hand", "local steps"],
)
def test_what_cannot_be_compared_gets_no_verdict(observed):
    with pytest.raises(NotComparable) as caught:
        compare_ranks(observed)
    assert caught.value.reason == "unobserved"

"""Where a training first differs from its baseline, and why."""

import math
from dataclasses import replace

import pytest
from support.trainings import GRADIENT, START, piece, sgd, times, training

from harness.base.model.training import Step
from harness.judge.training.baseline import compare_with_baseline
from harness.judge.training.result import NotComparable

RIGHT = [GRADIENT] * 4
OTHER = (2.0, 0.25, 1.0, -1.0)
BASELINE = training(sgd(RIGHT))


def compare(observed, baselines=(BASELINE, BASELINE), **more):
    return compare_with_baseline(observed, baselines, baseline_name="the baseline", **more)


def obstacle(observed, *arguments, **more):
    with pytest.raises(NotComparable) as caught:
        compare(observed, *arguments, **more)
    return caught.value


def test_rounding_is_no_difference():
    result = compare(training(sgd([times(1 + 1e-6)] * 4)))
    assert result.divergence is None
    assert [error.step for error in result.curve.steps] == [1, 2, 3, 4]


def test_a_common_factor_is_named():
    doubled = sgd([times(2)] * 4)
    result = compare(training(doubled, doubled))
    assert (result.divergence.step, result.divergence.what, result.divergence.error) == (1, "gradients", 1)
    assert result.detail == (
        "Two ranks differ from one process at step 1. "
        "The starting weights and the samples are the same, but every gradient is 2.0 times as large."
    )


@pytest.mark.parametrize(
    ("observed", "step", "what", "explanation"),
    [
        (training(sgd([OTHER] * 4, start=OTHER)), 1, "gradients", "The starting weights differ."),
        (training(sgd([OTHER] * 4, sample_hashes=(9,))), 1, "gradients", "the step saw other samples"),
        (training(sgd([GRADIENT, GRADIENT, OTHER, OTHER])), 3, "gradients", "the gradient of layer.weight is off"),
        (training(sgd([OTHER] * 4), sgd(RIGHT)), 1, "gradients", "are not averaged"),
        (training(sgd([times(0)] * 4)), 1, "gradients", "no parameter has a gradient"),
        (training(sgd([GRADIENT] + [times(math.nan)] * 3)), 2, "gradients", "infinite or not a number"),
        (training(sgd(RIGHT, rate=0.2)), 1, "weights", "the learning rate is 0.2, and the baseline's is 0.1"),
        (training(sgd(RIGHT, weights=(piece(START),))), 1, "weights", "the optimizer does not change layer.weight"),
        (training(sgd(RIGHT[:3])), 4, "weights", "It takes 3 optimizer steps, and the baseline 4."),
    ],
)
def test_the_first_difference_is_explained(observed, step, what, explanation):
    result = compare(observed)
    assert (result.divergence.step, result.divergence.what) == (step, what)
    assert explanation in result.detail


def test_the_tolerance_follows_from_the_dtype_unless_it_is_given():
    gradients = [times(1.02)] * 4
    assert compare(training(sgd(gradients))).divergence
    assert not compare(training(sgd(gradients, dtype="bfloat16"))).divergence
    assert compare(training(sgd(gradients, dtype="bfloat16")), tolerance=0.01).divergence
    assert not compare(training(sgd(gradients)), tolerance=0.05).divergence


def test_an_error_that_grows_slowly_past_the_tolerance_gets_no_verdict():
    gradients = [times(1 + 1e-5 * 1.5**number) for number in range(20)]
    baseline = training(sgd([GRADIENT] * 20))
    assert obstacle(training(sgd(gradients)), [baseline]).reason == "noise"


@pytest.mark.parametrize("gradients", [RIGHT, [times(2)] * 4])
def test_a_baseline_whose_own_runs_differ_is_noise_and_asks_for_a_seed(gradients):
    found = obstacle(training(sgd(gradients)), [BASELINE, training(sgd([OTHER] * 4))])
    assert (found.reason, "set a seed" in found.detail) == ("noise", True)


def shard(step, rank):
    def cut(whole):
        values = [value / 2 * (position // 2 == rank) for position, value in enumerate(whole.projections)]
        return piece(values, part=f"from {2 * rank}", size=2)

    return replace(step, **{key: tuple(map(cut, getattr(step, key))) for key in ("starts", "gradients", "weights")})


def test_shards_are_put_together():
    shards = [[shard(step, rank) for step in sgd(RIGHT)] for rank in range(2)]
    assert compare(training(*shards)).divergence is None
    assert obstacle(training(shards[0])).reason == "unobserved"


@pytest.mark.parametrize("steps", [(), (Step(number=1, unobserved="torch 2.3 is older than 2.4"),)])
def test_what_was_not_recorded_is_not_clean(steps):
    assert obstacle(training(steps)).reason == "unobserved"
    assert obstacle(BASELINE, [training(steps)]).reason == "unobserved"


def test_a_parameter_that_only_one_side_trains_is_not_clean():
    steps = [replace(step, weights=(*step.weights, piece(START, name="head.bias"))) for step in sgd(RIGHT)]
    assert "head.bias" in obstacle(training(steps)).detail


def test_steps_count_on_from_prepare_and_an_unbroken_baseline_counts_from_one():
    saved = tuple(weight - 0.2 * value for weight, value in zip(START, GRADIENT, strict=True))
    settings = {"preparation": training(sgd(RIGHT[:2])), "baseline_may_restart": True}
    assert compare(training(sgd(RIGHT[2:], start=saved)), **settings).divergence is None
    assert compare(training(sgd([GRADIENT, OTHER], start=saved)), **settings).divergence.step == 4

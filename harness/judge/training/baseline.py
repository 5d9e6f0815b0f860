"""`differs: training`: find the first step at which a run differs from its baseline, and tell that from rounding."""

import math
from collections.abc import Sequence

from harness.base.model.observation import Run
from harness.base.model.training import Divergence, ErrorCurve, StepError
from harness.base.text import count, one_line

from .assembly import Trace, joined, require_steps, trace_of
from .errors import MeasuredStep, measure, tolerance_for
from .explanations import explain, start_difference
from .result import NotComparable, TrainingResult, thinned

# A bug makes the error jump by at least this factor. Rounding errors feed on each other, and grow step by step.
_JUMP = 3
# One activation that rounding has moved across a kink shows at one step only. The more steps, the larger the worst.
_LARGEST_SPIKE = 3
# A difference counts if it is this many times that between the baseline's own runs.
_ABOVE_NOISE = 10
_RANK_COUNTS = {1: "one process", 2: "two ranks", 3: "three ranks", 4: "four ranks"}


def _is_beyond_rounding(position: int, steps: Sequence[MeasuredStep], tolerance: float) -> bool:
    step = steps[position]
    earlier = max((other.error for other in steps[:position]), default=0.0)
    if step.error < _JUMP * earlier * max(1.0, earlier / tolerance * _JUMP):
        return False
    if step.gradients.error <= tolerance or step.error > _LARGEST_SPIKE * tolerance * math.sqrt(step.number):
        return True
    following = steps[position + 1 : position + 3]
    return bool(following) and all(other.gradients.error > max(tolerance, step.error / _JUMP) for other in following)


def _divergence_at(step: MeasuredStep, tolerance: float) -> Divergence:
    if step.gradients.error > tolerance:
        return Divergence(step=step.number, what="gradients", tensor=step.gradients.name, error=step.gradients.error)
    return Divergence(step=step.number, what="weights", tensor=step.weights.name, error=step.weights.error)


def _find_divergence(steps: Sequence[MeasuredStep], tolerance: float, *, is_given: bool) -> Divergence | None:
    """Return the first step whose error is a bug's. With a tolerance that the user gave, any larger error is."""
    too_large = [position for position, step in enumerate(steps) if step.error > tolerance]
    for position in too_large:
        if is_given or _is_beyond_rounding(position, steps, tolerance):
            return _divergence_at(steps[position], tolerance)
    if too_large:
        step = steps[too_large[0]]
        detail = (
            f"the error passes the tolerance of {tolerance:g} at step {step.number}, but rounding could do that too; "
            "train for fewer steps, or set `tolerance`"
        )
        raise NotComparable("noise", detail)
    return None


def _check_baseline_is_steady(baselines: Sequence[Trace], divergence: Divergence | None, tolerance: float) -> None:
    first, *others = baselines
    last_step = divergence.step if divergence else math.inf
    bound = max(tolerance, divergence.error / _ABOVE_NOISE) if divergence else tolerance
    for number, step in first.items():
        if number <= last_step and not all(tensors[0].is_finite for tensors in step.weights.values()):
            raise NotComparable("noise", f"the baseline's own weights are infinite or not a number at step {number}")
    for other in others:
        noisy = [step.number for step in measure(other, first, tolerance) if step.error > bound]
        if max(other, default=0) != max(first):
            noisy.append(min(max(other, default=0), max(first)) + 1)
        if noisy and noisy[0] <= last_step:
            detail = (
                f"the baseline's own runs differ from each other at step {noisy[0]}; "
                "set a seed, as with torch.manual_seed(0), before the model and the data are made"
            )
            raise NotComparable("noise", detail)


def _check_same_parameters(trace: Trace, baseline: Trace) -> None:
    for number in trace.keys() & baseline.keys():
        own, other = (
            {(name, tensors[0].shape) for name, tensors in side[number].weights.items()} for side in (trace, baseline)
        )
        if own != other:
            name, shape = min(own ^ other)
            detail = f"only one of the two sides trains {one_line(name)} with the shape {list(shape)}"
            raise NotComparable("unobserved", f"{detail}, so not everything could be compared")


def _restarts(baseline: Trace, prepared: Trace, tolerance: float) -> bool:
    """Say whether a baseline starts where `prepare` did, as an unbroken run does."""
    return bool(prepared) and start_difference(baseline[1], prepared[1], {}, tolerance) is False


def _explain(divergence: Divergence, trace: Trace, baseline: Trace, tolerance: float) -> str:
    number = divergence.step
    before = baseline[number - 1].weights if number - 1 in baseline else {}
    starts_differ = start_difference(trace[number], baseline[number], before, tolerance)
    explanation = explain(divergence, trace[number], baseline[number], starts_differ=starts_differ)
    if max(trace) != max(baseline):
        explanation += f" {_describe_step_counts(trace, baseline)}"
    return explanation


def _describe_step_counts(trace: Trace, baseline: Trace) -> str:
    return f"It takes {count(max(trace), 'optimizer step')}, and the baseline {max(baseline)}."


def _name_both_sides(trace: Trace, baseline: Trace, baseline_name: str) -> str:
    """Return the start of a sentence, such as "Two ranks differ from one process"."""
    own, other = (len(side[1].by_rank) for side in (trace, baseline))
    if own == other:
        return f"The training differs from {baseline_name}"
    own_name, other_name = (_RANK_COUNTS.get(ranks, f"{ranks} ranks") for ranks in (own, other))
    verb = "differs" if own == 1 else "differ"
    return f"{own_name.capitalize()} {verb} from {other_name}"


def compare_with_baseline(
    run: Run,
    baseline_runs: Sequence[Run],
    *,
    baseline_name: str,
    preparation: Run | None = None,
    baseline_may_restart: bool = False,
    tolerance: float | None = None,
) -> TrainingResult:
    """Compare one run with the baseline's. Raises NotComparable if the runs cannot tell.

    Steps count on from those of `preparation`. With `baseline_may_restart`, a baseline that starts with the same
    weights as that did is an unbroken run, and counts from 1.
    """
    trace = trace_of(run)
    baselines = [trace_of(baseline_run) for baseline_run in baseline_runs]
    require_steps(trace, "it")
    require_steps(baselines[0], "the baseline")
    subject = _name_both_sides(trace, baselines[0], baseline_name)
    is_given = tolerance is not None
    tolerance = tolerance or tolerance_for((*trace.values(), *baselines[0].values()))
    prepared = trace_of(preparation) if preparation else {}
    trace = joined(prepared, trace)
    if not (baseline_may_restart and _restarts(baselines[0], prepared, tolerance)):
        baselines = [joined(prepared, baseline) for baseline in baselines]
    baseline = baselines[0]

    steps = measure(trace, baseline, tolerance)
    divergence = _find_divergence(steps, tolerance, is_given=is_given)
    _check_baseline_is_steady(baselines, divergence, tolerance)
    if divergence:
        earlier = max((step.number for step in steps if step.number < divergence.step), default=0)
        when = "at" if earlier == divergence.step - 1 else f"after step {earlier} and no later than at"
        detail = f"{subject} {when} step {divergence.step}. {_explain(divergence, trace, baseline, tolerance)}"
    elif max(trace) != max(baseline):
        divergence = Divergence(step=min(max(trace), max(baseline)) + 1, what="weights", tensor="", error=1.0)
        _check_baseline_is_steady(baselines, divergence, tolerance)
        detail = f"{subject} at step {divergence.step}. {_describe_step_counts(trace, baseline)}"
    else:
        _check_same_parameters(trace, baseline)
        largest = max(step.error for step in steps)
        closeness = f"with errors up to {largest:.1g}" if largest else "with no error"
        detail = f"it agrees with the baseline over {count(max(trace), 'step')}, {closeness}"

    errors = (StepError(step=step.number, gradients=step.gradients.error, weights=step.weights.error) for step in steps)
    return TrainingResult(detail, divergence, thinned(ErrorCurve(steps=tuple(errors), tolerance=tolerance), divergence))

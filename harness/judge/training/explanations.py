"""Say what lies behind the first step at which a training differs from its baseline."""

import math

from harness.base.model.training import Divergence
from harness.base.text import listed, one_line

from .assembly import Tensor, Tensors, WholeStep, estimate_norm, subtract
from .errors import NOT_FINITE, distance, pair_up, relative, rounding_of_weights

# Gradients are multiples of the baseline's if no more than this share of their difference is left unexplained.
_UNEXPLAINED_SHARE = 0.05


def _percent(error: float) -> str:
    return f"{float(f'{100 * error:.2g}'):g}%"


def start_difference(step: WholeStep, baseline: WholeStep, baseline_before: Tensors, tolerance: float) -> bool | None:
    """Say whether a new optimizer found other weights than the baseline had. None if the optimizer is not new."""
    pairs = list(pair_up(step.starts, baseline.starts or baseline_before))
    if not pairs:
        return None
    difference = math.hypot(*(distance(tensor, reference) for *_, tensor, reference in pairs))
    size = math.hypot(*(reference.norm for *_, reference in pairs))
    return relative(difference, size) > max(tolerance / 100, rounding_of_weights(step, baseline))


def _samples_differ(step: WholeStep, baseline: WholeStep) -> bool | None:
    samples = step.samples
    references = baseline.samples
    if not samples or not references or samples[0] != references[0]:
        return None
    return samples != references


def _common_factor(pairs: list[tuple[Tensor, Tensor]]) -> float | None:
    """Return the number by which every gradient is a multiple of the baseline's, if there is one."""
    values = [number for tensor, _ in pairs for number in tensor.projections]
    references = [number for _, reference in pairs for number in reference.projections]
    size = math.hypot(*references)
    if not size:
        return None
    factor = sum(value * (reference / size) for value, reference in zip(values, references, strict=False)) / size
    left_over = estimate_norm(subtract(values, [factor * reference for reference in references]))
    if left_over > _UNEXPLAINED_SHARE * estimate_norm(subtract(values, references)):
        return None
    return factor


def _format_factor(factor: float) -> str:
    digits = 1
    while digits < 6 and abs(round(factor, digits) - factor) > 0.02 * min(abs(factor), abs(factor - 1)):
        digits += 1
    return f"{factor:.{digits}f}"


def _describe_gradients(divergence: Divergence, step: WholeStep, baseline: WholeStep) -> str:
    pairs = [(tensor, reference) for *_, tensor, reference in pair_up(step.gradients, baseline.gradients)]
    name = one_line(divergence.tensor)
    if not any(tensor.norm for tensor, _ in pairs):
        return "no parameter has a gradient"
    factor = _common_factor(pairs)
    if factor is not None:
        return f"every gradient is {_format_factor(factor)} times as large"
    first, *others = step.gradients[divergence.tensor]
    if any(relative(distance(other, first), first.norm) > divergence.error / 10 for other in others):
        return f"the ranks' gradients of {name} are not averaged: each rank has its own"
    if not first.norm:
        return f"{name} has no gradient"
    return f"the gradient of {name} is off by about {_percent(divergence.error)}"


def _describe_update(divergence: Divergence, step: WholeStep, baseline: WholeStep) -> str:
    rates = sorted(set(step.first.learning_rates))
    baseline_rates = sorted(set(baseline.first.learning_rates))
    if len(rates) != len(baseline_rates) or not all(map(math.isclose, rates, baseline_rates)):
        own, other = (listed(f"{rate:.4g}" for rate in side[:3]) for side in (rates, baseline_rates))
        return f"the learning rate is {own}, and the baseline's is {other}"
    name = divergence.tensor
    if step.starts.get(name) == step.weights[name]:
        return f"the optimizer does not change {one_line(name)}"
    text = f"the update of {one_line(name)} is off by about {_percent(divergence.error)}"
    if step.first.is_new_optimizer and not baseline.first.is_new_optimizer:
        text += ". A new optimizer takes over at this step, so look at the state that it has loaded"
    return text


def explain(divergence: Divergence, step: WholeStep, baseline: WholeStep, *, starts_differ: bool | None) -> str:
    """Return a sentence such as "The samples are the same, but every gradient is 2.0 times as large." """
    if divergence.error >= NOT_FINITE:
        noun = divergence.what.removesuffix("s")
        return f"The {noun} of {one_line(divergence.tensor)} is infinite or not a number."
    if starts_differ and divergence.step == 1:
        return "The starting weights differ."
    if starts_differ:
        return "A new optimizer takes over at this step, and its starting weights differ."
    samples_differ = _samples_differ(step, baseline)
    same = []
    if starts_differ is False:
        same.append("the starting weights")
    if samples_differ is False:
        same.append("the samples")
    if divergence.what == "weights":
        same.append("the gradients")
        finding = _describe_update(divergence, step, baseline)
    elif samples_differ:
        finding = "the step saw other samples"
    else:
        finding = _describe_gradients(divergence, step, baseline)
    text = f"{listed(same)} are the same, but {finding}." if same else f"{finding}."
    return text[0].upper() + text[1:] if text.startswith(("the ", "every ", "no ")) else text

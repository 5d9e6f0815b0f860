"""Measure how far a training is from its baseline at each step, beyond what rounding explains."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .assembly import Tensor, Tensors, Trace, WholeStep, estimate_norm, subtract

# Stands for an error that is not a number, since JSON has none for that.
NOT_FINITE = 1e9
# Rounding moves some activations across a kink such as ReLU's, and each changes the gradient by a whole term. The error
# of a right run is thus up to the square root of the dtype's rounding step, and not that step itself.
_TOLERANCES = {"float64": 1e-7, "float32": 1e-3, "float16": 0.05, "bfloat16": 0.1}
_ROUNDING_STEPS = {"float64": 2.0**-52, "float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}
# Some gradients are zero but for rounding, such as that of a bias before a softmax. So a tensor's error is taken
# relative to at least this share of the model's usual size.
_FLOOR = 0.1
# Adam turns each gradient into about its sign. If gradients differ by e, the signs of those that are smaller than e
# differ, and that is this many times the square root of e.
_SIGN_NOISE = 3


class TensorError(NamedTuple):
    """The error of one parameter's gradient or weight."""

    error: float
    name: str


_NO_ERROR = TensorError(0.0, "")


@dataclass(frozen=True)
class MeasuredStep:
    """The largest errors at one step."""

    number: int
    gradients: TensorError
    weights: TensorError

    @property
    def error(self) -> float:
        return max(self.gradients.error, self.weights.error)


def tolerance_for(steps: Iterable[WholeStep]) -> float:
    """Return the tolerance of the least exact dtype that these steps used."""
    dtypes = {dtype for whole in steps for step in whole.by_rank for dtype in (*step.dtypes, *step.weight_dtypes)}
    return max((_TOLERANCES[dtype] for dtype in dtypes if dtype in _TOLERANCES), default=_TOLERANCES["float32"])


def rounding_of_weights(*steps: WholeStep) -> float:
    """Return the relative error that storing the weights may cause."""
    dtypes = {dtype for step in steps for dtype in step.first.weight_dtypes}
    return 2 * max((_ROUNDING_STEPS.get(dtype, _ROUNDING_STEPS["bfloat16"]) for dtype in dtypes), default=0.0)


def pair_up(tensors: Tensors, baseline: Tensors) -> Iterator[tuple[str, int, Tensor, Tensor]]:
    """Yield each tensor with its name, its replica's position, and the baseline's tensor to compare it with."""
    for name, replicas in tensors.items():
        references = baseline.get(name, [])
        for position, tensor in enumerate(replicas if references else []):
            # Parameters that are local to a rank are compared rank by rank.
            reference = references[position] if len(references) == len(replicas) else references[0]
            if reference.shape == tensor.shape:
                yield name, position, tensor, reference


def distance(tensor: Tensor, reference: Tensor) -> float:
    return estimate_norm(subtract(tensor.projections, reference.projections))


def relative(difference: float, size: float) -> float:
    if not math.isfinite(difference):
        return NOT_FINITE
    if not difference:
        return 0.0
    return min(difference / (size or difference), NOT_FINITE)


def _typical_element(norms_and_sizes: Iterable[tuple[float, int]]) -> float:
    finite = [(norm, size) for norm, size in norms_and_sizes if math.isfinite(norm)]
    return math.hypot(*(norm for norm, _ in finite)) / math.sqrt(max(1, sum(size for _, size in finite)))


class _Meter:
    """Measures one step after another, and remembers what the next step's errors are relative to."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._typical_gradient = 0.0
        self._gradient_noise: dict[str, float] = {}
        self._differences: dict[tuple[str, int], tuple[float, ...]] = {}
        self._baseline_weights: dict[tuple[str, int], tuple[float, ...]] = {}

    def gradient_error(self, step: WholeStep, baseline: WholeStep) -> TensorError:
        pairs = list(pair_up(step.gradients, baseline.gradients))
        # Near an optimum, all gradients are small sums of terms that are as large as they were before.
        typical = _typical_element((reference.norm, reference.size) for *_, reference in pairs)
        self._typical_gradient = max(self._typical_gradient, typical)
        errors = []
        noise = {}
        for name, _, tensor, reference in pairs:
            difference = distance(tensor, reference)
            floor = _FLOOR * self._typical_gradient * math.sqrt(reference.size)
            errors.append(TensorError(relative(difference, max(reference.norm, floor)), name))
            noise[name] = max(relative(difference, reference.norm), self._gradient_noise.get(name, 0.0))
        worst = max(errors, default=_NO_ERROR)
        if worst.error <= self._tolerance:
            self._gradient_noise |= noise
        return worst

    def weight_error(self, step: WholeStep, baseline: WholeStep) -> TensorError:
        """Return how much the weights' difference has changed, relative to the baseline's update."""
        for name, position, _, reference in pair_up(step.weights, baseline.starts):
            self._baseline_weights[name, position] = reference.projections
        pairs = list(pair_up(step.weights, baseline.weights))
        updates = {}
        for name, position, _, reference in pairs:
            before = self._baseline_weights.get((name, position), reference.projections)
            updates[name, position] = estimate_norm(subtract(reference.projections, before))
            self._baseline_weights[name, position] = reference.projections
        typical = _typical_element((updates[name, position], tensor.size) for name, position, tensor, _ in pairs)

        is_linear = step.first.optimizer == baseline.first.optimizer == "SGD"
        has_matrix = any(len(tensor.shape) > 1 for _, _, tensor, _ in pairs)
        rounding = rounding_of_weights(step, baseline)
        errors = []
        for name, position, tensor, reference in pairs:
            difference = subtract(tensor.projections, reference.projections)
            earlier = self._differences.get((name, position), [0.0] * len(difference))
            self._differences[name, position] = difference
            change = estimate_norm(subtract(difference, earlier))
            if math.isfinite(change):
                change = max(0.0, change - rounding * reference.norm)
            error = relative(change, max(updates[name, position], _FLOOR * typical * math.sqrt(tensor.size)))
            if not is_linear and error < NOT_FINITE:
                error = max(0.0, error - self._sign_noise(name, is_bias=has_matrix and len(tensor.shape) < 2))
            errors.append(TensorError(error, name))
        return max(errors, default=_NO_ERROR)

    def _sign_noise(self, name: str, *, is_bias: bool) -> float:
        """Return the share of an adaptive optimizer's update that the gradients' rounding may decide."""
        noise = self._gradient_noise.get(name, 0.0)
        # The gradient of a part of a bias may be rounding alone, as in attention's joint bias for queries and keys.
        if is_bias and noise:
            return _SIGN_NOISE
        return _SIGN_NOISE * math.sqrt(noise)


def measure(trace: Trace, baseline: Trace, tolerance: float) -> list[MeasuredStep]:
    """Return the errors at each step that both have kept."""
    meter = _Meter(tolerance)
    measured = []
    for number in sorted(trace.keys() & baseline.keys()):
        gradients = meter.gradient_error(trace[number], baseline[number])
        weights = meter.weight_error(trace[number], baseline[number])
        measured.append(MeasuredStep(number, gradients, weights))
    return measured

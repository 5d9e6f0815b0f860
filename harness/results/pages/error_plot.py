"""The layout of a plot of a training's errors by step, on a logarithmic axis.

All positions are percentages of the plot's size, from the left and from the top.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

from harness.base.model.training import ErrorCurve

# The area for the points. The rest is for labels.
_LEFT = 12
_WIDTH = 86
_BOTTOM = 80
_HEIGHT = 72
# The axis reaches this many powers of ten below the tolerance. Smaller errors, and 0, are drawn at its end.
_DECADES_BELOW = 5
_LARGEST_ERROR = 1000
_MAX_LABELS = 8


@dataclass(frozen=True)
class Point:
    """The error at one step."""

    step: int
    error: float
    x: float
    y: float


@dataclass(frozen=True)
class Line:
    """The errors of the gradients, or those of the weights."""

    name: str
    points: tuple[Point, ...]

    @property
    def segments(self) -> list[tuple[Point, Point]]:
        return list(pairwise(self.points))


@dataclass(frozen=True)
class ErrorPlot:
    """Everything that the template draws. A label is its position and its text."""

    lines: tuple[Line, ...]
    tolerance_y: float
    error_labels: tuple[tuple[float, str], ...]
    step_labels: tuple[tuple[float, int], ...]


def error_plot(curve: ErrorCurve) -> ErrorPlot:
    by_name = {
        "gradients": {step.step: step.gradients for step in curve.steps if step.gradients is not None},
        "weights": {step.step: step.weights for step in curve.steps},
    }
    largest = max((error for errors in by_name.values() for error in errors.values()), default=0)
    lowest = math.floor(math.log10(curve.tolerance)) - _DECADES_BELOW
    highest = math.ceil(math.log10(max(10 * curve.tolerance, min(largest, _LARGEST_ERROR))))
    last_step = max((step.step for step in curve.steps), default=1)

    def x_position(step: int) -> float:
        return round(_LEFT + _WIDTH * (step - 0.5) / last_step, 2)

    def y_position(error: float) -> float:
        exponent = min(math.log10(max(error, 10.0**lowest)), highest)
        return round(_BOTTOM - _HEIGHT * (exponent - lowest) / (highest - lowest), 2)

    lines = []
    for name, errors in by_name.items():
        points = tuple(Point(step, error, x_position(step), y_position(error)) for step, error in errors.items())
        if points:
            lines.append(Line(name, points))
    error_labels = [(y_position(0), f"≤ {10.0**lowest:.0e}")]
    error_labels += [(y_position(10.0**exponent), f"{10.0**exponent:g}") for exponent in range(highest, lowest + 1, -2)]
    steps = range(1, last_step + 1, math.ceil(last_step / _MAX_LABELS))
    return ErrorPlot(
        lines=tuple(lines),
        tolerance_y=y_position(curve.tolerance),
        error_labels=tuple(error_labels),
        step_labels=tuple((x_position(step), step) for step in steps),
    )

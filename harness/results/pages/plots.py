"""The layout of a plot of a comparison's ratio by release, on a logarithmic axis.

All positions are percentages of the plot's size, from the left and from the top.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from harness.base.model.record import Entry, Record
from harness.judge.claims import by_series

from .grid import column_names

# The area for the points. The rest is for labels.
_LEFT = 12
_WIDTH = 88
_BOTTOM = 80
_HEIGHT = 72
# Smaller ratios are drawn at this one, since 0 has no logarithm.
_MIN_RATIO = 0.001
_MAX_LABELS = 6


@dataclass(frozen=True)
class Point:
    """One release in a plot. `median`, `low` and `high` are the y positions of its ratio and of the interval's ends."""

    entry: Entry
    x: float
    median: float
    low: float
    high: float
    has_label: bool


@dataclass(frozen=True)
class Plot:
    """The ratios of one series."""

    name: str
    points: tuple[Point, ...]
    baseline_y: float
    """The position of the ratio 1."""
    threshold_y: float
    """The position of the ratio that counts as the symptom."""


def _log(ratio: float) -> float:
    return math.log(max(_MIN_RATIO, ratio))


def _plot(name: str, entries: Sequence[Entry], threshold: float) -> Plot:
    measured = [(entry, entry.ratio) for entry in entries if entry.ratio]
    log_min = _log(min(1, *(ratio.low for _, ratio in measured)))
    log_max = _log(max(threshold, *(ratio.high for _, ratio in measured)))

    def y_position(ratio: float) -> float:
        return round(_BOTTOM - _HEIGHT * (_log(ratio) - log_min) / (log_max - log_min), 2)

    label_step = math.ceil(len(measured) / _MAX_LABELS)
    points = []
    for index, (entry, ratio) in enumerate(measured):
        point = Point(
            entry=entry,
            x=round(_LEFT + _WIDTH * (index + 0.5) / len(measured), 2),
            median=y_position(ratio.median),
            low=y_position(ratio.low),
            high=y_position(ratio.high),
            has_label=index % label_step == 0,
        )
        points.append(point)
    return Plot(name, tuple(points), baseline_y=y_position(1), threshold_y=y_position(threshold))


def plots(record: Record) -> list[Plot]:
    """Return a plot for each series that has ratios."""
    threshold = record.about.threshold
    if not threshold:
        return []
    columns = by_series(entry for entry in record.cells if entry.ratio and not entry.stale)
    names = column_names(column[0] for column in columns.values())
    return [_plot(names[series], column, threshold) for series, column in columns.items()]

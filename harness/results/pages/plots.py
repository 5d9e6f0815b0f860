"""A comparison's ratio by release, on a logarithmic axis. Places are percentages, from the left and from the top."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from harness.base.model.record import Entry, Record
from harness.judge.claims import by_series

from .grid import column_names

_MOST_LABELS = 6


@dataclass(frozen=True)
class Point:
    entry: Entry
    x: float
    median: float
    low: float
    high: float
    is_named: bool


@dataclass(frozen=True)
class Plot:
    name: str
    points: tuple[Point, ...]
    unity: float
    threshold: float


def _plot(name: str, entries: Sequence[Entry], threshold: float) -> Plot:
    ratios = [(entry, entry.ratio) for entry in entries if entry.ratio]
    least = math.log(max(0.001, min(1, *(ratio.low for _, ratio in ratios))))
    most = math.log(max(threshold, *(ratio.high for _, ratio in ratios)))

    def height(ratio: float) -> float:
        return round(80 - 72 * (math.log(max(0.001, ratio)) - least) / (most - least), 2)

    step = math.ceil(len(ratios) / _MOST_LABELS)
    points = (
        Point(
            entry,
            round(12 + 88 * (position + 0.5) / len(ratios), 2),
            height(one.median),
            height(one.low),
            height(one.high),
            not position % step,
        )
        for position, (entry, one) in enumerate(ratios)
    )
    return Plot(name, tuple(points), height(1), height(threshold))


def plots(record: Record) -> list[Plot]:
    """Return a plot for each series that has ratios."""
    columns = by_series(entry for entry in record.cells if entry.ratio and not entry.stale)
    names, threshold = column_names(column[0] for column in columns.values()), record.about.threshold
    return [_plot(names[series], column, threshold) for series, column in columns.items() if threshold]

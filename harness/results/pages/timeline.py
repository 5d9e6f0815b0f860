"""The layout of the subject's releases on a time axis, with a strip of verdicts for each series.

All positions are percentages of the axis's width.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from packaging.version import Version

from harness.base.model.record import Entry, Record
from harness.base.model.verdict import AFFECTED, Verdict
from harness.judge.claims import by_series

from .grid import column_names

_MARGIN = 2.0
_CENTRE = 50.0
_MAX_LABELS = 6
# The possible distances between two labels, in months.
_LABEL_STEPS = (1, 3, 6, 12, 24, 60, 120)


@dataclass(frozen=True)
class Strip:
    """One series on the axis."""

    name: str
    marks: tuple[tuple[float, Entry], ...]
    """Each cell with its position, in the order in which they are drawn."""
    not_run: tuple[float, ...]
    """The positions of the releases that have no cell."""


@dataclass(frozen=True)
class Timeline:
    """The strips of one record, and the labels of their common axis."""

    labels: tuple[tuple[float, str], ...]
    strips: tuple[Strip, ...]


def timeline(record: Record) -> Timeline:
    """Lay out the series that were run. If the releases have no dates, they are spaced evenly."""
    columns = [column for column in by_series(record.cells).values() if any(entry.was_run for entry in column)]
    versions = sorted({*map(Version, record.releases), *(entry.order for column in columns for entry in column)})
    dates = {Version(version): datetime.fromisoformat(date) for version, date in record.published.items()}
    if len(set(dates.values())) > 1:
        times = _release_times(versions, dates)
        labels = _date_labels(min(dates.values()), max(dates.values()))
    else:
        times = {version: float(index) for index, version in enumerate(versions)}
        label_step = len(versions) // _MAX_LABELS + 1
        labels = [(times[version], str(version)) for version in versions[::label_step]]

    start = min(times.values(), default=0)
    end = max(times.values(), default=0)

    def position(time: float) -> float:
        if end == start:
            return _CENTRE
        return round(_MARGIN + (100 - 2 * _MARGIN) * (time - start) / (end - start), 2)

    positions = {version: position(time) for version, time in times.items()}
    names = column_names(column[0] for column in columns)
    return Timeline(
        labels=tuple((position(time), text) for time, text in labels),
        strips=tuple(_strip(names[column[0].series], column, positions) for column in columns),
    )


def _release_times(versions: Sequence[Version], dates: Mapping[Version, datetime]) -> dict[Version, float]:
    """Return a timestamp for each of the sorted versions.

    A pre-release has no date in the record. It gets that of the next version, or else the latest date.
    """
    times = {}
    date = max(dates.values())
    for version in reversed(versions):
        date = dates.get(version, date)
        times[version] = date.timestamp()
    return times


def _date_labels(first: datetime, last: datetime) -> list[tuple[float, str]]:
    """Return a timestamp and a text for the start of a few months or years between two dates."""
    # Months are counted from January of year 0. The range starts with the month after `first`, and ends with `last`.
    months = range(first.year * 12 + first.month, last.year * 12 + last.month)
    large_enough = [step for step in _LABEL_STEPS if len(months) <= step * _MAX_LABELS]
    step = min(large_enough, default=_LABEL_STEPS[-1])
    date_format = "%Y" if step >= 12 else "%Y-%m"
    labels = []
    for month in months:
        if month % step == 0:
            year, month_index = divmod(month, 12)
            day = datetime(year, month_index + 1, 1, tzinfo=UTC)
            labels.append((day.timestamp(), day.strftime(date_format)))
    return labels


def _strip(name: str, column: Sequence[Entry], positions: Mapping[Version, float]) -> Strip:
    # Affected cells are drawn last, so that they are on top where marks overlap.
    ordered = sorted(column, key=lambda entry: (entry.verdict in AFFECTED, entry.verdict == Verdict.NOT_REPRODUCED))
    without_cell = sorted(positions.keys() - {entry.order for entry in column})
    return Strip(
        name=name,
        marks=tuple((positions[entry.order], entry) for entry in ordered),
        not_run=tuple(positions[version] for version in without_cell),
    )

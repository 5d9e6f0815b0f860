"""The subject's releases on a time axis, with a strip of verdicts for each series. Places are percentages."""

from dataclasses import dataclass
from datetime import UTC, datetime

from packaging.version import Version

from harness.base.model.record import Entry, Record
from harness.base.model.verdict import AFFECTED, Verdict
from harness.judge.claims import by_series

from .grid import column_names

_MARGIN = 2.0
_MOST_LABELS = 6


@dataclass(frozen=True)
class Strip:
    name: str
    marks: tuple[tuple[float, Entry], ...]
    not_run: tuple[float, ...]


@dataclass(frozen=True)
class Timeline:
    labels: tuple[tuple[float, str], ...]
    strips: tuple[Strip, ...]


def _months(first: datetime, last: datetime) -> list[tuple[float, str]]:
    """Return a few first days of months or years between the two, as moments and names."""
    months = range(first.year * 12 + first.month, last.year * 12 + last.month)
    step = next((step for step in (1, 3, 6, 12, 24, 60) if len(months) <= step * _MOST_LABELS), 120)
    days = [datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC) for month in months if not month % step]
    return [(day.timestamp(), f"{day:%Y}" if step >= 12 else f"{day:%Y-%m}") for day in days]


def timeline(record: Record) -> Timeline:
    columns = [column for column in by_series(record.cells).values() if any(entry.was_run for entry in column)]
    versions = sorted({*map(Version, record.releases), *(entry.order for column in columns for entry in column)})
    dates = {Version(version): datetime.fromisoformat(moment) for version, moment in record.published.items()}
    if len(set(dates.values())) > 1:
        # A pre-release has no date in the record, and stands at its final release, or at the last one.
        moments = {
            one: next(
                (dates[later] for later in versions if later >= one and later in dates), max(dates.values())
            ).timestamp()
            for one in versions
        }
        labels = _months(min(dates.values()), max(dates.values()))
    else:
        moments = {version: float(position) for position, version in enumerate(versions)}
        labels = [(moments[version], str(version)) for version in versions[:: len(versions) // _MOST_LABELS + 1]]
    first, last = min(moments.values(), default=0), max(moments.values(), default=0)

    def position(moment: float) -> float:
        return round(_MARGIN + (100 - 2 * _MARGIN) * (moment - first) / (last - first), 2) if last > first else 50.0

    names, strips = column_names(column[0] for column in columns), []
    for column in columns:
        # Where marks overlap, the affected ones lie on top.
        ordered = sorted(column, key=lambda entry: (entry.verdict in AFFECTED, entry.verdict == Verdict.NOT_REPRODUCED))
        marks = tuple((position(moments[entry.order]), entry) for entry in ordered)
        others = sorted(moments.keys() - {entry.order for entry in column})
        strips.append(Strip(names[column[0].series], marks, tuple(position(moments[version]) for version in others)))
    return Timeline(tuple((position(moment), name) for moment, name in labels), tuple(strips))

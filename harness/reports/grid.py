"""A record's plain cells as a grid: versions are rows, and series are columns."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from packaging.version import Version

from ..judge.claims import by_series
from ..model.cell import Cell
from ..model.record import Entry, Record

# A column is named by what sets it apart, and these are left unsaid where something else does.
_USUAL = {"@variant": "cpu", "@as_of": "as of release"}


def column_names(cells: Iterable[Cell]) -> dict[Hashable, str]:
    traits = {cell.series: cell.traits() for cell in cells}
    keys = dict.fromkeys(key for one in traits.values() for key in one)
    varied = [key for key in keys if len({one.get(key) for one in traits.values()}) > 1]
    names = {}
    for series, own in traits.items():
        words = [own[key] for key in varied if key in own]
        unusual = [own[key] for key in varied if key in own and _USUAL.get(key) != own[key]]
        names[series] = ", ".join(unusual or words) or own["@launcher"]
    return names


def shared_traits(cells: Iterable[Cell]) -> list[str]:
    """What all these cells have in common, and so no column's name says."""
    first, *others = [cell.traits() for cell in cells] or [{}]
    return [word for key, word in first.items() if all(other.get(key) == word for other in others)]


def label(entry: Entry | None) -> str:
    if entry is None:
        return "-"
    if entry.verdict is None:
        return "unfinished"
    words = [str(entry.verdict), f"{entry.reproduced}/{entry.total}" if entry.was_run else ""]
    marks = ", ".join(filter(None, (entry.reason, "stale" * entry.stale)))
    return " ".join(filter(None, [*words, marks and f"({marks})"]))


@dataclass(frozen=True)
class Row:
    name: str
    entries: tuple[Entry | None, ...]


@dataclass(frozen=True)
class Grid:
    subject: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]

    def part(self, first: int, end: int) -> "Grid":
        rows = (Row(row.name, row.entries[first:end]) for row in self.rows)
        return Grid(self.subject, self.columns[first:end], tuple(row for row in rows if any(row.entries)))


def grid(record: Record) -> Grid:
    columns = list(by_series(record.cells).values())
    # A search between dates adds its days in the order of the search.
    columns.sort(key=lambda column: column[0].as_of if column[0].as_of[0].isdigit() else "")
    names = column_names(column[0] for column in columns)
    by_version = [{entry.order: entry for entry in column} for column in columns]
    versions: list[Version] = sorted({version for column in by_version for version in column})
    rows = []
    for version in versions:
        entries = tuple(column.get(version) for column in by_version)
        first = next(filter(None, entries))
        rows.append(Row(first.version + " (yanked)" * any(entry.yanked for entry in entries if entry), entries))
    return Grid(record.subject, tuple(names[column[0].series] for column in columns), tuple(rows))

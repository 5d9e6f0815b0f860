"""A record's plain cells as a grid: versions are rows, and series are columns."""

import statistics
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from packaging.version import Version

from harness.base.model.cell import Cell
from harness.base.model.python import in_order
from harness.base.model.record import Entry, Ratio, Record
from harness.base.text import listed
from harness.judge import ratios
from harness.judge.claims import by_series, claims

from .main_branch import head_name

# A column is named by what sets it apart, and these are left unsaid where something else does.
_USUAL = {"@variant": "cpu", "@as_of": "as of release"}
_FEW_ROWS = 7


def column_names(cells: Iterable[Cell]) -> dict[Hashable, str]:
    traits = {cell.series: cell.traits() for cell in cells}
    keys = dict.fromkeys(key for one in traits.values() for key in one)
    varied = [key for key in keys if len({one.get(key) for one in traits.values()}) > 1]
    names = {}
    for series, own in traits.items():
        words = [own[key] for key in varied if key in own]
        unusual = [own[key] for key in varied if key in own and _USUAL.get(key) != own[key]]
        names[series] = ", ".join(unusual or words) or own["@launcher"]
    return {series: "plain python" if name == "python" else name for series, name in names.items()}


def shared_traits(cells: Iterable[Cell]) -> list[str]:
    """Return what all these cells have in common, and so no column's name says."""
    first, *others = [cell.traits() for cell in cells] or [{}]
    return [word for key, word in first.items() if all(other.get(key) == word for other in others)]


def label(entry: Entry | None) -> str:
    if entry is None:
        return "-"
    if entry.verdict is None:
        return "unfinished"
    share = f"{entry.reproduced}/{entry.total}" if entry.was_run and entry.total else ""

    words = [
        str(entry.verdict),
        "(the baseline)" if _is_baseline(entry) else ratios.in_words(entry.ratio) if entry.ratio else share,
    ]
    marks = ", ".join(filter(None, (entry.reason, "stale" if entry.stale else None)))
    return " ".join(filter(None, [*words, marks and f"({marks})"]))


@dataclass(frozen=True)
class GridLine:
    name: str
    entries: tuple[Entry | None, ...]

    pythons: tuple[str, ...] = ()
    """The Pythons that were picked for the row, in a table whose releases did not all get the same."""

    @property
    def title(self) -> str:
        shown = self.pythons if len(self.pythons) < 3 else (f"{self.pythons[0]} to {self.pythons[-1]}",)
        return f"{self.name}, Python {listed(shown)}" if shown else self.name

    @property
    def first(self) -> Entry:
        return next(filter(None, self.entries))


@dataclass(frozen=True)
class Grid:
    subject: str
    columns: tuple[str, ...]
    rows: tuple[GridLine, ...]

    def part(self, first: int, end: int) -> "Grid":
        rows = (replace(row, entries=row.entries[first:end]) for row in self.rows)
        return Grid(self.subject, self.columns[first:end], tuple(row for row in rows if any(row.entries)))


def _picked(entries: Iterable[Entry | None]) -> tuple[str, ...]:
    return tuple(in_order(entry.python for entry in entries if entry and entry.auto_python and entry.was_run))


def _head_rows(record: Record, series: Sequence[Hashable]) -> Iterator[GridLine]:
    for head, what in ((record.reported_commit, "commit"), (record.main, "main")):
        own = {entry.series: entry for entry in head.cells} if head else {}
        if head and own.keys() & set(series):
            yield GridLine(head_name(head, what), tuple(map(own.get, series)))


def _with_heads(record: Record, table: Grid) -> Grid:
    """Add the commits that were run to a table. Unreleased code goes in the last rows."""
    columns = zip(*(row.entries for row in table.rows), strict=True)
    series = [next((entry.series for entry in column if entry), None) for column in columns]
    return replace(table, rows=(*table.rows, *_head_rows(record, series)))


def grid(record: Record) -> Grid:
    return _with_heads(record, _releases(record))


def _releases(record: Record) -> Grid:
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
        rows.append(GridLine(f"{first.version} (yanked)" if first.yanked else first.version, entries, _picked(entries)))
    if len({row.pythons for row in rows if row.pythons}) < 2:
        rows = [replace(row, pythons=()) for row in rows]
    return Grid(record.subject, tuple(names[column[0].series] for column in columns), tuple(rows))


def _look(row: GridLine) -> list[object]:
    """Return what a row looks like, to merge it with its neighbours.

    Rows are merged only where their cells ended in the same way.
    """
    return [one and (one.verdict, one.reason, one.outcome, one.stale, _is_baseline(one)) for one in row.entries]


def _spanning(some: Sequence[Ratio]) -> Ratio | None:
    if not some:
        return None
    median = statistics.median(one.median for one in some)
    return Ratio(median=median, low=min(one.low for one in some), high=max(one.high for one in some))


def _is_baseline(entry: Entry) -> bool:
    return bool(entry.ratio and entry.evidence and not entry.evidence.baseline)


def _merged(rows: Sequence[GridLine], releases: Collection[Version]) -> GridLine:
    """Return one row for neighbours that look alike. Its counts are their sums."""
    if len(rows) == 1:
        return rows[0]
    entries = tuple(
        column[-1]
        and replace(
            column[-1],
            reproduced=sum(entry.reproduced for entry in column if entry),
            total=sum(entry.total for entry in column if entry),
            ratio=_spanning([entry.ratio for entry in column if entry and entry.ratio]),
        )
        for column in zip(*(row.entries for row in rows), strict=True)
    )
    first, last = rows[0].first.order, rows[-1].first.order
    spanned = len({*(row.first.order for row in rows), *(one for one in releases if first < one < last)})
    joiner = "and" if len(rows) == 2 else "to"
    share = f" ({len(rows)} of {spanned})" if spanned > len(rows) > 2 else ""
    return GridLine(
        f"{rows[0].name} {joiner} {rows[-1].name}{share}",
        entries,
        tuple(in_order(python for row in rows for python in row.pythons)),
    )


def short_grid(record: Record) -> tuple[Grid, int]:
    """Return a table of few rows, with equal neighbours folded, and how many releases that leaves out.

    Series without a run go too.
    """
    whole = _releases(record)
    ran = [
        position
        for position in range(len(whole.columns))
        if any((one := row.entries[position]) and one.was_run for row in whole.rows)
    ]
    places = ran or range(len(whole.columns))
    rows = [replace(row, entries=tuple(row.entries[position] for position in places)) for row in whole.rows]
    rows, columns = [row for row in rows if any(row.entries)], tuple(whole.columns[position] for position in places)
    if len(rows) <= _FEW_ROWS:
        return _with_heads(record, Grid(whole.subject, columns, tuple(rows))), 0
    groups = [list(group) for _, group in groupby(rows, lambda row: (_look(row), row.first.yanked))]
    telling = set()
    for finding in claims(record).affected:
        telling |= {boundary.good.order for boundary in finding.boundaries}
        for span in finding.spans:
            past = [entry for entry in finding.entries if entry.order > span.affected[-1].order][:1]
            telling |= {entry.order for entry in (span.affected[0], span.affected[-1], *past)}

    def is_telling(group: list[GridLine]) -> bool:
        return group is groups[-1] or any(row.first.order in telling for row in group)

    has_too_many = len(groups) > _FEW_ROWS and telling
    best = list(filter(is_telling, groups)) if has_too_many else groups[-_FEW_ROWS:]
    releases = list(map(Version, record.releases))
    kept = tuple(_merged(group, releases) for group in sorted(best, key=lambda group: group[0].first.order))
    return _with_heads(record, Grid(whole.subject, columns, kept)), len(rows) - sum(map(len, best))

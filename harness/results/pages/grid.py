"""A record's plain cells as a grid: versions are rows, and series are columns."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from harness.base.model.cell import SIMULATED_GPUS, Cell
from harness.base.model.python import sorted_pythons
from harness.base.model.record import Entry, Record
from harness.base.text import listed
from harness.judge import ratios
from harness.judge.claims import by_series

# A column's name leaves these out, unless nothing else sets the column apart.
_DEFAULT_TRAITS = {"@variant": "cpu", "@as_of": "as of release"}


@dataclass(frozen=True)
class GridRow:
    """One release or commit, or several merged releases, with a cell or None for each column."""

    name: str
    entries: tuple[Entry | None, ...]
    pythons: tuple[str, ...] = ()
    """The Pythons that the harness picked for this row. It is empty if every row got the same."""

    @property
    def title(self) -> str:
        if not self.pythons:
            return self.name
        if len(self.pythons) > 2:
            return f"{self.name}, Python {self.pythons[0]} to {self.pythons[-1]}"
        return f"{self.name}, Python {listed(self.pythons)}"

    @property
    def first_entry(self) -> Entry:
        return _first_entry(self.entries)


@dataclass(frozen=True)
class Grid:
    """A table of verdicts, independent of the format in which it is shown."""

    subject: str
    columns: tuple[str, ...]
    """The name of each column."""
    rows: tuple[GridRow, ...]

    def select_columns(self, positions: Iterable[int]) -> "Grid":
        """Return a grid with only these columns, and without the rows that are then empty."""
        positions = list(positions)
        rows = []
        for row in self.rows:
            entries = tuple(row.entries[position] for position in positions)
            if any(entries):
                rows.append(replace(row, entries=entries))
        columns = tuple(self.columns[position] for position in positions)
        return Grid(self.subject, columns, tuple(rows))


def _first_entry(entries: Iterable[Entry | None]) -> Entry:
    return next(entry for entry in entries if entry)


def _clarify_launcher(name: str) -> str:
    """Keep the launcher "python" from being read as a Python version."""
    return "plain python" if name == "python" else name


def column_names(cells: Iterable[Cell]) -> dict[Hashable, str]:
    """Name the series of these cells, each by the traits that differ between them. A lone series gets its launcher."""
    traits_by_series = {cell.series: cell.traits() for cell in cells}
    all_traits = traits_by_series.values()
    axes = dict.fromkeys(axis for traits in all_traits for axis in traits)
    varying_axes = [axis for axis in axes if len({traits.get(axis) for traits in all_traits}) > 1]
    names = {}
    for series, traits in traits_by_series.items():
        varying = {axis: traits[axis] for axis in varying_axes if axis in traits}
        non_default = [trait for axis, trait in varying.items() if trait != _DEFAULT_TRAITS.get(axis)]
        shown = non_default or list(varying.values()) or [traits["@launcher"]]
        name = ", ".join(map(_clarify_launcher, shown))
        if traits["@variant"] == SIMULATED_GPUS and "@variant" not in varying:
            name += f", {SIMULATED_GPUS}"
        names[series] = name
    return names


def shared_traits(cells: Iterable[Cell]) -> list[str]:
    """Return the traits that all these cells have, which no column's name shows."""
    all_traits = [cell.traits() for cell in cells]
    if not all_traits:
        return []
    shared = []
    for axis, trait in all_traits[0].items():
        if all(traits.get(axis) == trait for traits in all_traits):
            shared.append(_clarify_launcher(trait))
    return shared


def is_baseline(entry: Entry) -> bool:
    """Say whether this cell of a comparison is the release that the others are compared with."""
    return bool(entry.ratio and entry.evidence and not entry.evidence.baseline)


def label(entry: Entry | None) -> str:
    """Return the text of a cell in a table, such as "reproduced 3/3" or "untestable (no-wheel)"."""
    if entry is None:
        return "-"
    if entry.verdict is None:
        return "unfinished"

    parts = [str(entry.verdict)]
    if is_baseline(entry):
        parts.append("(the baseline)")
    elif entry.ratio:
        parts.append(ratios.format_ratio(entry.ratio))
    elif entry.was_run and entry.total:
        parts.append(f"{entry.reproduced}/{entry.total}")

    qualifiers = []
    if entry.reason:
        qualifiers.append(entry.reason)
    if entry.stale:
        qualifiers.append("stale")
    if qualifiers:
        parts.append(f"({', '.join(qualifiers)})")
    return " ".join(parts)


def full_grid(record: Record) -> Grid:
    """Return the table of every release and commit that has a cell."""
    return with_commit_rows(release_grid(record), record)


def release_grid(record: Record) -> Grid:
    """Return the table of every release that has a cell."""
    # A search between dates adds its days in the order in which it tried them.
    columns = sorted(by_series(record.cells).values(), key=lambda column: _day_of(column[0]))
    names = column_names(column[0] for column in columns)
    columns_by_version = [{entry.order: entry for entry in column} for column in columns]
    rows = []
    for version in sorted({version for column in columns_by_version for version in column}):
        rows.append(_release_row(tuple(column.get(version) for column in columns_by_version)))

    python_choices = {row.pythons for row in rows if row.pythons}
    if len(python_choices) < 2:
        rows = [replace(row, pythons=()) for row in rows]
    return Grid(record.subject, tuple(names[column[0].series] for column in columns), tuple(rows))


def _day_of(cell: Cell) -> str:
    """Return `as_of` if it is a date, and an empty text for "release" and "latest"."""
    return cell.as_of if cell.as_of[0].isdigit() else ""


def _release_row(entries: tuple[Entry | None, ...]) -> GridRow:
    first = _first_entry(entries)
    name = first.version
    if first.yanked:
        name += " (yanked)"
    picked_pythons = [entry.python for entry in entries if entry and entry.auto_python and entry.was_run]
    return GridRow(name, entries, tuple(sorted_pythons(picked_pythons)))


def with_commit_rows(table: Grid, record: Record) -> Grid:
    """Add a row at the end for each unreleased commit that was run in one of the table's series."""
    columns = zip(*(row.entries for row in table.rows), strict=True)
    column_series = [next((entry.series for entry in column if entry), None) for column in columns]
    rows = list(table.rows)
    for kind, head in (("commit", record.reported_commit), ("main", record.main)):
        if not head:
            continue
        entry_by_series = {entry.series: entry for entry in head.cells}
        entries = tuple(entry_by_series.get(series) for series in column_series)
        if any(entries):
            rows.append(GridRow(f"{kind} {head.commit[:10]} ({head.date[:10]})", entries))
    return replace(table, rows=tuple(rows))

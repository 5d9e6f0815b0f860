"""Shorten a record's table to a few rows, so that the answer fits on one screen."""

import statistics
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby

from packaging.version import Version

from harness.base.model.python import sorted_pythons
from harness.base.model.record import Entry, Ratio, Record
from harness.judge.claims import claims

from .grid import Grid, GridRow, is_baseline, release_grid, with_commit_rows

_MAX_ROWS = 7


def short_grid(record: Record) -> tuple[Grid, int]:
    """Return a table of few rows, and the number of releases that it leaves out.

    Series without any run are dropped. If there are many rows, neighbours with the same results are merged. If there
    are still too many, only those at the ends of the affected spans are kept, and the newest.
    """
    table = _without_unrun_columns(release_grid(record))
    if len(table.rows) <= _MAX_ROWS:
        return with_commit_rows(table, record), 0
    groups = [list(group) for _, group in groupby(table.rows, _merge_key)]
    kept_groups = _significant_groups(record, groups)
    releases = [Version(release) for release in record.releases]
    rows = tuple(_merge_rows(group, releases) for group in kept_groups)
    omitted_releases = len(table.rows) - sum(len(group) for group in kept_groups)
    return with_commit_rows(replace(table, rows=rows), record), omitted_releases


def _without_unrun_columns(table: Grid) -> Grid:
    """Drop the columns in which no cell was run, unless that is all of them."""
    positions = set()
    for row in table.rows:
        positions |= {position for position, entry in enumerate(row.entries) if entry and entry.was_run}
    if not positions:
        return table
    return table.select_columns(sorted(positions))


def _merge_key(row: GridRow) -> list[object]:
    """Return a key that is equal for rows whose cells all ended in the same way."""
    key: list[object] = [row.first_entry.yanked]
    for entry in row.entries:
        if entry:
            key.append((entry.verdict, entry.reason, entry.outcome, entry.stale, is_baseline(entry)))
        else:
            key.append(None)
    return key


def _significant_versions(record: Record) -> set[Version]:
    """Return the first and last release of each affected span, and the releases next to it."""
    versions = set()
    for finding in claims(record).affected:
        versions |= {boundary.good.order for boundary in finding.boundaries}
        for span in finding.spans:
            last_affected = span.affected[-1].order
            versions |= {span.affected[0].order, last_affected}
            later = [entry.order for entry in finding.entries if entry.order > last_affected]
            if later:
                versions.add(later[0])
    return versions


def _significant_groups(record: Record, groups: list[list[GridRow]]) -> list[list[GridRow]]:
    if len(groups) <= _MAX_ROWS:
        return groups
    significant = _significant_versions(record)
    if not significant:
        return groups[-_MAX_ROWS:]
    *older, newest = groups
    kept = [group for group in older if any(row.first_entry.order in significant for row in group)]
    return [*kept, newest]


def _merge_rows(rows: Sequence[GridRow], releases: Collection[Version]) -> GridRow:
    if len(rows) == 1:
        return rows[0]
    columns = zip(*(row.entries for row in rows), strict=True)
    entries = tuple(_merge_entries(column) for column in columns)
    pythons = sorted_pythons(python for row in rows for python in row.pythons)
    return GridRow(_merged_name(rows, releases), entries, tuple(pythons))


def _merged_name(rows: Sequence[GridRow], releases: Collection[Version]) -> str:
    """Name merged rows: "1 and 2", "1 to 5" or, if some releases in between have no row, "1 to 5 (4 of 5)"."""
    if len(rows) == 2:
        return f"{rows[0].name} and {rows[1].name}"
    name = f"{rows[0].name} to {rows[-1].name}"
    versions = [row.first_entry.order for row in rows]
    in_range = {release for release in releases if versions[0] < release < versions[-1]}
    release_count = len(in_range.union(versions))
    if release_count > len(rows):
        name += f" ({len(rows)} of {release_count})"
    return name


def _merge_entries(column: Sequence[Entry | None]) -> Entry | None:
    """Return the newest of these cells, with the runs of all of them counted."""
    entries = [entry for entry in column if entry]
    if not entries:
        return None
    return replace(
        entries[-1],
        reproduced=sum(entry.reproduced for entry in entries),
        total=sum(entry.total for entry in entries),
        ratio=_merge_ratios([entry.ratio for entry in entries if entry.ratio]),
    )


def _merge_ratios(ratios: Sequence[Ratio]) -> Ratio | None:
    if not ratios:
        return None
    return Ratio(
        median=statistics.median(ratio.median for ratio in ratios),
        low=min(ratio.low for ratio in ratios),
        high=max(ratio.high for ratio in ratios),
    )

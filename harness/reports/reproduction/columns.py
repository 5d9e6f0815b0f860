"""Search along a table's rows, and name the run that is needed wherever a column is missing. Runs nothing."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from packaging.version import Version

from harness.pipeline.search.bracket import Mark, bracket, minor_starts, next_position, next_release

from .equivalence import Comparison, compare
from .table import Column, Result, Revision, Table

_RUNS_AT_THE_START = 2
# A value that depends on the hash seed may happen to be the same in two runs.
_RUNS_AT_A_BOUNDARY = 4
# A search gives up after this many releases that cannot be compared with the start.
_MOST_UNKNOWN = 3
# The search calls a release bad if it does what the start does.
_MARKS = {"same": Mark.BAD, "changed": Mark.GOOD, "unknown": Mark.UNKNOWN}


@dataclass(frozen=True)
class NextRun:
    """A request to run the programs on a revision, until its column has this many runs."""

    revision: Revision
    runs: int = 1


class ColumnMissing(Exception):
    """The table lacks a column that is needed, or that column has too few runs."""

    def __init__(self, next_run: NextRun) -> None:
        self.next_run = next_run


@dataclass(frozen=True)
class RowBoundary:
    """Where some rows stop doing what they did at the start."""

    rows: tuple[int, ...]
    old: Revision
    """The last revision on which they do the same as at the start."""
    new: Revision
    """The first revision on which they do something else."""
    is_exact: bool
    """Whether no release between the two is in doubt."""


class Columns:
    """Looks up what the rows did on each release.

    The constructor and every method raise ColumnMissing if they need a column that the table lacks. So the order of the
    look-ups decides which runs are made.
    """

    def __init__(self, table: Table) -> None:
        self._table = table
        self._timeline = [table.start, *table.later]
        self.start = self.at(table.start, _RUNS_AT_THE_START).results

    def at(self, revision: Revision, runs: int = 1) -> Column:
        """Return the column of a revision. It has at least that many runs, unless the revision cannot be installed."""
        column = self._table.columns.get(revision)
        if not column or 0 < column.runs < runs:
            raise ColumnMissing(NextRun(revision, runs))
        return column

    def result(self, row: int, revision: Revision | None) -> Result | None:
        if not revision:
            return None
        return self.at(revision).results.get(row)

    def newest(self) -> Revision:
        """Return the newest release that can be installed, or else the start."""
        for revision in reversed(self._timeline):
            if self.at(revision).runs:
                return revision
        return self._table.start

    def next_minors(self) -> list[Version]:
        """Return the first release of each of the next two minor series. Most fixes show there."""
        releases = self._releases()
        return [releases[position] for position in minor_starts(releases)[:2]]

    def compare_with_start(self, row: int, revision: Revision) -> Comparison:
        is_typed = self._table.rows[row].is_typed
        return compare(self.start[row], self.result(row, revision), self._table.topic, is_typed=is_typed)

    def first_change(self, rows: Sequence[int], within_horizon: Collection[int] = ()) -> RowBoundary | None:
        """Find the earliest change of these rows that the newest release has not taken back.

        For the rows in `within_horizon`, a change after the table's horizon is ignored.
        """
        horizon = self._table.horizon
        near_releases = [release for release in self._table.later if not horizon or release <= horizon]
        marks_by_row = {}
        for row in rows:
            if self.compare_with_start(row, self.newest()) == "same":
                continue
            marks = self._marks(self._timeline, partial(self.compare_with_start, row))
            if row in within_horizon:
                marks = marks[: 1 + len(near_releases)]
            marks_by_row[row] = marks
        return self._earliest_boundary(marks_by_row)

    def first_where(self, rows: Sequence[int], holds: Callable[[Revision], bool]) -> RowBoundary | None:
        """Find the first release on which a condition holds for these rows together."""

        def comparison(revision: Revision) -> Comparison:
            is_known = all(self.compare_with_start(row, revision) != "unknown" for row in rows)
            if holds(revision):
                return "changed"
            return "same" if is_known else "unknown"

        marks = self._marks(self._timeline, comparison)
        return self._earliest_boundary(dict.fromkeys(rows, marks))

    def origin(self, row: int, older: Sequence[Version]) -> RowBoundary | None:
        """Find where a row's outcome began, going back through the `older` releases."""
        timeline = [self._table.start, *older]
        marks = self._marks(timeline, partial(self.compare_with_start, row))
        position = next_position(marks, 0, 1, _MOST_UNKNOWN)
        if position:
            raise ColumnMissing(NextRun(timeline[position]))
        ends = bracket(marks, 0, 1)
        if not ends.good:
            return None
        return RowBoundary((row,), old=timeline[ends.bad], new=timeline[ends.good], is_exact=ends.exact)

    def _releases(self) -> list[Version]:
        return [revision for revision in self._timeline if isinstance(revision, Version)]

    def _marks(self, timeline: Sequence[Revision], comparison: Callable[[Revision], Comparison]) -> list[Mark | None]:
        """Return the search's mark for each revision, from the start on. A revision that was not run has None."""
        marks: list[Mark | None] = [Mark.BAD]
        for revision in timeline[1:]:
            column = self._table.columns.get(revision)
            if not column:
                marks.append(None)
            elif not column.runs:
                marks.append(Mark.ABSENT)
            else:
                marks.append(_MARKS[comparison(revision)])
        return marks

    def _earliest_boundary(self, marks_by_row: dict[int, list[Mark | None]]) -> RowBoundary | None:
        """Narrow down the earliest change among these rows."""
        brackets = {row: bracket(marks, 0, 1) for row, marks in marks_by_row.items()}
        first_changed = min((ends.good for ends in brackets.values() if ends.good), default=None)
        rows = [row for row, ends in brackets.items() if ends.good == first_changed]
        self._require_next_release([marks_by_row[row] for row in rows])
        if first_changed is None:
            return None

        last_same = max(brackets[row].bad for row in rows)
        rows = [row for row in rows if brackets[row].bad == last_same]
        old = self._timeline[last_same]
        new = self._timeline[first_changed]
        # A reported failure needs no more runs here: it becomes a recipe, whose own runs confirm it.
        if not all(self.start[row].fails_as_reported for row in rows):
            self.at(old, _RUNS_AT_A_BOUNDARY)
            self.at(new, _RUNS_AT_A_BOUNDARY)
        return RowBoundary(tuple(rows), old=old, new=new, is_exact=brackets[rows[0]].exact)

    def _require_next_release(self, searches: Sequence[list[Mark | None]]) -> None:
        """Raise ColumnMissing for the oldest release that one of these searches still needs, if there is any."""
        releases = self._releases()
        positions = []
        for marks in searches:
            position = next_release(marks, releases[: len(marks)], _MOST_UNKNOWN)
            if position:
                positions.append(position)
        if positions:
            raise ColumnMissing(NextRun(self._timeline[min(positions)]))

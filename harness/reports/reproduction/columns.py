"""Looks along a table's rows from the start, and names the run to make wherever a column is missing. Pure."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from packaging.version import Version

from harness.pipeline.search.bracket import Mark, bracket, minor_starts, next_position, next_release

from .equivalence import Likeness, compare
from .table import Column, Result, Revision, Table

# A value that depends on the hash seed may be the same in two runs by chance.
_RUNS_AT_THE_START, _RUNS_AT_A_BOUNDARY = 2, 4
_PATIENCE = 3
_MARKS = {"same": Mark.BAD, "changed": Mark.GOOD, "unknown": Mark.UNKNOWN}


@dataclass(frozen=True)
class NextRun:
    revision: Revision
    runs: int = 1


class NotRun(Exception):
    def __init__(self, run: NextRun) -> None:
        self.run = run


@dataclass(frozen=True)
class RowBoundary:
    """The last release on which some rows do what they did at the start, and the first on which they do not."""

    rows: tuple[int, ...]
    old: Revision
    new: Revision
    is_exact: bool
    """Whether no release between the two is in doubt."""


class Columns:
    """Looks up what the rows did on each release.

    Every method raises NotRun if it needs a column that the table lacks.
    """

    def __init__(self, table: Table) -> None:
        self._table, self._line = table, [table.start, *table.later]
        self.start = self.at(table.start, _RUNS_AT_THE_START).results

    def at(self, revision: Revision, runs: int = 1) -> Column:
        column = self._table.columns.get(revision)
        if not column or 0 < column.runs < runs:
            raise NotRun(NextRun(revision, runs))
        return column

    def result(self, row: int, revision: Revision | None) -> Result | None:
        return self.at(revision).results.get(row) if revision else None

    def newest(self) -> Revision:
        """Return the newest release that can be installed."""
        return next((revision for revision in reversed(self._line) if self.at(revision).runs), self._line[0])

    def next_minors(self) -> list[Version]:
        """Return the first release of each of the next two minor series, which is where most fixes show."""
        releases = [one for one in self._line if isinstance(one, Version)]
        return [releases[position] for position in minor_starts(releases)[:2]]

    def likeness(self, row: int, revision: Revision) -> Likeness:
        return compare(
            self.start[row], self.result(row, revision), self._table.topic, is_typed=self._table.rows[row].is_typed
        )

    def _marks(self, line: Sequence[Revision], likeness: Callable[[Revision], Likeness]) -> list[Mark | None]:
        def mark(revision: Revision) -> Mark | None:
            column = self._table.columns.get(revision)
            return None if not column else _MARKS[likeness(revision)] if column.runs else Mark.ABSENT

        return [Mark.BAD, *map(mark, line[1:])]

    def _earliest(self, searched: dict[int, list[Mark | None]]) -> RowBoundary | None:
        """Narrow down the earliest change among these rows, each given by its marks along the line."""
        line, found = self._line, {row: bracket(marks, 0, 1) for row, marks in searched.items()}
        first = min((one.good for one in found.values() if one.good), default=None)
        rows, releases = (
            [row for row in found if found[row].good == first],
            [one for one in line if isinstance(one, Version)],
        )
        steps = [next_release(searched[row], releases[: len(searched[row])], _PATIENCE) for row in rows]
        if step := min(filter(None, steps), default=None):
            raise NotRun(NextRun(line[step]))
        if first is None:
            return None
        last = max(found[row].bad for row in rows)
        rows = [row for row in rows if found[row].bad == last]
        # A failure becomes a recipe, whose own runs confirm it.
        for position in (last, first) if not all(self.start[row].has_failed for row in rows) else ():
            self.at(line[position], _RUNS_AT_A_BOUNDARY)
        return RowBoundary(tuple(rows), line[last], line[first], found[rows[0]].exact)

    def first_change(self, rows: Sequence[int], near: Collection[int] = ()) -> RowBoundary | None:
        """Find the earliest change that the newest release has not taken back.

        Rows that are `near` end at the table's horizon.
        """
        horizon = self._table.horizon
        end = 1 + sum(not horizon or one <= horizon for one in self._table.later)
        moving = (row for row in rows if self.likeness(row, self.newest()) != "same")
        marks = {row: self._marks(self._line, partial(self.likeness, row)) for row in moving}
        return self._earliest({row: marks[row][:end] if row in near else marks[row] for row in marks})

    def first_where(self, rows: Sequence[int], holds: Callable[[Revision], bool]) -> RowBoundary | None:
        """Return the first release on which something holds of these rows together."""

        def likeness(revision: Revision) -> Likeness:
            is_known = all(self.likeness(row, revision) != "unknown" for row in rows)
            return "changed" if holds(revision) else "same" if is_known else "unknown"

        return self._earliest(dict.fromkeys(rows, self._marks(self._line, likeness)))

    def origin(self, row: int, older: Sequence[Version]) -> RowBoundary | None:
        """Say where a row's outcome began, going back through the `older` releases."""
        line = [self._table.start, *older]
        marks = self._marks(line, partial(self.likeness, row))
        if step := next_position(marks, 0, 1, _PATIENCE):
            raise NotRun(NextRun(line[step]))
        found = bracket(marks, 0, 1)
        return RowBoundary((row,), line[found.bad], line[found.good], found.exact) if found.good else None

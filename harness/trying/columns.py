"""Looks along a table's rows from the start, and names the run to make wherever a column is missing. Pure."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from packaging.version import Version

from ..search.bracket import Mark, bracket, next_place, next_release
from .likeness import Likeness, compare
from .table import Column, Place, Result, Table

# A value that depends on the hash seed may be the same in two runs by chance.
_RUNS_AT_THE_START, _RUNS_AT_A_BOUNDARY = 2, 4
_PATIENCE = 3
_MARKS = {"same": Mark.BAD, "changed": Mark.GOOD, "unknown": Mark.UNKNOWN}


@dataclass(frozen=True)
class NextRun:
    place: Place
    runs: int = 1


class NotRun(Exception):
    def __init__(self, run: NextRun) -> None:
        self.run = run


@dataclass(frozen=True)
class Boundary:
    """The last release on which some rows do what they did at the start, and the first on which they do not."""

    rows: tuple[int, ...]
    old: Place
    new: Place
    is_exact: bool
    """Whether no release between the two is in doubt."""


class Columns:
    """Every method raises NotRun if it needs a column that the table lacks."""

    def __init__(self, table: Table) -> None:
        self._table, self._line = table, [table.start, *table.later]
        self.start = self.at(table.start, _RUNS_AT_THE_START).results

    def at(self, place: Place, runs: int = 1) -> Column:
        column = self._table.columns.get(place)
        if not column or 0 < column.runs < runs:
            raise NotRun(NextRun(place, runs))
        return column

    def result(self, row: int, place: Place | None) -> Result | None:
        return self.at(place).results.get(row) if place else None

    def newest(self) -> Place:
        """The newest release that can be installed."""
        return next((place for place in reversed(self._line) if self.at(place).runs), self._line[0])

    def likeness(self, row: int, place: Place) -> Likeness:
        return compare(self.start[row], self.result(row, place), self._table.topic, self._table.rows[row].is_typed)

    def _marks(self, line: Sequence[Place], likeness: Callable[[Place], Likeness]) -> list[Mark | None]:
        def mark(place: Place) -> Mark | None:
            column = self._table.columns.get(place)
            return None if not column else _MARKS[likeness(place)] if column.runs else Mark.ABSENT

        return [Mark.BAD, *map(mark, line[1:])]

    def _earliest(self, searched: dict[int, list[Mark | None]]) -> Boundary | None:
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
        for place in (last, first) if not all(self.start[row].has_failed for row in rows) else ():
            self.at(line[place], _RUNS_AT_A_BOUNDARY)
        return Boundary(tuple(rows), line[last], line[first], found[rows[0]].exact)

    def first_change(self, rows: Sequence[int], near: Collection[int] = ()) -> Boundary | None:
        """The earliest that the newest release has not taken back. Rows that are `near` end at the table's horizon."""
        horizon = self._table.horizon
        end = 1 + sum(not horizon or one <= horizon for one in self._table.later)
        moving = (row for row in rows if self.likeness(row, self.newest()) != "same")
        marks = {row: self._marks(self._line, partial(self.likeness, row)) for row in moving}
        return self._earliest({row: marks[row][:end] if row in near else marks[row] for row in marks})

    def first_where(self, rows: Sequence[int], holds: Callable[[Place], bool]) -> Boundary | None:
        """The first release on which something holds of these rows together."""

        def likeness(place: Place) -> Likeness:
            is_known = all(self.likeness(row, place) != "unknown" for row in rows)
            return "changed" if holds(place) else "same" if is_known else "unknown"

        return self._earliest(dict.fromkeys(rows, self._marks(self._line, likeness)))

    def origin(self, row: int, older: Sequence[Version]) -> Boundary | None:
        """Where a row's outcome began, going back through the `older` releases."""
        line = [self._table.start, *older]
        marks = self._marks(line, partial(self.likeness, row))
        if step := next_place(marks, 0, 1, _PATIENCE):
            raise NotRun(NextRun(line[step]))
        found = bracket(marks, 0, 1)
        return Boundary((row,), line[found.bad], line[found.good], found.exact) if found.good else None

"""The one gate for every claim about a report. It reads the table, and gives the answer or names the next run. Pure.

A complaint is a statement with an outcome that somebody who has the bug pasted, or described as wrong. It is *known to
be wrong* if it is a pasted error, crash, warning or hang, or a value that differs from the wish or from the release
that the report sets against it.

    fixed in X    A complaint that is known to be wrong was seen. In X every such complaint is gone and every wish is
                  met. X is later than each release on which anybody in the thread saw it.
    still there   Every such complaint shows on the newest release, every other pasted result was seen, and no other
                  statement of the reporter's changes later.
    seen          The same, but the newest release gives no answer.
    changed in X  A complaint or, if none is known to be wrong, a statement of the reporter's own, does something else
                  from X on. X is later than each release on which anybody saw the bug.
    unchanged     The newest release does what was pasted, and nothing says what would be right.
    nothing       Anything else.

These never count: a helper's code; a statement that lacked a name, a file, a server or the network; one that already
does what is wished; what the report's good release does too; a change that the newest release has taken back; and
the differences that `likeness.py` calls no change. Each row is searched by itself, so a row that does not change
neither makes nor moves a claim.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from packaging.version import Version

from ..search.bracket import Mark, bracket, next_place, next_release
from .likeness import Likeness, compare
from .table import Column, Place, Result, Table

# A value that depends on the hash seed may be the same in two runs by chance.
_RUNS_AT_THE_START, _RUNS_AT_A_BOUNDARY = 2, 4
_PATIENCE = 3
Kind = Literal["fixed", "still there", "seen", "changed", "unchanged", "contradicted", "nothing"]
_MARKS = {"same": Mark.BAD, "changed": Mark.GOOD, "unknown": Mark.UNKNOWN}


@dataclass(frozen=True)
class NextRun:
    place: Place
    runs: int = 1


@dataclass(frozen=True)
class Boundary:
    """The last release on which some rows do what they did at the start, and the first on which they do not."""

    rows: tuple[int, ...]
    old: Place
    new: Place
    is_exact: bool
    """Whether no release between the two is in doubt."""


@dataclass(frozen=True)
class Ruled:
    """What the table allows to be said."""

    kind: Kind
    row: int | None = None
    """The statement that it is said of."""
    change: Boundary | None = None
    fix: Boundary | None = None
    right_on: Place | None = None
    """Where that statement is known to do the right thing."""
    newest: Place | None = None
    is_whole: bool = True
    """False if a complaint outlasts the change, or the statement was never pasted. No recipe could then watch it."""


class _NotRun(Exception):
    def __init__(self, run: NextRun) -> None:
        self.run = run


class _Gate:
    def __init__(self, table: Table) -> None:
        self._table, self._line = table, [table.start, *table.later]
        self._start = self._column(table.start, _RUNS_AT_THE_START).results
        self._shown = set(table.shown)

    def _column(self, place: Place, runs: int = 1) -> Column:
        column = self._table.columns.get(place)
        if not column or 0 < column.runs < runs:
            raise _NotRun(NextRun(place, runs))
        return column

    def _result(self, row: int, place: Place) -> Result | None:
        return self._column(place).results.get(row)

    def _newest(self) -> Place:
        return next((place for place in reversed(self._line) if self._column(place).runs), self._line[0])

    def _likeness(self, row: int, place: Place) -> Likeness:
        return compare(self._start[row], self._result(row, place), self._table.topic, self._table.rows[row].is_typed)

    def _has_failed(self, row: int) -> bool:
        return self._start[row].has_failed

    def _counts(self, row: int) -> bool:
        """Whether what a row did at the start may be the bug."""
        said, did, errors = self._table.rows[row], self._start[row].did, self._table.topic.errors
        if row in self._table.cleared or self._start[row].is_wished:
            return False
        earlier = self._result(row, self._table.before) if said.pasted and self._table.before else None
        if row in self._shown or said.wished or (earlier and earlier.pasted):
            return True
        # Prose often names a call without the arguments that it needs.
        is_slip = not said.is_typed and did.error and did.raised_by != "package"
        is_of_its_kind = not errors or bool(did.error and (did.raised_by == "package" or did.error.name in errors))
        return not is_slip and is_of_its_kind

    def _meets_wish(self, row: int, place: Place) -> bool:
        """A check of the program's own is a wish too."""
        result = self._result(row, place)
        if not result or self._start[row].is_wished or self._likeness(row, place) != "changed":
            return False
        passes = self._start[row].did.raised_by == "check" and not (result.did.fails or result.did.fails_on_purpose)
        return result.is_wished or passes

    def _is_gone(self, row: int, place: Place) -> bool:
        """Whether a complaint has given way to something that is known to be right."""
        result, before = self._result(row, place), self._table.before
        if not result or self._likeness(row, place) != "changed":
            return False
        if self._table.rows[row].wished or self._meets_wish(row, place):
            return self._meets_wish(row, place)
        if self._has_failed(row) or result.did.fails:
            return not result.did.fails
        earlier = self._result(row, before) if before else None
        return bool(earlier and earlier.did.lines == result.did.lines)

    def _right_on(self, row: int) -> Place | None:
        """A place that shows the row's outcome at the start to be wrong."""
        before = self._table.before
        if before and (self._start[row].pasted or self._table.is_before_good):
            other = self._result(row, before)
            if other and not other.did.fails and self._likeness(row, before) == "changed":
                return before
        return next((one for one in (before, self._newest()) if one and self._meets_wish(row, one)), None)

    def _known_wrong(self, rows: Sequence[int]) -> list[int]:
        """What is pasted goes before what is not, since a program may have more that differs from release to release."""
        called = [row for row in rows if self._has_failed(row) or self._table.rows[row].is_called_wrong]
        if any(map(self._has_failed, called)):
            return called
        shown = [row for row in rows if row not in called and self._right_on(row)]
        sure = [row for row in shown if self._start[row].pasted or self._right_on(row) != self._table.before]
        return [*called, *sure] or shown

    def _marks(self, line: Sequence[Place], likeness: Callable[[Place], Likeness]) -> list[Mark | None]:
        def mark(place: Place) -> Mark | None:
            column = self._table.columns.get(place)
            return None if not column else _MARKS[likeness(place)] if column.runs else Mark.ABSENT

        return [Mark.BAD, *map(mark, line[1:])]

    def _boundary(self, searched: dict[int, list[Mark | None]]) -> Boundary | None:
        """Narrow down the earliest change among these rows, each given by its marks along the line."""
        line, found = self._line, {row: bracket(marks, 0, 1) for row, marks in searched.items()}
        first = min((one.good for one in found.values() if one.good), default=None)
        rows = [row for row in searched if found[row].good == first]
        releases = [place for place in line if isinstance(place, Version)]
        if steps := [
            step
            for row in rows
            if (step := next_release(searched[row], releases[: len(searched[row])], _PATIENCE)) is not None
        ]:
            raise _NotRun(NextRun(line[min(steps)]))
        if first is None:
            return None
        last = max(found[row].bad for row in rows)
        rows = [row for row in rows if found[row].bad == last]
        # A failure becomes a recipe, whose own runs confirm it.
        for place in (last, first) if not all(map(self._has_failed, rows)) else ():
            self._column(line[place], _RUNS_AT_A_BOUNDARY)
        return Boundary(tuple(rows), line[last], line[first], found[rows[0]].exact)

    def _first_change(self, rows: Sequence[int], near: Collection[int] = ()) -> Boundary | None:
        """The rows come with the one that says most first. Those that are `near` are searched only to the horizon."""
        horizon, searched = self._table.horizon, {}
        end = 1 + sum(not horizon or one <= horizon for one in self._table.later)
        for row in (row for row in rows if self._likeness(row, self._newest()) != "same"):
            marks = self._marks(self._line, partial(self._likeness, row))
            searched[row] = marks[:end] if row in near else marks
        found = self._boundary(searched)
        if not found:
            return None

        def merit(row: int) -> tuple[bool, ...]:
            return self._meets_wish(row, found.new), bool(self._start[row].pasted), self._table.rows[row].is_typed

        return replace(found, rows=tuple(sorted(found.rows, key=merit, reverse=True)))

    def _is_cured(self, wrong: Sequence[int], place: Place) -> bool:
        """Whether every complaint is gone, and every wish is met."""
        rows, results = self._table.rows, self._column(place).results
        own = {row: one for row, one in results.items() if rows[row].author != "helper" and not one.did.lacks}
        if any(rows[row].wished and not one.is_wished for row, one in own.items()):
            return False
        # A workaround gives what is wished on every release, and that meets no wish.
        met = [row for row in own if own[row].is_wished and (row not in self._start or self._meets_wish(row, place))]
        return all(self._is_gone(row, place) for row in wrong) and bool(met or not self._table.topic.has_loose_wish)

    def _fix(self, wrong: Sequence[int], change: Boundary) -> Boundary | None:
        def likeness(place: Place) -> Likeness:
            is_known = all(self._likeness(row, place) != "unknown" for row in wrong)
            return "changed" if self._is_cured(wrong, place) else "same" if is_known else "unknown"

        # Years later, a value may be as it once was for any reason. A wish that comes true then is no such chance.
        is_sought = any(self._has_failed(row) or self._meets_wish(row, self._newest()) for row in wrong)
        if not wrong or not (
            self._is_cured(wrong, change.new) or (is_sought and self._is_cured(wrong, self._newest()))
        ):
            return None
        found = self._boundary({wrong[0]: self._marks(self._line, likeness)})
        assert found
        # The complaint that lasts longest is the one that a recipe must watch.
        last = sorted(wrong, key=lambda row: (self._is_gone(row, found.old), not self._meets_wish(row, found.new)))
        return replace(found, rows=tuple(last))

    def _is_news(self, boundary: Boundary | None) -> bool:
        seen = self._table.last_seen
        return bool(boundary and not (seen and isinstance(boundary.new, Version) and boundary.new <= seen))

    def _lasting(self, wrong: Sequence[int], rows: Sequence[int]) -> Ruled:
        """The answer where no release was seen to change a complaint."""
        table, is_on_newest = self._table, all(self._likeness(row, self._newest()) == "same" for row in wrong)
        others = [row for row in rows if row not in wrong and (table.rows[row].is_typed or self._start[row].pasted)]
        if other := self._first_change(others):
            is_told = self._start[other.rows[0]].pasted and self._is_news(other)
            return Ruled("changed", other.rows[0], other, is_whole=False) if is_told else Ruled("nothing")
        row = next((row for row in wrong if self._right_on(row)), wrong[0])
        right_on = table.head if table.head and self._meets_wish(row, table.head) else self._right_on(row)
        # The report goes on to something that no run did, and that may be its point.
        if not right_on and any(one >= wrong[-1] or not self._has_failed(row) for one in table.unmatched):
            return Ruled("nothing")
        return Ruled("still there" if is_on_newest else "seen", row, right_on=right_on)

    def ruled(self) -> Ruled:
        table, rows = self._table, [row for row in sorted(self._table.tried) if self._counts(row)]
        if table.before and table.is_before_good:
            harmless = [row for row in rows if self._start[row].pasted and self._likeness(row, table.before) == "same"]
            rows = [row for row in rows if row not in harmless]
            if any(map(self._has_failed, harmless)) and not any(self._start[row].pasted for row in rows):
                return Ruled("contradicted")
        if not rows:
            return Ruled("nothing")
        wrong = self._known_wrong(rows)
        # A wrong value is mostly pasted among right ones, and the report need not say which it is.
        suspects = [
            row for row in rows if row in wrong or (self._start[row].pasted and not any(map(self._has_failed, wrong)))
        ]
        if change := self._first_change(suspects if wrong else rows, near=set(rows) - self._shown - set(wrong)):
            wrong = wrong or [row for row in change.rows if self._meets_wish(row, change.new)]
            if (fix := self._fix(wrong, change)) and self._is_news(fix):
                return Ruled("fixed", fix.rows[0], change, fix, right_on=fix.new)
            is_whole = bool(self._start[change.rows[0]].pasted) and set(wrong) <= set(change.rows)
            return (
                Ruled("changed", change.rows[0], change, is_whole=is_whole)
                if self._is_news(change)
                else Ruled("nothing", change=change)
            )
        if wrong := wrong or [row for row in rows if table.head and self._meets_wish(row, table.head)]:
            return self._lasting(wrong, rows)
        pasted = [row for row in rows if self._start[row].pasted]
        is_as_pasted = pasted and all(self._likeness(row, self._newest()) == "same" for row in pasted)
        is_all = not (table.unmatched or table.topic.errors)
        return Ruled("unchanged", pasted[-1], newest=self._newest()) if is_as_pasted and is_all else Ruled("nothing")

    def origin(self, row: int, older: Sequence[Version]) -> Boundary | None:
        line = [self._table.start, *older]
        marks = self._marks(line, partial(self._likeness, row))
        if (step := next_place(marks, 0, 1, _PATIENCE)) is not None:
            raise _NotRun(NextRun(line[step]))
        found = bracket(marks, 0, 1)
        return Boundary((row,), line[found.bad], line[found.good], found.exact) if found.good else None


def read(table: Table) -> Ruled | NextRun:
    """What may be claimed, or the run that must come first."""
    try:
        return _Gate(table).ruled()
    except _NotRun as missing:
        return missing.run


def origin(table: Table, row: int, older: Sequence[Version]) -> Boundary | NextRun | None:
    """Where a row's outcome began, going back through the `older` releases. Other wordings of it are passed over."""
    try:
        return _Gate(table).origin(row, older)
    except _NotRun as missing:
        return missing.run

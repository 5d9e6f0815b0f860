"""The one gate for every claim about a report. It reads the table, and gives the answer or names the next run. Pure.

A complaint is a statement with an outcome that somebody who has the bug pasted, or described as wrong. It is *known to
be wrong* if it is a pasted error, crash, warning or hang, or a value that differs from the wish or from the release
that the report sets against it.

    fixed in X    A complaint that is known to be wrong was seen. In X every such complaint is gone and every wish is
                  met. X is later than each release on which anybody in the thread saw the bug.
    changed in X  A complaint or, if none is known to be wrong, another statement of somebody who has the bug, does
                  something else from X on. X is later than each release on which anybody saw the bug. For a value, it
                  is no later than the table's horizon, unless the run did all that the report pasted.
    still there   Every complaint that is known to be wrong shows on the newest release, the rest of what was pasted
                  was seen too, and no other statement changes later. If one of the next two minor releases was cured
                  all the same, that fix is named too.
    unchanged     The newest release does what was pasted, and nothing says what would be right.
    seen          No claim: a complaint shows, no change of it was found, and the newest release gives no answer.
    contradicted  No claim: the release that the report calls good fails in the same way.
    nothing       No claim: anything else.

These never count: a helper's code; a statement that lacked a name, a file, a server or the network; one that already
does what is wished; what the report's good release does too; a value, where the report is about an error; a change
that the newest release has taken back; and the differences that `likeness.py` calls no change. Each row is searched by
itself, so a row that does not change neither makes nor moves a claim.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from packaging.version import Version

from .columns import Columns, NextRun, NotRun, RowBoundary
from .table import Revision, Table

# Raise this when a rule changes what may be claimed. A tracker's stored answers are then made again.
RULES = 2
ConclusionKind = Literal["fixed", "changed", "still there", "seen", "unchanged", "contradicted", "nothing"]


@dataclass(frozen=True)
class Conclusion:
    """What the table allows to be said."""

    kind: ConclusionKind
    row: int | None = None
    """The statement that it is said of."""
    change: RowBoundary | None = None
    fix: RowBoundary | None = None
    right_on: Revision | None = None
    """Where that statement is known to do the right thing."""
    can_be_watched: bool = False
    """Whether a recipe of that one statement says the same: its outcome is a complaint, and no other outlasts it."""


class _Gate:
    def __init__(self, table: Table) -> None:
        self._table, self._columns = table, Columns(table)
        self._start, self._shown = self._columns.start, set(table.shown)

    def _counts(self, row: int) -> bool:
        """Say whether what a row did at the start may be the bug."""
        said, did, errors = self._table.rows[row], self._start[row].did, self._table.topic.errors
        if row in self._table.cleared or self._start[row].is_wished:
            return False
        # A result that was pasted from the earlier release stands for "and now it does something else".
        earlier = self._columns.result(row, self._table.before) if said.pasted else None
        if row in self._shown or said.wished or (earlier and earlier.pasted):
            return True
        # Prose often names a call without the arguments that it needs.
        is_slip = not said.is_typed and did.error and did.raised_by != "package"
        is_of_its_kind = not errors or bool(did.error and (did.raised_by == "package" or did.error.name in errors))
        return is_of_its_kind and not is_slip

    def _may_be_chance(self, row: int) -> bool:
        """Say whether a late change of the row is more likely to be some other change than the answer to the report."""
        start, is_typed = self._start[row], self._table.rows[row].is_typed
        if start.has_failed or (start.did.error and is_typed) or self._meets_wish(row, self._columns.newest()):
            return False
        return row not in self._shown or bool(self._table.unmatched)

    def _meets_wish(self, row: int, revision: Revision | None) -> bool:
        """Say whether a row has come to do what is wished. A check of the program's own is a wish too."""
        start, result = self._start[row], self._columns.result(row, revision)
        if not revision or not result or start.is_wished or self._columns.likeness(row, revision) != "changed":
            return False
        passes = start.did.raised_by == "check" and not (result.did.fails or result.did.fails_on_purpose)
        return result.is_wished or passes

    def _right_on(self, row: int) -> Revision | None:
        """Return a release that shows the row's outcome at the start to be wrong."""
        before, newest = self._table.before, self._columns.newest()
        earlier = self._columns.result(row, before) if self._start[row].pasted or self._table.is_before_good else None
        if before and earlier and not earlier.did.fails and self._columns.likeness(row, before) == "changed":
            return before
        return next((revision for revision in (before, newest) if self._meets_wish(row, revision)), None)

    def _known_wrong(self, rows: Sequence[int]) -> list[int]:
        """Return the complaints that are known to be wrong.

        What nobody pasted or wished is one only if there is no other.
        """
        called = [row for row in rows if self._start[row].has_failed or self._table.rows[row].is_called_wrong]
        if any(self._start[row].has_failed for row in called):
            return called
        others = [row for row in rows if row not in called and self._right_on(row)]
        sure = [row for row in others if self._start[row].pasted or self._right_on(row) != self._table.before]
        return [*called, *sure] or others

    def _is_gone(self, row: int, revision: Revision) -> bool:
        """Say whether a complaint has given way to something that is known to be right."""
        result = self._columns.result(row, revision)
        if self._meets_wish(row, revision):
            return True
        if not result or result.did.fails or self._table.rows[row].wished:
            return False
        # A command that says more than before may still say all that was pasted.
        if (pasted := self._start[row].pasted) and pasted.lines and set(pasted.lines) <= set(result.did.lines):
            return False
        earlier = None if self._start[row].has_failed else self._columns.result(row, self._table.before)
        is_right = self._start[row].has_failed or (earlier and earlier.did.lines == result.did.lines)
        return bool(is_right) and self._columns.likeness(row, revision) == "changed"

    def _is_cured(self, wrong: Sequence[int], revision: Revision) -> bool:
        """Say whether every complaint is gone, and every wish is met."""
        rows, results = self._table.rows, self._columns.at(revision).results
        own = {row: one for row, one in results.items() if rows[row].author != "helper" and not one.did.lacks}
        if any(rows[row].wished and not one.is_wished for row, one in own.items()):
            return False
        if any(one.did.raised_by == "check" and not one.is_wished for one in own.values()):
            return False
        # A workaround gives what is wished on every release, and that meets no wish.
        met = [row for row in own if own[row].is_wished and (row not in self._start or self._meets_wish(row, revision))]
        return all(self._is_gone(row, revision) for row in wrong) and bool(met or not self._table.topic.has_loose_wish)

    def _fix(self, wrong: Sequence[int], change: RowBoundary) -> RowBoundary | None:
        """Return the first release that cures the bug. Its first row is the complaint that lasts longest."""
        is_cured, newest = partial(self._is_cured, wrong), self._columns.newest()
        # Years later, a value may be as it once was for any reason. A wish that comes true then is no such chance.
        looks_further = any(self._start[row].has_failed or self._meets_wish(row, newest) for row in wrong)
        is_ever_cured = wrong and (is_cured(change.new) or (looks_further and is_cured(newest)))
        if not (fix := self._columns.first_where(wrong, is_cured) if is_ever_cured else None):
            return None
        rows = sorted(wrong, key=lambda row: (self._is_gone(row, fix.old), not self._meets_wish(row, fix.new)))
        return replace(fix, rows=tuple(rows))

    def _is_news(self, boundary: RowBoundary) -> bool:
        seen = self._table.last_seen
        return not (seen and isinstance(boundary.new, Version) and boundary.new <= seen)

    def _of_a_change(self, change: RowBoundary, wrong: Sequence[int]) -> Conclusion:
        def merit(row: int) -> tuple[bool, ...]:
            return self._meets_wish(row, change.new), bool(self._start[row].pasted), self._table.rows[row].is_typed

        change = replace(change, rows=tuple(sorted(change.rows, key=merit, reverse=True)))
        wrong = wrong or [row for row in change.rows if self._meets_wish(row, change.new)]
        if (fix := self._fix(wrong, change)) and self._is_news(fix):
            return Conclusion("fixed", fix.rows[0], change, fix, right_on=fix.new, can_be_watched=True)
        if not self._is_news(change):
            return Conclusion("nothing", change=change)
        can_be_watched = bool(self._start[change.rows[0]].pasted) and set(wrong) <= set(change.rows)
        return Conclusion("changed", change.rows[0], change, can_be_watched=can_be_watched)

    def _of_what_lasts(self, wrong: Sequence[int], rows: Sequence[int]) -> Conclusion:
        table = self._table
        others = [row for row in rows if row not in wrong and (table.rows[row].is_typed or self._start[row].pasted)]
        if other := self._columns.first_change(others):
            # An error may have been shown for contrast, as in "g refuses this, and f does not".
            told = [
                row for row in other.rows if self._meets_wish(row, other.new) or table.result(row, other.new).did.fails
            ]
            pasted = tuple(row for row in told if self._start[row].pasted and self._is_news(other))
            return Conclusion("changed", pasted[0], replace(other, rows=pasted)) if pasted else Conclusion("nothing")
        row = next((row for row in wrong if self._right_on(row)), wrong[0])
        right_on = table.head if self._meets_wish(row, table.head) else self._right_on(row)
        # The report goes on to something that no run did, and that may be its point.
        if not right_on and any(one >= wrong[-1] or not self._start[row].has_failed for one in table.unmatched):
            return Conclusion("nothing")
        if not self._stay(wrong):
            return Conclusion("seen", row)
        return Conclusion("still there", row, fix=self._undone_fix(wrong), right_on=right_on, can_be_watched=True)

    def _undone_fix(self, wrong: Sequence[int]) -> RowBoundary | None:
        """Return a fix that did not last: the bug came back, or the call was later removed and fails alike."""
        is_cured = partial(self._is_cured, wrong)
        fix = self._columns.first_where(wrong, is_cured) if any(map(is_cured, self._columns.next_minors())) else None
        return fix if fix and self._is_news(fix) else None

    def _stay(self, rows: Sequence[int]) -> bool:
        return all(self._columns.likeness(row, self._columns.newest()) == "same" for row in rows)

    def conclusion(self) -> Conclusion:
        table, start = self._table, self._start
        rows, good = sorted(filter(self._counts, table.tried)), table.before if table.is_before_good else None
        harmless = [row for row in rows if good and start[row].pasted and self._columns.likeness(row, good) == "same"]
        rows = [row for row in rows if row not in harmless]
        pasted = [row for row in rows if start[row].pasted]
        if any(start[row].has_failed for row in harmless) and not pasted:
            return Conclusion("contradicted")
        wrong = self._known_wrong(rows)
        # A wrong value is mostly pasted among right ones, and the report need not say which it is.
        suspects = wrong if any(start[row].has_failed for row in wrong) else sorted({*wrong, *pasted})
        if change := self._columns.first_change(suspects if wrong else rows, near=[*filter(self._may_be_chance, rows)]):
            return self._of_a_change(change, wrong)
        if wrong := wrong or [row for row in rows if self._meets_wish(row, table.head)]:
            return self._of_what_lasts(wrong, rows)
        is_all_shown = pasted and not table.unmatched and not table.topic.errors
        return Conclusion("unchanged", pasted[-1]) if is_all_shown and self._stay(pasted) else Conclusion("nothing")


def read(table: Table) -> Conclusion | NextRun:
    """Return what may be claimed, or the run that must come first."""
    try:
        return _Gate(table).conclusion()
    except NotRun as missing:
        return missing.run


def origin(table: Table, row: int, older: Sequence[Version]) -> RowBoundary | NextRun | None:
    """Say where a row's outcome began among the `older` releases. Other wordings of it are passed over."""
    try:
        return Columns(table).origin(row, older)
    except NotRun as missing:
        return missing.run

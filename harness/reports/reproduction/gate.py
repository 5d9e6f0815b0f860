"""The gate: it reads a report's statement table, and says what may be claimed or which run is needed first.

The table has a row for each statement of the report, and a column for each release that was run.
Every claim of `repro try` passes through here. Say that a report on release 1.0 pastes that `f()` raises ValueError,
and expects 6. Each line below is one way in which the table's only row may turn out:

    1.0          1.1          1.2 (newest)   conclusion
    ValueError   ValueError   6              fixed in 1.2
    ValueError   None         6              fixed in 1.2: in 1.1 the error is gone, but 6 is expected
    ValueError   None         None           changed in 1.1
    ValueError   ValueError   ValueError     open
    ValueError   6            ValueError     open, and the fix in 1.1 is named too
    ValueError   ValueError   f is missing   reproduced
    6            6            6              not shown

A *reported failure* is an outcome that somebody who has the bug pasted, or called wrong. It is *known to be wrong* if
it is one of these:

- a pasted error, crash, warning or hang, unless the error may be shown only for contrast with another statement;
- a value that the report calls wrong, or that differs from the expected result or from the earlier release that the
  report compares with.

The rules for each conclusion:

    fixed in X     1. A run showed a failure that is known to be wrong, and every error that the report pastes.
                   2. In X, every such failure is gone, and the statements that use its result work.
                   3. In X, every expected result is met.
                   4. X is later than each release on which anybody in the thread saw the bug.
    changed in X   1. From X on, a reported failure does something else. If no failure is known to be wrong, a
                      change in any statement from a person with the bug is enough.
                   2. X is later than each release on which anybody in the thread saw the bug.
                   3. For a value, X is no later than the *horizon*: a year after the report, or two minor releases if
                      that is later. A run that reproduced every pasted result lifts this limit.
    open           1. The newest release shows every failure that is known to be wrong.
                   2. The rest of what was pasted was seen too.
                   3. If the failing statement has no expected result, all other statements stay the same too.
                   If one of the next two minor releases had a temporary fix, that fix is named too.
    reproduced     A failure shows, no change of it was found, and the newest release gives no answer.
    unchanged      The newest release does what was pasted, and nothing says what would be right.
    not shown      Anything else.

These are always ignored:

- a helper's code, such as advice or a workaround in a comment;
- a statement that lacked a name, a file, a server or the network;
- a statement that already does what is expected;
- an outcome that the report's good release gives too;
- a value, where the report is about an error;
- a change that the newest release has reverted;
- the differences that `equivalence.py` calls no change.

Each row is searched by itself, so a row that does not change neither makes nor moves a claim.

`evidence.py` decides which rows count, and `fix_rules.py` what a fix needs. Both look results up through `columns.py`,
which raises ColumnMissing for a release that was not run yet. `read` returns that as a NextRun. Its caller makes the
run and asks again, and the gate starts from the beginning.

The gate publishes nothing. Its conclusion becomes a recipe, and `judge/claims.py` decides what that recipe's runs show.
"""

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from harness.base.model.state import State

from .columns import ColumnMissing, Columns, NextRun, RowBoundary
from .conclusion import Conclusion, Reason
from .evidence import RowEvidence
from .fix_rules import FixRules
from .table import Table

# Increase this number when a rule changes what may be claimed. A tracker's stored answers are then made again.
RULES = 3


def read(table: Table) -> Conclusion | NextRun:
    """Return what may be claimed, or the run that must come first."""
    try:
        return _Gate(table).conclude()
    except ColumnMissing as missing:
        return missing.next_run


def find_origin(table: Table, row: int, older: Sequence[Version]) -> RowBoundary | NextRun | None:
    """Return where a row's outcome began among the `older` releases, or the run that must come first.

    The same outcome in other words does not end the search.
    """
    try:
        return Columns(table).origin(row, older)
    except ColumnMissing as missing:
        return missing.next_run


class _Gate:
    """Applies the rules to one table. `wrong` always has the rows whose outcome at the start is known to be wrong."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._columns = Columns(table)
        self._start = self._columns.start
        self._evidence = RowEvidence(table, self._columns)
        self._fix_rules = FixRules(table, self._columns, self._evidence)

    def conclude(self) -> Conclusion:
        evidence = self._evidence
        candidates = sorted(row for row in self._table.attempted if evidence.may_be_the_bug(row))
        same_on_good_release = [row for row in candidates if evidence.is_same_on_the_good_release(row)]
        rows = [row for row in candidates if row not in same_on_good_release]
        pasted = [row for row in rows if self._start[row].pasted]
        if self._any_fails_as_reported(same_on_good_release) and not pasted:
            return Conclusion(State.NOT_SHOWN, Reason.GOOD_RELEASE_FAILS_TOO)

        wrong = evidence.known_wrong(rows)
        change = self._first_change(rows, wrong=wrong, pasted=pasted)
        if change:
            return self._conclude_from_change(change, wrong)
        if not wrong:
            # No release shows what is right, but unreleased code may.
            wrong = [row for row in rows if evidence.becomes_expected(row, self._table.head)]
        if wrong:
            return self._conclude_from_lasting_failure(wrong, rows)
        return self._conclude_without_failure(pasted)

    def _first_change(self, rows: list[int], *, wrong: list[int], pasted: list[int]) -> RowBoundary | None:
        """Find the earliest change among the rows that are most likely to be the bug."""
        if self._any_fails_as_reported(wrong):
            suspects = wrong
        elif wrong:
            # A wrong value is mostly pasted among right ones, and the report need not say which it is.
            suspects = sorted({*wrong, *pasted})
        else:
            suspects = rows
        within_horizon = [row for row in rows if self._evidence.late_change_is_doubtful(row)]
        return self._columns.first_change(suspects, within_horizon)

    def _conclude_from_change(self, change: RowBoundary, wrong: Sequence[int]) -> Conclusion:
        """Decide between "fixed" and "changed"."""

        def significance(row: int) -> tuple[bool, bool, bool]:
            becomes_expected = self._evidence.becomes_expected(row, change.new)
            return becomes_expected, bool(self._start[row].pasted), self._table.rows[row].is_typed

        change = replace(change, rows=tuple(sorted(change.rows, key=significance, reverse=True)))
        if not wrong:
            wrong = [row for row in change.rows if self._evidence.becomes_expected(row, change.new)]

        fix = self._fix_rules.find_fix(wrong, change)
        if fix and self._is_after_last_seen(fix):
            right_on = dict.fromkeys(fix.rows, fix.new)
            return Conclusion(State.FIXED, Reason.ALL_FIXED, fix.rows, change=change, fix=fix, right_on=right_on)
        if not self._is_after_last_seen(change):
            return Conclusion(State.NOT_SHOWN, Reason.SEEN_ON_THAT_RELEASE, change=change)
        reason = self._fix_rules.why_not_fixed(wrong, change.new) or Reason.SEEN_ON_THAT_RELEASE
        return Conclusion(State.CHANGED, reason, self._failures_to_watch(change, wrong), change=change)

    def _failures_to_watch(self, change: RowBoundary, wrong: Sequence[int]) -> tuple[int, ...]:
        """Return the rows for the recipe of a change that is no fix. Without any, there is no recipe.

        A recipe calls an outcome the bug. So the report must have pasted that outcome, and not for contrast.
        """
        pasted = []
        for row in change.rows:
            match = self._start[row].pasted
            if not match:
                continue
            # The report pastes this value and a variant of it, and only one of the two is the bug.
            is_ambiguous = match.is_partial and not match.lines
            if not is_ambiguous or row in wrong:
                pasted.append(row)

        main_row = change.rows[0]
        if main_row not in pasted:
            return ()
        if wrong and main_row not in wrong:
            return ()
        if not wrong and any(row.may_be_right for row in self._table.rows):
            return ()
        return tuple(dict.fromkeys([*pasted, *wrong]))

    def _conclude_from_lasting_failure(self, wrong: Sequence[int], rows: Sequence[int]) -> Conclusion:
        """Decide between "open" and "reproduced", unless the report may be about something else."""
        statements = self._table.rows
        # Where the report says what the failing statement should give, that statement is surely its point.
        if not any(statements[row].expected for row in wrong):
            others = [row for row in rows if row not in wrong and (statements[row].is_typed or self._start[row].pasted)]
            other_change = self._columns.first_change(others)
            if other_change:
                return self._conclude_from_other_change(other_change)

        right_on = self._evidence.revisions_with_right_result(wrong)
        failures = tuple(sorted(wrong, key=lambda row: row not in right_on))
        if not right_on and self._report_shows_more(wrong):
            return Conclusion(State.NOT_SHOWN, Reason.PASTED_RESULT_NOT_SEEN)
        if not self._are_same_on_newest(wrong):
            return Conclusion(State.REPRODUCED, Reason.NEWEST_FAILS_OTHERWISE, failures)

        temporary_fix = self._fix_rules.find_temporary_fix(wrong)
        if temporary_fix and not self._is_after_last_seen(temporary_fix):
            temporary_fix = None
        return Conclusion(State.OPEN, Reason.STILL_FAILS, failures, fix=temporary_fix, right_on=right_on)

    def _report_shows_more(self, wrong: Sequence[int]) -> bool:
        """Say whether the report goes on to something that no run did, which may be its point."""
        if self._start[wrong[0]].fails_as_reported:
            return any(row >= wrong[-1] for row in self._table.unmatched_rows)
        # A wrong value is weaker evidence than an error, so anything that was pasted and not seen counts.
        return bool(self._table.unmatched_rows or self._table.errors_not_shown)

    def _conclude_from_other_change(self, change: RowBoundary) -> Conclusion:
        """Conclude where a failure stays and another statement changes, as in "g refuses this, and f does not"."""
        significant = []
        for row in change.rows:
            now_fails = self._table.result(row, change.new).outcome.fails
            if self._start[row].pasted and (now_fails or self._evidence.becomes_expected(row, change.new)):
                significant.append(row)
        if significant and self._is_after_last_seen(change):
            return Conclusion(State.CHANGED, Reason.ERROR_MAY_BE_RIGHT, change=replace(change, rows=tuple(significant)))
        return Conclusion(State.NOT_SHOWN, Reason.OTHER_STATEMENT_CHANGES)

    def _conclude_without_failure(self, pasted: Sequence[int]) -> Conclusion:
        """Decide between "unchanged" and "not shown", where nothing changes and nothing is known to be wrong."""
        table = self._table
        if any(table.rows[row].may_be_right for row in pasted):
            return Conclusion(State.NOT_SHOWN, Reason.ERROR_MAY_BE_RIGHT)
        pastes_more = table.unmatched_rows or table.errors_not_shown or table.topic.errors
        says_more = pastes_more or table.topic.loose_expectations
        if pasted and not says_more and self._are_same_on_newest(pasted):
            return Conclusion(State.UNCHANGED, Reason.NOTHING_EXPECTED)
        return Conclusion(State.NOT_SHOWN, Reason.NO_BUG_SHOWN)

    def _any_fails_as_reported(self, rows: Sequence[int]) -> bool:
        return any(self._start[row].fails_as_reported for row in rows)

    def _are_same_on_newest(self, rows: Sequence[int]) -> bool:
        return all(self._columns.compare_with_start(row, self._columns.newest()) == "same" for row in rows)

    def _is_after_last_seen(self, boundary: RowBoundary) -> bool:
        """Say whether a change comes after every release on which anybody in the thread saw the bug."""
        last_seen = self._table.last_seen
        if not last_seen or not isinstance(boundary.new, Version):
            return True
        return boundary.new > last_seen

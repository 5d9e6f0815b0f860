"""Read a report's table, and say what its bug is and where that ends, or name the next run. Pure.

A reported failure is a statement with an outcome that somebody who has the bug pasted, or described as wrong. It is
*known to be wrong* if it is a pasted error, crash, warning or hang, or a value that differs from the expected result or
from the release that the report sets against it. An error that may have been shown for contrast is not.

    fixed       A failure that is known to be wrong was seen, and so was every error that the report pastes. In X every
                such failure is gone, the statements that use its result work, and every expected result is met.
                X is later than each release on which anybody in the thread saw the bug.
    changed     A reported failure or, if none is known to be wrong, another statement of somebody who has the bug, does
                something else from X on. X is later than each release on which anybody saw the bug. For a value, it
                is no later than the table's horizon, unless the run did all that the report pasted.
    open        Every failure that is known to be wrong shows on the newest release, and the rest of what was pasted was
                seen too. No other statement changes later, unless the failing one has an expected result. If one of the
                next two minor releases was fixed all the same, that fix is named too.
    reproduced  A failure shows, no change of it was found, and the newest release gives no answer.
    unchanged   The newest release does what was pasted, and nothing says what would be right.
    not shown   Anything else.

These never count: a helper's code; a statement that lacked a name, a file, a server or the network; one that already
does what is expected; what the report's good release does too; a value, where the report is about an error; a change
that the newest release has taken back; and the differences that `likeness.py` calls no change. Each row is searched by
itself, so a row that does not change neither makes nor moves a claim.

The gate publishes nothing. Its conclusion becomes a recipe, and `judge/claims.py` decides what that recipe's runs show.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from packaging.version import Version

from harness.base.model.state import State
from harness.judge.message_matching import DIAGNOSTIC

from .columns import Columns, NextRun, NotRun, RowBoundary
from .conclusion import Conclusion, Reason
from .table import Result, Revision, Table

# Raise this when a rule changes what may be claimed. A tracker's stored answers are then made again.
RULES = 3


def _still_complains(start: Result, later: Result) -> bool:
    """Say whether a failure has only taken another form: a printed error, or another complaint of a command."""
    if start.did.error and start.did.lines[0] in "\n".join(later.did.lines):
        return ":" in start.did.text
    pasted = set(start.pasted.lines if start.pasted else ())
    if not pasted:
        return False
    new_lines = set(later.did.lines) - set(start.did.lines)
    return pasted <= set(later.did.lines) or (start.has_failed and any(map(DIAGNOSTIC.search, new_lines)))


class _Gate:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._columns = Columns(table)
        self._start = self._columns.start
        self._shown = set(table.shown)

    def _counts(self, row: int) -> bool:
        """Say whether what a row did at the start may be the bug."""
        said = self._table.rows[row]
        did = self._start[row].did
        if row in self._table.cleared or self._start[row].is_wished:
            return False
        # A result that was pasted from the earlier release stands for "and now it does something else".
        earlier = self._columns.result(row, self._table.before) if said.pasted else None
        if row in self._shown or said.wished or (earlier and earlier.pasted):
            return True
        # Prose often names a call without the arguments that it needs.
        if not said.is_typed and did.error and did.raised_by != "package":
            return False
        errors = self._table.topic.errors
        return not errors or bool(did.error and (did.raised_by == "package" or did.error.name in errors))

    def _may_be_unrelated(self, row: int) -> bool:
        """Say whether a late change of the row is more likely to be some other change than the answer to the report."""
        start = self._start[row]
        if start.has_failed or (start.did.error and self._table.rows[row].is_typed):
            return False
        if self._meets_expectation(row, self._columns.newest()):
            return False
        return row not in self._shown or bool(self._table.unmatched)

    def _meets_expectation(self, row: int, revision: Revision | None) -> bool:
        """Say whether a row has come to give an expected result. A check of the program's own expects one too."""
        start = self._start[row]
        result = self._columns.result(row, revision)
        if not revision or not result or start.is_wished or self._columns.likeness(row, revision) != "changed":
            return False
        passes = start.did.raised_by == "check" and not (result.did.fails or result.did.fails_on_purpose)
        return result.is_wished or passes

    def _right_on(self, row: int) -> Revision | None:
        """Return a release that shows the row's outcome at the start to be wrong."""
        before = self._table.before
        newest = self._columns.newest()
        if before and (self._start[row].pasted or self._table.is_before_good):
            earlier = self._columns.result(row, before)
            if earlier and not earlier.did.fails and self._columns.likeness(row, before) == "changed":
                return before
        return next((revision for revision in (before, newest) if self._meets_expectation(row, revision)), None)

    def _where_right(self, rows: Sequence[int]) -> dict[int, Revision]:
        found = {}
        for row in rows:
            revision = self._table.head if self._meets_expectation(row, self._table.head) else self._right_on(row)
            if revision:
                found[row] = revision
        return found

    def _known_wrong(self, rows: Sequence[int]) -> list[int]:
        """Return the reported failures that are known to be wrong.

        An outcome that nobody pasted or objected to is one only if there is no other.
        """
        called = [row for row in rows if self._start[row].has_failed or self._table.rows[row].is_called_wrong]
        if any(self._start[row].has_failed for row in called):
            return [] if all(self._table.rows[row].may_be_right for row in called) else called
        others = [row for row in rows if row not in called and self._right_on(row)]
        sure = [row for row in others if self._start[row].pasted or self._right_on(row) != self._table.before]
        return [*called, *sure] or others

    def _why_not_gone(self, row: int, revision: Revision) -> Reason | None:
        """Return None if a reported failure has given way to something that is known to be right."""
        start = self._start[row]
        result = self._columns.result(row, revision)
        # One statement may have several pasted warnings or complaints.
        if not result or result.has_failed:
            return Reason.FAILURE_REMAINS
        if self._meets_expectation(row, revision):
            return None
        if result.did.fails or _still_complains(start, result):
            return Reason.FAILURE_REMAINS
        if self._columns.likeness(row, revision) != "changed":
            return Reason.FAILURE_REMAINS
        if self._table.rows[row].wished:
            return Reason.EXPECTATION_UNMET
        if start.has_failed:
            return None
        earlier = self._columns.result(row, self._table.before)
        return None if earlier and earlier.did.lines == result.did.lines else Reason.RESULT_NOT_KNOWN_RIGHT

    def _meets_all_expectations(self, results: dict[int, Result], revision: Revision) -> bool:
        rows = self._table.rows
        if any(rows[row].wished and not result.is_wished for row, result in results.items()):
            return False
        # What the reporter expects of a statement that could not be run is not known to be met.
        met_codes = {rows[row].code for row, result in results.items() if result.is_wished}
        if any(row.wished and row.author == "reporter" and row.code not in met_codes for row in rows):
            return False
        if not self._table.topic.loose_wishes:
            return True
        if len({wish for result in results.values() for wish in result.meets}) < self._table.topic.loose_wishes:
            return False
        # A workaround gives what is expected on every release, and that is no sign of a fix.
        met = (row for row, result in results.items() if result.is_wished)
        return any(row not in self._start or self._meets_expectation(row, revision) for row in met)

    def _why_not_fixed(self, wrong: Sequence[int], revision: Revision) -> Reason | None:
        """Return None if every reported failure is gone, and every expected result is met."""
        rows = self._table.rows
        if not wrong:
            return Reason.ERROR_MAY_BE_RIGHT if any(row.may_be_right for row in rows) else Reason.NOTHING_KNOWN_WRONG
        column = self._columns.at(revision).results
        own = {row: result for row, result in column.items() if rows[row].author != "helper" and not result.did.lacks}
        # An error was surely shown for contrast if the fix makes the other statement raise one too.
        is_contrast = any(own[row].did.error and own[row].is_wished for row in wrong if row in own)
        doubtful = [row for row in self._shown if rows[row].may_be_right and not is_contrast]
        for row in (*wrong, *doubtful):
            if reason := self._why_not_gone(row, revision):
                return reason
        if any(result.did.raised_by == "check" and not result.is_wished for result in own.values()):
            return Reason.CHECK_FAILS
        waiting = (own[row] for row in self._table.waiting if row in own)
        if any(result.did.fails and not result.is_wished for result in waiting):
            return Reason.NEXT_STATEMENT_FAILS
        if not self._meets_all_expectations(own, revision):
            return Reason.EXPECTATION_UNMET
        return Reason.ERROR_NEVER_SHOWN if self._table.errors_not_shown else None

    def _is_fixed(self, wrong: Sequence[int], revision: Revision) -> bool:
        return not self._why_not_fixed(wrong, revision)

    def _fix(self, wrong: Sequence[int], change: RowBoundary) -> RowBoundary | None:
        """Return the first release that fixes the bug. Its first row is the failure that lasts longest."""
        is_fixed = partial(self._is_fixed, wrong)
        newest = self._columns.newest()
        # Years later, a value may be as it once was for any reason. An expected result is no such accident.
        looks_further = any(self._start[row].has_failed or self._meets_expectation(row, newest) for row in wrong)
        if not (is_fixed(change.new) or (looks_further and is_fixed(newest))):
            return None
        fix = self._columns.first_where(wrong, is_fixed)
        if not fix:
            return None

        def order(row: int) -> tuple[bool, bool]:
            return not self._why_not_gone(row, fix.old), not self._meets_expectation(row, fix.new)

        return replace(fix, rows=tuple(sorted(wrong, key=order)))

    def _is_news(self, boundary: RowBoundary) -> bool:
        seen = self._table.last_seen
        return not (seen and isinstance(boundary.new, Version) and boundary.new <= seen)

    def _of_a_change(self, change: RowBoundary, wrong: Sequence[int]) -> Conclusion:
        def merit(row: int) -> tuple[bool, ...]:
            is_expected = self._meets_expectation(row, change.new)
            return is_expected, bool(self._start[row].pasted), self._table.rows[row].is_typed

        change = replace(change, rows=tuple(sorted(change.rows, key=merit, reverse=True)))
        wrong = wrong or [row for row in change.rows if self._meets_expectation(row, change.new)]
        fix = self._fix(wrong, change)
        if fix and self._is_news(fix):
            return Conclusion(State.FIXED, Reason.ALL_FIXED, fix.rows, change, fix, dict.fromkeys(fix.rows, fix.new))
        if not self._is_news(change):
            return Conclusion(State.NOT_SHOWN, Reason.SEEN_ON_THAT_RELEASE, change=change)
        reason = self._why_not_fixed(wrong, change.new) or Reason.SEEN_ON_THAT_RELEASE
        # A recipe calls an outcome the bug, so the report must have pasted it, and not for contrast.
        proofs = {row: self._start[row].pasted for row in change.rows}
        pasted = [
            row for row, proof in proofs.items() if proof and (proof.lines or not proof.is_partial or row in wrong)
        ]
        is_the_bug = change.rows[0] in pasted and (not wrong or change.rows[0] in wrong)
        if not is_the_bug or (not wrong and any(row.may_be_right for row in self._table.rows)):
            return Conclusion(State.CHANGED, reason, change=change)
        return Conclusion(State.CHANGED, reason, tuple(dict.fromkeys([*pasted, *wrong])), change)

    def _beside_a_lasting_failure(self, other: RowBoundary) -> Conclusion:
        """Conclude where a failure stays and another statement changes, as in "g refuses this, and f does not"."""

        def is_telling(row: int) -> bool:
            now_fails = self._table.result(row, other.new).did.fails
            return bool(self._start[row].pasted) and (now_fails or self._meets_expectation(row, other.new))

        telling = tuple(filter(is_telling, other.rows))
        if telling and self._is_news(other):
            return Conclusion(State.CHANGED, Reason.ERROR_MAY_BE_RIGHT, change=replace(other, rows=telling))
        return Conclusion(State.NOT_SHOWN, Reason.OTHER_STATEMENT_CHANGES)

    def _of_what_lasts(self, wrong: Sequence[int], rows: Sequence[int]) -> Conclusion:
        table = self._table
        others = [row for row in rows if row not in wrong and (table.rows[row].is_typed or self._start[row].pasted)]
        # Where the report says what the failing statement should give, that statement is its point.
        is_sure = any(table.rows[row].wished for row in wrong)
        if not is_sure and (other := self._columns.first_change(others)):
            return self._beside_a_lasting_failure(other)
        right_on = self._where_right(wrong)
        failures = tuple(sorted(wrong, key=lambda row: row not in right_on))
        # The report goes on to something that no run did, and that may be its point.
        is_a_value = not self._start[failures[0]].has_failed
        goes_on = any(is_a_value or row >= wrong[-1] for row in table.unmatched)
        if not right_on and (goes_on or (is_a_value and table.errors_not_shown)):
            return Conclusion(State.NOT_SHOWN, Reason.REPORT_GOES_ON)
        if not self._stay(wrong):
            return Conclusion(State.REPRODUCED, Reason.NEWEST_FAILS_OTHERWISE, failures)
        return Conclusion(State.OPEN, Reason.STILL_FAILS, failures, fix=self._undone_fix(wrong), right_on=right_on)

    def _undone_fix(self, wrong: Sequence[int]) -> RowBoundary | None:
        """Return a fix that did not last: the bug came back, or the call was later removed and fails alike."""
        is_fixed = partial(self._is_fixed, wrong)
        if not any(map(is_fixed, self._columns.next_minors())):
            return None
        fix = self._columns.first_where(wrong, is_fixed)
        return fix if fix and self._is_news(fix) else None

    def _stay(self, rows: Sequence[int]) -> bool:
        return all(self._columns.likeness(row, self._columns.newest()) == "same" for row in rows)

    def _is_same_on_the_good_release(self, row: int) -> bool:
        good = self._table.before if self._table.is_before_good else None
        return bool(good and self._start[row].pasted and self._columns.likeness(row, good) == "same")

    def conclusion(self) -> Conclusion:
        table = self._table
        counted = sorted(filter(self._counts, table.tried))
        harmless = list(filter(self._is_same_on_the_good_release, counted))
        rows = [row for row in counted if row not in harmless]
        pasted = [row for row in rows if self._start[row].pasted]
        if any(self._start[row].has_failed for row in harmless) and not pasted:
            return Conclusion(State.NOT_SHOWN, Reason.GOOD_RELEASE_FAILS_TOO)
        wrong = self._known_wrong(rows)
        # A wrong value is mostly pasted among right ones, and the report need not say which it is.
        suspects = wrong if any(self._start[row].has_failed for row in wrong) else sorted({*wrong, *pasted})
        near = list(filter(self._may_be_unrelated, rows))
        if change := self._columns.first_change(suspects if wrong else rows, near=near):
            return self._of_a_change(change, wrong)
        wrong = wrong or [row for row in rows if self._meets_expectation(row, table.head)]
        if wrong:
            return self._of_what_lasts(wrong, rows)
        if any(table.rows[row].may_be_right for row in pasted):
            return Conclusion(State.NOT_SHOWN, Reason.ERROR_MAY_BE_RIGHT)
        has_more = table.unmatched or table.errors_not_shown or table.topic.errors or table.topic.loose_wishes
        if pasted and not has_more and self._stay(pasted):
            return Conclusion(State.UNCHANGED, Reason.NOTHING_EXPECTED)
        return Conclusion(State.NOT_SHOWN, Reason.NO_BUG_SHOWN)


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

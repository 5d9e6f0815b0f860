"""The gate's rules for "fixed": whether a release fixes the whole report, and which does so first. Runs nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from harness.judge.message_matching import DIAGNOSTIC

from .columns import Columns, RowBoundary
from .conclusion import Reason
from .evidence import RowEvidence
from .table import Result, Revision, Table


class FixRules:
    """Decides whether a revision fixes a report.

    In each method, `wrong` has the rows whose outcome at the start is known to be wrong. Every method may raise
    ColumnMissing.
    """

    def __init__(self, table: Table, columns: Columns, evidence: RowEvidence) -> None:
        self._table = table
        self._columns = columns
        self._evidence = evidence
        self._start = columns.start

    def find_fix(self, wrong: Sequence[int], change: RowBoundary) -> RowBoundary | None:
        """Find the first release that fixes the bug, given the first change.

        The first row of the result is the failure that lasts longest.
        """
        is_fixed = partial(self._is_fixed, wrong)
        newest = self._columns.newest()
        # Years later, a value may return to what it once was for any reason. An expected result is no such accident.
        may_be_fixed_later = any(
            self._start[row].fails_as_reported or self._evidence.becomes_expected(row, newest) for row in wrong
        )
        has_fix = is_fixed(change.new) or (may_be_fixed_later and is_fixed(newest))
        if not has_fix:
            return None
        fix = self._columns.first_where(wrong, is_fixed)
        if not fix:
            return None

        def longest_lasting_first(row: int) -> tuple[bool, bool]:
            was_gone_earlier = not self._why_not_gone(row, fix.old)
            return was_gone_earlier, not self._evidence.becomes_expected(row, fix.new)

        return replace(fix, rows=tuple(sorted(wrong, key=longest_lasting_first)))

    def find_temporary_fix(self, wrong: Sequence[int]) -> RowBoundary | None:
        """Find a fix that did not last: the bug came back, or the call was later removed and fails in the same way.

        The search is made only if one of the next two minor releases is fixed.
        """
        is_fixed = partial(self._is_fixed, wrong)
        if not any(is_fixed(release) for release in self._columns.next_minors()):
            return None
        return self._columns.first_where(wrong, is_fixed)

    def _is_fixed(self, wrong: Sequence[int], revision: Revision) -> bool:
        return not self.why_not_fixed(wrong, revision)

    def why_not_fixed(self, wrong: Sequence[int], revision: Revision) -> Reason | None:
        """Return why a revision is no fix. None if every reported failure is gone, and every expected result is met."""
        rows = self._table.rows
        if not wrong:
            if any(row.may_be_right for row in rows):
                return Reason.ERROR_MAY_BE_RIGHT
            return Reason.NOTHING_KNOWN_WRONG

        results = {
            row: result
            for row, result in self._columns.at(revision).results.items()
            if rows[row].author != "helper" and not result.outcome.lacks
        }
        for row in (*wrong, *self._doubtful_errors(wrong, results)):
            reason = self._why_not_gone(row, revision)
            if reason:
                return reason
        if any(result.outcome.raised_by == "check" and not result.is_expected for result in results.values()):
            return Reason.CHECK_FAILS
        unblocked = [results[row] for row in self._table.blocked_rows if row in results]
        if any(result.outcome.fails and not result.is_expected for result in unblocked):
            return Reason.NEXT_STATEMENT_FAILS
        if not self._meets_own_expectations(results) or not self._meets_loose_expectations(results, revision):
            return Reason.EXPECTATION_UNMET
        if self._table.errors_not_shown:
            return Reason.ERROR_NEVER_SHOWN
        return None

    def _doubtful_errors(self, wrong: Sequence[int], results: Mapping[int, Result]) -> list[int]:
        """Return the rows whose error may or may not be shown for contrast. To be safe, a fix must remove those too."""
        # An error was surely shown for contrast if the fix makes the other statement raise an expected error too.
        if any(results[row].outcome.error and results[row].is_expected for row in wrong if row in results):
            return []
        return [row for row in self._evidence.rows_as_reported if self._table.rows[row].may_be_right]

    def _why_not_gone(self, row: int, revision: Revision) -> Reason | None:
        """Return why a failure is not gone. None if it has given way to something that is known to be right."""
        start = self._start[row]
        result = self._columns.result(row, revision)
        # One statement may have several pasted warnings or diagnostics, and any of them may remain.
        if not result or result.fails_as_reported:
            return Reason.FAILURE_REMAINS
        if self._evidence.becomes_expected(row, revision):
            return None
        if result.outcome.fails or _fails_in_another_form(start, result):
            return Reason.FAILURE_REMAINS
        if self._columns.compare_with_start(row, revision) != "changed":
            return Reason.FAILURE_REMAINS
        if self._table.rows[row].expected:
            return Reason.EXPECTATION_UNMET
        if start.fails_as_reported:
            return None
        earlier = self._columns.result(row, self._table.before)
        if earlier and earlier.outcome.lines == result.outcome.lines:
            return None
        return Reason.RESULT_NOT_KNOWN_RIGHT

    def _meets_own_expectations(self, results: Mapping[int, Result]) -> bool:
        """Say whether each statement that has its own expected result gives it."""
        rows = self._table.rows
        if any(rows[row].expected and not result.is_expected for row, result in results.items()):
            return False
        # If a statement of the reporter's could not be run, its expected result is not known to be met.
        codes_as_expected = {rows[row].code for row, result in results.items() if result.is_expected}
        return all(row.code in codes_as_expected for row in rows if row.expected and row.author == "reporter")

    def _meets_loose_expectations(self, results: Mapping[int, Result], revision: Revision) -> bool:
        """Say whether each result that the report expects of no particular statement is given by some statement."""
        wanted = self._table.topic.loose_expectations
        if not wanted:
            return True
        lines_met = {line for result in results.values() for line in result.loose_lines_met}
        if len(lines_met) < wanted:
            return False
        # A workaround gives what is expected on every release, and that is no sign of a fix.
        rows_as_expected = [row for row, result in results.items() if result.is_expected]
        return any(row not in self._start or self._evidence.becomes_expected(row, revision) for row in rows_as_expected)


def _fails_in_another_form(start: Result, later: Result) -> bool:
    """Say whether a failure has only taken another form: a printed error, or another diagnostic of a command."""
    later_lines = later.outcome.lines
    if start.outcome.error and start.outcome.lines[0] in "\n".join(later_lines):
        # The name of a class alone, without a message, may be printed for any reason.
        return ":" in start.outcome.text
    if not start.pasted_lines:
        return False
    if set(start.pasted_lines) <= set(later_lines):
        return True
    new_lines = set(later_lines) - set(start.outcome.lines)
    return start.fails_as_reported and any(DIAGNOSTIC.search(line) for line in new_lines)

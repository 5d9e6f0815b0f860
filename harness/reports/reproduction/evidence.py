"""The gate's questions about single rows: may this outcome be the bug, and is it known to be wrong? Runs nothing."""

from collections.abc import Sequence

from .columns import Columns
from .table import Revision, Table


class RowEvidence:
    """Says what the report and the runs show about each row's outcome at the start.

    Every method may raise ColumnMissing.
    """

    def __init__(self, table: Table, columns: Columns) -> None:
        self._table = table
        self._columns = columns
        self._start = columns.start
        self.rows_as_reported = set(table.rows_as_reported)

    def may_be_the_bug(self, row: int) -> bool:
        """Say whether what a row did at the start may be what the report is about."""
        statement = self._table.rows[row]
        start = self._start[row]
        if row in self._table.ignored_rows or start.is_expected:
            return False
        if self._is_pasted_from_before(row) or row in self.rows_as_reported or statement.expected:
            return True

        error = start.outcome.error
        is_raised_by_package = start.outcome.raised_by == "package"
        # Prose often names a call without the arguments that it needs.
        if not statement.is_typed and error and not is_raised_by_package:
            return False
        reported_errors = self._table.topic.errors
        if not reported_errors:
            return True
        if not error:
            return False
        return is_raised_by_package or error.name in reported_errors

    def _is_pasted_from_before(self, row: int) -> bool:
        """Say whether the pasted result is that of the earlier release. It then means "now it does something else"."""
        if not self._table.rows[row].pasted:
            return False
        earlier = self._columns.result(row, self._table.before)
        return bool(earlier and earlier.pasted)

    def is_same_on_the_good_release(self, row: int) -> bool:
        """Say whether the release that the report calls good gives the pasted outcome too."""
        before = self._table.before
        if not before or not self._table.is_before_good or not self._start[row].pasted:
            return False
        return self._columns.compare_with_start(row, before) == "same"

    def late_change_is_doubtful(self, row: int) -> bool:
        """Say whether a change of the row long after the report is probably unrelated to it."""
        start = self._start[row]
        if start.fails_as_reported or (start.outcome.error and self._table.rows[row].is_typed):
            return False
        if self.becomes_expected(row, self._columns.newest()):
            return False
        return row not in self.rows_as_reported or bool(self._table.unmatched_rows)

    def becomes_expected(self, row: int, revision: Revision | None) -> bool:
        """Say whether a row gives an expected result on a revision, and did not at the start.

        A check of the program's own, such as an `assert`, is expected to pass.
        """
        start = self._start[row]
        result = self._columns.result(row, revision)
        if not revision or not result or start.is_expected:
            return False
        if self._columns.compare_with_start(row, revision) != "changed":
            return False
        now_passes = not result.outcome.fails and not result.outcome.fails_on_purpose
        return result.is_expected or (start.outcome.raised_by == "check" and now_passes)

    def known_wrong(self, rows: Sequence[int]) -> list[int]:
        """Return the rows whose outcome at the start is known to be wrong.

        An outcome that nobody pasted or called wrong, and that merely differs from the earlier release, is returned
        only if there is no other.
        """
        statements = self._table.rows
        reported = [row for row in rows if self._start[row].fails_as_reported or statements[row].is_called_wrong]
        if any(self._start[row].fails_as_reported for row in reported):
            if all(statements[row].may_be_right for row in reported):
                return []
            return reported

        right_elsewhere = [row for row in rows if row not in reported and self._release_with_right_result(row)]
        certain = [
            row
            for row in right_elsewhere
            if self._start[row].pasted or self._release_with_right_result(row) != self._table.before
        ]
        return [*reported, *certain] or right_elsewhere

    def revisions_with_right_result(self, rows: Sequence[int]) -> dict[int, Revision]:
        """Return a revision on which each row is known to give the right result. Rows without one are left out."""
        revisions = {}
        for row in rows:
            revision: Revision | None = self._table.head
            if not self.becomes_expected(row, revision):
                revision = self._release_with_right_result(row)
            if revision:
                revisions[row] = revision
        return revisions

    def _release_with_right_result(self, row: int) -> Revision | None:
        """Return a release which shows that the row's outcome at the start is wrong."""
        before = self._table.before
        newest = self._columns.newest()
        if before and (self._start[row].pasted or self._table.is_before_good):
            earlier = self._columns.result(row, before)
            if earlier and not earlier.outcome.fails and self._columns.compare_with_start(row, before) == "changed":
                return before
        for revision in (before, newest):
            if self.becomes_expected(row, revision):
                return revision
        return None

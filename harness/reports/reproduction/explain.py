"""For `try --explain`: the table that the gate read, and the rule that decided."""

from collections.abc import Iterator
from itertools import groupby

from packaging.version import Version

from harness.base.text import count, one_line

from .conclusion import Reason
from .table import Result, Revision, Row, Table, describe_revision, has_output

REASON_TEXTS = {
    Reason.ALL_FIXED: "every reported failure is gone in a later release, and every expected result is met there",
    Reason.STILL_FAILS: "the newest release shows every failure that is known to be wrong",
    Reason.NOTHING_KNOWN_WRONG: "an outcome changes, and nothing in the report says which of the two is right",
    Reason.FAILURE_REMAINS: "an outcome changes, but a reported failure is still there, or has become another failure",
    Reason.RESULT_NOT_KNOWN_RIGHT: "a wrong value changes, and the new one is not known to be right",
    Reason.EXPECTATION_UNMET: "an outcome changes, but a result that the report expects is not met",
    Reason.CHECK_FAILS: "an outcome changes, but an assertion of the program's own fails",
    Reason.NEXT_STATEMENT_FAILS: "a failure is gone, but a later statement that uses its result now fails",
    Reason.SEVERAL_PROGRAMS: "every failure is gone, but they are in several programs, and a recipe can watch only one",
    Reason.ERROR_NEVER_SHOWN: "a failure is gone, but the report also pastes an error that no run showed",
    Reason.ERROR_MAY_BE_RIGHT: "the pasted error may be the right behaviour, shown for contrast",
    Reason.SEEN_ON_THAT_RELEASE: "the failure ends in a release on which somebody in the thread still saw the bug",
    Reason.NEWEST_FAILS_OTHERWISE: "the failure shows, and the newest release fails in another way",
    Reason.OTHER_STATEMENT_CHANGES: "the failure stays, but another statement changes, and that may be the bug",
    Reason.PASTED_RESULT_NOT_SEEN: "the report also pastes a result that no run gave, and that may be the bug",
    Reason.GOOD_RELEASE_FAILS_TOO: "the release that the report calls good fails in the same way",
    Reason.NOTHING_EXPECTED: "the newest release gives what was pasted, and the report does not say what is right",
    Reason.NO_BUG_SHOWN: "no run showed an outcome that is known to be wrong, or a change that counts",
    Reason.NAMED_BY_FLAGS: "your flags name the symptom, so nothing was guessed",
    Reason.NO_RECIPE_AGREES: "the runs point to a bug, but no recipe could be made that gives the same results",
    Reason.PROBE_MISSES_SUBJECT: "no code of the package ran in the probe",
    Reason.OUT_OF_RUNS: "the limit on runs for one report was reached",
    Reason.OUT_OF_TIME: "the time budget ran out",
}
_MOST_ROWS = 40


def explanation(subject: str, table: Table | None, reason: Reason) -> Iterator[str]:
    """Yield the lines of `--explain`."""
    if table:
        yield from _table_lines(subject, table)
    yield f"The rule that decided: {REASON_TEXTS[reason]}."


def _table_lines(subject: str, table: Table) -> Iterator[str]:
    yield f"What each statement did. The search started from {subject} {describe_revision(table.start)}."
    shown_rows = [number for number in range(len(table.rows)) if _is_worth_showing(table, number)][:_MOST_ROWS]
    for number in shown_rows:
        row = table.rows[number]
        yield f"  {one_line(row.code, 110)}"
        for line in (*_what_the_report_says(row), *_outcome_lines(table, number)):
            yield f"      {line}"
    left_out = len(table.rows) - len(shown_rows)
    if left_out:
        yield f"  Not listed: {count(left_out, 'other statement')}."
    for error in table.errors_not_shown:
        yield f"  Pasted, and shown by no run: {one_line(error, 200)}"
    if table.last_seen:
        yield f"  The newest release on which the thread saw the bug: {table.last_seen}."


def _is_worth_showing(table: Table, number: int) -> bool:
    row = table.rows[number]
    if row.pasted or row.expected or row.is_called_wrong:
        return True
    return any(result.outcome.fails or has_output(result.outcome) for result in table.results_of(number).values())


def _what_the_report_says(row: Row) -> Iterator[str]:
    if row.author == "helper":
        yield "ignored: it only prepares for other statements, or is somebody's advice"
    if row.pasted:
        yield f"pasted: {one_line(row.pasted, 100)}"
    if row.expected:
        yield f"expected: {one_line(row.expected, 100)}"
    if row.is_called_wrong:
        yield "the report calls its result wrong"
    if row.may_be_right:
        yield "its error may be shown for contrast"


def _outcome_lines(table: Table, number: int) -> Iterator[str]:
    """Yield what a row did on each revision. Neighbours that do the same share a line."""

    def describe(revision: Revision) -> str:
        column = table.columns[revision]
        if not column.runs:
            return "cannot be installed"
        return _describe_result(column.results.get(number))

    releases = sorted(revision for revision in table.columns if isinstance(revision, Version))
    commits = [revision for revision in table.columns if not isinstance(revision, Version)]
    timeline: list[Revision] = [*releases, *commits]
    for outcome, revisions in groupby(timeline, key=describe):
        names = ", ".join(map(describe_revision, revisions))
        yield f"on {names}: {outcome}"


def _describe_result(result: Result | None) -> str:
    if not result:
        return "not reached, or differs from run to run"
    remarks = []
    if result.pasted:
        remarks.append("as pasted")
    if result.is_expected:
        remarks.append("as expected")
    if result.outcome.lacks:
        remarks.append(f"lacked {result.outcome.lacks}")
    text = one_line(result.outcome.describe(), 100)
    if remarks:
        text += f"  ({', '.join(remarks)})"
    return text

"""All that a recipe must hold of a report, so that a clean run means that the whole report is fixed. Pure."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from harness.base.text import one_line
from harness.reports.reading.modules import reads, statement_of, undefined_names
from harness.reports.reading.said import Said

from .bench import Program
from .conclusion import Conclusion
from .sheet import Sheet
from .table import Result, Revision


@dataclass(frozen=True)
class Checks:
    """The statements of one program that a recipe judges, by their rows."""

    program: Program
    failures: tuple[int, ...]
    """Each has a symptom. The first is the most telling."""
    right: Mapping[int, Result | Said | None] = field(default_factory=dict)
    """What a row must give: what a release was seen to give, what the report expects, or just no error."""
    loose: tuple[Said, ...] = ()
    """Expected results that any statement may give."""
    unchecked: tuple[str, ...] = ()
    """What the report also shows or expects, and this program cannot check."""

    @property
    def rows(self) -> list[int]:
        return sorted({*self.failures, *self.right})


def _in_one_program(sheet: Sheet, failures: tuple[int, ...]) -> tuple[int, ...]:
    """Return the failures of the program that has the most telling one, and the most of the others."""
    rows = sheet.table.rows
    telling = [row for row in failures if rows[row].code == rows[failures[0]].code]
    choices = (
        (row, *(other for other in failures if other != row and sheet.are_together(row, other))) for row in telling
    )
    return max(choices, key=len)


def _expected_result_seen(sheet: Sheet, row: int, revisions: Iterable[Revision]) -> Result | None:
    """Return an outcome of the row that the report expects, if one of these revisions gave one."""
    results = (sheet.table.columns[revision].results.get(row) for revision in revisions)
    return next((result for result in results if result and result.is_wished), None)


def _own_expectation(sheet: Sheet, row: int) -> Said | None:
    return next((said for said in sheet.case.testimony.said_of(sheet.step(row)) if said.label == "wished"), None)


def _is_check(sheet: Sheet, row: int) -> bool:
    """Say whether a row is an assertion or a test of the program's own."""
    results = [column.results[row] for column in sheet.table.columns.values() if row in column.results]
    if any(result.did.fails_on_purpose for result in results):
        return False
    is_assert = isinstance(statement_of(sheet.table.rows[row].code), ast.Assert)
    return is_assert or any(result.did.raised_by == "check" for result in results)


def _lacks_more(sheet: Sheet, row: int) -> bool:
    """Say whether a row that waits for a failing statement's result could not run even with it."""
    program, position = sheet.step_of(row)
    codes = [program.reading.steps[step].code for step in program.reading.needed_for(position)]
    if undefined_names(codes).keys() & set(reads(codes[-1])) and not any("import *" in code for code in codes):
        return True
    results = [column.results[row] for column in sheet.table.columns.values() if row in column.results]
    reached = [result for result in results if result.did.text != sheet.table.result(row).did.text]
    return any(result.did.lacks or result.did.fails_on_purpose for result in reached)


def _right_results(
    sheet: Sheet, conclusion: Conclusion, failures: tuple[int, ...], rows: list[int]
) -> Iterator[tuple[int, Result | Said | None]]:
    table = sheet.table
    fix = [conclusion.fix.new] if conclusion.fix else []
    waiting = {row for row in table.waiting if not _lacks_more(sheet, row)}
    for row in rows:
        start = table.columns[table.start].results.get(row)
        is_expected = bool(table.rows[row].wished)
        # Another statement may come to give an expected value by chance, so there only the fix counts.
        seen = _expected_result_seen(sheet, row, [*fix, *table.columns] if is_expected or row in failures else fix)
        if seen and (is_expected or not (start and start.is_wished)):
            yield row, seen
        elif is_expected:
            yield row, _own_expectation(sheet, row)
        elif row in failures and row in conclusion.right_on:
            yield row, table.result(row, conclusion.right_on[row])
        elif row not in failures and (row in waiting or _is_check(sheet, row)):
            yield row, None


def _unmet_loose_expectations(sheet: Sheet, right: Mapping[int, Result | Said | None]) -> tuple[Said, ...]:
    """Return the lines that the report expects of no particular statement, and that no row is held to yet."""
    wishes = sheet.case.testimony.wished_lines[: sheet.table.topic.loose_wishes]
    held = {wish for result in right.values() if isinstance(result, Result) for wish in result.meets}
    met_at_start = {wish for result in sheet.table.tried.values() for wish in result.meets}
    unmet = [number for number in range(len(wishes)) if number not in held | met_at_start]
    # What a workaround gives from the start is expected of some other statement too.
    return tuple(wishes[number] for number in unmet) if unmet or held else tuple(wishes)


def _showing_rows(sheet: Sheet, rows: list[int], failures: tuple[int, ...]) -> list[int]:
    """Return the rows that show a result, and so may come to give a loose expected one."""

    def shows(row: int) -> bool:
        start = sheet.table.columns[sheet.table.start].results.get(row)
        if not isinstance(statement_of(sheet.table.rows[row].code), ast.Expr) or not start or start.is_wished:
            return False
        if start.did.fails:
            # It may lack only the name that the failing statement would have set.
            return row in failures or (start.did.lacks == "a name" and row > min(failures))
        return row in failures or start.did.text != "None"

    return list(filter(shows, rows))


def _left_out(sheet: Sheet, conclusion: Conclusion, held: set[str]) -> Iterator[str]:
    """Yield the failures and expected results that are in no statement of the recipe's program."""
    table = sheet.table
    for error in table.errors_not_shown:
        yield f"the error `{one_line(error, 200)}`, which no run showed"
    # A report often shows one failure twice, as in the reporter's script and a maintainer's shorter one.
    watched = {table.result(row).did.text for row in conclusion.failures if table.rows[row].code in held}
    for number, row in enumerate(table.rows):
        if row.code in held:
            continue
        is_another_failure = number in conclusion.failures and table.result(number).did.text not in watched
        if is_another_failure or (row.wished and row.author == "reporter"):
            yield f"`{one_line(row.code, 200)}`"


def checks_of(sheet: Sheet, conclusion: Conclusion) -> Checks:
    """Gather the reported failures and expected results of a conclusion that has failures."""
    table = sheet.table
    failures = _in_one_program(sheet, conclusion.failures)
    program, _ = sheet.step_of(failures[0])
    is_session = program.reading.kind == "session"
    rows = [row for row in range(len(table.rows)) if sheet.are_together(row, failures[0])]
    rows = [row for row in rows if table.rows[row].author != "helper"] if is_session else list(failures)
    right = dict(_right_results(sheet, conclusion, failures, rows))
    loose = _unmet_loose_expectations(sheet, right)
    showing = _showing_rows(sheet, rows, failures) if loose and is_session else []
    whole = next((wish for wish in sheet.case.testimony.wishes if wish.line_by_line() == list(loose)), None)
    if whole and showing == list(failures[:1]) and not table.rows[failures[0]].wished:
        right[failures[0]] = whole
        loose = ()
    elif loose:
        right = dict.fromkeys(row for row in showing if row not in failures) | right
    unchecked = list(_left_out(sheet, conclusion, {table.rows[row].code for row in (*failures, *right)}))
    if any(isinstance(said, Said) and not said.text for said in (*loose, *right.values())):
        unchecked.append("the error that the report expects, and does not name")
    return Checks(program, failures, right, loose, tuple(dict.fromkeys(unchecked)))

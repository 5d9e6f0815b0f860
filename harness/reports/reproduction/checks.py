"""All that a recipe must hold of a report, so that a clean run means that the whole report is fixed. Pure."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from harness.base.text import one_line
from harness.recipes.syntax.names import reads, statement_of, undefined_names
from harness.reports.parsing.reported_output import ReportedOutput

from .conclusion import Conclusion
from .probe_runner import Program
from .table import Result, Revision
from .table_builder import TableBuilder


@dataclass(frozen=True)
class Checks:
    """The statements of one program that a recipe judges, by their rows."""

    program: Program
    failures: tuple[int, ...]
    """Each has a symptom. The first is the most telling."""
    right: Mapping[int, Result | ReportedOutput | None] = field(default_factory=dict)
    """What a row must give: what a release was seen to give, what the report expects, or just no error."""
    loose: tuple[ReportedOutput, ...] = ()
    """Expected results that any statement may give."""
    unchecked: tuple[str, ...] = ()
    """What the report also shows or expects, and this program cannot check."""

    @property
    def rows(self) -> list[int]:
        return sorted({*self.failures, *self.right})


def _in_one_program(builder: TableBuilder, failures: tuple[int, ...]) -> tuple[int, ...]:
    """Return the failures of the program that has the most telling one, and the most of the others."""
    rows = builder.table.rows
    telling = [row for row in failures if rows[row].code == rows[failures[0]].code]
    choices = (
        (row, *(other for other in failures if other != row and builder.are_together(row, other))) for row in telling
    )
    return max(choices, key=len)


def _expected_result_seen(builder: TableBuilder, row: int, revisions: Iterable[Revision]) -> Result | None:
    """Return an outcome of the row that the report expects, if one of these revisions gave one."""
    results = (builder.table.columns[revision].results.get(row) for revision in revisions)
    return next((result for result in results if result and result.is_wished), None)


def _own_expectation(builder: TableBuilder, row: int) -> ReportedOutput | None:
    return next((said for said in builder.context.matcher.said_of(builder.step(row)) if said.label == "wished"), None)


def _is_check(builder: TableBuilder, row: int) -> bool:
    """Say whether a row is an assertion or a test of the program's own."""
    results = [column.results[row] for column in builder.table.columns.values() if row in column.results]
    if any(result.did.fails_on_purpose for result in results):
        return False
    is_assert = isinstance(statement_of(builder.table.rows[row].code), ast.Assert)
    return is_assert or any(result.did.raised_by == "check" for result in results)


def _lacks_more(builder: TableBuilder, row: int) -> bool:
    """Say whether a row that waits for a failing statement's result could not run even with it."""
    program, position = builder.step_of(row)
    codes = [program.interpretation.steps[step].code for step in program.interpretation.needed_for(position)]
    if undefined_names(codes).keys() & set(reads(codes[-1])) and not any("import *" in code for code in codes):
        return True
    results = [column.results[row] for column in builder.table.columns.values() if row in column.results]
    reached = [result for result in results if result.did.text != builder.table.result(row).did.text]
    return any(result.did.lacks or result.did.fails_on_purpose for result in reached)


def _right_results(
    builder: TableBuilder, conclusion: Conclusion, failures: tuple[int, ...], rows: list[int]
) -> Iterator[tuple[int, Result | ReportedOutput | None]]:
    table = builder.table
    fix = [conclusion.fix.new] if conclusion.fix else []
    waiting = {row for row in table.waiting if not _lacks_more(builder, row)}
    for row in rows:
        start = table.columns[table.start].results.get(row)
        is_expected = bool(table.rows[row].wished)
        # Another statement may come to give an expected value by chance, so there only the fix counts.
        seen = _expected_result_seen(builder, row, [*fix, *table.columns] if is_expected or row in failures else fix)
        if seen and (is_expected or not (start and start.is_wished)):
            yield row, seen
        elif is_expected:
            yield row, _own_expectation(builder, row)
        elif row in failures and row in conclusion.right_on:
            yield row, table.result(row, conclusion.right_on[row])
        elif row not in failures and (row in waiting or _is_check(builder, row)):
            yield row, None


def _unmet_loose_expectations(
    builder: TableBuilder, right: Mapping[int, Result | ReportedOutput | None]
) -> tuple[ReportedOutput, ...]:
    """Return the lines that the report expects of no particular statement, and that no row is held to yet."""
    wishes = builder.context.matcher.wished_lines[: builder.table.topic.loose_wishes]
    held = {wish for result in right.values() if isinstance(result, Result) for wish in result.meets}
    met_at_start = {wish for result in builder.table.tried.values() for wish in result.meets}
    unmet = [number for number in range(len(wishes)) if number not in held | met_at_start]
    # What a workaround gives from the start is expected of some other statement too.
    return tuple(wishes[number] for number in unmet) if unmet or held else tuple(wishes)


def _showing_rows(builder: TableBuilder, rows: list[int], failures: tuple[int, ...]) -> list[int]:
    """Return the rows that show a result, and so may come to give a loose expected one."""

    def shows(row: int) -> bool:
        start = builder.table.columns[builder.table.start].results.get(row)
        if not isinstance(statement_of(builder.table.rows[row].code), ast.Expr) or not start or start.is_wished:
            return False
        if start.did.fails:
            # It may lack only the name that the failing statement would have set.
            return row in failures or (start.did.lacks == "a name" and row > min(failures))
        return row in failures or start.did.text != "None"

    return list(filter(shows, rows))


def _left_out(builder: TableBuilder, conclusion: Conclusion, held: set[str]) -> Iterator[str]:
    """Yield the failures and expected results that are in no statement of the recipe's program."""
    table = builder.table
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


def checks_of(builder: TableBuilder, conclusion: Conclusion) -> Checks:
    """Gather the reported failures and expected results of a conclusion that has failures."""
    table = builder.table
    failures = _in_one_program(builder, conclusion.failures)
    program, _ = builder.step_of(failures[0])
    is_session = program.interpretation.kind == "session"
    rows = [row for row in range(len(table.rows)) if builder.are_together(row, failures[0])]
    rows = [row for row in rows if table.rows[row].author != "helper"] if is_session else list(failures)
    right = dict(_right_results(builder, conclusion, failures, rows))
    loose = _unmet_loose_expectations(builder, right)
    showing = _showing_rows(builder, rows, failures) if loose and is_session else []
    whole = next((wish for wish in builder.context.matcher.wishes if wish.line_by_line() == list(loose)), None)
    if whole and showing == list(failures[:1]) and not table.rows[failures[0]].wished:
        right[failures[0]] = whole
        loose = ()
    elif loose:
        right = dict.fromkeys(row for row in showing if row not in failures) | right
    unchecked = list(_left_out(builder, conclusion, {table.rows[row].code for row in (*failures, *right)}))
    if any(isinstance(said, ReportedOutput) and not said.text for said in (*loose, *right.values())):
        unchecked.append("the error that the report expects, and does not name")
    return Checks(program, failures, right, loose, tuple(dict.fromkeys(unchecked)))

"""Gather all that a recipe must check, so that a clean run means that the whole report is fixed. Runs nothing."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from harness.base.text import one_line
from harness.recipes.syntax.names import names_read_by, statement_of, undefined_names
from harness.reports.parsing.reported_output import ReportedOutput

from .conclusion import Conclusion
from .probe_runner import Program
from .rows import expected_result_of
from .table import Result, Revision, Table
from .table_builder import TableBuilder

# What a row must give: what some release was seen to give, what the report expects, or (None) just no error.
Requirement = Result | ReportedOutput | None


@dataclass(frozen=True)
class Checks:
    """The statements of one program that a recipe judges, by their rows."""

    program: Program
    failures: tuple[int, ...]
    """The rows that get a symptom each, the most significant first."""
    required: Mapping[int, Requirement] = field(default_factory=dict)
    loose: tuple[ReportedOutput, ...] = ()
    """Expected results that any statement may give."""
    unchecked: tuple[str, ...] = ()
    """What the report also shows or expects, and this program cannot check."""

    @property
    def rows(self) -> list[int]:
        return sorted({*self.failures, *self.required})


def checks_of(builder: TableBuilder, conclusion: Conclusion) -> Checks:
    """Gather the reported failures and the expected results of a conclusion that has failures."""
    table = builder.table
    failures = _failures_in_one_program(builder, conclusion.failures)
    main_row = failures[0]
    program = builder.program_of(main_row)
    is_session = program.interpretation.kind == "session"
    if is_session:
        program_rows = [row for row in range(len(table.rows)) if builder.in_same_program(row, main_row)]
        rows = [row for row in program_rows if table.rows[row].author != "helper"]
    else:
        rows = list(failures)

    required = _requirements(builder, conclusion, rows, failures=failures)
    loose = _unmet_loose_expectations(builder, required)
    showing_rows = []
    if loose and is_session:
        showing_rows = [row for row in rows if _may_show_a_result(table, row, failures)]
    whole_output = _expected_output_with_lines(builder, loose)
    if whole_output and showing_rows == [main_row] and not table.rows[main_row].expected:
        # Only the failing statement shows a result, so the whole expected output must come from it.
        required[main_row] = whole_output
        loose = ()
    elif loose:
        required = dict.fromkeys(row for row in showing_rows if row not in failures) | required

    checked_codes = {table.rows[row].code for row in (*failures, *required)}
    unchecked = _left_unchecked(table, conclusion, checked_codes)
    if any(isinstance(expected, ReportedOutput) and not expected.text for expected in (*loose, *required.values())):
        unchecked.append("the error that the report expects, and does not name")
    return Checks(program, failures, required, loose, tuple(dict.fromkeys(unchecked)))


def _failures_in_one_program(builder: TableBuilder, failures: tuple[int, ...]) -> tuple[int, ...]:
    """Return the failures of one program: among those that have the most significant one, the program with the most."""
    rows = builder.table.rows
    choices = []
    for row in failures:
        if rows[row].code == rows[failures[0]].code:
            others = [other for other in failures if other != row and builder.in_same_program(row, other)]
            choices.append((row, *others))
    return max(choices, key=len)


def _requirements(
    builder: TableBuilder, conclusion: Conclusion, rows: Sequence[int], *, failures: Sequence[int]
) -> dict[int, Requirement]:
    """Return what each of these rows must give. A row of which nothing is required is left out."""
    table = builder.table
    fixed_revisions = [conclusion.fix.new] if conclusion.fix else []
    blocked = {row for row in table.blocked_rows if not _has_another_obstacle(builder, row)}
    required: dict[int, Requirement] = {}
    for row in rows:
        has_expectation = bool(table.rows[row].expected)
        if has_expectation or row in failures:
            seen = _first_expected_result(table, row, [*fixed_revisions, *table.columns])
        else:
            # Another statement may come to give an expected value by accident, so only the fix counts for it.
            seen = _first_expected_result(table, row, fixed_revisions)
        start = table.start_results.get(row)
        was_always_right = start and start.is_expected

        if has_expectation:
            required[row] = seen or expected_result_of(builder.context, builder.step_of(row))
        elif seen and not was_always_right:
            required[row] = seen
        elif row in failures:
            if row in conclusion.right_on:
                required[row] = table.result(row, conclusion.right_on[row])
        elif row in blocked or _is_check(table, row):
            required[row] = None
    return required


def _first_expected_result(table: Table, row: int, revisions: Iterable[Revision]) -> Result | None:
    """Return a result of the row that the report expects, if one of these revisions gave one."""
    for revision in revisions:
        result = table.columns[revision].results.get(row)
        if result and result.is_expected:
            return result
    return None


def _is_check(table: Table, row: int) -> bool:
    """Say whether a row is an assertion or a test of the program's own."""
    outcomes = [result.outcome for result in table.results_of(row).values()]
    if any(outcome.fails_on_purpose for outcome in outcomes):
        return False
    is_assert = isinstance(statement_of(table.rows[row].code), ast.Assert)
    return is_assert or any(outcome.raised_by == "check" for outcome in outcomes)


def _has_another_obstacle(builder: TableBuilder, row: int) -> bool:
    """Say whether a row that needs a failing statement's result could not run even with that result."""
    interpretation = builder.program_of(row).interpretation
    codes = [interpretation.steps[position].code for position in interpretation.needed_for(builder.position_of(row))]
    uses_undefined_name = undefined_names(codes).keys() & set(names_read_by(codes[-1]))
    if uses_undefined_name and not any("import *" in code for code in codes):
        return True
    while_blocked = builder.table.result(row).outcome.text
    outcomes = [result.outcome for result in builder.table.results_of(row).values()]
    once_unblocked = [outcome for outcome in outcomes if outcome.text != while_blocked]
    return any(outcome.lacks or outcome.fails_on_purpose for outcome in once_unblocked)


def _unmet_loose_expectations(builder: TableBuilder, required: Mapping[int, Requirement]) -> tuple[ReportedOutput, ...]:
    """Return the lines that the report expects of no particular statement, and that no row is required to give yet."""
    table = builder.table
    lines = builder.context.matcher.expected_lines[: table.topic.loose_expectations]
    required_results = [result for result in required.values() if isinstance(result, Result)]
    already_required = {number for result in required_results for number in result.loose_lines_met}
    met_at_start = {number for result in table.attempted.values() for number in result.loose_lines_met}
    unmet = [line for number, line in enumerate(lines) if number not in already_required | met_at_start]
    if unmet or already_required:
        return tuple(unmet)
    # What a workaround gives from the start is expected of some other statement too.
    return tuple(lines)


def _expected_output_with_lines(builder: TableBuilder, lines: Sequence[ReportedOutput]) -> ReportedOutput | None:
    """Return the expected output that consists of exactly these lines, if the report has one."""
    for expected in builder.context.matcher.expectations:
        if expected.line_by_line() == list(lines):
            return expected
    return None


def _may_show_a_result(table: Table, row: int, failures: Sequence[int]) -> bool:
    """Say whether a row shows a result, now or after a fix, and so may come to give a loose expected one."""
    start = table.start_results.get(row)
    is_expression = isinstance(statement_of(table.rows[row].code), ast.Expr)
    if not is_expression or not start or start.is_expected:
        return False
    if row in failures:
        return True
    if start.outcome.fails:
        # It may lack only the name that the failing statement would have set.
        return start.outcome.lacks == "a name" and row > min(failures)
    return start.outcome.text != "None"


def _left_unchecked(table: Table, conclusion: Conclusion, checked_codes: set[str]) -> list[str]:
    """Describe the failures and expected results that are in no statement of the recipe's program."""
    unchecked = [f"the error `{one_line(error, 200)}`, which no run showed" for error in table.errors_not_shown]
    # A report often shows one failure twice, as in the reporter's script and a maintainer's shorter one.
    checked_failures = {
        table.result(row).outcome.text for row in conclusion.failures if table.rows[row].code in checked_codes
    }
    for number, row in enumerate(table.rows):
        if row.code in checked_codes:
            continue
        is_another_failure = number in conclusion.failures and table.result(number).outcome.text not in checked_failures
        if is_another_failure or (row.expected and row.author == "reporter"):
            unchecked.append(f"`{one_line(row.code, 200)}`")
    return unchecked

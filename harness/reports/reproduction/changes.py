"""Write up a change that is not known to be a fix: both outcomes, a short program, and a recipe for when it is."""

from dataclasses import replace

from packaging.version import Version

from harness.base.model.record import Change, Side
from harness.reports.parsing.draft import Draft, WantedReleases
from harness.reports.parsing.outcomes import StatementOutcome

from .checks import Checks
from .columns import RowBoundary
from .drafting import confirmed_draft
from .excerpts import excerpts_for
from .probe_runner import Program
from .symptom import distinctive_lines
from .table import Revision
from .table_builder import TableBuilder

_MOST_CHANGES = 3
# Of an output with more lines, only those that differ are quoted.
_MOST_LINES_QUOTED_WHOLE = 6
_MOST_LINES_QUOTED = 20
_MOST_CHARACTERS_QUOTED = 2000
_NEEDS_A_RULING = "whether the new outcome is the right one, which only a ruling says"


def quote_changes(builder: TableBuilder, change: RowBoundary) -> tuple[Change, ...]:
    """Return each statement that changes, with its outcome on both sides. The same code is quoted once."""
    first_row_by_code: dict[str, int] = {}
    for row in change.rows:
        first_row_by_code.setdefault(builder.table.rows[row].code, row)
    changes = []
    for row in list(first_row_by_code.values())[:_MOST_CHANGES]:
        old = _side(builder, row, revision=change.old, other=change.new)
        new = _side(builder, row, revision=change.new, other=change.old)
        changes.append(Change(statement=_statement_text(builder, row), old=old, new=new, exact=change.is_exact))
    return tuple(changes)


def shortest_program_showing(builder: TableBuilder, change: RowBoundary) -> Program:
    """Return the shortest program whose last step does on both sides what it does in the whole."""
    row = change.rows[0]
    whole = builder.program_of(row)
    *shorter, longest = [whole.with_steps(excerpt.positions) for excerpt in excerpts_for(builder, [row])]

    def does_the_same(program: Program, revision: Revision) -> bool:
        last_position = len(program.interpretation.steps) - 1
        outcome = builder.probe_runner.observe(program, revision).stable_outcome(last_position)
        return bool(outcome and outcome.lines == builder.table.result(row, revision).outcome.lines)

    for program in shorter:
        if does_the_same(program, change.old) and does_the_same(program, change.new):
            return program
    return longest


def failing_statements(builder: TableBuilder, program: Program, change: RowBoundary) -> tuple[int, ...]:
    """Return the numbers of the program's statements that raise an error on either side of a change."""
    numbers: set[int] = set()
    for revision in (change.old, change.new):
        for run in builder.probe_runner.observe(program, revision).runs:
            for rank in run.ranks:
                numbers.update(statement.number for statement in rank.statements if statement.error)
    return tuple(sorted(numbers))


def draft_if_accepted(builder: TableBuilder, change: RowBoundary) -> Draft | None:
    """Return the recipe that watches a change once a maintainer accepts it. The old outcome is its symptom.

    The recipe does not say that the new outcome is right. So without the ruling it claims a change, and no fix.
    """
    if not isinstance(change.old, Version) or not isinstance(change.new, Version):
        return None
    row = change.rows[0]
    checks = Checks(builder.program_of(row), failures=(row,), unchecked=(_NEEDS_A_RULING,))
    draft = confirmed_draft(builder, checks, changed_on=change.new)
    if not draft or draft.user_files:
        return None
    subject_with_extras = next(iter(draft.matrix))
    releases = WantedReleases((str(change.old), str(change.new), "latest"))
    return replace(draft, matrix={**draft.matrix, subject_with_extras: releases})


def _statement_text(builder: TableBuilder, row: int) -> str:
    if builder.context.script:
        return "The script"
    interpretation = builder.program_of(row).interpretation
    if interpretation.is_shell:
        return "\n".join(step.code for step in interpretation.steps)
    return builder.table.rows[row].code


def _side(builder: TableBuilder, row: int, *, revision: Revision, other: Revision) -> Side:
    """Quote what a row does on one side of a change. `other` is the other side."""
    lines = _lines_to_quote(builder.table.result(row, revision).outcome, builder.table.result(row, other).outcome)
    text = "\n".join(lines[:_MOST_LINES_QUOTED])[:_MOST_CHARACTERS_QUOTED]
    program = builder.program_of(row)
    entry = builder.probe_runner.observe(program, revision).entry
    pins = builder.probe_runner.lock(program, entry).versions
    return Side(version=entry.version, python=entry.python, pins=pins, outcome=text)


def _lines_to_quote(outcome: StatementOutcome, other: StatementOutcome) -> list[str]:
    lines = outcome.describe().splitlines()
    is_long_output = len(lines) > _MOST_LINES_QUOTED_WHOLE and outcome.kind == other.kind == "value"
    if not is_long_output or set(outcome.lines) == set(other.lines):
        return lines
    if set(outcome.lines) - set(other.lines):
        return distinctive_lines(outcome, other)
    return ["(none of those lines)"]

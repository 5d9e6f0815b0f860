"""Judge a session statement by statement: where a symptom is looked for, and which results are expected.

A session is a probe that is run as at Python's prompt. A recipe names a statement by its first line.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from harness.base.model.observation import Rank, Statement
from harness.base.text import one_line
from harness.recipes.symptom import Expected, ProperError, Symptom

from . import run_summary
from .matching import as_criteria, first_meeting
from .output_matching import has_lines, has_values, output_in_one_line


def _as_if_last(rank: Rank, statement: Statement) -> Rank:
    """Return the rank as it would be if the session had ended with that statement."""
    if statement is rank.statements[-1]:
        return rank
    shortened = replace(
        rank, outcome="returned", statements=(statement,), exceptions=(), strays=(), traceback=statement.traceback
    )
    if statement.error:
        return replace(shortened, outcome="raised", exceptions=(statement.error, *statement.causes))
    return shortened


def at_statement(rank: Rank, code: str | None) -> Rank:
    """Return the rank as it was after the statement that begins with that line.

    If it has no such statement, as in a workaround's own probe, return the rank as it ended.
    """
    for statement in reversed(rank.statements):
        if statement.code == code:
            return _as_if_last(rank, statement)
    return rank


def describe_result(rank: Rank) -> str:
    """Say what a rank's last statement gave."""
    if rank.outcome == "returned":
        return output_in_one_line(rank.printed)
    return run_summary.describe_ending(rank)


def describe_results(rank: Rank, codes: Sequence[str]) -> str:
    """Say what each of these statements gave."""
    return "; ".join(f"{one_line(code, 80)} gives {describe_result(at_statement(rank, code))}" for code in codes)


def error_criteria(error: Expected | ProperError) -> set[str]:
    """Return the criteria of an error that the recipe calls the right behaviour."""
    return as_criteria({"class": error.raises, "message": error.message})


def ends_with_error(rank: Rank, error: Expected | ProperError) -> bool:
    """Say whether this is the error that ended the rank. Its causes do not count."""
    return first_meeting(error_criteria(error), rank.exceptions[:1]) is not None


def _last_statement_gives(expected: Expected, rank: Rank) -> bool:
    if expected.raises:
        return ends_with_error(rank, expected)
    if rank.outcome == "raised":
        return False
    if not expected.prints:
        return True
    return has_lines(rank.printed, wanted=expected.prints) or has_values(rank.printed, wanted=expected.prints)


def is_met(expected: Expected, rank: Rank) -> bool:
    """Say whether the rank gives an expected result. If that names no statement, any statement may give it."""
    if expected.statement or not rank.statements:
        return _last_statement_gives(expected, at_statement(rank, expected.statement))
    return any(_last_statement_gives(expected, _as_if_last(rank, statement)) for statement in rank.statements)


def ends_with_expected_error(rank: Rank, expectations: Sequence[Expected]) -> bool:
    """Say whether the rank ends with an error that is expected of its last statement, or of any statement."""
    last_code = rank.statements[-1].code if rank.statements else None
    applicable = [expected for expected in expectations if expected.raises and expected.statement in (None, last_code)]
    return any(ends_with_error(rank, expected) for expected in applicable)


def first_failed_setup(
    rank: Rank, symptoms: Sequence[Symptom], expectations: Sequence[Expected], may_fail: Collection[str]
) -> Statement | None:
    """Return the first statement that failed, among those that only prepare for others."""
    allowed_errors = {name.rpartition(".")[2] for name in may_fail}
    judged = {symptom.statement for symptom in symptoms} | {expected.statement for expected in expectations}
    for statement in rank.statements[:-1]:
        if not statement.error or statement.error.name in allowed_errors or statement.code in judged:
            continue
        if not ends_with_expected_error(_as_if_last(rank, statement), expectations):
            return statement
    return None

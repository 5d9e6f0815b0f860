"""Judge a session statement by statement: where a symptom is looked for, and what is expected. Pure."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from harness.base.model.observation import Rank, Statement
from harness.base.text import one_line
from harness.recipes.symptom import Expected, Symptom

from . import output_matching, run_summary
from .matching import as_clues, first_with


def _as_if_last(rank: Rank, statement: Statement) -> Rank:
    """Return the rank as it would be if the session had ended with that statement."""
    if statement is rank.statements[-1]:
        return rank
    errors = (statement.error, *statement.causes) if statement.error else ()
    return replace(
        rank,
        outcome="raised" if errors else "returned",
        statements=(statement,),
        exceptions=errors,
        strays=(),
        traceback=statement.traceback,
    )


def at_statement(rank: Rank, code: str | None) -> Rank:
    """Return the rank as of the statement that begins with that line.

    Without such a statement, as in a workaround's own probe, that is the last one.
    """
    named = [statement for statement in rank.statements if statement.code == code]
    return _as_if_last(rank, named[-1]) if named else rank


def result_of(rank: Rank) -> str:
    """Say what a rank's last statement gave."""
    return output_matching.in_a_line(rank.printed) if rank.outcome == "returned" else run_summary.ending(rank)


def results_in_words(rank: Rank, codes: Sequence[str]) -> str:
    return "; ".join(f"{one_line(code, 80)} gives {result_of(at_statement(rank, code))}" for code in codes)


def clues(expected: Expected) -> set[str]:
    return as_clues({"class": expected.raises, "message": expected.message})


def _meets(expected: Expected, rank: Rank) -> bool:
    if expected.raises:
        return first_with(clues(expected), rank.exceptions[:1]) is not None
    if rank.outcome == "raised":
        return False
    text = expected.prints or ""
    return not text or output_matching.has_lines(rank.printed, text) or output_matching.has_values(rank.printed, text)


def _places(expected: Expected, rank: Rank) -> Iterator[Rank]:
    """Yield the rank as of each statement that may give an expected result."""
    if expected.statement or not rank.statements:
        yield at_statement(rank, expected.statement)
    else:
        yield from (_as_if_last(rank, statement) for statement in rank.statements)


def is_met(expected: Expected, rank: Rank) -> bool:
    return any(_meets(expected, place) for place in _places(expected, rank))


def is_expected_error(rank: Rank, expectations: Sequence[Expected]) -> bool:
    """Say whether the rank ends with an error that is expected of its last statement, or of any."""
    code = rank.statements[-1].code if rank.statements else None
    applicable = (expected for expected in expectations if expected.raises and expected.statement in (None, code))
    return any(_meets(expected, rank) for expected in applicable)


def failed_preparation(
    rank: Rank, symptoms: Sequence[Symptom], expectations: Sequence[Expected], may_fail: Collection[str]
) -> Statement | None:
    """Return the first statement that only prepares for others, and that failed."""
    excused = {name.rpartition(".")[2] for name in may_fail}
    judged = {symptom.statement for symptom in symptoms} | {expected.statement for expected in expectations}
    for statement in rank.statements[:-1]:
        if not statement.error or statement.error.name in excused or statement.code in judged:
            continue
        if not is_expected_error(_as_if_last(rank, statement), expectations):
            return statement
    return None

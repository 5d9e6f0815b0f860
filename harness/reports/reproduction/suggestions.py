"""Suggest a `repro try` command that names the symptom. One is offered only if runs of several releases support it."""

from dataclasses import replace

from harness.base.model.state import State
from harness.judge.message_matching import stable_part
from harness.reports.parsing.outcomes import StatementOutcome
from harness.reports.parsing.output_matcher import ACCIDENTAL_ERRORS, OutputMatcher

from . import gate
from .columns import RowBoundary
from .conclusion import Conclusion
from .symptom import distinctive_lines
from .table_builder import TableBuilder

# What still fits into one flag of a command line.
_MOST_LINES = 3
_MOST_CHARACTERS = 300


def command_calling_change_the_fix(builder: TableBuilder, change: RowBoundary) -> str | None:
    """Return the command that calls the change the fix, unless the report expects something else."""
    table = builder.table
    if table.topic.loose_expectations or any(row.expected for row in table.rows if row.author != "helper"):
        return None
    if any(row.may_be_right for row in table.rows):
        return None
    old = table.result(change.rows[0], change.old).outcome
    new = table.result(change.rows[0], change.new).outcome
    # One error in place of another is mostly the same bug, or a new one.
    if old.error and new.error and new.error.name in (old.error.name, *ACCIDENTAL_ERRORS):
        return None
    symptom = _symptom_flags(old, new)
    fix = _fix_given_symptom(builder, symptom)
    if fix and fix.new == change.new:
        return _command(builder, symptom)
    return None


def command_calling_outcome_the_bug(builder: TableBuilder, outcome: StatementOutcome) -> str | None:
    """Return the command that calls an outcome the bug, if a later release was seen to fix that.

    An outcome that every release gives may well be the right one.
    """
    symptom = _symptom_flags(outcome, None)
    if _fix_given_symptom(builder, symptom):
        return _command(builder, symptom)
    return None


def command_trusting_the_check(builder: TableBuilder, outcome: StatementOutcome) -> str | None:
    """Return the command that calls a supplied probe's failing check the bug, if it fails on several releases."""
    failing_releases = 0
    for column in builder.table.columns.values():
        if any(result.outcome.raised_by == "check" for result in column.results.values()):
            failing_releases += 1
    if outcome.error and failing_releases > 1:
        return _command(builder, {"raises": outcome.error.name})
    return None


def _command(builder: TableBuilder, symptom: dict[str, str]) -> str:
    flags = replace(builder.context.flags, symptom=symptom)
    return flags.command(builder.context.parsed.report.address)


def _symptom_flags(wrong: StatementOutcome, right: StatementOutcome | None) -> dict[str, str]:
    """Return the flags that name one outcome as the bug, and another as the right one."""
    if wrong.error:
        symptom = {"raises": wrong.error.name, "message": stable_part(wrong.error.message)}
    else:
        symptom = {"prints": _short_output(wrong, right)}
    if right and right.error:
        symptom["instead_of"] = right.error.name
    elif right and not wrong.error:
        symptom["instead_of"] = _short_output(right, wrong)
    return {key: text for key, text in symptom.items() if text}


def _short_output(outcome: StatementOutcome, other: StatementOutcome | None) -> str:
    """Return as much of an output as fits on a command line, and tells it from the other."""
    lines = outcome.text.strip("\n").splitlines()
    if len(lines) <= _MOST_LINES:
        return "\n".join(lines)
    return max(distinctive_lines(outcome, other), key=len, default="")


def _fits_on_command_line(text: str) -> bool:
    return len(text) <= _MOST_CHARACTERS and text.replace("\n", "").isprintable()


def _fix_given_symptom(builder: TableBuilder, symptom: dict[str, str]) -> RowBoundary | None:
    """Return the fix that the gate would claim from the runs so far, if the user named this symptom.

    None also if no flag can name the symptom.
    """
    if "raises" not in symptom and "prints" not in symptom:
        return None
    if not all(_fits_on_command_line(text) for text in symptom.values()):
        return None
    context = replace(
        builder.context,
        flags=replace(builder.context.flags, symptom=symptom),
        matcher=OutputMatcher(builder.context.parsed, symptom),
        script=None,
    )
    trial = TableBuilder.run_start(context, builder.probe_runner, builder.active_programs, builder.table.start)
    for revision, column in builder.table.columns.items():
        trial.fill(revision, column.runs or 1)
    conclusion = gate.read(trial.table)
    if isinstance(conclusion, Conclusion) and conclusion.state is State.FIXED:
        return conclusion.fix
    return None

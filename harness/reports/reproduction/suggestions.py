"""The commands that name a symptom. One is offered only where the runs of several releases support it."""

from collections.abc import Iterator
from dataclasses import replace

from harness.base.model.state import State
from harness.judge.message_matching import stable_part
from harness.reports.parsing.outcomes import StatementOutcome
from harness.reports.parsing.output_matcher import CRASHES, OutputMatcher

from . import gate
from .columns import NextRun, RowBoundary
from .conclusion import Conclusion
from .symptom import own_lines
from .table_builder import TableBuilder

_MOST_LINES, _LONGEST = 3, 300


def _printed(did: StatementOutcome, other: StatementOutcome | None) -> str:
    """Return as much of an output as fits on a command line, and tells it from the other."""
    lines = did.text.strip("\n").splitlines()
    return "\n".join(lines) if len(lines) <= _MOST_LINES else max(own_lines(did, other), key=len, default="")


def _symptom(old: StatementOutcome, new: StatementOutcome | None) -> dict[str, str]:
    wrong = (
        {"raises": old.error.name, "message": stable_part(old.error.message)}
        if old.error
        else {"prints": _printed(old, new)}
    )
    right = new and (new.error.name if new.error else "" if old.error else _printed(new, old))
    return {key: text for key, text in (*wrong.items(), ("instead_of", right)) if text}


def _concluded_with(builder: TableBuilder, symptom: dict[str, str]) -> Conclusion | NextRun | None:
    """Return what the gate says of the runs so far, given this symptom. None if no flag can name it."""
    if not symptom.keys() & {"raises", "prints"} or any(
        len(text) > _LONGEST or not text.replace("\n", "").isprintable() for text in symptom.values()
    ):
        return None
    flags = replace(builder.context.flags, symptom=symptom)
    context = replace(builder.context, flags=flags, matcher=OutputMatcher(builder.context.parsed, symptom), script=None)
    other = TableBuilder(context, builder.probe_runner, builder.live, builder.table.start)
    for revision, column in builder.table.columns.items():
        other.fill(revision, column.runs or 1)
    return gate.read(other.table)


def _command(builder: TableBuilder, symptom: dict[str, str]) -> str:
    return replace(builder.context.flags, symptom=symptom).command(builder.context.parsed.report.address)


def after_a_change(builder: TableBuilder, change: RowBoundary) -> Iterator[str]:
    """Yield the command that calls the change the fix, unless the report wishes for something else."""
    if builder.table.topic.loose_wishes or any(row.wished for row in builder.table.rows if row.author != "helper"):
        return
    if any(row.may_be_right for row in builder.table.rows):
        return
    old, new = (builder.table.result(change.rows[0], revision).did for revision in (change.old, change.new))
    # One error for another is mostly the same bug, or a new one.
    if old.error and new.error and (new.error.name == old.error.name or new.error.name in CRASHES):
        return
    conclusion = _concluded_with(builder, symptom := _symptom(old, new))
    if (
        isinstance(conclusion, Conclusion)
        and conclusion.state is State.FIXED
        and conclusion.fix
        and conclusion.fix.new == change.new
    ):
        yield f"If the new outcome is the right one: {_command(builder, symptom)}"


def naming_the_bug(builder: TableBuilder, did: StatementOutcome) -> str | None:
    """Return the command that calls an outcome the bug, if a later release was seen to fix that.

    An outcome that every release gives may well be the right one.
    """
    symptom = _symptom(did, None)
    conclusion = _concluded_with(builder, symptom)
    is_fixed = isinstance(conclusion, Conclusion) and conclusion.state is State.FIXED
    return _command(builder, symptom) if is_fixed else None


def trusting_the_check(builder: TableBuilder, did: StatementOutcome) -> str | None:
    """Return the command that calls a supplied probe's failing check the bug, if it fails on several releases."""
    columns = builder.table.columns.values()
    failing = [
        column for column in columns if any(result.did.raised_by == "check" for result in column.results.values())
    ]
    return _command(builder, {"raises": did.error.name}) if did.error and len(failing) > 1 else None

"""The commands that name a symptom. One is offered only where the runs of several releases support it."""

from collections.abc import Iterator
from dataclasses import replace

from harness.base.model.state import State
from harness.judge.wording import stable_part
from harness.reports.reading.outcomes import Did
from harness.reports.reading.testimony import CRASHES, Testimony

from . import gate
from .columns import NextRun, RowBoundary
from .conclusion import Conclusion
from .sheet import Sheet
from .symptom import own_lines

_MOST_LINES, _LONGEST = 3, 300


def _printed(did: Did, other: Did | None) -> str:
    """Return as much of an output as fits on a command line, and tells it from the other."""
    lines = did.text.strip("\n").splitlines()
    return "\n".join(lines) if len(lines) <= _MOST_LINES else max(own_lines(did, other), key=len, default="")


def _symptom(old: Did, new: Did | None) -> dict[str, str]:
    wrong = (
        {"raises": old.error.name, "message": stable_part(old.error.message)}
        if old.error
        else {"prints": _printed(old, new)}
    )
    right = new and (new.error.name if new.error else "" if old.error else _printed(new, old))
    return {key: text for key, text in (*wrong.items(), ("instead_of", right)) if text}


def _concluded_with(sheet: Sheet, symptom: dict[str, str]) -> Conclusion | NextRun | None:
    """Return what the gate says of the runs so far, given this symptom. None if no flag can name it."""
    if not symptom.keys() & {"raises", "prints"} or any(
        len(text) > _LONGEST or not text.replace("\n", "").isprintable() for text in symptom.values()
    ):
        return None
    flags = replace(sheet.case.flags, symptom=symptom)
    case = replace(sheet.case, flags=flags, testimony=Testimony(sheet.case.parsed, symptom), script=None)
    other = Sheet(case, sheet.bench, sheet.live, sheet.table.start)
    for revision, column in sheet.table.columns.items():
        other.fill(revision, column.runs or 1)
    return gate.read(other.table)


def _command(sheet: Sheet, symptom: dict[str, str]) -> str:
    return replace(sheet.case.flags, symptom=symptom).command(sheet.case.parsed.report.address)


def after_a_change(sheet: Sheet, change: RowBoundary) -> Iterator[str]:
    """Yield the command that calls the change the fix, unless the report wishes for something else."""
    if sheet.table.topic.loose_wishes or any(row.wished for row in sheet.table.rows if row.author != "helper"):
        return
    if any(row.may_be_right for row in sheet.table.rows):
        return
    old, new = (sheet.table.result(change.rows[0], revision).did for revision in (change.old, change.new))
    # One error for another is mostly the same bug, or a new one.
    if old.error and new.error and (new.error.name == old.error.name or new.error.name in CRASHES):
        return
    conclusion = _concluded_with(sheet, symptom := _symptom(old, new))
    if (
        isinstance(conclusion, Conclusion)
        and conclusion.state is State.FIXED
        and conclusion.fix
        and conclusion.fix.new == change.new
    ):
        yield f"If the new outcome is the right one: {_command(sheet, symptom)}"


def naming_the_bug(sheet: Sheet, did: Did) -> str | None:
    """Return the command that calls an outcome the bug, if a later release was seen to fix that.

    An outcome that every release gives may well be the right one.
    """
    symptom = _symptom(did, None)
    conclusion = _concluded_with(sheet, symptom)
    is_fixed = isinstance(conclusion, Conclusion) and conclusion.state is State.FIXED
    return _command(sheet, symptom) if is_fixed else None


def trusting_the_check(sheet: Sheet, did: Did) -> str | None:
    """Return the command that calls a supplied probe's failing check the bug, if it fails on several releases."""
    columns = sheet.table.columns.values()
    failing = [
        column for column in columns if any(result.did.raised_by == "check" for result in column.results.values())
    ]
    return _command(sheet, {"raises": did.error.name}) if did.error and len(failing) > 1 else None

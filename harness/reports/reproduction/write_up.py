"""Let the gate conclude from a table, and write that up as a recipe, as a change, or as the reason for no claim."""

import logging
from dataclasses import replace
from functools import partial

from packaging.version import Version

from harness.base.model.state import State
from harness.reports.parsing.draft import Draft
from harness.results.pages.devices import describe_devices

from . import gate, no_claim, suggestions
from .blame import is_caused_by_subject
from .changes import draft_if_accepted, failing_statements, quote_changes, shortest_program_showing
from .checks import checks_of
from .columns import RowBoundary
from .conclusion import Conclusion, Reason
from .drafting import confirmed_draft, titled_draft
from .findings import ChangeFound, NothingFound, RecipeFound
from .table import Result, Revision
from .table_builder import TableBuilder

_log = logging.getLogger(__name__)


def write_up(builder: TableBuilder) -> RecipeFound | ChangeFound | NothingFound:
    """Return what the gate allows for a table. Where that cannot be written as a recipe, less is claimed."""
    conclusion = _conclude(builder)
    end = conclusion.fix if conclusion.state is State.FIXED else conclusion.change
    ends_on = end.new if end else None
    # The user says that a script's failure is the bug, so a script gets its recipe whatever later releases do.
    if conclusion.failures and (conclusion.state is not State.REPRODUCED or builder.context.script):
        hints = _boundary_releases(builder, conclusion)
        draft = _recipe_for(builder, conclusion)
        if draft:
            return _with_recipe(builder, conclusion, draft, hints, ends_on)
        conclusion = _weakened_without_recipe(builder, conclusion)

    if conclusion.state is State.CHANGED and conclusion.change:
        return _with_change(builder, conclusion.change, conclusion.reason, ends_on)
    headline = no_claim.headline(builder, conclusion)
    return NothingFound(
        context=builder.context,
        state=conclusion.state,
        reason=conclusion.reason,
        table=builder.table,
        notes=(headline,),
    )


def _conclude(builder: TableBuilder) -> Conclusion:
    """Ask the gate, and look past each change that a dependency causes.

    A fix is not checked here: the experiments of its recipe say which package caused it.
    """
    while True:
        conclusion = builder.ask(gate.read)
        _log.debug("The gate concludes: %s", conclusion)
        if conclusion.state is not State.CHANGED or not conclusion.change:
            return conclusion
        if is_caused_by_subject(builder, conclusion.change):
            return conclusion
        builder.ignore_row(conclusion.change.rows[0])


def _boundary_releases(builder: TableBuilder, conclusion: Conclusion) -> tuple[Version, ...]:
    """Look for where the bug began. Return the releases on both sides of that, of the change, and of the fix."""
    context = builder.context
    start = builder.table.start
    row = conclusion.failures[0]
    older = []
    if not context.flags.forward:
        older = builder.probe_runner.older_releases(builder.program_of(row), start, context.oldest)
    if older:
        ending = f", and no longer on {conclusion.fix.new}" if conclusion.fix else ""
        builder.probe_runner.notice(
            f"So far: it shows on {context.subject} {start}{ending}. "
            "Now looking for the first release with the bug; --forward skips this."
        )
    origin = builder.ask(partial(gate.find_origin, row=row, older=older))

    revisions = []
    for boundary in (origin, conclusion.change, conclusion.fix):
        if boundary:
            revisions += [boundary.old, boundary.new]
    return tuple(revision for revision in revisions if isinstance(revision, Version))


def _recipe_for(builder: TableBuilder, conclusion: Conclusion) -> Draft | None:
    """Return a recipe that checks the whole report. None if none can be made whose runs agree with the table."""
    checks = checks_of(builder, conclusion)
    changed_on = conclusion.change.new if conclusion.change else None
    clean_on = None
    row = checks.failures[0]
    if conclusion.state is State.FIXED and conclusion.fix:
        clean_on = conclusion.fix.new
        if changed_on == clean_on:
            changed_on = None
    elif checks.rows == [row] and not checks.loose and isinstance(checks.required.get(row), Result):
        # This row is all that the recipe checks. So where the row is right, the recipe must be clean.
        clean_on = conclusion.right_on.get(row)
    return confirmed_draft(builder, checks, changed_on=changed_on, clean_on=clean_on)


def _weakened_without_recipe(builder: TableBuilder, conclusion: Conclusion) -> Conclusion:
    """Return what may still be claimed if no recipe confirms a conclusion: a fix becomes a change, the rest nothing."""
    if conclusion.state is State.CHANGED:
        return conclusion
    if conclusion.state is State.FIXED and conclusion.change and is_caused_by_subject(builder, conclusion.change):
        return replace(conclusion, state=State.CHANGED, reason=Reason.NO_RECIPE_AGREES)
    return replace(conclusion, state=State.NOT_SHOWN, reason=Reason.NO_RECIPE_AGREES)


def _with_recipe(
    builder: TableBuilder, conclusion: Conclusion, draft: Draft, hints: tuple[Version, ...], ends_on: Revision | None
) -> RecipeFound:
    if draft.unchecked and conclusion.state is State.FIXED:
        conclusion = replace(conclusion, state=State.CHANGED, reason=Reason.SEVERAL_PROGRAMS)
    finding = RecipeFound(
        context=builder.context,
        state=conclusion.state,
        reason=conclusion.reason,
        table=builder.table,
        draft=draft,
        start=builder.table.start,
        hints=hints,
        ends_on=ends_on,
    )
    if conclusion.state is not State.CHANGED or not conclusion.change:
        return finding
    changes = quote_changes(builder, conclusion.change)
    return replace(finding, changes=changes, notes=_notes_on_change(builder, conclusion.change))


def _with_change(builder: TableBuilder, change: RowBoundary, reason: Reason, ends_on: Revision | None) -> ChangeFound:
    changes = quote_changes(builder, change)
    notes = _notes_on_change(builder, change)
    program = shortest_program_showing(builder, change)
    if_accepted = draft_if_accepted(builder, change)
    entry = builder.probe_runner.observe(program, change.new).entry
    return ChangeFound(
        devices=describe_devices([entry]),
        context=builder.context,
        state=State.CHANGED,
        reason=reason,
        table=builder.table,
        notes=notes,
        draft=titled_draft(builder, program),
        failing_statements=failing_statements(builder, program, change),
        ends_on=ends_on,
        changes=changes,
        if_accepted=if_accepted,
    )


def _notes_on_change(builder: TableBuilder, change: RowBoundary) -> tuple[str, ...]:
    command = suggestions.command_calling_change_the_fix(builder, change)
    if not command:
        return ()
    return (f"If the new outcome is the right one: {command}",)

"""From a case to its answer: fill the table, let the gate conclude, and write that up as a draft or as words."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from packaging.version import Version

from harness.base.errors import Stopped
from harness.base.model.record import Change
from harness.base.model.state import State
from harness.base.text import one_line
from harness.recipes.syntax.names import undefined_names
from harness.recipes.syntax.statements import tree_of
from harness.reports.parsing import declined
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.draft import Draft
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.packages import STAGES
from harness.reports.parsing.steps import Step

from . import gate, no_claim, suggestions
from .blame import is_the_subjects
from .checks import checks_of
from .conclusion import Conclusion, Reason
from .context import ReportContext
from .drafting import changing_draft, confirmed_draft, described, quoted, watching_draft
from .equivalence import compare
from .probe_runner import MOST_RUNS, OutOfRuns, ProbeRunner
from .reproduction_search import ReproductionSearch
from .subject_called import reaches_subject
from .table import Result, Revision, Table
from .table_builder import TableBuilder

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InvestigationResult:
    """What an investigation found, ready to be saved."""

    context: ReportContext
    state: State
    reason: Reason
    table: Table | None = None
    draft: Draft | None = None
    start: Revision | None = None
    """Where the draft's symptom was seen. Without one, the draft is only the program, and is no recipe."""
    hints: tuple[Version, ...] = ()
    """Releases at which the symptom was seen to come or go."""
    ends_on: Revision | None = None
    """The release of the fix, or else of the change."""
    changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    if_accepted: Draft | None = None
    """For a change without a recipe, the one that watches it once it is accepted."""
    miss: no_claim.NoClaim | None = None

    @property
    def is_cut_short(self) -> bool:
        return self.reason is Reason.OUT_OF_TIME


def _conclusion(builder: TableBuilder) -> Conclusion:
    """Look past each change that is a dependency's doing. A recipe's own experiments say whose doing a fix is."""
    while True:
        conclusion = builder.ask(gate.read)
        _log.debug("The gate concludes: %s", conclusion)
        if (
            conclusion.state is not State.CHANGED
            or not conclusion.change
            or is_the_subjects(builder, conclusion.change)
        ):
            return conclusion
        builder.table = replace(builder.table, cleared=builder.table.cleared | {conclusion.change.rows[0]})


def _recipe_for(builder: TableBuilder, conclusion: Conclusion) -> Draft | None:
    """Return a recipe that holds the whole report. None if none can be made whose runs agree with the table."""
    checks = checks_of(builder, conclusion)
    changed_on = conclusion.change.new if conclusion.change else None
    if conclusion.state is State.FIXED and conclusion.fix:
        clean_on = conclusion.fix.new
        return confirmed_draft(
            builder, checks, changed_on=changed_on if changed_on != clean_on else None, clean_on=clean_on
        )
    row = checks.failures[0]
    right_on = conclusion.right_on.get(row)
    is_all_right_there = checks.rows == [row] and not checks.loose and isinstance(checks.right.get(row), Result)
    return confirmed_draft(builder, checks, changed_on=changed_on, clean_on=right_on if is_all_right_there else None)


def _boundaries(builder: TableBuilder, conclusion: Conclusion) -> tuple[Version, ...]:
    """Look for where the bug began, and return the releases on both sides of that, of the change and of the fix."""
    context = builder.context
    row = conclusion.failures[0]
    older = (
        []
        if context.flags.forward
        else builder.probe_runner.older(builder.step_of(row)[0], builder.table.start, context.oldest)
    )
    if older:
        ending = f", and no longer on {conclusion.fix.new}" if conclusion.fix else ""
        builder.probe_runner.notice(
            f"So far: it shows on {context.subject} {builder.table.start}{ending}. "
            "Now looking for where it began, which --forward leaves out."
        )
    origin = builder.ask(partial(gate.origin, row=row, older=older))
    boundaries = filter(None, (origin, conclusion.change, conclusion.fix))
    ends = (revision for boundary in boundaries for revision in (boundary.old, boundary.new))
    return tuple(revision for revision in ends if isinstance(revision, Version))


def answer_of(builder: TableBuilder) -> InvestigationResult:
    """Return what the gate allows of a table. Where that cannot be written as a recipe, less is claimed."""
    conclusion = _conclusion(builder)
    change = conclusion.change
    end = conclusion.fix if conclusion.state is State.FIXED else change
    answer = InvestigationResult(builder.context, conclusion.state, conclusion.reason, ends_on=end.new if end else None)
    # A script's failure is the bug by its user's word, whatever later releases do.
    if conclusion.failures and (conclusion.state is not State.REPRODUCED or builder.context.script):
        hints = _boundaries(builder, conclusion)
        if draft := _recipe_for(builder, conclusion):
            answer = replace(answer, draft=draft, start=builder.table.start, hints=hints)
            if draft.unchecked and answer.state is State.FIXED:
                answer = replace(answer, state=State.CHANGED, reason=Reason.SEVERAL_PROGRAMS)
        elif conclusion.state is not State.CHANGED:
            is_a_change = conclusion.state is State.FIXED and change and is_the_subjects(builder, change)
            state = State.CHANGED if is_a_change else State.NOT_SHOWN
            answer = replace(answer, state=state, reason=Reason.NO_RECIPE_AGREES)
    if change and answer.state is State.CHANGED:
        answer = replace(
            answer, changes=tuple(quoted(builder, change)), notes=tuple(suggestions.after_a_change(builder, change))
        )
        if not answer.draft:
            answer = replace(answer, draft=changing_draft(builder, change), if_accepted=watching_draft(builder, change))
    if not answer.draft:
        answer = replace(answer, notes=(no_claim.headline(builder, replace(conclusion, reason=answer.reason)),))
    return replace(answer, table=builder.table)


def _as_the_flags_say(builder: TableBuilder) -> InvestigationResult:
    """Make a recipe of the user's own symptom. Nothing is guessed where that is the symptom of a whole program."""
    context = builder.context
    symptom = dict(context.flags.symptom)
    if context.flags.compares and "than" not in symptom:
        than = min(context.starts) if context.script else next(iter(context.said.good), None)
        if not than:
            command = context.flags.command(context.parsed.report.address)
            raise Declined("it names no release that was fine", f"Name one to compare with: {command} --than VERSION")
        symptom["than"] = str(than)
    draft = replace(described(builder, builder.programs[0]), symptoms=(symptom,), timeout=context.flags.timeout)
    if draft.kind == "session":
        draft = replace(draft, kind="script")
    return InvestigationResult(context, State.REPRODUCED, Reason.NAMED_BY_FLAGS, draft=draft, start=builder.table.start)


def _whole_blocks(context: ReportContext) -> list[Step]:
    """Return the steps of the blocks that are valid Python from their first line to their last."""
    valid = {id(block) for block in context.parsed.blocks if block.number and tree_of(block.text)}
    return [step for step in context.parsed.steps if id(step.block) in valid]


def _decline_if_idle(builder: TableBuilder) -> None:
    """Raise Declined if the report's code is broken, or if none of its statements got as far as doing anything."""
    context = builder.context
    results = builder.table.columns[builder.table.start].results
    if context.flags.probe or not results:
        return
    has_a_script = any(step.kind == "typed" and context.imports_subject(step.code) for step in _whole_blocks(context))
    if not builder.table.shown and not has_a_script and (broken := declined.does_not_parse(context.parsed)):
        raise Declined(broken)
    if context.script or any(program.interpretation.is_shell for program in builder.live):
        return
    own = [result.did for row, result in results.items() if builder.step(row).kind in ("typed", "shown")]
    if any(not did.lacks and did.text not in ("", "None") for did in own):
        return
    steps = builder.programs[0].interpretation.steps
    if not any(step.kind == "typed" for step in steps):
        raise Declined(declined.lacks_code(context.parsed))
    names = list(undefined_names([step.code for step in steps if step.kind != "inline"]))
    if names and any(did.lacks == "a name" for did in own):
        raise Declined(declined.uses_undefined(names))


def _runnable(context: ReportContext) -> Sequence[Interpretation]:
    lacks = [
        None if context.script else declined.needs_a_machine(interpretation)
        for interpretation in context.interpretations
    ]
    interpretations = [
        interpretation for interpretation, lack in zip(context.interpretations, lacks, strict=True) if not lack
    ]
    if not interpretations:
        raise Declined(str(lacks[0]) if lacks else declined.lacks_code(context.parsed))
    return interpretations


def _package_at_fault(builder: TableBuilder) -> str | None:
    """Return the package that gives the reported failure, if the subject was a guess and has no part in that.

    The frames of the run's own traceback say which that is. Without any, it is the one whose function is called.
    """
    context = builder.context
    rows = [row for row in builder.table.shown if builder.table.result(row).pasted]
    in_frames = [module for row in rows for module in builder.table.result(row).did.through]
    called = [program.interpretation.called_module(position) for program, position in map(builder.step_of, rows)]
    modules = [*in_frames, *(module for module in called if module and module not in STAGES)]
    if context.is_subject_sure or context.has_subject(modules) or (None in called and not in_frames):
        return None
    imported = {module for program in builder.live for module in program.interpretation.imports}
    packages = (context.packages.of_module(module) or module.lower() for module in modules if module in imported)
    return next((name for name in packages if any(name in program.setting.pins for program in builder.live)), None)


def _with_the_reports_own_code(
    context: ReportContext, probe_runner: ProbeRunner
) -> tuple[TableBuilder, list[int]] | None:
    """Run the code of a report that was given a probe. Return its table and the rows that fail as pasted, if any do."""
    try:
        own = context.reopened(replace(context.flags, probe=None, symptom={}), subject=context.subject)
        if not own.matcher.shows_a_failure:
            return None
        builder = ReproductionSearch(own, probe_runner).builder(_runnable(own))
    except Declined:
        return None
    rows = [row for row, result in builder.table.tried.items() if result.has_failed]
    rows = [row for row in rows if not builder.table.rows[row].may_be_right]
    return (builder, rows) if rows else None


def _lasting_failure(own: TableBuilder, rows: Sequence[int], revision: Revision) -> Result | None:
    """Return a failure that the report pastes, and that its own code still gives on this revision."""
    own.fill(revision)
    for row in rows:
        result = own.table.columns[revision].results.get(row)
        if result and (result.has_failed or compare(own.table.result(row), result, own.table.topic) == "same"):
            return result
    return None


def still_fails_as_pasted(context: ReportContext, probe_runner: ProbeRunner, release: Version) -> bool:
    """Say whether a report's own code gives a pasted failure on a release, whatever a supplied probe does there."""
    found = _with_the_reports_own_code(context, probe_runner)
    return bool(found and _lasting_failure(*found, release))


def _held_against_the_report(answer: InvestigationResult, probe_runner: ProbeRunner) -> InvestigationResult:
    """Return a probe's answer, unless a failure that the report pastes still shows where the probe calls it fixed."""
    found = _with_the_reports_own_code(answer.context, probe_runner)
    if not found or not answer.draft or not answer.table:
        return answer
    own, rows = found
    if not answer.ends_on:
        in_the_probe = {result.did.in_words() for result in answer.table.tried.values() if result.has_failed}
        pasted = dict.fromkeys(own.table.result(row).did.in_words() for row in rows)
        unchecked = [f"the pasted failure `{one_line(text, 200)}`" for text in pasted if text not in in_the_probe]
        return replace(answer, draft=replace(answer.draft, unchecked=(*answer.draft.unchecked, *unchecked)))
    ran = (revision for revision in reversed(answer.table.later) if revision in answer.table.columns)
    newest = next((revision for revision in ran if answer.table.columns[revision].runs), None)
    for revision in filter(None, (answer.ends_on, newest)):
        if failure := _lasting_failure(own, rows, revision):
            note = (
                f"The probe is not used: the report's own code still gives `{one_line(failure.did.in_words(), 200)}` "
                f"on {own.context.subject} {revision}, where the probe no longer fails as it did."
            )
            theirs = answer_of(own)
            return replace(theirs, notes=(*theirs.notes, note))
    return answer


def _of_a_probe(builder: TableBuilder, answer: InvestigationResult) -> InvestigationResult:
    """Let a supplied probe's answer stand only if the probe calls the subject, and misses no pasted error."""
    # A call that the first release refuses reaches the subject once it is fixed.
    if any(reaches_subject(builder, revision) for revision in (builder.table.start, answer.ends_on) if revision):
        return _held_against_the_report(answer, builder.probe_runner)
    note = f"No code of {builder.context.subject} ran in the probe, so nothing is claimed."
    return InvestigationResult(
        builder.context, State.NOT_SHOWN, Reason.PROBE_MISSES_SUBJECT, builder.table, notes=(note,)
    )


def _without_a_claim(
    builder: TableBuilder, answer: InvestigationResult, locating: ReproductionSearch
) -> InvestigationResult:
    if answer.state is State.NOT_SHOWN and answer.reason is not Reason.GOOD_RELEASE_FAILS_TOO:
        _decline_if_idle(builder)
    draft = described(builder, builder.programs[0]) if builder.context.script else None
    miss = no_claim.miss_of(builder, locating.tried)
    return replace(answer, draft=draft, notes=(*answer.notes, *no_claim.details(builder, miss)), miss=miss)


def investigate(context: ReportContext, probe_runner: ProbeRunner) -> InvestigationResult:
    """Run a report's programs, and write up what the gate allows. Raises Declined if there is nothing to run."""
    locating = ReproductionSearch(context, probe_runner)
    try:
        if context.flags.compares or (context.script and context.flags.symptom):
            return _as_the_flags_say(locating.builder(_runnable(context), is_quick=True))
        builder = locating.builder(_runnable(context))
        if package := _package_at_fault(builder):
            probe_runner.notice(
                f"The failure comes from {package}, and not from {context.subject}, so that is the subject."
            )
            return investigate(context.reopened(context.flags, subject=package), probe_runner)
        answer = answer_of(builder)
        if context.flags.probe and answer.draft:
            answer = _of_a_probe(builder, answer)
        return answer if answer.draft else _without_a_claim(builder, answer, locating)
    except OutOfRuns:
        note = f"Stopped after {MOST_RUNS} runs without an answer. Give a script with --probe."
        return InvestigationResult(context, State.NOT_SHOWN, Reason.OUT_OF_RUNS, notes=(note,))
    except Stopped:
        return InvestigationResult(
            context, State.TROUBLE, Reason.OUT_OF_TIME, notes=tuple(no_claim.so_far(locating.tried))
        )

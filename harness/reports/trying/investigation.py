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
from harness.reports.reading import obstacles
from harness.reports.reading.draft import Draft
from harness.reports.reading.modules import undefined_names
from harness.reports.reading.obstacles import Declined
from harness.reports.reading.packages import STAGES
from harness.reports.reading.reading import Reading
from harness.reports.reading.statements import tree_of
from harness.reports.reading.steps import Step

from . import gate, misses, offers
from .bench import MOST_RUNS, Bench, OutOfRuns
from .blaming import is_the_subjects
from .case import Case
from .checks import checks_of
from .conclusion import Conclusion, Reason
from .drafting import changing_draft, confirmed_draft, described, quoted, watching_draft
from .likeness import compare
from .locating import Locating
from .reaching import reaches_subject
from .sheet import Sheet
from .table import Result, Revision, Table

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Writeup:
    """What an investigation found, ready to be saved."""

    case: Case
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
    miss: misses.Miss | None = None

    @property
    def is_cut_short(self) -> bool:
        return self.reason is Reason.OUT_OF_TIME


def _conclusion(sheet: Sheet) -> Conclusion:
    """Look past each change that is a dependency's doing. A recipe's own experiments say whose doing a fix is."""
    while True:
        conclusion = sheet.ask(gate.read)
        _log.debug("The gate concludes: %s", conclusion)
        if conclusion.state is not State.CHANGED or not conclusion.change or is_the_subjects(sheet, conclusion.change):
            return conclusion
        sheet.table = replace(sheet.table, cleared=sheet.table.cleared | {conclusion.change.rows[0]})


def _recipe_for(sheet: Sheet, conclusion: Conclusion) -> Draft | None:
    """Return a recipe that holds the whole report. None if none can be made whose runs agree with the table."""
    checks = checks_of(sheet, conclusion)
    changed_on = conclusion.change.new if conclusion.change else None
    if conclusion.state is State.FIXED and conclusion.fix:
        clean_on = conclusion.fix.new
        return confirmed_draft(
            sheet, checks, changed_on=changed_on if changed_on != clean_on else None, clean_on=clean_on
        )
    row = checks.failures[0]
    right_on = conclusion.right_on.get(row)
    is_all_right_there = checks.rows == [row] and not checks.loose and isinstance(checks.right.get(row), Result)
    return confirmed_draft(sheet, checks, changed_on=changed_on, clean_on=right_on if is_all_right_there else None)


def _boundaries(sheet: Sheet, conclusion: Conclusion) -> tuple[Version, ...]:
    """Look for where the bug began, and return the releases on both sides of that, of the change and of the fix."""
    case = sheet.case
    row = conclusion.failures[0]
    older = [] if case.flags.forward else sheet.bench.older(sheet.step_of(row)[0], sheet.table.start, case.oldest)
    if older:
        ending = f", and no longer on {conclusion.fix.new}" if conclusion.fix else ""
        sheet.bench.notice(
            f"So far: it shows on {case.subject} {sheet.table.start}{ending}. "
            "Now looking for where it began, which --forward leaves out."
        )
    origin = sheet.ask(partial(gate.origin, row=row, older=older))
    boundaries = filter(None, (origin, conclusion.change, conclusion.fix))
    ends = (revision for boundary in boundaries for revision in (boundary.old, boundary.new))
    return tuple(revision for revision in ends if isinstance(revision, Version))


def answer_of(sheet: Sheet) -> Writeup:
    """Return what the gate allows of a table. Where that cannot be written as a recipe, less is claimed."""
    conclusion = _conclusion(sheet)
    change = conclusion.change
    end = conclusion.fix if conclusion.state is State.FIXED else change
    answer = Writeup(sheet.case, conclusion.state, conclusion.reason, ends_on=end.new if end else None)
    # A script's failure is the bug by its user's word, whatever later releases do.
    if conclusion.failures and (conclusion.state is not State.REPRODUCED or sheet.case.script):
        hints = _boundaries(sheet, conclusion)
        if draft := _recipe_for(sheet, conclusion):
            answer = replace(answer, draft=draft, start=sheet.table.start, hints=hints)
            if draft.unchecked and answer.state is State.FIXED:
                answer = replace(answer, state=State.CHANGED, reason=Reason.SEVERAL_PROGRAMS)
        elif conclusion.state is not State.CHANGED:
            is_a_change = conclusion.state is State.FIXED and change and is_the_subjects(sheet, change)
            state = State.CHANGED if is_a_change else State.NOT_SHOWN
            answer = replace(answer, state=state, reason=Reason.NO_RECIPE_AGREES)
    if change and answer.state is State.CHANGED:
        answer = replace(
            answer, changes=tuple(quoted(sheet, change)), notes=tuple(offers.after_a_change(sheet, change))
        )
        if not answer.draft:
            answer = replace(answer, draft=changing_draft(sheet, change), if_accepted=watching_draft(sheet, change))
    if not answer.draft:
        answer = replace(answer, notes=(misses.headline(sheet, replace(conclusion, reason=answer.reason)),))
    return replace(answer, table=sheet.table)


def _as_the_flags_say(sheet: Sheet) -> Writeup:
    """Make a recipe of the user's own symptom. Nothing is guessed where that is the symptom of a whole program."""
    case = sheet.case
    symptom = dict(case.flags.symptom)
    if case.flags.compares and "than" not in symptom:
        than = min(case.starts) if case.script else next(iter(case.said.good), None)
        if not than:
            command = case.flags.command(case.parsed.report.address)
            raise Declined("it names no release that was fine", f"Name one to compare with: {command} --than VERSION")
        symptom["than"] = str(than)
    draft = replace(described(sheet, sheet.programs[0]), symptoms=(symptom,), timeout=case.flags.timeout)
    if draft.kind == "session":
        draft = replace(draft, kind="script")
    return Writeup(case, State.REPRODUCED, Reason.NAMED_BY_FLAGS, draft=draft, start=sheet.table.start)


def _whole_blocks(case: Case) -> list[Step]:
    """Return the steps of the blocks that are valid Python from their first line to their last."""
    valid = {id(block) for block in case.parsed.blocks if block.number and tree_of(block.text)}
    return [step for step in case.parsed.steps if id(step.block) in valid]


def _decline_if_idle(sheet: Sheet) -> None:
    """Raise Declined if the report's code is broken, or if none of its statements got as far as doing anything."""
    case = sheet.case
    results = sheet.table.columns[sheet.table.start].results
    if case.flags.probe or not results:
        return
    has_a_script = any(step.kind == "typed" and case.imports_subject(step.code) for step in _whole_blocks(case))
    if not sheet.table.shown and not has_a_script and (broken := obstacles.does_not_parse(case.parsed)):
        raise Declined(broken)
    if case.script or any(program.reading.is_shell for program in sheet.live):
        return
    own = [result.did for row, result in results.items() if sheet.step(row).kind in ("typed", "shown")]
    if any(not did.lacks and did.text not in ("", "None") for did in own):
        return
    steps = sheet.programs[0].reading.steps
    if not any(step.kind == "typed" for step in steps):
        raise Declined(obstacles.lacks_code(case.parsed))
    names = list(undefined_names([step.code for step in steps if step.kind != "inline"]))
    if names and any(did.lacks == "a name" for did in own):
        raise Declined(obstacles.uses_undefined(names))


def _runnable(case: Case) -> Sequence[Reading]:
    lacks = [None if case.script else obstacles.needs_a_machine(reading) for reading in case.readings]
    readings = [reading for reading, lack in zip(case.readings, lacks, strict=True) if not lack]
    if not readings:
        raise Declined(str(lacks[0]) if lacks else obstacles.lacks_code(case.parsed))
    return readings


def _package_at_fault(sheet: Sheet) -> str | None:
    """Return the package that gives the reported failure, if the subject was a guess and has no part in that.

    The frames of the run's own traceback say which that is. Without any, it is the one whose function is called.
    """
    case = sheet.case
    rows = [row for row in sheet.table.shown if sheet.table.result(row).pasted]
    in_frames = [module for row in rows for module in sheet.table.result(row).did.through]
    called = [program.reading.called_module(position) for program, position in map(sheet.step_of, rows)]
    modules = [*in_frames, *(module for module in called if module and module not in STAGES)]
    if case.is_subject_sure or case.has_subject(modules) or (None in called and not in_frames):
        return None
    imported = {module for program in sheet.live for module in program.reading.imports}
    packages = (case.packages.of_module(module) or module.lower() for module in modules if module in imported)
    return next((name for name in packages if any(name in program.setting.pins for program in sheet.live)), None)


def _with_the_reports_own_code(case: Case, bench: Bench) -> tuple[Sheet, list[int]] | None:
    """Run the code of a report that was given a probe. Return its table and the rows that fail as pasted, if any do."""
    try:
        own = case.reopened(replace(case.flags, probe=None, symptom={}), subject=case.subject)
        if not own.testimony.shows_a_failure:
            return None
        sheet = Locating(own, bench).sheet(_runnable(own))
    except Declined:
        return None
    rows = [row for row, result in sheet.table.tried.items() if result.has_failed]
    rows = [row for row in rows if not sheet.table.rows[row].may_be_right]
    return (sheet, rows) if rows else None


def _lasting_failure(own: Sheet, rows: Sequence[int], revision: Revision) -> Result | None:
    """Return a failure that the report pastes, and that its own code still gives on this revision."""
    own.fill(revision)
    for row in rows:
        result = own.table.columns[revision].results.get(row)
        if result and (result.has_failed or compare(own.table.result(row), result, own.table.topic) == "same"):
            return result
    return None


def still_fails_as_pasted(case: Case, bench: Bench, release: Version) -> bool:
    """Say whether a report's own code gives a pasted failure on a release, whatever a supplied probe does there."""
    found = _with_the_reports_own_code(case, bench)
    return bool(found and _lasting_failure(*found, release))


def _held_against_the_report(answer: Writeup, bench: Bench) -> Writeup:
    """Return a probe's answer, unless a failure that the report pastes still shows where the probe calls it fixed."""
    found = _with_the_reports_own_code(answer.case, bench)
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
                f"on {own.case.subject} {revision}, where the probe no longer fails as it did."
            )
            theirs = answer_of(own)
            return replace(theirs, notes=(*theirs.notes, note))
    return answer


def _of_a_probe(sheet: Sheet, answer: Writeup) -> Writeup:
    """Let a supplied probe's answer stand only if the probe calls the subject, and misses no pasted error."""
    # A call that the first release refuses reaches the subject once it is fixed.
    if any(reaches_subject(sheet, revision) for revision in (sheet.table.start, answer.ends_on) if revision):
        return _held_against_the_report(answer, sheet.bench)
    note = f"No code of {sheet.case.subject} ran in the probe, so nothing is claimed."
    return Writeup(sheet.case, State.NOT_SHOWN, Reason.PROBE_MISSES_SUBJECT, sheet.table, notes=(note,))


def _without_a_claim(sheet: Sheet, answer: Writeup, locating: Locating) -> Writeup:
    if answer.state is State.NOT_SHOWN and answer.reason is not Reason.GOOD_RELEASE_FAILS_TOO:
        _decline_if_idle(sheet)
    draft = described(sheet, sheet.programs[0]) if sheet.case.script else None
    miss = misses.miss_of(sheet, locating.tried)
    return replace(answer, draft=draft, notes=(*answer.notes, *misses.details(sheet, miss)), miss=miss)


def investigate(case: Case, bench: Bench) -> Writeup:
    """Run a report's programs, and write up what the gate allows. Raises Declined if there is nothing to run."""
    locating = Locating(case, bench)
    try:
        if case.flags.compares or (case.script and case.flags.symptom):
            return _as_the_flags_say(locating.sheet(_runnable(case), is_quick=True))
        sheet = locating.sheet(_runnable(case))
        if package := _package_at_fault(sheet):
            bench.notice(f"The failure comes from {package}, and not from {case.subject}, so that is the subject.")
            return investigate(case.reopened(case.flags, subject=package), bench)
        answer = answer_of(sheet)
        if case.flags.probe and answer.draft:
            answer = _of_a_probe(sheet, answer)
        return answer if answer.draft else _without_a_claim(sheet, answer, locating)
    except OutOfRuns:
        note = f"Stopped after {MOST_RUNS} runs without an answer. Give a script with --probe."
        return Writeup(case, State.NOT_SHOWN, Reason.OUT_OF_RUNS, notes=(note,))
    except Stopped:
        return Writeup(case, State.TROUBLE, Reason.OUT_OF_TIME, notes=tuple(misses.so_far(locating.tried)))

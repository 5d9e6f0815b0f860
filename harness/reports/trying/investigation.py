"""From a case to its answer: fill the table, let the gate rule, and write the ruling up as a draft or as words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from packaging.version import Version

from harness.base.errors import Stopped
from harness.base.model.record import Change
from harness.reports.reading import obstacles
from harness.reports.reading.draft import Draft
from harness.reports.reading.modules import undefined_names
from harness.reports.reading.obstacles import Declined
from harness.reports.reading.reading import Reading

from . import gate, misses, offers
from .bench import MOST_RUNS, Bench, OutOfRuns
from .blaming import is_the_subjects
from .case import Case
from .drafting import accepting_draft, changing_draft, confirmed_draft, described, quoted
from .gate import Conclusion
from .locating import Locating
from .reaching import reaches_subject
from .sheet import Sheet
from .table import Revision


@dataclass(frozen=True)
class Writeup:
    kind: gate.ConclusionKind
    draft: Draft | None = None
    start: Revision | None = None
    """Where the draft's symptom was seen. Without one, the draft is only the program, and is no recipe."""
    hints: tuple[Version, ...] = ()
    """Releases at which the symptom was seen to come or go."""
    changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    is_cut_short: bool = False
    if_accepted: Draft | None = None
    """For a change, the recipe that calls it the fix."""
    miss: misses.Miss | None = None


def _conclusion(sheet: Sheet) -> Conclusion:
    """Look past each change that is a dependency's doing. A recipe's own experiments say whose doing a fix is."""
    while True:
        conclusion = sheet.ask(gate.read)
        if conclusion.kind != "changed" or not conclusion.change or is_the_subjects(sheet, conclusion.change):
            return conclusion
        sheet.table = replace(sheet.table, cleared=sheet.table.cleared | {conclusion.change.rows[0]})


def _as_a_recipe(sheet: Sheet, conclusion: Conclusion) -> Writeup | None:
    """Write a conclusion as a recipe. None if no probe and symptom can be made whose runs agree with the table."""
    # A script's failure is the bug by its user's word, whatever later releases do.
    if conclusion.row is None or not (conclusion.can_be_watched or (sheet.case.script and conclusion.kind == "seen")):
        return None
    program, case = sheet.step_of(conclusion.row)[0], sheet.case
    older = [] if case.flags.forward else sheet.bench.older(program, sheet.table.start, case.oldest)
    if older:
        ending = f", and no longer on {conclusion.fix.new}" if conclusion.fix else ""
        sheet.bench.notice(
            f"So far: it shows on {case.subject} {sheet.table.start}{ending}. "
            "Now looking for where it began, which --forward leaves out."
        )
    origin = sheet.ask(partial(gate.origin, row=conclusion.row, older=older))
    ends = [revision for one in (origin, conclusion.change, conclusion.fix) if one for revision in (one.old, one.new)]
    hints, draft = (
        tuple(one for one in ends if isinstance(one, Version)),
        confirmed_draft(sheet, conclusion.row, conclusion),
    )
    return Writeup(conclusion.kind, draft, sheet.table.start, hints) if draft else None


def answer_of(sheet: Sheet) -> Writeup:
    """Return what the gate allows of a table.

    Where that cannot be written as a recipe, less is claimed, and never more.
    """
    conclusion = _conclusion(sheet)
    answer, change = _as_a_recipe(sheet, conclusion), conclusion.change
    is_unwritten_fix = change and conclusion.kind == "fixed" and not answer and is_the_subjects(sheet, change)
    if change and (conclusion.kind == "changed" or is_unwritten_fix):
        answer = answer or Writeup("changed", changing_draft(sheet, change))
        changes, notes = tuple(quoted(sheet, change)), tuple(offers.after_a_change(sheet, change))
        return replace(answer, changes=changes, notes=notes, if_accepted=accepting_draft(sheet, change))
    conclusion = Conclusion("nothing") if conclusion.can_be_watched else conclusion
    return answer or Writeup(conclusion.kind, notes=(misses.headline(sheet, conclusion),))


def _as_the_flags_say(sheet: Sheet) -> Writeup:
    """Make a recipe of the user's own symptom.

    Nothing is guessed where the user names the symptom of a whole program, so that goes straight to a recipe.
    """
    case, symptom = sheet.case, dict(sheet.case.flags.symptom)
    if case.flags.compares and "than" not in symptom:
        if not (than := min(case.starts) if case.script else next(iter(case.said.good), None)):
            command = case.flags.command(case.parsed.report.address)
            raise Declined("it names no release that was fine", f"Name one to compare with: {command} --than VERSION")
        symptom["than"] = str(than)
    draft = replace(described(sheet, sheet.programs[0]), symptoms=(symptom,), timeout=case.flags.timeout)
    return Writeup("seen", replace(draft, kind="script") if draft.kind == "session" else draft, sheet.table.start)


def _decline_if_idle(case: Case, sheet: Sheet) -> None:
    """Raise Declined if the report's code is broken, or if none of its statements got as far as doing anything."""
    if case.flags.probe:
        return
    if not sheet.table.shown and (broken := obstacles.does_not_parse(case.parsed)):
        raise Declined(broken)
    if case.script or any(one.reading.is_shell for one in sheet.live):
        return
    results = sheet.table.columns[sheet.table.start].results
    own = [one.did for row, one in results.items() if sheet.step(row).kind in ("typed", "shown")]
    if any(not did.lacks and did.text not in ("", "None") for did in own):
        return
    steps = sheet.programs[0].reading.steps
    if not any(step.kind == "typed" for step in steps):
        raise Declined(obstacles.lacks_code(case.parsed))
    names = list(undefined_names([step.code for step in steps if step.kind != "inline"]))
    if names and any(did.lacks == "a name" for did in own):
        raise Declined(obstacles.uses_undefined(names))


def _reaches_subject(sheet: Sheet, answer: Writeup) -> bool:
    """Say whether a probe calls the subject at the start or, where the call is refused there, once it is cured."""
    later = [*answer.hints[-1:], *(Version(one.new.version) for one in answer.changes[:1])]
    return any(reaches_subject(sheet, revision) for revision in (sheet.table.start, *later))


def _runnable(case: Case) -> Sequence[Reading]:
    lacks = [None if case.script else obstacles.needs_a_machine(one) for one in case.readings]
    if not (readings := [one for one, lack in zip(case.readings, lacks, strict=True) if not lack]):
        raise Declined(str(lacks[0]) if lacks else obstacles.lacks_code(case.parsed))
    return readings


def investigate(case: Case, bench: Bench) -> Writeup:
    """Run a report's readings, and write up what the gate allows. Raises Declined if there is nothing to run."""
    locating, is_told = Locating(case, bench), case.flags.compares or (case.script and case.flags.symptom)
    try:
        sheet = locating.sheet(_runnable(case), is_quick=bool(is_told))
        if is_told:
            return _as_the_flags_say(sheet)
        answer = answer_of(sheet)
        if case.flags.probe and answer.draft and not _reaches_subject(sheet, answer):
            answer = Writeup("nothing", notes=(f"No code of {case.subject} ran in the probe, so nothing is claimed.",))
    except OutOfRuns:
        return Writeup("nothing", notes=(f"No reading stood within {MOST_RUNS} runs, so nothing is claimed.",))
    except Stopped:
        return Writeup("nothing", notes=tuple(misses.so_far(locating.tried)), is_cut_short=True)
    if answer.draft:
        return answer
    if answer.kind == "nothing" and sheet.table.columns[sheet.table.start].results:
        _decline_if_idle(case, sheet)
    draft = described(sheet, sheet.programs[0]) if case.script else None
    miss = misses.miss_of(sheet, locating.tried)
    return replace(answer, draft=draft, notes=(*answer.notes, *misses.details(sheet, miss)), miss=miss)

"""Save what an investigation found: a recipe with its record, or the record of a change."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from harness.base.errors import InputError, Stopped
from harness.base.model.record import Record, Reported
from harness.base.model.state import State
from harness.base.model.values import timestamp
from harness.base.model.verdict import AFFECTED
from harness.base.progress import Progress
from harness.judge.claims import claims
from harness.pipeline.commit_search import NO_BOUNDARY, from_boundaries
from harness.pipeline.head import UnreleasedCommit, open_repository, run_head
from harness.pipeline.recheck import recheck_one
from harness.pipeline.recipe_summary import about
from harness.pipeline.runner import Runner, open_runner, working_on
from harness.pipeline.search.blame import explain_boundaries
from harness.pipeline.search.releases import find_range
from harness.pipeline.session import Session
from harness.pipeline.tasks import CellTask
from harness.recipes import Recipe, load_recipe, seal
from harness.reports.parsing.draft import UNKNOWN, Draft
from harness.reports.parsing.flags import Flags
from harness.reports.parsing.report_digest import reported
from harness.reports.reproduction.conclusion import Reason
from harness.reports.reproduction.context import ReportContext
from harness.reports.reproduction.investigation import InvestigationResult
from harness.reports.reproduction.no_claim import NoClaim
from harness.reports.reproduction.probe_runner import ProbeRunner
from harness.reports.reproduction.table import Table
from harness.results.pages import results_folder
from harness.results.pages.grid import label
from harness.results.storage.records import RecordStore
from harness.results.storage.rulings import ruled_record
from harness.shrinking.shrink import shrink_with
from harness.sources.git import Repository

from . import drafts
from .rulings import standing_ruling


@dataclass(frozen=True)
class TryResult:
    """What `try` found, and where it was saved."""

    record: Record
    """With no change and no affected cell, if nothing is claimed."""
    notes: tuple[str, ...] = ()
    recipe: Path | None = None
    note: Path | None = None
    state: State = State.NOT_SHOWN
    """What the gate concluded. Where the record has cells or changes, its claims count and not this."""
    reason: Reason = Reason.OUT_OF_TIME
    table: Table | None = None
    is_cut_short: bool = False
    """Whether the budget of time ran out."""
    miss: NoClaim | None = None


@contextmanager
def skip_main_on_error(progress: Progress) -> Iterator[None]:
    """Go on without main if it cannot be run.

    What is wrong with the repository takes nothing from the answer about the releases.
    """
    try:
        yield
    except InputError as error:
        progress.notice(f"Main is not run: {error}.")


def run_main(runner: Runner, address: str) -> None:
    with skip_main_on_error(runner.progress):
        run_head(runner, open_repository(runner, address))


def _reported(context: ReportContext) -> Reported | None:
    return None if context.script else reported(context.parsed, context.subject, context.releases)


def _is_sealed(context: ReportContext) -> bool:
    """Say whether a later answer may replace the draft. One that the user's flags have steered is the user's."""
    return not context.script and (bool(context.flags.probe) or not context.flags.steer_the_draft)


def _make_way(session: Session, context: ReportContext, draft: Draft | None) -> None:
    """Discard what an earlier `try` of the same issue or file has saved, where this answer takes its place.

    `draft` is the recipe that is about to be saved, if there is one.
    """
    name = context.name
    today = _reported(context)
    record = drafts.saved_record(session.results, name)
    recipe = drafts.saved_recipe(name)
    earlier = record.reported if record else None
    if not today or context.flags.save or (drafts.recipe_path(name).exists() and not recipe):
        return
    is_of_this_issue = (
        recipe and context.parsed.report.repository and recipe.spec.source == context.parsed.report.address
    )
    if not (is_of_this_issue or (today.origin and earlier and earlier.origin == today.origin)):
        return
    if not recipe:
        # Without a recipe in ./recipes, only the record of a change is surely the one that `try` wrote.
        if record and not record.cells:
            drafts.discard(session.results, name)
        return
    is_another_report = bool(earlier and (earlier.code, earlier.results) != (today.code, today.results))
    # A supplied probe gives way only to another, or with the file that it was written for.
    may_go = (
        seal.is_guess(recipe) or context.flags.probe or (is_another_report and not context.parsed.report.repository)
    )
    is_the_same = draft and draft.files(name, is_sealed=_is_sealed(context))[f"{name}.yaml"] == recipe.text
    if may_go and drafts.is_replaceable(recipe) and not is_the_same:
        # An issue's guess can be made again from the issue.
        is_lost = recipe.spec.supplied or (is_another_report and not context.parsed.report.repository)
        drafts.discard(session.results, name, keeps_a_copy=is_lost)


def _search(runner: Runner, answer: InvestigationResult) -> None:
    context = answer.context
    runner.record_store.revise(reported=_reported(context), proposal=None)
    entries = runner.run_all([CellTask(cell, runner.runs, resume=True) for cell in runner.plan.cells])
    runner.progress.notice(f"So far: {'; '.join(f'{one.subject} {one.version} {label(one)}' for one in entries)}.")
    affected = sorted((one for one in entries if one.verdict in AFFECTED), key=lambda one: one.order == answer.start)
    with runner.experiments_apart():
        for start in {entry.series: entry for entry in affected}.values():
            hints = [runner.plan.releases[one].version for one in answer.hints]
            oldest = start.order if context.flags.forward else context.oldest
            find_range(runner, start, hints, is_quick=True, oldest=oldest)
        explain_boundaries(runner)
    if claims(runner.record_store.record).state in (State.CHANGED, State.REPRODUCED):
        runner.record_store.revise(changes=answer.changes)
    runner.saw(runner.plan.final_releases)


def _go_on(
    runner: Runner, flags: Flags, repository: Repository | None, seen_on: UnreleasedCommit | None = None
) -> None:
    """Go on to the head of the default branch, and to the commits, as far as the flags ask."""
    with skip_main_on_error(runner.progress):
        if repository and flags.main:
            run_head(runner, repository, seen_on)
    if repository and flags.commits and not from_boundaries(runner, repository):
        runner.progress.notice(NO_BOUNDARY)


def _shrunk(session: Session, runner: Runner) -> tuple[tuple[str, ...], Runner]:
    """Save the small probe, and run the cells again with it, so that the table is true of the probe that is shown."""
    cells = [entry.at(entry.version) for entry in runner.record.cells if entry.is_plain]
    try:
        notes = shrink_with(runner, save=True).notes
    except InputError as refusal:
        return (f"The probe was not made smaller: {refusal}.",), runner
    runner = open_runner(session, load_recipe(runner.recipe.path), runner.record_store.folder)
    runner.run_all([CellTask(cell, runner.runs, resume=True) for cell in cells])
    return notes, runner


def _watched(
    session: Session,
    answer: InvestigationResult,
    draft: Draft,
    probe_runner: ProbeRunner,
    repository: Repository | None,
) -> TryResult:
    """Save the draft as a recipe, and fill its record."""
    context = answer.context
    start = answer.start if isinstance(answer.start, Version) else context.starts[0]
    draft = replace(draft, matrix=context.matrix(start))
    _make_way(session, context, draft)
    path = draft.save(context.flags.save, is_sealed=_is_sealed(context))
    recipe = load_recipe(path)
    is_cut_short = True
    notes = answer.notes
    session.progress.notice(f"Searching the releases for this symptom: {about(recipe).symptoms[0]}.")
    with working_on(session, recipe) as runner, suppress(Stopped):
        _search(runner, answer)
        if context.flags.shrink:
            said, runner = _shrunk(session, runner)
            _search(runner, answer)
            notes += said
        _go_on(runner, context.flags, repository, probe_runner.commits.get(str(answer.start)))
        runner.close()
        is_cut_short = False
    note = runner.record_store.folder / results_folder.write_note(
        runner.record_store.folder, runner.record, session.progress
    )
    return TryResult(runner.record, notes, recipe=path, note=note, is_cut_short=is_cut_short)


def _free_name(session: Session, first: str) -> str:
    """Return the first of NAME, NAME_2 and so on that no recipe has, and no recipe's record."""
    for number in itertools.count(1):
        name = f"{first}_{number}" if number > 1 else first
        record = drafts.saved_record(session.results, name)
        if not drafts.recipe_path(name).exists() and not (
            record and record.cells and record.about.path != str(drafts.recipe_path(name))
        ):
            break
    return name


def _changed(session: Session, answer: InvestigationResult, draft: Draft) -> TryResult:
    """Record a change that is not known to be a fix. No recipe is saved, since nothing says what the bug is."""
    context = answer.context
    _make_way(session, context, None)
    name = _free_name(session, draft.name)
    is_sealed = _is_sealed(context)
    watching = replace(answer.if_accepted or draft, name=name)
    told = replace(
        about(replace(draft, name=name).recipe()),
        path=None,
        home=None,
        symptoms=(),
        hangs=False,
        # A ruling on this record must hold for the recipe that is then written.
        probe_digest=seal.probe_digest(watching.recipe(is_sealed=is_sealed)),
    )
    record = Record(
        recipe=name,
        subject=draft.subject,
        about=told,
        changes=answer.changes,
        proposal=watching.proposal(is_sealed=is_sealed) if answer.if_accepted else None,
        reported=_reported(context),
        written_by=draft.written_by,
        checked=timestamp(),
    )
    folder = session.results / name
    RecordStore(folder, record).update(lambda _: record)
    record = ruled_record(folder)
    results_folder.write_table(folder, record, session.progress)
    return TryResult(record, answer.notes, note=folder / results_folder.write_note(folder, record, session.progress))


def _unfinished(session: Session, answer: InvestigationResult, draft: Draft) -> TryResult:
    """Save a script that shows no bug for its user to name the symptom, with a table of how its releases end."""
    draft = replace(draft, symptoms=(UNKNOWN,), remarks=("No run showed a bug, so this symptom is a placeholder.",))
    with session.cache.scratch() as folder:
        runner = open_runner(session, draft.recipe(), folder)
        runner.run_all([CellTask(cell, 1) for cell in runner.plan.cells])
        return TryResult(runner.record, answer.notes, draft.save(answer.context.flags.save))


def _accepted_recipe(session: Session, context: ReportContext) -> Recipe | None:
    """Return the recipe that watches this report's accepted change, if that ruling stands."""
    report = context.parsed.report
    today = _reported(context)
    if not today or context.flags.steer_the_draft or context.flags.save:
        return None
    issue = report.address if report.repository else None
    ruling = standing_ruling(session.results, context.name, issue, today)
    return drafts.saved_recipe(context.name) if ruling and not ruling.is_dismissal else None


def _as_accepted(session: Session, context: ReportContext, recipe: Recipe) -> TryResult:
    """Answer with the recipe that a ruling rests on. A new guess must not take its place."""
    with working_on(session, recipe) as runner:
        runner.record_store.revise(reported=_reported(context))
    record = recheck_one(session, recipe.path).record
    assert record
    folder = runner.record_store.folder
    return TryResult(
        record, recipe=recipe.path, note=folder / results_folder.write_note(folder, record, session.progress)
    )


def save_result(
    session: Session, answer: InvestigationResult, probe_runner: ProbeRunner, repository: Repository | None
) -> TryResult:
    context = answer.context
    if recipe := _accepted_recipe(session, context):
        return _as_accepted(session, context, recipe)
    if answer.draft and answer.start:
        return _watched(session, answer, answer.draft, probe_runner, repository)
    if answer.draft:
        return (_changed if answer.changes else _unfinished)(session, answer, answer.draft)
    # An attempt with a probe or with other flags says nothing against the earlier answer.
    if not (answer.is_cut_short or context.flags.steer_the_draft):
        _make_way(session, context, None)
    nothing = Record(recipe=context.name, subject=context.subject)
    return TryResult(nothing, answer.notes, is_cut_short=answer.is_cut_short, miss=answer.miss)

"""Save what an investigation found: a recipe with its record, the record of a change, or a script's draft."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from harness.base.errors import Stopped
from harness.base.model.record import Record
from harness.base.model.state import State
from harness.base.model.values import timestamp
from harness.pipeline.recheck import recheck_recipe
from harness.pipeline.recipe_summary import summarise_recipe
from harness.pipeline.runner import open_results_runner, open_runner
from harness.pipeline.session import Session
from harness.pipeline.tasks import CellTask
from harness.recipes import Recipe, load_recipe, seal
from harness.reports.parsing.draft import PLACEHOLDER_SYMPTOM
from harness.reports.reproduction.conclusion import Reason
from harness.reports.reproduction.context import ReportContext
from harness.reports.reproduction.findings import (
    ChangeFound,
    InvestigationResult,
    NothingFound,
    RecipeFound,
    ScriptWithoutBug,
)
from harness.reports.reproduction.no_claim import NoClaim
from harness.reports.reproduction.probe_runner import ProbeRunner
from harness.reports.reproduction.table import Table
from harness.results.pages import results_folder
from harness.results.storage.records import RecordStore
from harness.results.storage.rulings import read_record_with_ruling
from harness.sources.git import Repository

from . import drafts
from .recipe_search import search_releases, search_repository, shrink_probe
from .replacing import discard_earlier_answer, report_digest_of, should_seal
from .rulings import applicable_ruling


@dataclass(frozen=True)
class TryResult:
    """What `try` found, and where it was saved."""

    record: Record
    """If nothing is claimed, it has no change and no affected cell."""
    notes: tuple[str, ...] = ()
    """Lines for the user."""
    recipe: Path | None = None
    note: Path | None = None
    """The file with the text to paste into the issue."""
    state: State = State.NOT_SHOWN
    """What the gate concluded. Where the record has cells or changes, the record's claims count instead."""
    reason: Reason = Reason.OUT_OF_TIME
    table: Table | None = None
    is_cut_short: bool = False
    """Whether the time budget ran out."""
    no_claim: NoClaim | None = None
    """What was tried and what is missing, if nothing is claimed."""


def save_result(
    session: Session, finding: InvestigationResult, probe_runner: ProbeRunner, repository: Repository | None
) -> TryResult:
    """Save a finding. If a maintainer has accepted a change for this report, its recipe answers instead."""
    accepted_recipe = _accepted_recipe(session, finding.context)
    if accepted_recipe:
        return _recheck_accepted(session, finding.context, accepted_recipe)
    if isinstance(finding, RecipeFound):
        return _save_recipe(session, finding, probe_runner, repository)
    if isinstance(finding, ChangeFound):
        return _save_change(session, finding)
    if isinstance(finding, ScriptWithoutBug):
        return _save_script(session, finding)
    return _save_nothing(session, finding)


def _accepted_recipe(session: Session, context: ReportContext) -> Recipe | None:
    """Return the recipe that watches this report's accepted change, if that ruling still applies."""
    current = report_digest_of(context)
    if not current or context.flags.affects_recipe or context.flags.save:
        return None
    report = context.parsed.report
    issue = report.address if report.repository else None
    ruling = applicable_ruling(session.results, context.name, issue, current)
    if not ruling or ruling.is_dismissal:
        return None
    return drafts.saved_recipe(context.name)


def _recheck_accepted(session: Session, context: ReportContext, recipe: Recipe) -> TryResult:
    """Answer with the recipe that a ruling is about. A new guess must not take its place."""
    with open_results_runner(session, recipe) as runner:
        runner.record_store.set_fields(reported=report_digest_of(context))
    record = recheck_recipe(session, recipe.path).record
    assert record
    return TryResult(record, recipe=recipe.path, note=_write_note(session, runner.record_store.folder, record))


def _save_recipe(
    session: Session, finding: RecipeFound, probe_runner: ProbeRunner, repository: Repository | None
) -> TryResult:
    """Save the draft as a recipe, and fill its record."""
    context = finding.context
    start_release = finding.start if isinstance(finding.start, Version) else context.starts[0]
    draft = replace(finding.draft, matrix=context.matrix(start_release))
    discard_earlier_answer(session.results, context, draft)
    path = draft.save(context.flags.save, is_sealed=should_seal(context))
    recipe = load_recipe(path)
    session.progress.notice(f"Searching the releases for this symptom: {summarise_recipe(recipe).symptoms[0]}.")

    notes = finding.notes
    is_cut_short = True
    with open_results_runner(session, recipe) as runner, suppress(Stopped):
        search_releases(runner, finding)
        if context.flags.shrink:
            shrink_notes, runner = shrink_probe(session, runner)
            search_releases(runner, finding)
            notes += shrink_notes
        if repository:
            start_commit = probe_runner.commits.get(str(finding.start))
            search_repository(runner, context.flags, repository, seen_on=start_commit)
        runner.close()
        is_cut_short = False
    note = _write_note(session, runner.record_store.folder, runner.record)
    return TryResult(runner.record, notes, recipe=path, note=note, is_cut_short=is_cut_short)


def _save_change(session: Session, finding: ChangeFound) -> TryResult:
    """Record a change that is not known to be a fix. No recipe is saved, since nothing says what the bug is."""
    context = finding.context
    discard_earlier_answer(session.results, context, None)
    name = _unused_name(session, finding.draft.name)
    is_sealed = should_seal(context)
    draft = replace(finding.draft, name=name)
    future_recipe = replace(finding.if_accepted or draft, name=name)
    summary = replace(
        summarise_recipe(draft.recipe()),
        path=None,
        home=None,
        symptoms=(),
        hangs=False,
        devices=finding.devices,
        failing_statements=finding.failing_statements,
        # A ruling on this record must also apply to the recipe that is then written.
        probe_digest=seal.probe_digest(future_recipe.recipe(is_sealed=is_sealed)),
    )
    new_record = Record(
        recipe=name,
        subject=draft.subject,
        about=summary,
        changes=finding.changes,
        proposal=future_recipe.proposal(is_sealed=is_sealed) if finding.if_accepted else None,
        reported=report_digest_of(context),
        written_by=draft.written_by,
        checked=timestamp(),
    )
    folder = session.results / name
    RecordStore(folder, new_record).update(lambda _: new_record)
    record = read_record_with_ruling(folder)
    results_folder.write_table(folder, record, session.progress)
    return TryResult(record, finding.notes, note=_write_note(session, folder, record))


def _save_script(session: Session, finding: ScriptWithoutBug) -> TryResult:
    """Save a script that shows no bug, so that its user can name the symptom. The record has each release's result."""
    remark = "No run showed a bug, so this symptom is a placeholder."
    draft = replace(finding.draft, symptoms=(PLACEHOLDER_SYMPTOM,), header_comments=(remark,))
    with session.cache.scratch() as folder:
        runner = open_runner(session, draft.recipe(), folder)
        runner.run_or_raise([CellTask(cell, 1) for cell in runner.plan.cells])
        return TryResult(runner.record, finding.notes, recipe=draft.save(finding.context.flags.save))


def _save_nothing(session: Session, finding: NothingFound) -> TryResult:
    """Withdraw any earlier answer to the report, which no longer holds."""
    context = finding.context
    # An attempt that was cut short, or had a probe or other flags, says nothing against the earlier answer.
    if not finding.is_cut_short and not context.flags.affects_recipe:
        discard_earlier_answer(session.results, context, None)
    empty_record = Record(recipe=context.name, subject=context.subject)
    return TryResult(empty_record, finding.notes, is_cut_short=finding.is_cut_short, no_claim=finding.no_claim)


def _write_note(session: Session, folder: Path, record: Record) -> Path:
    return folder / results_folder.write_note(folder, record, session.progress)


def _unused_name(session: Session, first_name: str) -> str:
    """Return the first of NAME, NAME_2 and so on that no recipe and no recipe's record has."""
    name = first_name
    number = 1
    while _is_name_taken(session, name):
        number += 1
        name = f"{first_name}_{number}"
    return name


def _is_name_taken(session: Session, name: str) -> bool:
    path = drafts.recipe_path(name)
    if path.exists():
        return True
    # The record may be that of a recipe in another folder.
    record = drafts.saved_record(session.results, name)
    return bool(record and record.cells and record.about.path != str(path))

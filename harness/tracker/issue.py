"""Answer one issue of a tracker. It has its own session, so that the end of its time budget stops no other issue."""

import logging
from dataclasses import replace

from harness.base.errors import HarnessError, InputError, NoSuchPackage, RecipeError, RecordError, Stopped
from harness.base.model.record import Record
from harness.base.model.report import Report
from harness.base.model.state import State
from harness.base.model.tracker import Basis, IssueAnswer
from harness.base.model.values import digest
from harness.base.model.verdict import Verdict
from harness.base.progress import Progress
from harness.base.text import one_line
from harness.judge.claims import claims
from harness.pipeline.matrix import recorded_affected
from harness.pipeline.recheck import recheck_recipe
from harness.pipeline.runner import open_results_runner
from harness.pipeline.search.releases import find_range
from harness.pipeline.session import Session, time_limit
from harness.recipes import seal
from harness.recipes.load import Recipe, load_recipe
from harness.reports.answering import drafts
from harness.reports.answering.answer import answer_report
from harness.reports.answering.recipe_search import run_main
from harness.reports.answering.rulings import applicable_ruling
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.flags import Flags
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report_digest import summarise_report
from harness.reports.reproduction.context import open_context
from harness.reports.reproduction.llm_probe import Chat
from harness.reports.reproduction.probe_runner import ProbeRunner
from harness.reports.reproduction.probe_validation import still_fails_as_pasted
from harness.results.storage.rulings import read_record_with_ruling

from .accepted_recipe import watch_accepted
from .rows import dismissed_row, row_from_record

_log = logging.getLogger(__name__)


def releases_digest(session: Session, subject: str) -> str:
    """Return a digest that changes whenever a release of the subject is published or yanked."""
    return digest([(release.version, release.yanked) for release in session.releases(subject).values()])[:16]


def answer_issue(parent: Session, report: Report, flags: Flags, row: IssueAnswer, earlier: Basis) -> IssueAnswer:
    """Answer one issue within its time budget. An error becomes the issue's answer, and is not raised.

    `row` is the issue's blank row: it has the state `trouble`, and the current basis. `earlier` is the basis of the
    issue's last answer.
    """
    try:
        with parent.child_session(Progress()) as session, time_limit(session, flags.budget):
            return _answer(session, report, flags, row, earlier)
    except Stopped:
        parent.stop.check()
        row = replace(row, said=f"Its budget of {flags.budget:.0f} s ran out. Run the command again to continue.")
    except Declined as refusal:
        answer_digest = digest(refusal.missing)[:12]
        row = replace(row, state=State.DECLINED, said=str(refusal), lacks=refusal.missing, answer=answer_digest)
    except InputError as error:
        # A declined issue is not tried again until it changes, so that state is only for faults of the issue itself.
        is_in_saved_recipe = isinstance(error, RecipeError) and drafts.recipe_path(report.name).exists()
        may_be_temporary = is_in_saved_recipe or isinstance(error, RecordError | NoSuchPackage)
        state = State.TROUBLE if may_be_temporary else State.DECLINED
        row = replace(row, state=state, said=str(error))
    except HarnessError as error:
        _log.debug("#%d met an infrastructure error", row.number, exc_info=True)
        row = replace(row, said=str(error))
    except Exception as error:
        # A bug of ours on one issue must not stop the others.
        _log.debug("The harness failed on #%d", row.number, exc_info=True)
        fault = f"{type(error).__name__}: {one_line(str(error))}"
        row = replace(row, said=f"The harness failed on it: {fault}. --debug shows the traceback.")
    basis = replace(row.basis, recipe=drafts.recipe_digest(report.name), is_cut_short=row.state is State.TROUBLE)
    return replace(row, basis=basis)


def _answer(session: Session, report: Report, flags: Flags, row: IssueAnswer, earlier: Basis) -> IssueAnswer:
    """Answer from a ruling or from the issue's saved recipe, or else as `repro try` does."""
    name = report.name
    basis = row.basis
    recipe = drafts.saved_recipe(name)
    saved = recipe or drafts.saved_record(session.results, name)
    parsed = parse(report)
    ruling = applicable_ruling(session.results, name, report.address, summarise_report(parsed))
    if ruling and ruling.is_dismissal:
        record_name = name if saved else None
        return dismissed_row(replace(row, record=record_name))
    if ruling and saved:
        # With the subject known, the thread may turn out to say that the accepted release still has the bug.
        with_versions = summarise_report(parsed, saved.subject, session.releases(saved.subject))
        ruling = applicable_ruling(session.results, name, report.address, with_versions)

    is_guess = recipe is not None and not ruling and _is_guess(recipe)
    if is_guess and (basis.report, basis.recipe, basis.ruling) != (earlier.report, earlier.recipe, earlier.ruling):
        drafts.discard(session.results, name)
    has_new_release = basis.releases != earlier.releases
    # A new release may show that another statement was the report's point, so a guess is then made again, as a first
    # call would make it. A flaky bug keeps its recipe, since new runs may miss it.
    must_guess_again = is_guess and has_new_release and not _is_flaky(session, name)

    if drafts.recipe_path(name).exists() and not must_guess_again:
        record = _run_saved_recipe(session, report, flags, is_searched=_is_searched(basis=basis, earlier=earlier))
        if has_new_release and _is_probe_overruled(session, report, flags, record):
            drafts.discard(session.results, name, keeps_a_copy=True)
            return _answer(session, report, flags, row, earlier)
    elif ruling and isinstance(saved, Record) and saved.about.supplied:
        # The accepted probe could not be made a recipe, and the report's own code would not show its change.
        record = read_record_with_ruling(session.results / name)
    else:
        return _answer_from_report(session, report, flags, row)
    return _with_final_basis(session, row_from_record(row, record), name=name, subject=record.subject)


def _answer_from_report(session: Session, report: Report, flags: Flags, row: IssueAnswer) -> IssueAnswer:
    chat = Chat(flags.model, session.sources) if flags.model else None
    result = answer_report(session, report, flags, chat)
    if result.is_cut_short:
        raise Stopped("interrupted")
    record = result.record
    if record.ruling:
        record = watch_accepted(session, record)
    if record.cells or record.changes:
        row = row_from_record(row, record)
    else:
        lacks = result.no_claim.lacks if result.no_claim else None
        row = replace(row, state=result.state, said="\n".join(result.notes), lacks=lacks)
    return _with_final_basis(session, row, name=report.name, subject=record.subject)


def _with_final_basis(session: Session, row: IssueAnswer, *, name: str, subject: str) -> IssueAnswer:
    """Return the row with the parts of its basis that are known only once the issue is answered."""
    basis = replace(
        row.basis,
        subject=subject,
        releases=releases_digest(session, subject),
        recipe=drafts.recipe_digest(name),
        is_cut_short=False,
    )
    return replace(row, basis=basis)


def _run_saved_recipe(session: Session, report: Report, flags: Flags, *, is_searched: bool) -> Record:
    """Bring the record of an issue's recipe up to date. Unless `is_searched`, the releases are searched again."""
    path = drafts.recipe_path(report.name)
    recheck_recipe(session, path)
    recipe = load_recipe(path)
    with open_results_runner(session, recipe) as runner:
        current = summarise_report(parse(report), recipe.subject, session.releases(recipe.subject))
        runner.record_store.set_fields(reported=current)
        if not is_searched:
            for start in recorded_affected(runner):
                oldest = start.order if flags.forward else None
                find_range(runner, start, is_quick=True, oldest=oldest)
        if flags.main:
            run_main(runner, str(flags.main))
    return runner.record


def _is_searched(*, basis: Basis, earlier: Basis) -> bool:
    """Say whether the earlier search will do: it was for this recipe, it ended, and it went as far as is asked now."""
    lacks_origin = earlier.is_forward and not basis.is_forward
    return basis.recipe == earlier.recipe and not earlier.is_cut_short and not lacks_origin


def _is_guess(recipe: Recipe) -> bool:
    """Say whether the harness made a recipe from the report alone, and no person has edited it or uses it."""
    return seal.may_be_redrafted(recipe) and not drafts.is_probe_shared(recipe)


def _is_flaky(session: Session, name: str) -> bool:
    record = drafts.saved_record(session.results, name)
    return record is not None and any(entry.verdict == Verdict.FLAKY for entry in record.cells)


def _is_probe_overruled(session: Session, report: Report, flags: Flags, record: Record) -> bool:
    """Say whether a supplied probe calls the bug fixed, while the report's own code fails on the newest release."""
    recipe = drafts.saved_recipe(report.name)
    if not recipe or not recipe.spec.supplied or not drafts.is_replaceable(recipe):
        return False
    if record.ruling or claims(record).state is not State.FIXED:
        return False
    newest = max(entry.order for entry in record.cells if entry.is_plain and entry.was_run)
    try:
        with session.cache.scratch() as folder:
            context = open_context(report, flags, session.releases, subject=record.subject)
            return still_fails_as_pasted(context, ProbeRunner(session, folder), newest)
    except Declined:
        return False

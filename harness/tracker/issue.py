"""One issue of a tracker, in a session of its own, so that its budget of time stops no other."""

import logging
from contextlib import suppress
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
from harness.pipeline.recheck import recheck_one
from harness.pipeline.runner import working_on
from harness.pipeline.search.releases import find_range
from harness.pipeline.session import Session, budgeted
from harness.recipes import seal
from harness.recipes.load import Recipe, load_recipe
from harness.reports.answering import drafts
from harness.reports.answering.answer import answer_report
from harness.reports.answering.rulings import standing_ruling
from harness.reports.answering.saving import run_main
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.flags import Flags
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report_digest import reported
from harness.reports.reproduction.context import open_context
from harness.reports.reproduction.investigation import still_fails_as_pasted
from harness.reports.reproduction.llm_probe import Chat
from harness.reports.reproduction.probe_runner import ProbeRunner
from harness.results.storage.rulings import ruled_record

from .accepted_recipe import watch_accepted
from .rows import dismissed, with_record

_log = logging.getLogger(__name__)


def releases_digest(session: Session, subject: str) -> str:
    return digest([(release.version, release.yanked) for release in session.releases(subject).values()])[:16]


def _run_recipe(session: Session, report: Report, flags: Flags, *, is_searched: bool) -> Record:
    """Bring the record of an issue's recipe up to date.

    A recipe that a maintainer has edited, or whose search was cut short, is searched again.
    """
    path = drafts.recipe_path(report.name)
    recheck_one(session, path)
    recipe = load_recipe(path)
    with working_on(session, recipe) as runner:
        runner.record_store.revise(reported=reported(parse(report), recipe.subject, session.releases(recipe.subject)))
        for start in recorded_affected(runner) if not is_searched else ():
            find_range(runner, start, is_quick=True, oldest=start.order if flags.forward else None)
        if flags.main:
            run_main(runner, str(flags.main))
    return runner.record


def _is_a_guess(recipe: Recipe, basis: Basis, earlier: Basis) -> bool:
    return (seal.is_guess(recipe) or basis.recipe == earlier.drafted) and not drafts.is_built_on(recipe)


def _needs_a_new_look(session: Session, name: str, basis: Basis, earlier: Basis) -> bool:
    """Say whether a guess is made again because there is a new release.

    That release may show that another statement was the report's point, so the answer is then the one that a first
    call would give. A flaky bug keeps its recipe, since new runs may miss it.
    """
    record = drafts.saved_record(session.results, name)
    is_flaky = record and any(entry.verdict == Verdict.FLAKY for entry in record.cells)
    return basis.releases != earlier.releases and not is_flaky


def _is_overruled(session: Session, report: Report, flags: Flags, record: Record) -> bool:
    """Say whether a supplied probe calls the bug fixed, while the report's own code fails on the newest release."""
    recipe = drafts.saved_recipe(report.name)
    if not (recipe and recipe.spec.supplied and drafts.is_replaceable(recipe)) or record.ruling:
        return False
    if claims(record).state is not State.FIXED:
        return False
    newest = max(entry.order for entry in record.cells if entry.is_plain and entry.was_run)
    with suppress(Declined), session.cache.scratch() as folder:
        context = open_context(report, flags, session.releases, subject=record.subject)
        return still_fails_as_pasted(context, ProbeRunner(session, folder, []), newest)
    return False


def _answer(session: Session, report: Report, flags: Flags, row: IssueAnswer, earlier: Basis) -> IssueAnswer:
    name = report.name
    basis = row.basis
    recipe = drafts.saved_recipe(name)
    known = recipe or drafts.saved_record(session.results, name)
    parsed = parse(report)
    ruling = standing_ruling(session.results, name, report.address, reported(parsed))
    if ruling and ruling.is_dismissal:
        return dismissed(replace(row, record=name if known else None))
    if ruling and known:
        today = reported(parsed, known.subject, session.releases(known.subject))
        ruling = standing_ruling(session.results, name, report.address, today)
    is_a_guess = recipe and not ruling and _is_a_guess(recipe, basis, earlier)
    if is_a_guess and (basis.report, basis.recipe, basis.ruling) != (earlier.report, earlier.recipe, earlier.ruling):
        drafts.discard(session.results, name)
    if drafts.recipe_path(name).exists() and not (is_a_guess and _needs_a_new_look(session, name, basis, earlier)):
        is_whole = not earlier.is_cut_short and (basis.is_forward or not earlier.is_forward)
        record = _run_recipe(session, report, flags, is_searched=basis.recipe == earlier.recipe and is_whole)
        if basis.releases != earlier.releases and _is_overruled(session, report, flags, record):
            drafts.discard(session.results, name, keeps_a_copy=True)
            return _answer(session, report, flags, row, earlier)
        row = with_record(row, record)
    elif ruling and isinstance(known, Record) and known.about.supplied:
        # The accepted probe could not be made a recipe, and the report's own code would not show its change.
        record = ruled_record(session.results / name)
        row = with_record(row, record)
    else:
        tried = answer_report(session, report, flags, Chat(flags.model, session.sources) if flags.model else None)
        if tried.is_cut_short:
            raise Stopped("interrupted")
        record = watch_accepted(session, tried.record) if tried.record.ruling else tried.record
        if record.cells or record.changes:
            row = with_record(row, record)
        else:
            lacks = tried.miss.lacks if tried.miss else None
            row = replace(row, state=tried.state, said="\n".join(tried.notes), lacks=lacks)
    basis = replace(
        basis,
        subject=record.subject,
        releases=releases_digest(session, record.subject),
        recipe=drafts.recipe_digest(name),
        is_cut_short=False,
    )
    return replace(row, basis=basis)


def answer_issue(parent: Session, report: Report, flags: Flags, row: IssueAnswer, earlier: Basis) -> IssueAnswer:
    """Answer one issue within its budget.

    `row` is the issue's, as trouble and with today's basis. `earlier` is what its last answer was made from.
    """
    try:
        with parent.branch(Progress()) as session, budgeted(session, flags.budget):
            return _answer(session, report, flags, row, earlier)
    except Stopped:
        parent.stop.check()
        row = replace(row, said=f"It used its {flags.budget:.0f} s. The next call goes on from there.")
    except Declined as refusal:
        ask = digest(refusal.missing)[:12]
        row = replace(row, state=State.DECLINED, said=str(refusal), lacks=refusal.missing, answer=ask)
    except InputError as error:
        is_of_our_files = isinstance(error, RecipeError) and drafts.recipe_path(report.name).exists()
        may_pass = is_of_our_files or isinstance(error, RecordError | NoSuchPackage)
        row = replace(row, state=State.TROUBLE if may_pass else State.DECLINED, said=str(error))
    except HarnessError as error:
        _log.debug("#%d met an infrastructure error", row.number, exc_info=True)
        row = replace(row, said=str(error))
    except Exception as error:
        # A fault of ours in reading one issue must not end the others.
        _log.debug("The harness failed on #%d", row.number, exc_info=True)
        fault = f"{type(error).__name__}: {one_line(str(error))}"
        row = replace(row, said=f"The harness failed on it: {fault}. --debug shows the traceback.")
    basis = replace(row.basis, recipe=drafts.recipe_digest(report.name), is_cut_short=row.state is State.TROUBLE)
    return replace(row, basis=basis)

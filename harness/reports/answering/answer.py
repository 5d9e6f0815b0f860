"""Answer one report: investigate it, then save what the runs confirm."""

from dataclasses import replace
from pathlib import Path

from harness.base.errors import Stopped
from harness.base.model.record import Record
from harness.base.model.report import Report
from harness.base.model.state import State
from harness.pipeline.head import UnreleasedCommit, commits_to_try, open_repository
from harness.pipeline.runner import open_runner
from harness.pipeline.session import Session
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.draft import safe_name
from harness.reports.parsing.flags import Flags
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.script import Script
from harness.reports.parsing.steps import Step
from harness.reports.parsing.supplied_probe import SuppliedProbe
from harness.reports.reproduction.conclusion import Reason
from harness.reports.reproduction.context import ReportContext, open_context
from harness.reports.reproduction.findings import InvestigationResult, NothingFound
from harness.reports.reproduction.investigation import investigate
from harness.reports.reproduction.llm_probe import Chat, ask_for_a_probe
from harness.reports.reproduction.probe_runner import ProbeRunner
from harness.sources.git import Repository

from .recipe_search import skip_main_on_error
from .saving import TryResult, save_result


def answer_report(
    session: Session, report: Report, flags: Flags, chat: Chat | None = None, script: Script | None = None
) -> TryResult:
    """Find on which releases a report's bug shows, and save what is confirmed.

    Raises Declined if the report has nothing to run.
    """
    subject = ""
    try:
        context = open_context(report, flags, session.releases, script)
        subject = context.subject
        with session.cache.scratch() as folder:
            repository = _open_repository_if_needed(session, context, folder)
            probe_runner = ProbeRunner(session, folder, _unreleased_commits(session, context, repository))
            finding = _investigate(session, context, probe_runner, chat)
        result = save_result(session, finding, probe_runner, repository)
        return replace(result, state=finding.state, reason=finding.reason, table=finding.table)
    except Stopped:
        empty_record = Record(recipe=safe_name(report.name), subject=subject)
        return TryResult(empty_record, state=State.TROUBLE, is_cut_short=True)


def _open_repository_if_needed(session: Session, context: ReportContext, folder: Path) -> Repository | None:
    """Return the subject's repository, if --main or --commits asks for it."""
    flags = context.flags
    if not flags.main and not flags.commits:
        return None
    address = flags.main if isinstance(flags.main, str) else context.parsed.report.repository
    # Opening a repository takes a runner, and there is no recipe yet.
    placeholder = context.program(Interpretation((Step("pass"),))).draft
    return open_repository(open_runner(session, placeholder.recipe(), folder), address or "")


def _unreleased_commits(
    session: Session, context: ReportContext, repository: Repository | None
) -> list[UnreleasedCommit]:
    """Return the commits to try where no release shows the bug."""
    if repository and context.flags.main:
        with skip_main_on_error(session.progress):
            return commits_to_try(repository, context.parsed.report, is_about_unreleased=context.mentioned.unreleased)
    return []


def _investigate(
    session: Session, context: ReportContext, probe_runner: ProbeRunner, chat: Chat | None
) -> InvestigationResult:
    """Try the report's own code and then, if that gives no answer, a model's."""
    if not chat:
        return investigate(context, probe_runner)

    def attempt(probe: SuppliedProbe) -> InvestigationResult:
        return investigate(context.reopen(replace(context.flags, probe=probe)), probe_runner)

    try:
        finding = investigate(context, probe_runner)
    except Declined:
        from_model = ask_for_a_probe(context, chat, attempt, session.progress)
        if from_model:
            return from_model
        raise
    if not isinstance(finding, NothingFound):
        return finding
    if finding.reason is Reason.GOOD_RELEASE_FAILS_TOO or finding.is_cut_short:
        return finding
    try:
        return ask_for_a_probe(context, chat, attempt, session.progress) or finding
    except Stopped:
        return replace(finding, reason=Reason.OUT_OF_TIME)

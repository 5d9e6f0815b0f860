"""Answer one report: investigate it, then save what the runs confirm."""

from dataclasses import replace
from pathlib import Path

from harness.base.errors import Stopped
from harness.base.model.record import Record
from harness.base.model.report import Report
from harness.base.model.state import State
from harness.pipeline.head import UnreleasedCommit, commits_for, open_repository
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
from harness.reports.reproduction.investigation import InvestigationResult, investigate
from harness.reports.reproduction.llm_probe import Chat, ask_for_a_probe
from harness.reports.reproduction.probe_runner import ProbeRunner
from harness.sources.git import Repository

from .saving import TryResult, save_result, skip_main_on_error


def _unreleased(
    session: Session, context: ReportContext, folder: Path
) -> tuple[Repository | None, list[UnreleasedCommit]]:
    """Return the repository, and the commits to try where no release shows the bug."""
    if not context.flags.main and not context.flags.commits:
        return None, []
    given = context.flags.main if isinstance(context.flags.main, str) else context.parsed.report.repository
    blank = context.program(Interpretation((Step("pass"),))).draft
    repository = open_repository(open_runner(session, blank.recipe(), folder), given or "")
    with skip_main_on_error(session.progress):
        return repository, commits_for(
            repository, context.parsed.report, is_of_unreleased=context.said.unreleased
        ) if context.flags.main else []
    return repository, []


def _investigate(
    session: Session, context: ReportContext, probe_runner: ProbeRunner, chat: Chat | None
) -> InvestigationResult:
    """Try the report's own code and then, if that does not stand, a model's."""

    def attempt(probe: SuppliedProbe) -> InvestigationResult:
        return investigate(context.reopened(replace(context.flags, probe=probe)), probe_runner)

    try:
        answer = investigate(context, probe_runner)
    except Declined:
        if chat and (written := ask_for_a_probe(context, chat, attempt, session.progress)):
            return written
        raise
    if not chat or answer.draft or answer.reason is Reason.GOOD_RELEASE_FAILS_TOO or answer.is_cut_short:
        return answer
    try:
        return ask_for_a_probe(context, chat, attempt, session.progress) or answer
    except Stopped:
        return replace(answer, reason=Reason.OUT_OF_TIME)


def answer_report(
    session: Session, report: Report, flags: Flags, chat: Chat | None = None, script: Script | None = None
) -> TryResult:
    """Find on which releases a report's bug shows, and save what is confirmed.

    Raises Declined if the report has nothing to run.
    """
    nothing = Record(recipe=safe_name(report.name), subject="")
    try:
        context = open_context(report, flags, session.releases, script)
        nothing = replace(nothing, subject=context.subject)
        with session.cache.scratch() as folder:
            repository, commits = _unreleased(session, context, folder)
            probe_runner = ProbeRunner(session, folder, commits)
            answer = _investigate(session, context, probe_runner, chat)
        tried = save_result(session, answer, probe_runner, repository)
        return replace(tried, state=answer.state, reason=answer.reason, table=answer.table)
    except Stopped:
        return TryResult(nothing, state=State.TROUBLE, is_cut_short=True)

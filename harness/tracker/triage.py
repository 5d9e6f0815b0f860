"""Go through a repository's open issues, and answer each one that is new or has changed."""

import logging
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

from harness.base.errors import HarnessError, InputError, RecordError, Refused
from harness.base.model.report import Report
from harness.base.model.state import State
from harness.base.model.tracker import Basis, IssueAnswer
from harness.base.model.values import digest
from harness.base.text import one_line
from harness.pipeline.session import Session
from harness.reports.answering.drafts import recipe_digest
from harness.reports.parsing.flags import Flags
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import comments_on, of_issue
from harness.reports.parsing.report_digest import reported
from harness.reports.reproduction.gate import RULES
from harness.results.storage.rulings import read_ruling
from harness.results.storage.trackers import TrackerFolder
from harness.sources.git import Repository
from harness.sources.github import GitHub, Gone, Issue

from .comments import CommentPolicy, keep_comment
from .issue import answer_issue, releases_digest
from .naming import name_of

USUAL_BUDGET = 600
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Triage:
    session: Session
    github: GitHub
    folder: TrackerFolder
    flags: Flags
    head: str
    ends_at: float
    """When the call's deadline is reached, on the monotonic clock."""

    def _basis(self, issue: Issue, name: str, known: Basis) -> Basis:
        """Return what an answer would be made from today.

        The comments are not read for it, so `report` is the known one.
        """
        return replace(
            known,
            repository=self.github.page,
            listing=digest(issue.title, issue.body, issue.updated_at, issue.comments, self._settings),
            recipe=recipe_digest(name),
            releases=releases_digest(self.session, known.subject) if known.subject else "",
            head=self.head or known.head,
            ruling=digest(ruling)[:16] if (ruling := read_ruling(name)) else "",
            is_forward=self.flags.forward,
        )

    @property
    def _settings(self) -> object:
        """What else decides how an issue is read."""
        options = self.session.options
        return RULES, self.flags.model, options.fetch, options.hub_token, options.max_input

    def _today(self, issue: Issue, known: IssueAnswer | None) -> tuple[Basis, Report | None]:
        """Return what an answer would be made from today, and the report, unless the known answer still stands."""
        name = name_of(self.github.name, issue.number, self.session.results)
        basis = self._basis(issue, name, known.basis if known else Basis())
        if known and basis.listing == known.basis.listing and known.stands(basis):
            return basis, None
        report = replace(of_issue(self.github, issue, comments_on(self.github, issue)), name=name)
        said = reported(parse(report))
        basis = replace(basis, report=digest(report.text, self._settings), code=said.code, results=said.results)
        return basis, None if known and known.stands(basis) else report

    def shelve_if_stale(self, issue: Issue) -> None:
        """Take the answer to an issue that was not asked for off the page, unless it still stands."""
        with suppress(HarnessError):
            if not self._today(issue, self.folder.row(issue.number))[1]:
                return
        self.folder.shelve([issue.number])

    def _answer(self, issue: Issue, blank: IssueAnswer, known: IssueAnswer | None) -> IssueAnswer:
        basis, report = self._today(issue, known)
        if not report:
            assert known
            return replace(known, basis=replace(basis, is_forward=known.basis.is_forward))
        if report.was_answered and not blank.commented:
            blank = replace(blank, commented="unknown")
        if (seconds := min(self.flags.budget or USUAL_BUDGET, self.ends_at - time.monotonic())) <= 0:
            return replace(blank, said="The deadline came before its turn. The next call goes on with it.")
        flags, earlier = replace(self.flags, budget=seconds), known.basis if known else Basis()
        row = answer_issue(self.session, report, flags, replace(blank, basis=basis), earlier)
        self.session.progress.notice(f"#{issue.number} {row.state}: {one_line(row.said, 160)}")
        return row

    def row(self, issue: Issue) -> IssueAnswer | None:
        """Answer one issue, and keep the answer. It is None for an issue that was deleted meanwhile."""
        known, labels = self.folder.row(issue.number), tuple(one.name for one in issue.labels)
        blank = IssueAnswer(number=issue.number, title=issue.title, labels=labels, state=State.TROUBLE)
        if known:
            blank = replace(blank, basis=known.basis, commented=known.commented, comment_id=known.comment_id)
        try:
            row = self._answer(issue, blank, known)
        except Gone:
            self.folder.shelve([issue.number])
            return None
        except HarnessError as error:
            self.session.stop.check()
            _log.debug("#%d could not be read", issue.number, exc_info=True)
            is_the_issues = isinstance(error, InputError) and not isinstance(error, RecordError)
            row = replace(blank, state=State.DECLINED if is_the_issues else State.TROUBLE, said=str(error))
        self.folder.keep(row := replace(row, title=blank.title, labels=blank.labels))
        return row

    def with_comment(self, row: IssueAnswer, wanted: CommentPolicy) -> IssueAnswer:
        try:
            self.folder.keep(row := keep_comment(self.session, self.github, row, wanted))
        except HarnessError as refusal:
            self.session.stop.check()
            self.session.progress.notice(f"#{row.number} got no comment: {refusal}.")
            return replace(row, state=State.TROUBLE, said=f"its comment could not be written: {refusal}")
        return row


def head_commit(session: Session, address: str) -> str:
    """Return the head of the default branch, or nothing if it cannot be told.

    The releases are answered all the same.
    """
    try:
        repository = Repository(session.sources, address)
        repository.update()
        return repository.head()
    except (InputError, Refused) as error:
        session.progress.notice(f"Main is not run: {error}.")
        return ""


def answer_all(work: Triage, issues: Sequence[Issue], commenting: CommentPolicy | None) -> list[IssueAnswer]:
    def was_cut_short(issue: Issue) -> bool:
        known = work.folder.row(issue.number)
        return bool(known and known.basis.is_cut_short)

    options, rows = work.session.options, []
    # An issue often waits for a download, so there is one more than there are cores.
    pool = ThreadPoolExecutor(options.jobs or (os.cpu_count() or 1) + 1, "issue")
    work.session.progress.planned(len(issues))
    try:
        # Issues that take all their time must not keep the others from their turn, call after call.
        for row in pool.map(work.row, sorted(issues, key=was_cut_short)):
            work.session.progress.finished(None)
            rows += [work.with_comment(row, commenting) if commenting else row] if row else []
    except BaseException:
        work.session.stop.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    return rows


def list_open_issues(github: GitHub, folder: TrackerFolder, labels: Sequence[str], limit: int | None) -> list[Issue]:
    """List the open issues, and take the answers to the others off the page."""
    if github.number:
        one = github.still_open(github.number)
        folder.shelve([] if one else [github.number])
        listed = [one] if one else []
    else:
        # With nothing stored, no row can be stale, and the server may do the choosing.
        is_whole = bool(folder.numbers()) or not (labels or limit)
        listed = list(github.open_issues() if is_whole else github.open_issues(labels, limit))
        folder.shelve({*folder.numbers()} - {issue.number for issue in listed})
    return listed


def select_issues(listed: Sequence[Issue], labels: Sequence[str], limit: int | None) -> list[Issue]:
    wanted = {name.casefold() for label in labels for name in label.split(",")}
    chosen = (issue for issue in listed if wanted <= {label.name.casefold() for label in issue.labels})
    return list({issue.number: issue for issue in chosen}.values())[:limit]

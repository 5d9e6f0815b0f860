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
from harness.reports.parsing.report import fetch_comments, report_from_issue
from harness.reports.parsing.report_digest import summarise_report
from harness.reports.reproduction.gate import RULES
from harness.results.storage.rulings import read_ruling
from harness.results.storage.trackers import TrackerFolder
from harness.sources.git import Repository
from harness.sources.github import GitHub, Issue, NotFound

from .comments import CommentPolicy, sync_comment
from .issue import answer_issue, releases_digest
from .naming import recipe_name_for_issue

# Seconds for each issue.
DEFAULT_BUDGET = 600
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Triage:
    """One call of `repro triage` on a repository.

    Each answer is stored with its *basis*: digests of all that it was made from. An issue is answered again only if its
    basis has changed.
    """

    session: Session
    github: GitHub
    folder: TrackerFolder
    flags: Flags
    head: str
    """The head of the default branch, or empty if that is not run."""
    ends_at: float
    """When the call's deadline is reached, on the monotonic clock."""

    def answer_and_store(self, issue: Issue) -> IssueAnswer | None:
        """Answer one issue, and store the answer. None for an issue that was deleted meanwhile."""
        stored = self.folder.row(issue.number)
        labels = tuple(label.name for label in issue.labels)
        blank = IssueAnswer(number=issue.number, title=issue.title, labels=labels, state=State.TROUBLE)
        if stored:
            blank = replace(blank, basis=stored.basis, commented=stored.commented, comment_id=stored.comment_id)
        try:
            row = self._answer(issue, blank=blank, stored=stored)
        except NotFound:
            self.folder.archive([issue.number])
            return None
        except HarnessError as error:
            self.session.stop.check()
            _log.debug("#%d could not be read", issue.number, exc_info=True)
            is_fault_of_issue = isinstance(error, InputError) and not isinstance(error, RecordError)
            row = replace(blank, said=str(error))
            if is_fault_of_issue:
                row = replace(row, state=State.DECLINED)
        row = replace(row, title=issue.title, labels=labels)
        self.folder.write_row(row)
        return row

    def update_comment(self, row: IssueAnswer, policy: CommentPolicy) -> IssueAnswer:
        """Bring an issue's comment up to date. If that fails, the row that is returned says so, and is not stored."""
        try:
            row = sync_comment(self.session, self.github, row, policy)
            self.folder.write_row(row)
        except HarnessError as refusal:
            self.session.stop.check()
            self.session.progress.notice(f"#{row.number} got no comment: {refusal}.")
            return replace(row, state=State.TROUBLE, said=f"its comment could not be written: {refusal}")
        return row

    def archive_if_stale(self, issue: Issue) -> None:
        """Take the answer to an issue that was not asked for off the page, unless it still applies."""
        with suppress(HarnessError):
            _, report = self._read_if_changed(issue, self.folder.row(issue.number))
            if not report:
                return
        self.folder.archive([issue.number])

    def _answer(self, issue: Issue, *, blank: IssueAnswer, stored: IssueAnswer | None) -> IssueAnswer:
        basis, report = self._read_if_changed(issue, stored)
        if not report:
            assert stored
            return replace(stored, basis=replace(basis, is_forward=stored.basis.is_forward))
        if report.was_answered and not blank.commented:
            # The thread has a comment with our marker, which may have to be edited or withdrawn.
            blank = replace(blank, commented="unknown")
        seconds = min(self.flags.budget or DEFAULT_BUDGET, self.ends_at - time.monotonic())
        if seconds <= 0:
            return replace(blank, said="The deadline passed before it was started. Run the command again to continue.")
        flags = replace(self.flags, budget=seconds)
        earlier = stored.basis if stored else Basis()
        row = answer_issue(self.session, report, flags, replace(blank, basis=basis), earlier)
        self.session.progress.notice(f"#{issue.number} {row.state}: {one_line(row.said, 160)}")
        return row

    def _read_if_changed(self, issue: Issue, stored: IssueAnswer | None) -> tuple[Basis, Report | None]:
        """Return the issue's current basis, and its report. There is no report if the stored answer still applies."""
        name = recipe_name_for_issue(self.github.name, issue.number, self.session.results)
        earlier = stored.basis if stored else Basis()
        basis = self._basis_without_comments(issue, name, earlier)
        if stored and basis.listing == earlier.listing and stored.stands(basis):
            return basis, None

        report = replace(report_from_issue(self.github, issue, fetch_comments(self.github, issue)), name=name)
        digests = summarise_report(parse(report))
        basis = replace(basis, report=digest(report.text, self._settings), code=digests.code, results=digests.results)
        if stored and stored.stands(basis):
            return basis, None
        return basis, report

    def _basis_without_comments(self, issue: Issue, name: str, earlier: Basis) -> Basis:
        """Return the current basis as far as it is known without fetching the comments. The rest is as it was."""
        listing = digest(issue.title, issue.body, issue.updated_at, issue.comments, self._settings)
        recipe = recipe_digest(name)
        releases = releases_digest(self.session, earlier.subject) if earlier.subject else ""
        ruling = read_ruling(name)
        return replace(
            earlier,
            repository=self.github.page,
            listing=listing,
            recipe=recipe,
            releases=releases,
            head=self.head or earlier.head,
            ruling=digest(ruling)[:16] if ruling else "",
            is_forward=self.flags.forward,
        )

    @property
    def _settings(self) -> object:
        """What decides an answer, apart from the issue itself."""
        options = self.session.options
        return RULES, self.flags.model, options.fetch, options.hub_token, options.max_input


def head_commit(session: Session, address: str) -> str:
    """Return the head of the default branch. If that cannot be found, it is empty, and only the releases are run."""
    try:
        repository = Repository(session.sources, address)
        repository.update()
        return repository.head()
    except (InputError, Refused) as error:
        session.progress.notice(f"Main is not run: {error}.")
        return ""


def answer_all(triage: Triage, issues: Sequence[Issue], commenting: CommentPolicy | None) -> list[IssueAnswer]:
    """Answer the issues side by side. With a policy for comments, write those too, one at a time."""

    def was_cut_short(issue: Issue) -> bool:
        stored = triage.folder.row(issue.number)
        return bool(stored and stored.basis.is_cut_short)

    session = triage.session
    # An issue often waits for a download, so there is one more thread than there are cores.
    threads = session.options.jobs or (os.cpu_count() or 1) + 1
    pool = ThreadPoolExecutor(threads, thread_name_prefix="issue")
    session.progress.planned(len(issues))
    rows = []
    try:
        # Issues that used all their time come last, so that they do not keep the others waiting, call after call.
        for row in pool.map(triage.answer_and_store, sorted(issues, key=was_cut_short)):
            session.progress.finished(None)
            if not row:
                continue
            if commenting:
                row = triage.update_comment(row, commenting)
            rows.append(row)
    except BaseException:
        session.stop.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    return rows


def list_open_issues(github: GitHub, folder: TrackerFolder, labels: Sequence[str], limit: int | None) -> list[Issue]:
    """List the open issues, and take the answers to all others off the page."""
    if github.number:
        issue = github.issue_if_open(github.number)
        if issue:
            return [issue]
        folder.archive([github.number])
        return []

    if folder.numbers() or not (labels or limit):
        issues = list(github.open_issues())
    else:
        # With nothing stored, no row can be stale, so the server may do the choosing.
        issues = list(github.open_issues(labels, limit))
    open_numbers = {issue.number for issue in issues}
    folder.archive(set(folder.numbers()) - open_numbers)
    return issues


def select_issues(issues: Sequence[Issue], labels: Sequence[str], limit: int | None) -> list[Issue]:
    """Return the first `limit` issues that have all the labels, each once. One label may be a list, as in "bug,ui"."""
    wanted = {name.casefold() for label in labels for name in label.split(",")}
    selected = {}
    for issue in issues:
        if wanted <= {label.name.casefold() for label in issue.labels}:
            selected[issue.number] = issue
    return list(selected.values())[:limit]

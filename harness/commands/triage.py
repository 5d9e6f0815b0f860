"""Answer each open issue of a repository, as `repro try` does, and say which can be closed."""

import logging
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base.errors import HarnessError, InputError, RecordError, Refused, as_machine_error
from harness.base.model.report import Report
from harness.base.model.state import State
from harness.base.model.tracker import Basis, IssueAnswer, Tracker
from harness.base.model.values import digest, timestamp
from harness.base.text import count, one_line
from harness.pipeline.session import Options, Session
from harness.reports.reading.flags import Flags
from harness.reports.reading.parsed import parse
from harness.reports.reading.report import comments_on, of_issue
from harness.reports.reading.reported import reported
from harness.reports.trying.gate import RULES
from harness.reports.trying.written import Chat
from harness.results.ledger.rulings import read_ruling
from harness.results.ledger.trackers import TrackerFolder, with_duplicates
from harness.sources.git import Repository
from harness.sources.github import GitHub, Gone, Issue

from .drafts import recipe_digest
from .naming import folder_of, name_of
from .triage_comment import Commenting, keep_comment
from .triage_issue import answer_issue, releases_digest

USUAL_BUDGET = 600
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Triage:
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

    def with_comment(self, row: IssueAnswer, wanted: Commenting) -> IssueAnswer:
        try:
            self.folder.keep(row := keep_comment(self.session, self.github, row, wanted))
        except HarnessError as refusal:
            self.session.stop.check()
            self.session.progress.notice(f"#{row.number} got no comment: {refusal}.")
            return replace(row, state=State.TROUBLE, said=f"its comment could not be written: {refusal}")
        return row


def _head(session: Session, address: str) -> str:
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


def _answer_all(work: _Triage, issues: Sequence[Issue], commenting: Commenting | None) -> list[IssueAnswer]:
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


def _open_issues(github: GitHub, folder: TrackerFolder, labels: Sequence[str], limit: int | None) -> list[Issue]:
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


def _chosen(listed: Sequence[Issue], labels: Sequence[str], limit: int | None) -> list[Issue]:
    wanted = {name.casefold() for label in labels for name in label.split(",")}
    chosen = (issue for issue in listed if wanted <= {label.name.casefold() for label in issue.labels})
    return list({issue.number: issue for issue in chosen}.values())[:limit]


def triage(
    address: str,
    options: Options | None = None,
    *,
    labels: Sequence[str] = (),
    limit: int | None = None,
    main: str | Path | bool = False,
    comment: bool = False,
    model: str | None = None,
    budget: float = USUAL_BUDGET,
    deadline: float | None = None,
    forward: bool = False,
    only_fixes: bool = False,
    ask: bool = False,
) -> Tracker:
    """Answer each open issue.

    `address` is a repository's, or one issue's. `budget` is the seconds for each issue, and `deadline` for all.
    """
    if (only_fixes or ask) and not comment:
        raise InputError("--only-fixes and --ask go with --comment")
    commenting = Commenting(only_fixes, ask) if comment else None
    ends_at = time.monotonic() + (deadline or float("inf"))
    with Session(options or Options()) as session, as_machine_error():
        github = GitHub(session.sources, address)
        if comment:
            github.check_token("--comment")
        if model:
            Chat(model, session.sources).announce()
        folder = folder_of(github.name, session.results)
        # A second call waits, and then finds the first one's answers and comments.
        with session.cache.lock(f"triage-{digest(github.page.lower())[:16]}"):
            listed = _open_issues(github, folder, labels, limit)
            issues = _chosen(listed, labels, limit)
            session.progress.notice(f"{github.name}: {count(len(issues), 'open issue')} to go through.")
            folder.describe(tracker := Tracker(address=github.page, name=github.name, checked=timestamp(), rows=()))
            repository = github.page if main is True else str(main or "")
            head = _head(session, repository) if repository else ""
            flags = Flags(main=repository if head else False, model=model, budget=budget, forward=forward)
            work = _Triage(session, github, folder, flags, head, ends_at)
            others = {*folder.numbers()} - {issue.number for issue in issues}
            for issue in (issue for issue in listed if issue.number in others):
                work.shelve_if_stale(issue)
            return replace(tracker, rows=with_duplicates(_answer_all(work, issues, commenting)))

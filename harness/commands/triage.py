"""Answer each open issue of a repository, as `repro try` does, and say which can be closed."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from ..errors import HarnessError, InputError, as_machine_error
from ..ledger.locks import LockFolder
from ..ledger.records import Ledger
from ..ledger.trackers import TRACKERS, TrackerFolder, with_duplicates
from ..model.tracker import Basis, Row, State, Tracker
from ..model.values import digest, timestamp
from ..pages.note import note
from ..pipeline.session import Options, Session
from ..reading.draft import safe_name
from ..reading.flags import Flags
from ..reading.report import MARKER, comments_on, of_issue
from ..sources.git import Repository
from ..sources.github import GitHub, Gone, Issue
from ..text import count, one_line
from ..trying.gate import RULES
from ..trying.written import Chat
from .triage_issue import answer_issue, recipe_digest, releases_digest

USUAL_BUDGET = 600


@dataclass(frozen=True)
class _Triage:
    session: Session
    github: GitHub
    folder: TrackerFolder
    flags: Flags
    head: str

    def _is_current(self, known: Row, name: str) -> bool:
        """Whether nothing but the issue's text could call for a run."""
        basis = known.basis
        same_releases = not basis.subject or basis.releases == releases_digest(self.session, basis.subject)
        same_head = not basis.subject or self.head in ("", basis.head)
        return known.state != "trouble" and basis.recipe == recipe_digest(name) and same_releases and same_head

    def row(self, issue: Issue) -> Row | None:
        """None for an issue that was deleted meanwhile."""
        name = safe_name(f"{self.github.name.partition('/')[2]}_{issue.number}")
        listing = digest(issue.title, issue.body, issue.updated_at, issue.comments, self.flags.model, RULES)
        blank = Row(
            number=issue.number, title=issue.title, labels=tuple(one.name for one in issue.labels), state="trouble"
        )
        known = self.folder.row(issue.number)
        try:
            is_current = bool(known and self._is_current(known, name))
            if known and is_current and known.basis.listing == listing:
                row = known
            else:
                report = of_issue(self.github, issue, comments_on(self.github, issue))
                basis = replace(known.basis if known else Basis(), listing=listing, head=self.head)
                read = digest(report.text, self.flags.model, RULES)
                if known and is_current and basis.report == read:
                    row = replace(known, basis=basis)
                else:
                    is_edited = bool(basis.report) and basis.report != read
                    row = replace(
                        blank, basis=replace(basis, report=read), commented=known.commented if known else None
                    )
                    row = answer_issue(self.session, report, self.flags, row, is_edited)
                    self.session.progress.notice(f"#{issue.number} {row.state}: {one_line(row.said, 160)}")
        except Gone:
            return None
        except HarnessError as error:
            self.session.sources.stop.check()
            state: State = "declined" if isinstance(error, InputError) else "trouble"
            row = replace(blank, state=state, said=str(error), basis=known.basis if known else Basis())
        self.folder.keep(row := replace(row, title=blank.title, labels=blank.labels))
        return row

    def comment(self, issue: Issue, row: Row) -> None:
        """One comment, known by its marker and its author, and edited only when the answer has changed."""
        if not row.record or row.answer == row.commented or row.state == "trouble":
            return
        if issue.locked:
            self.session.progress.notice(f"#{row.number} is locked, so it gets no comment.")
            return
        comments = comments_on(self.github, issue)
        ours = next(
            (one for one in comments if one.author == self.github.login and (one.body or "").startswith(MARKER)), None
        )
        stamp = f"{MARKER}\n<!-- answer {row.answer} -->\n"
        if not (ours and (ours.body or "").replace("\r\n", "\n").startswith(stamp)) and (ours or row.answer):
            ledger = Ledger(Path(self.session.options.results, row.record))
            untitled = replace(
                ledger.record, about=replace(ledger.record.about, title="On which releases?", source=None)
            )
            self.github.write_comment(
                row.number, stamp + note(untitled, LockFolder(ledger.folder / "locks")), ours.id if ours else None
            )
            self.session.progress.notice(f"#{row.number}: {'edited the' if ours else 'wrote a'} comment.")
        self.folder.keep(replace(row, commented=row.answer))


def _head(session: Session, address: str) -> str:
    repository = Repository(session.sources, address)
    repository.update()
    return repository.head()


def _answer_all(work: _Triage, issues: Sequence[Issue], comment: bool) -> list[Row]:
    options, rows = work.session.options, []
    pool = ThreadPoolExecutor(options.jobs or os.cpu_count(), "issue")
    work.session.progress.planned(len(issues))
    try:
        for issue, row in zip(issues, pool.map(work.row, issues), strict=True):
            work.session.progress.finished(None)
            try:
                if row and comment:
                    work.comment(issue, row)
            except InputError as refusal:
                work.session.progress.notice(f"#{issue.number} got no comment: {refusal}.")
                row = row and replace(row, state="trouble", said=f"its comment could not be written: {refusal}")
            rows += [row] if row else []
    except BaseException:
        work.session.sources.stop.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    return rows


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
) -> Tracker:
    """`address` is a repository's, or one issue's. `budget` is the seconds that each issue may take."""
    with Session(options or Options()) as session, as_machine_error():
        github = GitHub(session.sources, address)
        if comment and not github.has_token:
            raise InputError(f"--comment needs GITHUB_TOKEN and, for a server other than GitHub, GH_HOST={github.site}")
        if model:
            Chat(model, session.sources).announce()
        repository = github.page if main is True else str(main or "")
        listed = [github.issue(github.number)] if github.number else islice(github.open_issues(labels), limit)
        issues = list({issue.number: issue for issue in listed if issue.pull_request is None}.values())
        session.progress.notice(f"{github.name}: {count(len(issues), 'open issue')} to go through.")
        folder = TrackerFolder(Path(session.options.results, TRACKERS, safe_name(github.name.replace("/", "-"))))
        folder.describe(tracker := Tracker(address=github.page, name=github.name, checked=timestamp(), rows=()))
        if not (labels or limit or github.number):
            folder.forget_closed({issue.number for issue in issues})
        flags = Flags(main=repository, model=model, budget=budget)
        work = _Triage(session, github, folder, flags, _head(session, repository) if repository else "")
        return replace(tracker, rows=with_duplicates(_answer_all(work, issues, comment)))

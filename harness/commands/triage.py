"""Answer each open issue of a repository, as `repro try` does, and say which can be closed."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.base.errors import InputError, as_machine_error
from harness.base.model.tracker import Tracker
from harness.base.model.values import digest, timestamp
from harness.base.text import count
from harness.pipeline.session import Options, Session
from harness.reports.parsing.flags import Flags
from harness.reports.reproduction.llm_probe import Chat
from harness.results.storage.trackers import with_duplicates
from harness.sources.github import GitHub
from harness.tracker.comments import CommentPolicy
from harness.tracker.naming import tracker_folder_of
from harness.tracker.triage import DEFAULT_BUDGET, Triage, answer_all, head_commit, list_open_issues, select_issues


def triage(
    address: str,
    options: Options | None = None,
    *,
    labels: Sequence[str] = (),
    limit: int | None = None,
    main: str | Path | bool = False,
    comment: bool = False,
    model: str | None = None,
    budget: float = DEFAULT_BUDGET,
    deadline: float | None = None,
    forward: bool = False,
    only_fixes: bool = False,
    ask: bool = False,
) -> Tracker:
    """Answer each open issue.

    `address` is the URL of a repository or of one issue. `budget` is the seconds for each issue, and `deadline` is the
    seconds for all of them.
    """
    comment_policy = _comment_policy(comment=comment, only_fixes=only_fixes, ask=ask)
    ends_at = time.monotonic() + (deadline or math.inf)
    with Session(options or Options()) as session, as_machine_error():
        github = GitHub(session.sources, address)
        if comment:
            github.check_token("--comment")
        if model:
            Chat(model, session.sources).announce()
        folder = tracker_folder_of(github.name, session.results)
        # A second invocation waits here, and then finds the first one's answers and comments.
        with session.cache.lock(f"triage-{digest(github.page.lower())[:16]}"):
            open_issues = list_open_issues(github, folder, labels, limit)
            selected = select_issues(open_issues, labels, limit)
            session.progress.notice(f"{github.name}: {count(len(selected), 'open issue')} to go through.")
            tracker = Tracker(address=github.page, name=github.name, checked=timestamp(), rows=())
            folder.write_header(tracker)
            repository, head = _main_branch(session, github, main=main)
            flags = Flags(main=repository or False, model=model, budget=budget, forward=forward)
            work = Triage(session, github, folder, flags, head, ends_at)
            answered_but_not_selected = set(folder.numbers()) - {issue.number for issue in selected}
            for issue in open_issues:
                if issue.number in answered_but_not_selected:
                    work.archive_if_stale(issue)
            rows = answer_all(work, selected, comment_policy)
            return replace(tracker, rows=with_duplicates(rows))


def _comment_policy(*, comment: bool, only_fixes: bool, ask: bool) -> CommentPolicy | None:
    if comment:
        return CommentPolicy(only_fixes=only_fixes, asks_for_script=ask)
    if only_fixes or ask:
        raise InputError("--only-fixes and --ask go with --comment")
    return None


def _main_branch(session: Session, github: GitHub, *, main: str | Path | bool) -> tuple[str, str]:
    """Return the repository of --main and its head commit. Both are empty if no main branch is to be run."""
    if not main:
        return "", ""
    repository = github.page if main is True else str(main)
    head = head_commit(session, repository)
    if not head:
        return "", ""
    return repository, head

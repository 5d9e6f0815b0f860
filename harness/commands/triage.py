"""Answer each open issue of a repository, as `repro try` does, and say which can be closed."""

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
from harness.tracker.naming import folder_of
from harness.tracker.triage import USUAL_BUDGET, Triage, answer_all, head_commit, list_open_issues, select_issues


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
    commenting = CommentPolicy(only_fixes, ask) if comment else None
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
            listed = list_open_issues(github, folder, labels, limit)
            issues = select_issues(listed, labels, limit)
            session.progress.notice(f"{github.name}: {count(len(issues), 'open issue')} to go through.")
            folder.describe(tracker := Tracker(address=github.page, name=github.name, checked=timestamp(), rows=()))
            repository = github.page if main is True else str(main or "")
            head = head_commit(session, repository) if repository else ""
            flags = Flags(main=repository if head else False, model=model, budget=budget, forward=forward)
            work = Triage(session, github, folder, flags, head, ends_at)
            others = {*folder.numbers()} - {issue.number for issue in issues}
            for issue in (issue for issue in listed if issue.number in others):
                work.shelve_if_stale(issue)
            return replace(tracker, rows=with_duplicates(answer_all(work, issues, commenting)))

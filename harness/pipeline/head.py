"""Run the head of a repository's default branch beside the releases."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base.errors import InputError, without_credentials
from harness.base.model.cell import Cell
from harness.base.model.record import Entry, Head
from harness.base.model.report import Report
from harness.base.model.values import timestamp
from harness.base.model.verdict import Effect, Verdict, verdict_of_all
from harness.judge.spans import is_known_right
from harness.recipes import plan
from harness.sources.git import Repository
from harness.sources.metadata import repository_in

from .commits import CommitCells, open_commit_runner
from .reference_cells import known_bug, newest_cells, runs_to_test_fix
from .runner import Runner
from .tasks import KnownBug

# The start of "https://host/path", "git+ssh://host/path" or "git@host:path".
_GIT_URL = re.compile(r"(git\+)?\w+://|\w+@[\w.-]+:")
# A hash in a report: "1.2.dev3+g1a2b3c4", "commit 1a2b3c4" or "widget.git@1a2b3c4".
_NAMED_COMMIT = re.compile(r"(?:\+g|\bcommit[ /:`]{1,3}|@)([0-9a-f]{7,40})\b")
_MOST_NAMED_COMMITS = 5


@dataclass(frozen=True)
class UnreleasedCommit:
    """A commit of the subject, and the repository that has it."""

    repository: Repository
    commit: str


def open_repository(runner: Runner, address: str) -> Repository:
    """Open a folder or a git URL. If `address` is empty, open the repository in the subject's metadata.

    A clone is kept in the cache, and brought up to date.
    """
    if not address:
        address = _repository_in_metadata(runner)
    elif not Path(address).expanduser().is_dir() and not _GIT_URL.match(address):
        raise InputError(f"{address}: no such folder, and not a git URL")
    repository = Repository(runner.sources, address.removeprefix("git+"))
    repository.update()
    return repository


def _repository_in_metadata(runner: Runner) -> str:
    subject = runner.recipe.subject
    cells = newest_cells(runner)
    if cells:
        cell = cells[0]
        address = repository_in(_subject_metadata(runner, cell))
        if address:
            runner.progress.notice(f"The metadata of {subject} {cell.version} names {without_credentials(address)}.")
            return address
    raise InputError(f"the metadata of {subject} names no repository; give its path or URL after the flag")


def _subject_metadata(runner: Runner, cell: Cell) -> bytes:
    lock = runner.lock(cell)
    # A release that has only an sdist must be built before its metadata can be read.
    runner.builds.build_sdists_of(lock)
    for wheel in lock.wheels:
        if wheel.name == runner.recipe.subject:
            return runner.sources.store.metadata(wheel)
    return b""


def commits_to_try(repository: Repository, report: Report, *, is_about_unreleased: bool) -> list[UnreleasedCommit]:
    """Return the commits to try a report on: the head, and then the commit that the report names.

    A report against a development version that names no commit gets the one that was the head on the report's date.
    """
    reported = _first_named_commit(repository, report.posts[0].text)
    if not reported and is_about_unreleased and report.day:
        reported = repository.head_on(report.day)
    commits = dict.fromkeys([repository.head(), reported])
    return [UnreleasedCommit(repository, commit) for commit in commits if commit]


def _first_named_commit(repository: Repository, text: str) -> str | None:
    for name in _NAMED_COMMIT.findall(text)[:_MOST_NAMED_COMMITS]:
        commit = repository.find(name)
        if commit:
            return commit
    return None


def run_head(runner: Runner, repository: Repository, seen_on: UnreleasedCommit | None = None) -> bool:
    """Run and record the head, unless the record has a current result for that commit. Say whether it was run.

    `seen_on` is an older commit on which a report was confirmed. It is run and recorded too.
    """
    commit = repository.head()
    recorded = runner.record_store.record.main
    if seen_on and seen_on.commit != commit:
        runner.record_store.set_fields(reported_commit=_run_as_head(runner, seen_on))
    if recorded and _is_current(runner, recorded, commit):
        fetched = _fetch_time(repository) or recorded.fetched
        runner.record_store.set_fields(main=replace(recorded, fetched=fetched))
        return False
    head = _run_as_head(runner, UnreleasedCommit(repository, commit), previous=runner.record.main)
    runner.record_store.set_fields(main=head)
    return True


def run_commit(runner: Runner, unreleased: UnreleasedCommit, runs: int, *, quiet: bool = False) -> list[Entry]:
    """Run a commit in each series, in the place of the newest release."""
    # These entries are stored, and nothing that is stored depends on a ruling.
    commit_runner = open_commit_runner(runner, apply_ruling=False)
    commit = unreleased.commit
    entries = []
    for cell in newest_cells(runner):
        bug = known_bug(runner, cell)
        cells = CommitCells.open(commit_runner, unreleased.repository, cell, anchor=commit, newest=commit, quiet=quiet)
        entry = cells.run({commit: max(runs, runs_to_test_fix(bug, 1))})[commit]
        effect: Effect | None = "works" if _shows_fix(entry, bug) else None
        entries.append(replace(entry, effect=effect))
    if not entries:
        subject = runner.recipe.subject
        raise InputError(f"no release of {subject} can be installed, and a commit is run with a release's dependencies")
    return entries


def _shows_fix(entry: Entry, bug: KnownBug) -> bool:
    if entry.verdict != Verdict.NOT_REPRODUCED or entry.crashed_at_exit:
        return False
    return entry.total >= bug.clean_runs_needed and is_known_right(entry, bug.before)


def _run_as_head(runner: Runner, unreleased: UnreleasedCommit, previous: Head | None = None) -> Head:
    entries = run_commit(runner, unreleased, runner.runs)
    commit = unreleased.repository.describe(unreleased.commit)
    return Head(
        commit=commit.hash,
        verdict=verdict_of_all(entry.verdict for entry in entries),
        title=commit.title,
        date=commit.date,
        cells=tuple(entries),
        fetched=_fetch_time(unreleased.repository),
        was_affected=_last_answer(previous),
    )


def _last_answer(head: Head | None) -> bool | None:
    """Say whether this head had the bug or, if it gave no answer, whether the last one that did had it."""
    if not head:
        return None
    if head.is_affected is None:
        return head.was_affected
    return head.is_affected


def _fetch_time(repository: Repository) -> str | None:
    """Return the time of now, or None for a folder, which may not have been updated."""
    return None if repository.is_local else timestamp()


def _is_current(runner: Runner, head: Head, commit: str) -> bool:
    """Say whether a recorded head is this commit, and was run with today's recipe in every series."""
    runnable_series = {cell.series for cell in runner.series if runner.can_run(cell)}
    if head.commit != commit or head.verdict == Verdict.UNTESTABLE:
        return False
    if runnable_series != {entry.series for entry in head.cells}:
        return False
    return all(entry.recipe_part == plan.fingerprint(runner.recipe, entry) for entry in head.cells)

"""Run the head of a repository's default branch beside the releases."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base.errors import InputError, without_credentials
from harness.base.model.record import Entry, Head
from harness.base.model.report import Report
from harness.base.model.values import timestamp
from harness.base.model.verdict import Verdict, verdict_of_all
from harness.judge.claims import is_right
from harness.recipes import plan
from harness.sources.git import Repository
from harness.sources.metadata import repository_in

from .commits import CommitCells, for_commits
from .reference_cells import known_bug, newest_cells, runs_against
from .runner import Runner


@dataclass(frozen=True)
class UnreleasedCommit:
    repository: Repository
    commit: str


def _named_in_metadata(runner: Runner) -> str:
    sources, subject = runner.sources, runner.recipe.subject
    for cell in newest_cells(runner)[:1]:
        lock = runner.lock(cell)
        runner.builds.wheels_of(lock)
        metadata = next((sources.store.metadata(one) for one in lock.wheels if one.name == subject), b"")
        if address := repository_in(metadata):
            sources.progress.notice(f"The metadata of {subject} {cell.version} names {without_credentials(address)}.")
            return address
    raise InputError(f"the metadata of {subject} names no repository; give its path or URL after the flag")


def open_repository(runner: Runner, given: str) -> Repository:
    """Open a repository: by default, the one in the subject's metadata.

    A clone is kept in the cache, and brought up to date.
    """
    if given and not Path(given).expanduser().is_dir() and not re.match(r"(git\+)?\w+://|\w+@[\w.-]+:", given):
        raise InputError(f"{given}: no such folder, and not a git URL")
    repository = Repository(runner.sources, (given or _named_in_metadata(runner)).removeprefix("git+"))
    repository.update()
    return repository


def commits_for(repository: Repository, report: Report, *, is_of_unreleased: bool) -> list[UnreleasedCommit]:
    """Return the head and, for a report against a development version, the commit that it names or that of its day."""
    named = re.findall(r"(?:\+g|\bcommit[ /:`]{1,3}|@)([0-9a-f]{7,40})\b", report.posts[0].text)
    theirs = next(filter(None, map(repository.find, named[:5])), None)
    if not theirs and is_of_unreleased and report.day:
        theirs = repository.head_on(report.day)
    return [UnreleasedCommit(repository, commit) for commit in dict.fromkeys([repository.head(), theirs]) if commit]


def run_commit(runner: Runner, code: UnreleasedCommit, runs: int, *, quiet: bool = False) -> list[Entry]:
    """Run a commit in each series, in the place of the newest release."""
    apart, entries = for_commits(runner), []
    for cell in newest_cells(runner):
        bug = known_bug(runner, cell)
        cells = CommitCells(apart, code.repository, cell, code.commit, code.commit, quiet=quiet)
        entry = cells.run({code.commit: max(runs, runs_against(bug, 1))})[code.commit]
        is_cure = is_right(entry, bug.before) and entry.total >= bug.clean_runs_needed and not entry.crashed_at_exit
        entries.append(replace(entry, effect="works" if entry.verdict == Verdict.NOT_REPRODUCED and is_cure else None))
    if not entries:
        raise InputError(f"no release of {runner.recipe.subject} can be installed, to lend a commit its packages")
    return entries


def _fetched(repository: Repository) -> str | None:
    return None if repository.is_local else timestamp()


def _described(runner: Runner, code: UnreleasedCommit, before: Head | None = None) -> Head:
    entries, commit = run_commit(runner, code, runner.runs), code.repository.describe(code.commit)
    answers = (before.is_affected, before.was_affected) if before else ()
    return Head(
        commit=commit.hash,
        verdict=verdict_of_all(entry.verdict for entry in entries),
        title=commit.title,
        date=commit.date,
        cells=tuple(entries),
        fetched=_fetched(code.repository),
        was_affected=next((one for one in answers if one is not None), None),
    )


def _is_current(runner: Runner, head: Head, commit: str) -> bool:
    series = {cell.series for cell in runner.series if runner.can_run(cell)}
    is_whole = series == {entry.series for entry in head.cells} and head.verdict != Verdict.UNTESTABLE
    recipe = runner.recipe
    return (
        head.commit == commit
        and is_whole
        and all(one.recipe_part == plan.fingerprint(recipe, one) for one in head.cells)
    )


def run_head(runner: Runner, repository: Repository, seen_on: UnreleasedCommit | None = None) -> bool:
    """Say whether it had moved, and so was run. `seen_on` is an older commit on which a report was confirmed."""
    commit, before = repository.head(), runner.record_store.record.main
    if seen_on and seen_on.commit != commit:
        runner.record_store.revise(reported_commit=_described(runner, seen_on))
    if before and _is_current(runner, before, commit):
        runner.record_store.revise(main=replace(before, fetched=_fetched(repository) or before.fetched))
        return False
    runner.record_store.revise(main=_described(runner, UnreleasedCommit(repository, commit), runner.record.main))
    return True

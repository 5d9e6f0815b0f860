"""Fill the record of a recipe that was just saved: search the releases, and go on to main and commits if asked."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.base.errors import InputError
from harness.base.model.state import State
from harness.base.model.verdict import AFFECTED
from harness.base.progress import Progress
from harness.judge.claims import claims
from harness.pipeline.commit_search import NO_BOUNDARY, search_commits_at_boundaries
from harness.pipeline.head import UnreleasedCommit, open_repository, run_head
from harness.pipeline.runner import Runner, open_runner
from harness.pipeline.search.blame import explain_boundaries
from harness.pipeline.search.releases import find_range
from harness.pipeline.session import Session
from harness.pipeline.tasks import CellTask
from harness.recipes import load_recipe
from harness.reports.parsing.flags import Flags
from harness.reports.reproduction.findings import RecipeFound
from harness.results.pages.grid import label
from harness.shrinking.shrink import shrink_with_runner
from harness.sources.git import Repository

from .replacing import report_digest_of


def search_releases(runner: Runner, finding: RecipeFound) -> None:
    """Run the recipe's cells, then find both ends of the bug in each affected series, and their causes."""
    context = finding.context
    runner.record_store.set_fields(reported=report_digest_of(context), proposal=None)
    entries = runner.run_or_raise([CellTask(cell, runner.runs, resume=True) for cell in runner.plan.cells])
    verdicts = "; ".join(f"{entry.subject} {entry.version} {label(entry)}" for entry in entries)
    runner.progress.notice(f"So far: {verdicts}.")

    # Each series is searched from the release on which the symptom was found, or else from its last affected cell.
    affected = [entry for entry in entries if entry.verdict in AFFECTED]
    affected.sort(key=lambda entry: entry.order == finding.start)
    start_by_series = {entry.series: entry for entry in affected}
    with runner.archiving_experiments():
        for start in start_by_series.values():
            hints = [runner.plan.releases[release].version for release in finding.hints]
            oldest = start.order if context.flags.forward else context.oldest
            find_range(runner, start, hints, is_quick=True, oldest=oldest, newest=context.newest)
        explain_boundaries(runner)
    if claims(runner.record_store.record).state in (State.CHANGED, State.REPRODUCED):
        runner.record_store.set_fields(changes=finding.changes)
    runner.mark_releases_seen(runner.plan.final_releases)


def shrink_probe(session: Session, runner: Runner) -> tuple[tuple[str, ...], Runner]:
    """Save a smaller probe, and return notes on that and the runner of the new recipe.

    The cells are run again, so that the table is true of the probe that is shown.
    """
    cells = [entry.at(entry.version) for entry in runner.record.cells if entry.is_plain]
    try:
        notes = shrink_with_runner(runner, save=True).notes
    except InputError as refusal:
        return (f"The probe was not made smaller: {refusal}.",), runner
    new_runner = open_runner(session, load_recipe(runner.recipe.path), runner.record_store.folder)
    new_runner.run_or_raise([CellTask(cell, new_runner.runs, resume=True) for cell in cells])
    return notes, new_runner


def search_repository(runner: Runner, flags: Flags, repository: Repository, seen_on: UnreleasedCommit | None) -> None:
    """Run the head of the default branch, and search the commits, as far as the flags ask.

    `seen_on` is the commit that showed the bug, if no release did.
    """
    if flags.main:
        with skip_main_on_error(runner.progress):
            run_head(runner, repository, seen_on)
    if flags.commits and not search_commits_at_boundaries(runner, repository):
        runner.progress.notice(NO_BOUNDARY)


def run_main(runner: Runner, address: str) -> None:
    """Run the head of the default branch of the repository at this address, if that is possible."""
    with skip_main_on_error(runner.progress):
        run_head(runner, open_repository(runner, address))


@contextmanager
def skip_main_on_error(progress: Progress) -> Iterator[None]:
    """Go on without main if it cannot be run. The answer about the releases does not depend on the repository."""
    try:
        yield
    except InputError as error:
        progress.notice(f"Main is not run: {error}.")

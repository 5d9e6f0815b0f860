"""Find the first and the last affected release of the subject, or the day on which a dependency broke it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base.errors import InputError
from harness.base.model.cell import Cell
from harness.base.model.commits import CommitSearch
from harness.base.model.record import Blame, Entry, Record
from harness.pipeline.commit_search import NO_BOUNDARY, search_commits_at_boundaries, search_commits_between_refs
from harness.pipeline.matrix import newest_affected, recorded_affected, workaround_and_candidate_tasks
from harness.pipeline.reference_cells import recipe_for_unreleased_code
from harness.pipeline.runner import Runner, open_results_runner
from harness.pipeline.search.blame import explain_boundaries
from harness.pipeline.search.dates import days_between, search_between_dates
from harness.pipeline.search.releases import Range, find_range
from harness.pipeline.session import Options, Session
from harness.pipeline.tasks import CellTask
from harness.recipes import load_recipe
from harness.results.pages.runs import representative_run

_LINES_OF_OUTPUT = 10


@dataclass(frozen=True)
class BisectResult:
    """What `bisect` found. The record holds the same findings, with those of earlier invocations."""

    record: Record
    ranges: tuple[Range, ...] = ()
    """The affected releases of each series."""
    blames: tuple[Blame, ...] = ()
    """What a search between dates found."""
    notes: tuple[str, ...] = ()
    """Why a search found nothing."""
    commits: tuple[CommitSearch, ...] = ()


def bisect(
    recipe: str | Path,
    options: Options | None = None,
    *,
    start: str | None = None,
    dates: tuple[str, str] | None = None,
    commits: str | Path | bool = False,
    refs: tuple[str, str] | None = None,
    forward: bool = False,
) -> BisectResult:
    """Search outward from a release that reproduces, or between the good and the bad day of `dates`.

    `commits` goes on to the commit. It is a repository, or True for the one in the subject's metadata.
    With `refs`, a good and a bad one, only the commits between them are searched.
    `forward` searches only for the fix, and not for the release that brought the bug.
    """
    if dates and (commits or refs):
        raise InputError("--dates looks for a dependency's release, and --commits for the subject's commit; give one")
    options = options or Options()
    if refs:
        return _search_between_refs(recipe, options, _repository_address(commits=commits), refs)
    loaded = load_recipe(recipe)
    days = days_between(*dates) if dates else []
    with Session(options) as session, open_results_runner(session, loaded) as runner:
        if days:
            result = _search_days(runner, start, days)
        else:
            result = _search_releases(runner, start, commits=commits, forward=forward)
    # Leaving the block has dated the record.
    return replace(result, record=runner.record)


def _repository_address(*, commits: str | Path | bool) -> str:
    """Return the repository that the user named, or "" for the one in the subject's metadata."""
    return "" if isinstance(commits, bool) else str(commits)


def _search_between_refs(recipe: str | Path, options: Options, address: str, refs: tuple[str, str]) -> BisectResult:
    with Session(options) as session:
        loaded = recipe_for_unreleased_code(session, load_recipe(recipe))
        with open_results_runner(session, loaded) as runner:
            searches = search_commits_between_refs(runner, address, *refs)
    return BisectResult(runner.record, commits=tuple(searches))


def _search_days(runner: Runner, start: str | None, days: list[str]) -> BisectResult:
    version = runner.plan.find_release(start) if start else runner.plan.cells[-1].version
    cells = [cell.at(version).but(as_of="release") for cell in runner.series]
    # Series that differ only in their date now have the same cell.
    distinct_cells = {cell.key: cell for cell in cells}
    blames = []
    notes = []
    for cell in distinct_cells.values():
        outcome = search_between_dates(runner, cell, days)
        if isinstance(outcome, Blame):
            blames.append(outcome)
        else:
            notes.append(outcome)
    return BisectResult(runner.record, blames=tuple(blames), notes=tuple(notes))


def _search_releases(runner: Runner, start: str | None, *, commits: str | Path | bool, forward: bool) -> BisectResult:
    ranges, notes = _find_ranges(runner, start, forward=forward)
    explain_boundaries(runner)
    runner.run_or_raise(workaround_and_candidate_tasks(runner, recorded_affected(runner), resume=True))
    searches = []
    if commits:
        searches = search_commits_at_boundaries(runner, _repository_address(commits=commits))
        if searches and not ranges:
            # The record had a boundary to search from, so it does not matter that no range was found now.
            notes = []
        if ranges and not searches:
            notes.append(NO_BOUNDARY)
    return BisectResult(runner.record, ranges=tuple(ranges), notes=tuple(notes), commits=tuple(searches))


def _find_ranges(runner: Runner, start: str | None, *, forward: bool) -> tuple[list[Range], list[str]]:
    """Return the affected range of each series, and notes on the series that have none."""
    entries = _starting_entries(runner, start)
    if not entries:
        return [], _explain_no_start(runner, start)
    ranges = []
    notes = []
    hints: set[str] = set()
    for entry in entries:
        oldest = entry.order if forward else None
        affected = find_range(runner, entry, hints, oldest=oldest)
        if not affected:
            notes.append(f"{entry.describe()} did not reproduce again, so nothing is claimed for its series.")
            continue
        ranges.append(affected)
        # Series usually have the same boundaries, so this one's are the best first guesses for the next.
        boundaries = (affected.good_before, affected.first_bad, affected.last_bad, affected.good_after)
        hints = {version for version in boundaries if version}
    return ranges, notes


def _starting_entries(runner: Runner, start: str | None) -> list[Entry]:
    """Return an affected cell of each series: at the release `start`, or else from the record or the matrix."""
    if start:
        return _run_and_pick_affected(runner, _series_at(runner, start))
    return recorded_affected(runner) or _run_and_pick_affected(runner, runner.plan.cells)


def _series_at(runner: Runner, version: str) -> list[Cell]:
    return [cell.at(runner.plan.find_release(version)) for cell in runner.series]


def _run_and_pick_affected(runner: Runner, cells: Sequence[Cell]) -> list[Entry]:
    return newest_affected(runner.run_or_raise([CellTask(cell, runner.runs, resume=True) for cell in cells]))


def _explain_no_start(runner: Runner, start: str | None) -> list[str]:
    """Say that nothing reproduces, and show the verdict and the end of the output for each series."""
    if start:
        problem = f"{runner.recipe.subject} {start} does not reproduce"
        cells = _series_at(runner, start)
    else:
        problem = "No cell of the matrix reproduces"
        cells = runner.series
    lines = [f"{problem}, so there is nowhere to search from. Name a release that does with --from."]
    for cell in cells:
        entry = runner.entry(cell)
        if not entry:
            continue
        lines.append(f"{entry.describe()} is {entry.verdict}: {entry.detail}")
        run = representative_run(entry)
        if run and run.ranks:
            output = run.ranks[0].stdout + run.ranks[0].stderr
            lines += [f"| {line}" for line in output.splitlines()[-_LINES_OF_OUTPUT:]]
    return lines

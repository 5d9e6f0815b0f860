"""Find both ends of the affected range among all the subject's releases, or the day that a dependency broke it."""

from dataclasses import dataclass, replace
from pathlib import Path

from harness.base.errors import InputError
from harness.base.model.commits import CommitSearch
from harness.base.model.record import Blame, Entry, Record
from harness.pipeline.commit_search import NO_BOUNDARY, from_boundaries, from_refs
from harness.pipeline.matrix import newest_affected, recorded_affected, remedies
from harness.pipeline.reference_cells import for_sources
from harness.pipeline.runner import Runner, working_on
from harness.pipeline.search.blame import explain_boundaries
from harness.pipeline.search.dates import between_dates, days_between
from harness.pipeline.search.releases import Range, find_range
from harness.pipeline.session import Options, Session
from harness.pipeline.tasks import CellTask
from harness.recipes import load_recipe
from harness.results.pages.runs import telling_run


@dataclass(frozen=True)
class BisectResult:
    record: Record
    ranges: tuple[Range, ...] = ()
    blames: tuple[Blame, ...] = ()
    """For a search between dates."""
    notes: tuple[str, ...] = ()
    commits: tuple[CommitSearch, ...] = ()


def _starts(runner: Runner, given: str | None) -> list[Entry]:
    if given:
        cells = [cell.at(runner.plan.release(given)) for cell in runner.series]
        return newest_affected(runner.run_all([CellTask(cell, runner.runs, resume=True) for cell in cells]))
    if known := recorded_affected(runner):
        return known
    return newest_affected(runner.run_all([CellTask(cell, runner.runs, resume=True) for cell in runner.plan.cells]))


def _what_it_did(runner: Runner, given: str | None) -> list[str]:
    """Say how the start ended in each series, with the end of its output."""
    lines = []
    for cell in runner.series:
        entry = runner.entry(cell.at(runner.plan.release(given)) if given else cell)
        if entry:
            lines.append(f"{entry.describe()} is {entry.verdict}: {entry.detail}")
            ranks = run.ranks[:1] if (run := telling_run(entry)) else ()
            lines += [f"| {line}" for rank in ranks for line in (rank.stdout + rank.stderr).splitlines()[-10:]]
    return lines


def _releases(runner: Runner, given: str | None, *, forward: bool) -> tuple[list[Range], list[str]]:
    ranges, notes, hints = [], [], set[str]()
    starts = _starts(runner, given)
    if not starts:
        tried = f"{runner.recipe.subject} {given} does not reproduce" if given else "No cell of the matrix reproduces"
        notes.append(f"{tried}, so there is nowhere to search from. Name a release that does with --from.")
        notes += _what_it_did(runner, given)
    for start in starts:
        if found := find_range(runner, start, hints, oldest=start.order if forward else None):
            ranges.append(found)
            # Series mostly share their ends, so those of the last one are the best first guesses.
            hints = set(filter(None, (found.good_before, found.first_bad, found.last_bad, found.good_after)))
        else:
            notes.append(f"{start.describe()} did not reproduce again, so nothing is claimed for its series.")
    return ranges, notes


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
    """Search outward from a release that reproduces or, given a good and a bad day, between those.

    `commits` goes on to the commit: it is a repository, or True for the one in the subject's metadata.
    With `refs`, a good and a bad one, no release is searched. `forward` leaves out the search for the origin.
    """
    address = "" if isinstance(commits, bool) else str(commits)
    if dates and (commits or refs):
        raise InputError("--dates looks for a dependency's release, and --commits for the subject's commit; give one")
    if refs:
        with (
            Session(options or Options()) as session,
            working_on(session, for_sources(session, load_recipe(recipe))) as runner,
        ):
            searches = from_refs(runner, address, *refs)
        return BisectResult(runner.record, commits=tuple(searches))
    loaded, days = load_recipe(recipe), days_between(*dates) if dates else []
    with Session(options or Options()) as session, working_on(session, loaded) as runner:
        found = (
            _among_days(runner, start, days)
            if days
            else _among_releases(runner, start, commits=commits, forward=forward)
        )
    return replace(found, record=runner.record)


def _among_releases(runner: Runner, start: str | None, *, commits: str | Path | bool, forward: bool) -> BisectResult:
    ranges, notes = _releases(runner, start, forward=forward)
    explain_boundaries(runner)
    runner.run_all(remedies(runner, recorded_affected(runner), resume=True))
    searches = from_boundaries(runner, "" if commits is True else str(commits)) if commits else []
    if searches and not ranges:
        notes = []
    if commits and ranges and not searches:
        notes.append(NO_BOUNDARY)
    return BisectResult(runner.record, tuple(ranges), notes=tuple(notes), commits=tuple(searches))


def _among_days(runner: Runner, start: str | None, days: list[str]) -> BisectResult:
    version = runner.plan.release(start) if start else runner.plan.cells[-1].version
    cells = {(one := cell.at(version).but(as_of="release")).key: one for cell in runner.series}
    found = [between_dates(runner, cell, days) for cell in cells.values()]
    blames = tuple(one for one in found if isinstance(one, Blame))
    return BisectResult(runner.record, blames=blames, notes=tuple(one for one in found if isinstance(one, str)))

"""Find both ends of the affected range among all the subject's releases, or the day that a dependency broke it."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..model.commits import CommitSearch
from ..model.record import Blame, Entry, Record
from ..pipeline.hosts import for_sources
from ..pipeline.order import Order
from ..pipeline.runner import Runner, working_on
from ..pipeline.session import Options, Session
from ..recipe import load_recipe
from ..search.blame import explain_boundaries
from ..search.dates import between_dates, days_between
from ..search.releases import Range, find_range
from .bisect_commits import from_boundaries, from_refs
from .matrix import newest_affected, recorded_affected, remedies


@dataclass(frozen=True)
class BisectResult:
    record: Record
    ranges: tuple[Range, ...] = ()
    blames: tuple[Blame, ...] = ()
    """For a search between dates."""
    notes: tuple[str, ...] = ()
    commits: tuple[CommitSearch, ...] = ()


def _starts(runner: Runner, given: str | None) -> list[Entry]:
    study = runner.study
    if given:
        cells = [cell.at(study.release(given)) for cell in study.series.values()]
        return newest_affected(runner.run_all([Order(cell, study.runs, resume=True) for cell in cells]))
    if known := recorded_affected(study):
        return known
    return newest_affected(runner.run_all([Order(cell, study.runs, resume=True) for cell in study.planned]))


def _releases(runner: Runner, given: str | None) -> tuple[list[Range], list[str]]:
    ranges, notes, hints = [], [], set[str]()
    starts = _starts(runner, given)
    if not starts:
        tried = (
            f"{runner.study.recipe.subject} {given} does not reproduce" if given else "No cell of the matrix reproduces"
        )
        notes.append(f"{tried}, so there is nowhere to search from. Name a release that does with --from.")
    for start in starts:
        if found := find_range(runner, start, hints):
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
) -> BisectResult:
    """Search outward from a release that reproduces or, given a good and a bad day, between those.

    `commits` goes on to the commit: it is a repository, or True for the one in the subject's metadata.
    With `refs`, a good and a bad one, no release is searched.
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
            return BisectResult(runner.study.close(), commits=tuple(searches))
    loaded, days = load_recipe(recipe), days_between(*dates) if dates else []
    with Session(options or Options()) as session, working_on(session, loaded) as runner:
        study = runner.study
        if not days:
            ranges, notes = _releases(runner, start)
            explain_boundaries(runner, study.can_run)
            runner.run_all(remedies(study, recorded_affected(study), True))
            searches = from_boundaries(runner, address) if commits else []
            if commits and ranges and not searches:
                notes.append("No boundary lies in the subject's own releases, so no commit was looked for.")
            return BisectResult(study.close(), tuple(ranges), notes=tuple(notes), commits=tuple(searches))
        version = study.release(start) if start else study.planned[-1].version
        cells = {(one := cell.at(version).but(as_of="release")).key: one for cell in study.series.values()}
        found = [between_dates(runner, cell, days) for cell in cells.values()]
        blames = tuple(one for one in found if isinstance(one, Blame))
        return BisectResult(study.close(), blames=blames, notes=tuple(one for one in found if isinstance(one, str)))

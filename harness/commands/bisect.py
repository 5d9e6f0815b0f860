"""Find both ends of the affected range among all the subject's releases, or the day that a dependency broke it."""

from dataclasses import dataclass
from pathlib import Path

from ..model.record import Blame, Entry, Record
from ..pipeline.order import Order
from ..pipeline.runner import Runner, working_on
from ..pipeline.session import Options, Session
from ..recipe import load_recipe
from ..search.blame import explain_boundaries
from ..search.dates import between_dates, days_between
from ..search.releases import Range, find_range
from .matrix import newest_affected, recorded_affected, remedies


@dataclass(frozen=True)
class BisectResult:
    record: Record
    ranges: tuple[Range, ...] = ()
    blames: tuple[Blame, ...] = ()
    """For a search between dates."""
    notes: tuple[str, ...] = ()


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
) -> BisectResult:
    """Search outward from a release that reproduces or, given a good and a bad day, between those."""
    loaded, days = load_recipe(recipe), days_between(*dates) if dates else []
    with Session(options or Options()) as session, working_on(session, loaded) as runner:
        study = runner.study
        if not days:
            ranges, notes = _releases(runner, start)
            explain_boundaries(runner, study.can_run)
            runner.run_all(remedies(study, recorded_affected(study), True))
            return BisectResult(study.close(), ranges=tuple(ranges), notes=tuple(notes))
        version = study.release(start) if start else study.planned[-1].version
        cells = {(one := cell.at(version).but(as_of="release")).key: one for cell in study.series.values()}
        found = [between_dates(runner, cell, days) for cell in cells.values()]
        blames = tuple(one for one in found if isinstance(one, Blame))
        return BisectResult(study.close(), blames=blames, notes=tuple(one for one in found if isinstance(one, str)))

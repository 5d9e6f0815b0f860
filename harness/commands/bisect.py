"""Find both ends of the affected range among all the subject's releases, or the day that a dependency broke it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from packaging.version import Version

from ..errors import InputError, Untestable
from ..judge.claims import are_final, clean_runs_needed
from ..model.cell import Cell
from ..model.record import Blame, Entry, Record
from ..model.verdict import AFFECTED, Verdict
from ..pipeline.order import Order
from ..pipeline.runner import Runner, working_on
from ..pipeline.session import Options, Session
from ..recipe import load_recipe
from ..search.blame import record_blame
from ..search.bracket import Bracket, Mark
from ..search.walk import Walk, mark, telling_runs
from .matrix import newest_affected, recorded_affected, remedies


@dataclass(frozen=True)
class Range:
    """What the search found in one series. A good end is None where no clean release was found on that side."""

    series: Cell
    good_before: str | None
    first_bad: str
    last_bad: str
    good_after: str | None
    introduced_in: str | None
    fixed_in: str | None
    undecided: tuple[str, ...]
    """Releases just outside the ends that gave no answer or were not run."""
    not_run: tuple[str, ...]
    blames: tuple[Blame, ...]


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


def _range(runner: Runner, start: Entry, hints: set[str]) -> Range | None:
    versions = sorted({*runner.study.final_releases, start.version}, key=Version)
    line = Walk(runner, [start.at(version) for version in versions], telling_runs(start))
    # Series mostly share their ends, so those of the last one are the best first guesses.
    line.test([place for place, version in enumerate(versions) if version in hints and not line.marks[place]])
    if not (ends := line.confirmed(versions.index(start.version), [-1, 1])):
        return None
    # Even the most runs that a search makes may be too few to call a release free of a very rare bug.
    low, high = ends = [
        end
        if end.good is None or line.entry(end.good).total >= clean_runs_needed(line.entry(end.bad))
        else Bracket(end.bad, None)
        for end in ends
    ]

    def exact(end: Bracket) -> bool:
        return end.good is not None and end.exact and are_final(line.entry(end.good), line.entry(end.bad))

    def name(place: int | None) -> str | None:
        return None if place is None else versions[place]

    def beyond(end: Bracket, limit: int) -> Sequence[str]:
        first, last = sorted((end.bad, limit if end.good is None else end.good))
        return versions[first + 1 : last]

    blames = [record_blame(runner, line.entry(end.good), line.entry(end.bad)) for end in ends if end.good is not None]
    later = (runner.study.ledger.get(cell) for cell in line.cells[high.bad + 1 :])
    came_back = any(entry and entry.reproduced and not entry.stale for entry in later)
    return Range(
        series=start.but(),
        good_before=name(low.good),
        first_bad=versions[low.bad],
        last_bad=versions[high.bad],
        good_after=name(high.good),
        introduced_in=versions[low.bad] if exact(low) else None,
        fixed_in=name(high.good) if exact(high) and not came_back else None,
        undecided=(*beyond(low, -1), *beyond(high, len(versions))),
        not_run=tuple(version for version, known in zip(versions, line.marks, strict=True) if not known),
        blames=tuple(blames),
    )


def _releases(runner: Runner, given: str | None) -> tuple[list[Range], list[str]]:
    ranges, notes, hints = [], [], set[str]()
    starts = _starts(runner, given)
    if not starts:
        tried = (
            f"{runner.study.recipe.subject} {given} does not reproduce" if given else "No cell of the matrix reproduces"
        )
        notes.append(f"{tried}, so there is nowhere to search from. Name a release that does with --from.")
    for start in starts:
        if found := _range(runner, start, hints):
            ranges.append(found)
            hints = set(filter(None, (found.good_before, found.first_bad, found.last_bad, found.good_after)))
        else:
            notes.append(f"{start.describe()} did not reproduce again, so nothing is claimed for its series.")
    return ranges, notes


def _days(good: str, bad: str) -> list[str]:
    try:
        first, last = date.fromisoformat(good), date.fromisoformat(bad)
    except ValueError:
        raise InputError(f"--dates takes two days such as 2023-06-01, not {good} and {bad}") from None
    if first == last or max(first, last) > datetime.now(UTC).date() + timedelta(1) or min(first, last).year < 2000:
        raise InputError("--dates takes two different days, from 2000 to today")
    step = 1 if first < last else -1
    return [(first + timedelta(days)).isoformat() for days in range(0, (last - first).days + step, step)]


def _between_dates(runner: Runner, cell: Cell, days: list[str]) -> Blame | str:
    study, cells = runner.study, [cell.but(as_of=day) for day in days]
    (bad,) = runner.run_all([Order(cells[-1], study.runs, resume=True)])
    if bad.verdict not in AFFECTED:
        return f"{bad.describe()} is {bad.verdict}, so there is no change to look for. The bad day comes second."
    (good,) = runner.run_all([Order(cells[0], max(study.runs, telling_runs(bad)), resume=True)])
    if good.verdict != Verdict.NOT_REPRODUCED:
        return f"{good.describe()} is {good.verdict} already; try an earlier day."

    def lock_id(place: int) -> str | None:
        try:
            return study.locks.lock(cells[place]).id
        except Untestable:
            return None

    def same_packages(place: int) -> Mark | None:
        """On most days nothing was released, and a day with the same lock needs no run."""
        ran = (other for other, known in enumerate(line.marks) if known and mark(study.ledger.get(cells[other])))
        return next((line.marks[other] for other in ran if lock_id(other) == lock_id(place)), None)

    line = Walk(runner, cells, telling_runs(bad), same_packages)
    (end,) = line.search(len(cells) - 1, [-1])
    line.shortcut = lambda place: None
    assert end.good is not None
    line.test([end.good, end.bad])
    if (line.marks[end.good], line.marks[end.bad]) != (Mark.GOOD, Mark.BAD):
        return f"{cell.describe()}: the same packages gave different verdicts, so nothing is claimed. Try more --runs."
    return record_blame(runner, line.entry(end.good), line.entry(end.bad), (days[end.good], days[end.bad]))


def bisect(
    recipe: str | Path,
    options: Options | None = None,
    *,
    start: str | None = None,
    dates: tuple[str, str] | None = None,
) -> BisectResult:
    """Search outward from a release that reproduces or, given a good and a bad day, between those."""
    loaded, days = load_recipe(recipe), _days(*dates) if dates else []
    with Session(options or Options()) as session, working_on(session, loaded) as runner:
        study = runner.study
        if not days:
            ranges, notes = _releases(runner, start)
            runner.run_all(remedies(study, recorded_affected(study), True))
            return BisectResult(study.close(), ranges=tuple(ranges), notes=tuple(notes))
        version = study.release(start) if start else study.planned[-1].version
        cells = {(one := cell.at(version).but(as_of="release")).key: one for cell in study.series.values()}
        found = [_between_dates(runner, cell, days) for cell in cells.values()]
        blames = tuple(one for one in found if isinstance(one, Blame))
        return BisectResult(study.close(), blames=blames, notes=tuple(one for one in found if isinstance(one, str)))

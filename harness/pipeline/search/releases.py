"""Find both ends of the affected range among the subject's releases."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import dropwhile

from packaging.version import Version

from harness.base.model.cell import Cell
from harness.base.model.record import Blame, Entry
from harness.judge.claims import claims_of_the_runs, clean_runs_needed
from harness.pipeline.tasks import CellTask
from harness.sources import tags

from .blame import find_blame
from .bracket import MOST_UNKNOWN, Bracket
from .cell_predicate import CellPredicate, telling_runs
from .protocol import Cells
from .walk import Walk, run_the_newest

_QUICK_SINCE, _QUICK_PATIENCE = 2017, 3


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


def run_newest(runner: Cells, series: Iterable[Cell]) -> None:
    """Make sure of a verdict for the newest release that can be installed, in each series."""
    record = runner.record
    versions = [version for version in record.releases if version not in record.yanked]
    run_the_newest(CellPredicate(runner), ([cell.at(version) for version in versions] for cell in series))


def recent_releases(runner: Cells, start: Cell, oldest: Version | None = None) -> list[str]:
    """List the releases worth a quick search for the origin.

    Left out are those from before 2017, unless the start is nearly as old, and old ones that would have to be built.
    """
    record, known = runner.record, runner.releases(start.subject)
    if oldest:
        return [version for version in record.releases if Version(version) >= oldest]
    long_before = int(record.published.get(start.version, "9999")[:4]) - 2
    since = str(min(_QUICK_SINCE, long_before))
    recent = [version for version in record.releases if record.published.get(version, since) >= since]
    if start.order in known and any("manylinux" in file.filename for file in known[start.order].files):
        built = next((one for one in known if tags.pythons_with_wheels(known[one], start.arch)), start.order)
        return [version for version in recent if Version(version) >= built]

    def is_ancient_sdist(version: str) -> bool:
        files = known[Version(version)].files if Version(version) in known else ()
        is_old = record.published.get(version, "9999") < str(long_before)
        return is_old and not any(file.filename.endswith(".whl") for file in files)

    return list(dropwhile(is_ancient_sdist, recent))


def find_range(
    runner: Cells, start: Entry, hints: Collection[str] = (), *, is_quick: bool = False, oldest: Version | None = None
) -> Range | None:
    """Search outward from an affected cell for both ends of its span.

    None if the start does not reproduce again. `hints` are releases to try first.
    A quick search spends less on old releases, which are seldom of interest and often lack what the probe uses.
    It goes back no further than `oldest`.
    """
    record = runner.record
    versions = sorted(
        {*(recent_releases(runner, start, oldest) if is_quick or oldest else record.releases), start.version},
        key=Version,
    )
    patience = _QUICK_PATIENCE if is_quick else MOST_UNKNOWN
    predicate = CellPredicate(runner)
    cells = [start.at(version) for version in versions]
    walk = Walk(predicate, cells, telling_runs(start), patience_back=patience)
    walk.test([position for position, version in enumerate(versions) if version in hints and not walk.marks[position]])
    if not (brackets := walk.confirmed(versions.index(start.version), [-1, 1])):
        return None

    def telling(side: Bracket) -> Bracket:
        """Drop a clean end that has too few runs.

        Even the most runs that a search makes may be too few to call a release free of a very rare bug.
        """
        enough = side.good is not None and predicate.entry(cells[side.good]).total >= clean_runs_needed(
            predicate.entry(cells[side.bad])
        )
        return side if enough else Bracket(side.bad, None)

    def beyond(side: Bracket, limit: int) -> Sequence[str]:
        first, last = sorted((side.bad, limit if side.good is None else side.good))
        return versions[first + 1 : last]

    low, high = map(telling, brackets)
    blames = [
        find_blame(runner, predicate.entry(cells[one.good]), predicate.entry(cells[one.bad]))
        for one in (low, high)
        if one.good is not None
    ]
    if high.good is not None:
        run_newest(runner, [start])
        # If the fix was yanked, people need the first release after it that was not.
        if usable := [version for version in versions[high.good :] if version not in record.yanked]:
            runner.run_all([CellTask(start.at(usable[0]), max(runner.runs, walk.clean_runs), resume=True)])
    finding = claims_of_the_runs(runner.record).of(start)
    assert finding
    span = next(span for span in finding.spans if start.order <= span.affected[-1].order)
    if high.good is not None and finding.newest.affected[0].order > start.order:
        # The bug has come back, and that span has ends too.
        find_range(runner, finding.newest.affected[-1], is_quick=is_quick, oldest=oldest)
    good_before, good_after = (None if side.good is None else versions[side.good] for side in (low, high))
    return Range(
        series=start.but(),
        good_before=good_before,
        first_bad=versions[low.bad],
        last_bad=versions[high.bad],
        good_after=good_after,
        introduced_in=span.introduced_in if span.introduced_in == versions[low.bad] else None,
        fixed_in=span.fixed_in if span.fixed_in == good_after else None,
        undecided=(*beyond(low, -1), *beyond(high, len(versions))),
        not_run=tuple(cell.version for cell in cells if not predicate.known(cell)),
        blames=tuple(blames),
    )

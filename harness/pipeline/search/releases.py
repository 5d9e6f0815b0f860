"""Find both ends of the affected range among the subject's releases."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import dropwhile

from packaging.version import Version

from harness.base.model.cell import Cell
from harness.base.model.record import Blame, Entry
from harness.base.model.release import ReleaseMap
from harness.judge.claims import claims_even_if_dismissed
from harness.judge.spans import Span, clean_runs_needed
from harness.pipeline.tasks import CellTask
from harness.sources import tags

from .blame import find_blame
from .bracket import BACKWARD, FORWARD, MOST_UNKNOWN, Bracket
from .cell_predicate import CellPredicate, conclusive_runs
from .protocol import CellRunner
from .walk import Walk, run_last_installable

# A quick search goes back to this year, or to this many years before its start if that is earlier.
_QUICK_SINCE_YEAR = 2017
_QUICK_YEARS_BACK = 2
# It gives up after this many older releases without an answer.
_QUICK_PATIENCE = 3
# Stands for the date of a release that the index does not date, so that it counts as recent.
_FAR_FUTURE = "9999"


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


def find_range(
    runner: CellRunner,
    start: Entry,
    hints: Collection[str] = (),
    *,
    is_quick: bool = False,
    oldest: Version | None = None,
    newest: Version | None = None,
) -> Range | None:
    """Search outward from an affected cell for both ends of its span. Return None if it does not reproduce again.

    `hints` are releases to try first. The search stays between `oldest` and `newest`.
    A quick search spends less on old releases, which are seldom of interest and often lack what the probe uses.
    """
    releases: Sequence[str] = runner.record.releases
    if is_quick or oldest:
        releases = recent_releases(runner, start, oldest)
    if newest:
        releases = [release for release in releases if Version(release) <= newest]
    versions = sorted({*releases, start.version}, key=Version)
    cells = [start.at(version) for version in versions]
    predicate = CellPredicate(runner)
    patience = _QUICK_PATIENCE if is_quick else MOST_UNKNOWN
    walk = Walk(predicate, cells, clean_runs=conclusive_runs(start), backward_patience=patience)
    walk.test([position for position, version in enumerate(versions) if version in hints and not walk.marks[position]])
    brackets = walk.search_and_confirm(versions.index(start.version), [BACKWARD, FORWARD])
    if not brackets:
        return None

    earlier, later = (_without_inconclusive_end(side, cells, predicate) for side in brackets)
    blames = []
    for side in (earlier, later):
        if side.good is not None:
            good = predicate.entry(cells[side.good])
            blames.append(find_blame(runner, good=good, bad=predicate.entry(cells[side.bad])))
    if later.good is not None:
        # The bug may be back.
        run_newest(runner, [start], up_to=newest)
        _run_first_usable(runner, start, versions[later.good :], runs=max(runner.runs, walk.clean_runs))

    finding = claims_even_if_dismissed(runner.record).finding_for(start)
    assert finding
    span = next(span for span in finding.spans if start.order <= span.affected[-1].order)
    has_come_back = later.good is not None and finding.newest.affected[0].order > start.order
    if has_come_back:
        # That span has ends too. They go into the record, and not into this range.
        find_range(runner, finding.newest.affected[-1], is_quick=is_quick, oldest=oldest, newest=newest)

    not_run = [cell.version for cell in cells if not predicate.known(cell)]
    return _make_range(start, versions, span, earlier=earlier, later=later, not_run=not_run, blames=blames)


def _without_inconclusive_end(side: Bracket, cells: Sequence[Cell], predicate: CellPredicate) -> Bracket:
    """Drop a clean end that has too few runs.

    Even the most runs that a search makes may be too few to call a release free of a very rare bug.
    """
    if side.good is None:
        return side
    good = predicate.entry(cells[side.good])
    bad = predicate.entry(cells[side.bad])
    if good.total < clean_runs_needed(bad):
        return Bracket(bad=side.bad, good=None)
    return side


def _run_first_usable(runner: CellRunner, start: Cell, from_the_fix: Sequence[str], *, runs: int) -> None:
    """Run the first release with the fix that was not yanked."""
    yanked = runner.record.yanked
    usable = [version for version in from_the_fix if version not in yanked]
    if usable:
        runner.run_or_raise([CellTask(start.at(usable[0]), runs, resume=True)])


def _make_range(
    start: Entry,
    versions: Sequence[str],
    span: Span,
    *,
    earlier: Bracket,
    later: Bracket,
    not_run: Sequence[str],
    blames: Sequence[Blame],
) -> Range:
    good_before = None
    undecided_before = versions[: earlier.bad]
    if earlier.good is not None:
        good_before = versions[earlier.good]
        undecided_before = versions[earlier.good + 1 : earlier.bad]

    good_after = None
    undecided_after = versions[later.bad + 1 :]
    if later.good is not None:
        good_after = versions[later.good]
        undecided_after = versions[later.bad + 1 : later.good]

    first_bad = versions[earlier.bad]
    # A release is named only if the record's claims name it too.
    introduced_in = first_bad if span.introduced_in == first_bad else None
    fixed_in = good_after if span.fixed_in == good_after else None
    return Range(
        series=start.but(),
        good_before=good_before,
        first_bad=first_bad,
        last_bad=versions[later.bad],
        good_after=good_after,
        introduced_in=introduced_in,
        fixed_in=fixed_in,
        undecided=(*undecided_before, *undecided_after),
        not_run=tuple(not_run),
        blames=tuple(blames),
    )


def run_newest(runner: CellRunner, series: Iterable[Cell], *, up_to: Version | None = None) -> None:
    """Make sure of a verdict for the newest release that can be installed, in each series."""
    record = runner.record
    versions = [version for version in record.releases if version not in record.yanked]
    if up_to:
        versions = [version for version in versions if Version(version) <= up_to]
    lines = [[cell.at(version) for version in versions] for cell in series]
    run_last_installable(CellPredicate(runner), lines)


def recent_releases(runner: CellRunner, start: Cell, oldest: Version | None = None) -> list[str]:
    """List the releases that are worth a quick search for the start of a bug, or all from `oldest` on.

    Left out are those from before 2017, unless the start is nearly as old, and old ones that would have to be built.
    """
    record = runner.record
    releases = runner.releases(start.subject)
    if oldest:
        return [version for version in record.releases if Version(version) >= oldest]

    start_year = int(record.published.get(start.version, _FAR_FUTURE)[:4])
    long_before = start_year - _QUICK_YEARS_BACK
    since = str(min(_QUICK_SINCE_YEAR, long_before))
    recent = [version for version in record.releases if record.published.get(version, _FAR_FUTURE) >= since]

    is_compiled = any("manylinux" in name for name in _filenames(releases, start.order))
    if is_compiled:
        with_wheels = (version for version in releases if tags.pythons_with_wheels(releases[version], start.arch))
        first_with_wheels = next(with_wheels, start.order)
        return [version for version in recent if Version(version) >= first_with_wheels]

    def is_old_sdist(version: str) -> bool:
        is_old = record.published.get(version, _FAR_FUTURE) < str(long_before)
        has_wheel = any(name.endswith(".whl") for name in _filenames(releases, Version(version)))
        return is_old and not has_wheel

    return list(dropwhile(is_old_sdist, recent))


def _filenames(releases: ReleaseMap, version: Version) -> list[str]:
    if version not in releases:
        return []
    return [file.filename for file in releases[version].files]

"""Find which package causes a boundary: the subject, one of its dependencies, or the Python.

Say that widget 1.0 is clean and 1.1 is affected. Each ran with the Python and the dependencies of its release date, so
more than widget differs between them. `find_blame` takes up to four steps:

1. If their Pythons differ, run both on one Python. If their verdicts are then the same, the Python is the cause.
2. Run each release with the other's dependencies. If they keep their verdicts, widget is the cause.
3. Otherwise keep widget at one release, and find which of the changed dependencies the bug needs (`causes.py`).
4. Bisect the releases of that dependency.

Here "good" is the clean side and "bad" the affected one. For a fix, the good side is the newer.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from packaging.version import Version

from harness.base.errors import Untestable
from harness.base.model.blame import PYTHON, Changes, Culprit
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock, differences
from harness.base.model.record import RULES, Blame, Entry
from harness.base.model.values import timestamp
from harness.judge.claims import claims_even_if_dismissed
from harness.judge.spans import Doubt
from harness.pipeline.tasks import CellTask
from harness.results.pages.blame import explain_culprit

from .bracket import BACKWARD, Mark
from .causes import smallest_cause
from .cell_predicate import CellPredicate, conclusive_runs, mark_of
from .protocol import CellRunner
from .walk import Walk

_MOST_PYTHONS_TRIED = 3


class _Pair(NamedTuple):
    """A clean cell and an affected one. Each step looks for a pair that differs in less than the last."""

    good: Entry
    bad: Entry


def explain_boundaries(runner: CellRunner) -> None:
    """Find the cause of each boundary about which nothing can be claimed without it."""
    for finding in claims_even_if_dismissed(runner.record).affected:
        for boundary in finding.boundaries:
            if boundary.doubt is Doubt.UNEXPLAINED and not boundary.blame and runner.can_run(boundary.bad):
                find_blame(runner, good=boundary.good, bad=boundary.bad)


def find_blame(runner: CellRunner, good: Entry, bad: Entry, names: tuple[str, str] | None = None) -> Blame:
    """Run the experiments, and record what they show. `names` are the two sides' days, in a search between dates."""
    on_one_python = _run_on_one_python(runner, good=good, bad=bad)
    if isinstance(on_one_python, Culprit):
        culprit = on_one_python
        changed = differences(runner.lock(good), runner.lock(bad), ignoring=bad.subject)
        python = None
    else:
        search = _DependencySearch.between(runner, on_one_python)
        culprit = search.find_culprit()
        changed = search.changed
        python = on_one_python.good.python

    good_name, bad_name = names or (good.version, bad.version)
    blame = Blame(
        series=bad.but(),
        good=good_name,
        bad=bad_name,
        changed=changed,
        package=culprit.package,
        package_good=culprit.good,
        package_bad=culprit.bad,
        needs_subject=culprit.needs_subject,
        detail=explain_culprit(culprit, changed, good, bad, python),
        fingerprints=(good.fingerprint, bad.fingerprint),
        rules=RULES,
    )
    runner.save_blame(blame)
    return blame


def _run_on_one_python(runner: CellRunner, *, good: Entry, bad: Entry) -> _Pair | Culprit:
    """Step 1. Return both releases on one Python if they keep their verdicts there, and otherwise the answer."""
    if good.python == bad.python:
        return _Pair(good=good, bad=bad)
    runs = max(runner.runs, conclusive_runs(bad))

    def run_on(python: str, entry: Entry) -> Entry:
        if entry.python == python:
            return entry
        # `held` marks the cell as an experiment, which supports no claim by itself.
        cell = entry.but(python=python, auto_python=False, held={})
        return runner.run_or_raise([CellTask(cell, runs, resume=True)])[0]

    for python in _pythons_to_try(runner, good=good, bad=bad):
        pair = _Pair(good=run_on(python, good), bad=run_on(python, bad))
        if _has_expected_verdicts(pair):
            return pair
        if mark_of(pair.good) is Mark.BAD or mark_of(pair.bad) is Mark.GOOD:
            return Culprit(PYTHON, good=good.python, bad=bad.python)
    return Culprit(None, no_common_python=True)


def _pythons_to_try(runner: CellRunner, *, good: Entry, bad: Entry) -> list[str]:
    """Prefer a Python that suits both releases, and then one that either has run on, which saves a run."""
    suit_good = runner.likely_pythons(good)
    suit_bad = runner.likely_pythons(bad)
    suit_both = [python for python in reversed(suit_good) if python in suit_bad]
    already_used = [good.python, bad.python]
    pythons = list(dict.fromkeys(suit_both + already_used))
    pythons.sort(key=lambda python: (python not in suit_both, python not in already_used))
    return pythons[:_MOST_PYTHONS_TRIED]


def _has_expected_verdicts(pair: _Pair) -> bool:
    return mark_of(pair.good) is Mark.GOOD and mark_of(pair.bad) is Mark.BAD


def _with_dependencies(cell: Cell, *, preferred: Mapping[str, str], required: Mapping[str, str]) -> Cell:
    """Return a cell for an experiment.

    It has the `preferred` versions as far as its requirements allow. The `required` ones are installed in any case.
    """
    pinned = {name: Version(version).public for name, version in required.items()}
    held = {name: version for name, version in preferred.items() if name not in cell.versions and name not in pinned}
    return cell.but(versions=cell.versions | pinned, held=held)


@dataclass(frozen=True, kw_only=True)
class _DependencySearch:
    """Steps 2 to 4, for two cells on one Python."""

    runner: CellRunner
    pair: _Pair
    good_lock: Lock
    bad_lock: Lock
    changed: Changes
    """The dependencies that differ between the two locks."""
    runs: int
    """The number of runs for each experiment."""

    @classmethod
    def between(cls, runner: CellRunner, pair: _Pair) -> "_DependencySearch":
        good_lock = runner.lock(pair.good)
        bad_lock = runner.lock(pair.bad)
        changed = differences(good_lock, bad_lock, ignoring=pair.bad.subject)
        runs = max(runner.runs, conclusive_runs(pair.bad))
        return cls(runner=runner, pair=pair, good_lock=good_lock, bad_lock=bad_lock, changed=changed, runs=runs)

    def find_culprit(self) -> Culprit:
        good, bad = self.pair
        if good.version == bad.version:
            # Between two dates, only the dependencies differ.
            return self._find_dependency(good)
        if not self.changed:
            return Culprit(bad.subject, good=good.version, bad=bad.version)
        return self._swap_dependencies()

    def _swap_dependencies(self) -> Culprit:
        """Step 2. Run each release with the other's dependencies, and see what the verdict follows."""
        good, bad = self.pair
        cells = [self._with_dependencies_of(good, self.bad_lock), self._with_dependencies_of(bad, self.good_lock)]
        swapped_good, swapped_bad = self._run(cells)

        # A release's requirements may forbid some of the other side's versions.
        unequal_on_good = self._unequal_packages(swapped_good, self.bad_lock)
        unequal_on_bad = self._unequal_packages(swapped_bad, self.good_lock)
        good_stays_good = mark_of(swapped_good) is Mark.GOOD
        bad_stays_bad = mark_of(swapped_bad) is Mark.BAD
        # A release that keeps its verdict points to the subject only if it really had all the other side's versions.
        good_points_to_subject = good_stays_good and not unequal_on_good
        bad_points_to_subject = bad_stays_bad and not unequal_on_bad
        unknown = Culprit(None, exchanged=(swapped_good.verdict, swapped_bad.verdict))

        if mark_of(swapped_good) is Mark.BAD:
            # The dependencies are enough to bring the bug. If the subject is too, neither is the one cause.
            if bad_points_to_subject:
                return unknown
            return self._find_dependency(good)
        if mark_of(swapped_bad) is Mark.GOOD:
            # The bug needs the dependencies. It needs the subject as well, if they did not break the good release.
            return replace(self._find_dependency(bad), needs_subject=good_points_to_subject)

        subject = Culprit(bad.subject, good=good.version, bad=bad.version)
        if good_points_to_subject or bad_points_to_subject:
            return subject
        if good_stays_good and bad_stays_bad:
            return replace(subject, unequal=tuple(sorted(unequal_on_good | unequal_on_bad)))
        return unknown

    def _with_dependencies_of(self, entry: Entry, other: Lock) -> Cell:
        """Return the cell with another lock's dependencies, including those that it would not install by itself."""
        installed = self.runner.lock(entry).versions
        extra = {name: version for name, version in other.versions.items() if name not in installed}
        return self._experiment(entry, preferred=other.versions, extra=extra)

    def _unequal_packages(self, entry: Entry, wanted: Lock) -> set[str]:
        """Return the dependencies that an experiment did not get as they are in the wanted lock."""
        if not entry.evidence:
            return set(self.changed)
        return set(differences(self.runner.lock(entry), wanted, ignoring=entry.subject))

    def _find_dependency(self, cell: Cell) -> Culprit:
        """Steps 3 and 4. With the subject kept at this cell's release, find the dependency and its release."""
        pair = self._isolate_one_change(cell)
        if not pair:
            return Culprit(None, follows_dependencies=True)

        # Changing one package may have changed others with it, so each of them is bisected until one gives an answer.
        good_lock = self.runner.lock(pair.good)
        still_changed = differences(good_lock, self.runner.lock(pair.bad))
        for name, (good_version, bad_version) in still_changed.items():
            cells = [
                _with_dependencies(pair.good, preferred=good_lock.versions, required={name: version})
                for version in self._releases_between(name, good=good_version, bad=bad_version)
            ]
            narrower = self._bisect(cells)
            if narrower:
                return self._dependency_culprit(name, narrower)

        # A package that only one side has cannot be bisected. It is the cause if the pair differs in requiring it.
        for name in still_changed:
            if pair.good.versions.get(name) != pair.bad.versions.get(name):
                return self._dependency_culprit(name, pair)
        return Culprit(None, follows_dependencies=True)

    def _isolate_one_change(self, cell: Cell) -> _Pair | None:
        """Step 3. Find a smallest set of changes that brings the bug, and run it with and without one of them."""
        # Packages on both sides go first. Any other is often added or removed only because one of those requires it.
        names = sorted(self.changed, key=self._is_on_one_side_only)
        if not names or self._marks_with_changes(cell, [(), names]) != [Mark.GOOD, Mark.BAD]:
            return None
        cause = smallest_cause(names, partial(self._marks_with_changes, cell))
        without_first, with_all = self._run_with_changes(cell, [cause[1:], cause])
        pair = _Pair(good=without_first, bad=with_all)
        if not _has_expected_verdicts(pair):
            return None
        return pair

    def _is_on_one_side_only(self, name: str) -> bool:
        good_version, bad_version = self.changed[name]
        return not (good_version and bad_version)

    def _marks_with_changes(self, cell: Cell, change_sets: Sequence[Collection[str]]) -> list[Mark]:
        return [mark_of(entry) or Mark.UNKNOWN for entry in self._run_with_changes(cell, change_sets)]

    def _run_with_changes(self, cell: Cell, change_sets: Sequence[Collection[str]]) -> list[Entry]:
        """Run the cell once for each set of packages. Sets that come to the same cell share their runs."""
        cells = [self._with_changes(cell, names) for names in change_sets]
        distinct = {changed_cell.key: changed_cell for changed_cell in cells}
        entries = dict(zip(distinct, self._run(list(distinct.values())), strict=True))
        return [entries[changed_cell.key] for changed_cell in cells]

    def _with_changes(self, cell: Cell, names: Collection[str]) -> Cell:
        """Return the cell with these packages as on the bad side, and the others as on the good side."""
        preferred = self.bad_lock.versions | self.good_lock.versions
        extra = {}
        for name, (good_version, bad_version) in self.changed.items():
            version = bad_version if name in names else good_version
            if not version:
                continue
            preferred[name] = version
            if self._is_on_one_side_only(name):
                extra[name] = version
        return self._experiment(cell, preferred=preferred, extra=extra)

    def _releases_between(self, name: str, *, good: str | None, bad: str | None) -> list[str]:
        """List a package's releases from the good one to the bad one, both included. Empty if a side lacks it.

        Left out are pre-releases, and backports that came out later than both locks and so cannot be the cause.
        """
        if not good or not bad:
            return []
        first = Version(Version(good).public)
        last = Version(Version(bad).public)
        low, high = sorted((first, last))
        latest_lock_time = max(lock.cutoff or lock.resolved for lock in (self.good_lock, self.bad_lock))
        versions = []
        for version, release in self.runner.releases(name).items():
            if not low <= version <= high:
                continue
            is_too_late = release.published and timestamp(release.published) > latest_lock_time
            if version in (low, high) or not (version.is_prerelease or is_too_late):
                versions.append(release.version)
        if first >= last:
            versions.reverse()
        return versions

    def _bisect(self, cells: Sequence[Cell]) -> _Pair | None:
        """Step 4. Find the last good cell and the first bad one, among cells that go from the good side to the bad."""
        if not cells:
            return None
        predicate = CellPredicate(self.runner)
        walk = Walk(predicate, cells, clean_runs=self.runs)
        last = len(cells) - 1
        walk.test([0, last])
        if walk.marks[0] is not Mark.GOOD or walk.marks[last] is not Mark.BAD:
            return None
        (side,) = walk.search(last, [BACKWARD])
        if side.good is None:
            return None
        return _Pair(good=predicate.entry(cells[side.good]), bad=predicate.entry(cells[side.bad]))

    def _dependency_culprit(self, name: str, pair: _Pair) -> Culprit:
        good_lock = self.runner.lock(pair.good)
        bad_lock = self.runner.lock(pair.bad)
        good_version = good_lock.versions.get(name)
        bad_version = bad_lock.versions.get(name)
        return Culprit(
            name,
            good=good_version,
            bad=bad_version,
            follows_dependencies=True,
            unjudged=tuple(self._releases_between(name, good=good_version, bad=bad_version)[1:-1]),
            brought_along=differences(good_lock, bad_lock, ignoring=name),
        )

    def _experiment(self, cell: Cell, *, preferred: Mapping[str, str], extra: Mapping[str, str]) -> Cell:
        """Return the cell with the `preferred` versions, and with the `extra` packages if they can be installed."""
        with_extra = _with_dependencies(cell, preferred=preferred, required=extra)
        try:
            self.runner.lock(with_extra)
        except Untestable:
            return _with_dependencies(cell, preferred=preferred, required={})
        return with_extra

    def _run(self, cells: Sequence[Cell]) -> list[Entry]:
        return self.runner.run_or_raise([CellTask(cell, self.runs, resume=True) for cell in cells])

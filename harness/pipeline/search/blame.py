"""Whose fault is a boundary? Rerun with the dependencies held equal and, if the verdict follows them, narrow it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from harness.base.errors import Untestable
from harness.base.model.blame import PYTHON, Culprit
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock, differences
from harness.base.model.record import RULES, Blame, Entry
from harness.base.model.values import timestamp
from harness.judge.claims import Doubt, claims_of_the_runs
from harness.pipeline.tasks import CellTask
from harness.results.pages.blame import explanation

from .bracket import Mark
from .causes import smallest_cause
from .cell_predicate import CellPredicate, mark_of, telling_runs
from .protocol import Cells
from .walk import Walk

_MOST_PYTHONS = 3


def _holding(cell: Cell, versions: Mapping[str, str], installed: Mapping[str, str]) -> Cell:
    """Return the cell with these versions, as far as its requirements allow, and with the `installed` ones in
    any case.
    """
    named = {name: Version(version).public for name, version in installed.items()}
    held = {name: version for name, version in versions.items() if name not in (*cell.versions, *named)}
    return cell.but(versions=cell.versions | named, held=held)


class CauseSearch:
    def __init__(self, runner: Cells, good: Entry, bad: Entry) -> None:
        self._runner, self._good, self._bad = runner, good, bad
        self._runs = max(runner.runs, telling_runs(bad))
        self._good_lock, self._bad_lock = runner.lock(good), runner.lock(bad)
        self.changed = differences(self._good_lock, self._bad_lock, ignoring=bad.subject)

    def culprit(self) -> Culprit:
        good, bad = self._good, self._bad
        if good.version == bad.version:
            return self._narrow(good)
        subject = Culprit(bad.subject, good.version, bad.version)
        if not self.changed:
            return subject
        good_code, bad_code = self._exchanged((good, self._bad_lock), (bad, self._good_lock))
        good_unequal, bad_unequal = self._unequal(good_code, self._bad_lock), self._unequal(bad_code, self._good_lock)
        # A release that keeps its verdict clears the dependencies only if it really had the other side's.
        good_stays, bad_stays = mark_of(good_code) is Mark.GOOD, mark_of(bad_code) is Mark.BAD
        if mark_of(good_code) is Mark.BAD and (bad_unequal or not bad_stays):
            return self._narrow(good)
        if mark_of(bad_code) is Mark.GOOD:
            return replace(self._narrow(bad), needs_subject=good_stays and not good_unequal)
        if mark_of(good_code) is not Mark.BAD:
            if (good_stays and not good_unequal) or (bad_stays and not bad_unequal):
                return subject
            if good_stays and bad_stays:
                return replace(subject, unequal=tuple(sorted({*good_unequal, *bad_unequal})))
        return Culprit(None, exchanged=(good_code.verdict, bad_code.verdict))

    def _exchanged(self, *pairs: tuple[Entry, Lock]) -> list[Entry]:
        """Run each release with a lock's dependencies, those that it would not install by itself included."""
        cells = []
        for entry, other in pairs:
            own = self._runner.lock(entry).versions
            lacking = {name: version for name, version in other.versions.items() if name not in own}
            cells.append(
                self._if_possible(_holding(entry, other.versions, lacking), _holding(entry, other.versions, {}))
            )
        return self._runner.run_all([CellTask(cell, self._runs, resume=True) for cell in cells])

    def _if_possible(self, cell: Cell, otherwise: Cell) -> Cell:
        try:
            self._runner.lock(cell)
        except Untestable:
            return otherwise
        return cell

    def _unequal(self, entry: Entry, wanted: Lock) -> list[str]:
        return list(
            differences(self._runner.lock(entry), wanted, ignoring=entry.subject) if entry.evidence else self.changed
        )

    def _first_change(self, cells: Sequence[Cell]) -> tuple[Entry, Entry] | None:
        """Find the last good cell and the first bad one, along cells that go from the good side to the bad."""
        predicate = CellPredicate(self._runner)
        walk = Walk(predicate, cells, self._runs)
        walk.test([0, len(cells) - 1])
        if (walk.marks[0], walk.marks[-1]) != (Mark.GOOD, Mark.BAD):
            return None
        (found,) = walk.search(len(cells) - 1, [-1])
        return None if found.good is None else (predicate.entry(cells[found.good]), predicate.entry(cells[found.bad]))

    def _stage(self, cell: Cell, moved: Collection[str]) -> Cell:
        """Return the cell with the bad side's version of the moved packages, and the good side's of the others."""
        wanted = {name: new if name in moved else old for name, (old, new) in self.changed.items()}
        present = {name: version for name, version in wanted.items() if version}
        optional = {name: version for name, version in present.items() if not all(self.changed[name])}
        versions = self._bad_lock.versions | self._good_lock.versions | present
        return self._if_possible(_holding(cell, versions, optional), _holding(cell, versions, {}))

    def _last_step(self, cell: Cell, names: Sequence[str]) -> tuple[Entry, Entry] | None:
        """Run a smallest set of moved dependencies that shows the bug, and the same without the one that it
        needs most.
        """

        def entries(sets: Sequence[Collection[str]]) -> list[Entry]:
            orders = [CellTask(self._stage(cell, moved), self._runs, resume=True) for moved in sets]
            distinct = {order.cell.key: order for order in orders}
            ran = dict(zip(distinct, self._runner.run_all(list(distinct.values())), strict=True))
            return [ran[order.cell.key] for order in orders]

        def marks_of(sets: Sequence[Collection[str]]) -> list[Mark]:
            return [mark_of(entry) or Mark.UNKNOWN for entry in entries(sets)]

        if not names or marks_of([(), names]) != [Mark.GOOD, Mark.BAD]:
            return None
        cause = smallest_cause(names, marks_of)
        before, after = entries([cause[1:], cause])
        return (before, after) if (mark_of(before), mark_of(after)) == (Mark.GOOD, Mark.BAD) else None

    def _narrow(self, cell: Cell) -> Culprit:
        """Find the dependency that is to blame.

        With the subject still, move them over one by one, then the culprit release by release.
        """
        # Those on both sides go first: a package often comes or goes only because another one's release says so.
        names = sorted(self.changed, key=lambda name: not all(self.changed[name]))
        if found := self._last_step(cell, names):
            before, after = map(self._runner.lock, found)
            moved = differences(before, after)
            for name, (old, new) in moved.items():
                between = self._releases(name, old, new) if old and new else []
                cells = [_holding(found[0], before.versions, {name: version}) for version in between]
                if cells and (pair := self._first_change(cells)):
                    return self._accuse(name, *pair)
            for name in (name for name in moved if found[0].versions.get(name) != found[1].versions.get(name)):
                return self._accuse(name, *found)
        return Culprit(None, follows_dependencies=True)

    def _releases(self, name: str, good: str, bad: str) -> list[str]:
        """List a package's releases from the good one to the bad one.

        A backport that came out later than both locks cannot be to blame.
        """
        first, last = (Version(Version(version).public) for version in (good, bad))
        day = max(lock.cutoff or lock.resolved for lock in (self._good_lock, self._bad_lock))
        kept = [
            release.version
            for version, release in self._runner.releases(name).items()
            if version in (first, last)
            or (
                min(first, last) < version < max(first, last)
                and not version.is_prerelease
                and not (release.published and timestamp(release.published) > day)
            )
        ]
        return kept if first < last else kept[::-1]

    def _accuse(self, name: str, good: Entry, bad: Entry) -> Culprit:
        before, after = self._runner.lock(good), self._runner.lock(bad)
        old, new = before.versions.get(name), after.versions.get(name)
        unjudged = self._releases(name, old, new)[1:-1] if old and new else []
        brought = differences(before, after, ignoring=name)
        return Culprit(name, old, new, follows_dependencies=True, unjudged=tuple(unjudged), brought_along=brought)


def _on_one_python(runner: Cells, good: Entry, bad: Entry) -> tuple[Entry, Entry] | Culprit:
    """Run both releases on one Python, and return them if their verdicts are unchanged; or else what that showed."""
    if good.python == bad.python:
        return good, bad
    shared = [python for python in reversed(runner.likely_pythons(good)) if python in runner.likely_pythons(bad)]
    runs = max(runner.runs, telling_runs(bad))

    def moved(entry: Entry, python: str) -> Entry:
        if entry.python == python:
            return entry
        return runner.run_all([CellTask(entry.but(python=python, auto_python=False, held={}), runs, resume=True)])[0]

    ordered = sorted(
        dict.fromkeys([*shared, good.python, bad.python]),
        key=lambda one: (one not in shared, one not in (good.python, bad.python)),
    )
    for python in ordered[:_MOST_PYTHONS]:
        pair = moved(good, python), moved(bad, python)
        marks = tuple(map(mark_of, pair))
        if marks == (Mark.GOOD, Mark.BAD):
            return pair
        if marks[0] is Mark.BAD or marks[1] is Mark.GOOD:
            return Culprit(PYTHON, good.python, bad.python)
    return Culprit(None, no_common_python=True)


def find_blame(runner: Cells, good: Entry, bad: Entry, names: tuple[str, str] | None = None) -> Blame:
    """Run the experiments, and record what they show. `names` are the two sides' days, in a search between dates."""
    alike = _on_one_python(runner, good, bad)
    inquiry = CauseSearch(runner, *((good, bad) if isinstance(alike, Culprit) else alike))
    culprit = alike if isinstance(alike, Culprit) else inquiry.culprit()
    good_name, bad_name = names or (good.version, bad.version)
    blame = Blame(
        series=bad.but(),
        good=good_name,
        bad=bad_name,
        changed=inquiry.changed,
        package=culprit.package,
        package_good=culprit.good,
        package_bad=culprit.bad,
        needs_subject=culprit.needs_subject,
        detail=explanation(
            culprit, inquiry.changed, good, bad, None if isinstance(alike, Culprit) else alike[0].python
        ),
        fingerprints=(good.fingerprint, bad.fingerprint),
        rules=RULES,
    )
    runner.keep_blame(blame)
    return blame


def explain_boundaries(runner: Cells) -> None:
    """Find the blame wherever a claim waits for it."""
    for boundary in (one for finding in claims_of_the_runs(runner.record).affected for one in finding.boundaries):
        if boundary.doubt is Doubt.UNEXPLAINED and not boundary.blame and runner.can_run(boundary.bad):
            find_blame(runner, boundary.good, boundary.bad)

"""Whose fault is a boundary? Rerun with the dependencies held equal and, if the verdict follows them, narrow it."""

from collections.abc import Sequence

from packaging.version import Version

from ..model.cell import Cell
from ..model.lock import Lock, differences
from ..model.record import Blame, Entry
from ..pipeline.order import Order
from ..pipeline.runner import Runner
from ..text import listed
from .bracket import Mark
from .walk import Walk, mark, telling_runs

Changes = dict[str, tuple[str | None, str | None]]


def changes_in_words(changed: Changes, most: int = 6) -> str:
    words = [f"{name} {old or 'absent'} → {new or 'absent'}" for name, (old, new) in changed.items()]
    return listed(words[:most] + ([f"{len(words) - most} more"] if len(words) > most else []))


class Inquiry:
    def __init__(self, runner: Runner, good: Entry, bad: Entry) -> None:
        self._runner, self._study, self._good, self._bad = runner, runner.study, good, bad
        self._runs = max(self._study.runs, telling_runs(bad))
        self._good_lock, self._bad_lock = self._lock(good), self._lock(bad)

    def _lock(self, entry: Entry) -> Lock:
        assert entry.evidence
        return self._study.saved_locks.read(entry.evidence.lock)

    def _holding(self, cell: Cell, versions: dict[str, str], **forced: str) -> Cell:
        """The cell with these dependencies, as far as its requirements allow; `forced` ones are not negotiable."""
        held = {name: version for name, version in versions.items() if name not in (*cell.versions, *forced)}
        public = {name: Version(version).public for name, version in forced.items()}
        return cell.but(versions=cell.versions | public, held=held)

    def blame(self, good_name: str, bad_name: str) -> Blame:
        changed = differences(self._good_lock, self._bad_lock, ignoring=self._bad.subject)
        package, before, after, detail = self._decide(changed)
        return Blame(
            series=self._bad.but(),
            good=good_name,
            bad=bad_name,
            changed=changed,
            package=package,
            package_good=before,
            package_bad=after,
            detail=detail,
            fingerprints=(self._good.fingerprint, self._bad.fingerprint),
        )

    def _decide(self, changed: Changes) -> tuple[str | None, str | None, str | None, str]:
        good, bad, subject = self._good, self._bad, self._bad.subject
        if good.version == bad.version:
            return self._narrow(good, changed) if changed else (None, None, None, "No package differs between them.")
        if not changed:
            return subject, good.version, bad.version, f"No dependency differs, so the change is in {subject} itself."
        crossed = [self._holding(good, self._bad_lock.versions), self._holding(bad, self._good_lock.versions)]
        old_code, new_code = self._runner.run_all([Order(cell, self._runs, resume=True) for cell in crossed])
        also = f"Also changed, from the clean side to the affected: {changes_in_words(changed)}."
        # An experiment counts for the subject only if its dependencies really were the other side's.
        cleared = [
            mark(entry) is wanted and not self._strays(entry, other)
            for entry, wanted, other in ((old_code, Mark.GOOD, self._bad_lock), (new_code, Mark.BAD, self._good_lock))
        ]
        if mark(old_code) is Mark.BAD and mark(new_code) is not Mark.BAD:
            package, before, after, detail = self._narrow(good, changed)
        elif mark(new_code) is Mark.GOOD:
            package, before, after, detail = self._narrow(bad, changed)
            detail += f" It takes {subject} {bad.version} as well." * (mark(old_code) is Mark.GOOD)
        elif any(cleared) and mark(old_code) is not Mark.BAD:
            package, before, after = subject, good.version, bad.version
            detail = f"With those held equal, the verdict still follows {subject}."
        else:
            package = before = after = None
            detail = f"Exchanging them gave {old_code.verdict} and {new_code.verdict}, so the cause is unknown."
        return package, before, after, f"{also} {detail}"

    def _strays(self, entry: Entry, wanted: Lock) -> list[str]:
        """The packages that both have, at versions that could not be made equal."""
        changed = differences(self._lock(entry), wanted, ignoring=entry.subject)
        return [name for name, (ours, theirs) in changed.items() if ours and theirs]

    def _first_change(self, cells: Sequence[Cell]) -> tuple[Entry, Entry] | None:
        """Along cells that go from the good side to the bad, the last good one and the first bad one."""
        line = Walk(self._runner, cells, self._runs)
        line.test([0, len(cells) - 1])
        if (line.marks[0], line.marks[-1]) != (Mark.GOOD, Mark.BAD):
            return None
        (end,) = line.search(len(cells) - 1, [-1])
        return None if end.good is None else (line.entry(end.good), line.entry(end.bad))

    def _narrow(self, cell: Cell, changed: Changes) -> tuple[str | None, str | None, str | None, str]:
        """With the subject still, move the dependencies over one by one, then the culprit release by release."""
        unsure = (
            None,
            None,
            None,
            f"The verdict follows the dependencies, not {cell.subject}; which one could not be told.",
        )
        moves = {name: new for name, (old, new) in changed.items() if old and new}
        start, names = self._bad_lock.versions | self._good_lock.versions, list(moves)
        stages = [start | {name: moves[name] for name in names[:moved]} for moved in range(len(names) + 1)]
        found = self._first_change([self._holding(cell, versions) for versions in stages]) if moves else None
        if not found:
            return unsure
        before, after = map(self._lock, found)
        for name, (old, new) in differences(before, after).items():
            if old and new and (pair := self._first_change(self._releases(cell, before, name, old, new))):
                return self._accuse(name, *pair)
        return unsure

    def _releases(self, cell: Cell, rest: Lock, name: str, old: str, new: str) -> list[Cell]:
        low, high = sorted(Version(Version(version).public) for version in (old, new))
        known = self._study.session.sources.index.releases(name)
        versions = [
            known[one].version for one in known if one in (low, high) or (low < one < high and not one.is_prerelease)
        ]
        ordered = versions if Version(old) < Version(new) else versions[::-1]
        return [self._holding(cell, rest.versions, **{name: version}) for version in ordered]

    def _accuse(self, name: str, good: Entry, bad: Entry) -> tuple[str | None, str | None, str | None, str]:
        before, after = good.versions[name], bad.versions[name]
        low, high = sorted((Version(before), Version(after)))
        skipped = [
            one
            for one in self._study.session.sources.index.releases(name)
            if low < one < high and not one.is_prerelease
        ]
        detail = f"The verdict follows {name}, not {bad.subject}: {name} {after} reproduces and {before} does not"
        detail += f" (those between, from {skipped[0]}, could not be judged)" if skipped else ""
        if dragged := differences(self._lock(good), self._lock(bad), ignoring=name):
            detail += f"; it brings along {changes_in_words(dragged)}"
        return name, before, after, detail + "."


def record_blame(runner: Runner, good: Entry, bad: Entry, names: tuple[str, str] | None = None) -> Blame:
    blame, ledger = Inquiry(runner, good, bad).blame(*names or (good.version, bad.version)), runner.study.ledger
    others = [old for old in ledger.record.blames if (old.series.key, old.good) != (blame.series.key, blame.good)]
    ledger.revise(blames=(*others, blame))
    return blame

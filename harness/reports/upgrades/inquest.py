"""Find the causes: the smallest sets of moved packages that break a test which passes on the good side."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from harness.base.model.lock import Lock
from harness.base.progress import Progress
from harness.base.text import count, listed
from harness.pipeline.search.bracket import Mark
from harness.pipeline.search.causes import smallest_cause

from .mixes import Mixes
from .shelf import Shelf
from .suite import WHOLE, Suite, Tested, kind_of


@dataclass(frozen=True)
class Breakage:
    """Some packages, and the error of each test that they break."""

    packages: tuple[str, ...]
    errors: dict[str, str]


def mark_of(runs: Sequence[Tested], errors: Mapping[str, str]) -> Mark:
    """Say whether some test fails in all these runs with the error that it is known for, or all of them pass."""
    if any(
        all((now := run.error(test)) and kind_of(now) == kind_of(error) for run in runs)
        for test, error in errors.items()
    ):
        return Mark.BAD
    return Mark.GOOD if all(test in run.passed for run in runs for test in errors) else Mark.UNKNOWN


class Inquest:
    def __init__(self, suite: Suite, shelf: Shelf, mixes: Mixes, progress: Progress, runs: int, width: int) -> None:
        self._suite, self._shelf, self._mixes, self._progress = suite, shelf, mixes, progress
        self._runs, self._width = runs, width
        self.good, self.bad = (runs[0] for runs in suite.run_each([self.lock(()), self.lock(mixes.moved)], None))
        suite.expect(self.good.seconds)
        tests = self.good.passed - {WHOLE}
        self.broken = {test for test in tests if self.bad.error(test)} or {WHOLE} & self.good.passed & {
            *self.bad.failed
        }
        self.selection: Collection[str] | None = self.broken if self.broken < tests else None
        """The tests that are run from now on; None for all."""
        self.by_chance: set[str] = set()
        self.unexplained: set[str] = set()
        self.tried: set[frozenset[str]] = set()

    def lock(self, moved: Collection[str]) -> Lock:
        return self._shelf.lock(self._mixes.wheels(moved).values())

    def _run(self, sets: Sequence[Collection[str]], runs: int = 1) -> list[list[Tested]]:
        """Run some mixes, and note each test that passes and fails on one of them."""
        ran = self._suite.run_each([self.lock(moved) for moved in sets], self.selection, runs)
        self.by_chance |= {
            test for test in self.broken for some in ran if len({test in run.passed for run in some}) > 1
        }
        return ran

    def _errors(self, run: Tested) -> dict[str, str]:
        return {test: error for test in sorted(self.broken - self.by_chance) if (error := run.error(test))}

    def _fare_so_alone(self) -> bool:
        """Say whether the broken tests pass on the good side and fail on the bad without the other tests too."""
        good, bad = (runs[0] for runs in self._run([(), self._mixes.moved]))
        return all(test in good.passed and bad.error(test) for test in self.broken)

    def _search(self, moved: Sequence[str], errors: Mapping[str, str]) -> list[str]:
        def marks_of(sets: list[list[str]]) -> list[Mark]:
            marks = [mark_of(runs, errors) for runs in self._run(sets)]
            for names, mark in zip(sets, marks, strict=True):
                self.tried.add(mix := self._mixes.forced_by(names))
                what = listed(sorted(mix)) if len(mix) < 4 else f"{len(mix)} of the packages"
                ending = {Mark.BAD: "breaks it", Mark.GOOD: "passes"}.get(mark, "fails in another way")
                self._progress.notice(f"Mix {len(self.tried)}: moving {what} {ending}.")
            return marks

        return smallest_cause(moved, marks_of, self._width, lambda name: self._progress.notice(f"It points to {name}."))

    def _confirmed(self, cause: Sequence[str]) -> Breakage | None:
        """Run a cause again, and the same without each of its packages. None if no test follows it in every run."""
        forced = self._mixes.forced_by(cause)
        lesser = [[one for one in forced if name not in self._mixes.forced_by([one])] for name in cause]
        whole, good, *parts = self._run([cause, (), *lesser], self._runs)

        def broken_by(runs: Sequence[Tested]) -> dict[str, str]:
            failing = {
                test: error for test, error in self._errors(runs[0]).items() if all(one.error(test) for one in runs)
            }
            return {test: error for test, error in failing.items() if all(test in one.passed for one in good)}

        errors = broken_by(whole)
        own = {
            test: error for test, error in errors.items() if all(test in run.passed for runs in parts for run in runs)
        }
        if own:
            return Breakage(tuple(cause), own)
        # Fewer packages break it too, with another error.
        for names, runs in zip(lesser, parts, strict=True):
            if names and (errors := broken_by(runs)):
                return self._confirmed(self._search([one for one in self._mixes.moved if one in names], errors))
        return None

    def breakages(self) -> list[Breakage]:
        """Find the causes: with the broken tests alone or, if one of them depends on the others, with all."""
        found = self._one_after_another()
        left = self.broken - self.by_chance - {test for one in found for test in one.errors}
        if self.selection and left and not self._fare_so_alone():
            self.selection, self.unexplained = None, set()
            self._run([(), self._mixes.moved], self._runs)
            return self._one_after_another()
        return found

    def _one_after_another(self) -> list[Breakage]:
        """Find one cause after another, until the tests pass with a package of each held back."""
        found: list[Breakage] = []
        while (rest := self._mixes.without([one.packages[0] for one in found])) and self.broken - self.by_chance:
            if not (errors := self._errors(self._run([rest])[0][0] if found else self.bad)):
                break
            self.tried |= {frozenset(rest)} if found else set()
            unsteady, cause = len(self.by_chance), self._search(rest, errors)
            self._progress.notice(f"Confirming {listed(cause)} with {count(self._runs, 'run')}.")
            if breakage := self._confirmed(cause):
                found.append(breakage)
                continue
            self._run([rest], self._runs)
            if len(self.by_chance) == unsteady:
                self.unexplained = {*errors}
                break
        steady = [
            Breakage(one.packages, {test: one.errors[test] for test in one.errors if test not in self.by_chance})
            for one in found
        ]
        return [one for one in steady if one.errors]

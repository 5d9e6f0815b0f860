"""Find one cause: a smallest set of upgraded packages that breaks a test which passes on the good side."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from harness.base.progress import Progress
from harness.base.text import count, listed
from harness.pipeline.search.bracket import Mark
from harness.pipeline.search.causes import smallest_cause

from .mixes import Mixes
from .results import Failure, SuiteResult
from .runs import Runs, Selection

_MOST_NAMED = 3


@dataclass(frozen=True)
class Breakage:
    """Some packages, and the failure of each test that they break."""

    packages: tuple[str, ...]
    failures: Mapping[str, Failure]
    selection: Selection
    """A run of these tests shows it."""


def _fails_alike(result: SuiteResult, test: str, failure: Failure) -> bool:
    now = result.failure(test)
    return bool(now and now.is_like(failure))


@dataclass
class CauseSearch:
    """Searches the mixes between the good side and a set of packages on which some tests fail."""

    runs: Runs
    progress: Progress
    width: int
    """How many runs fit side by side."""
    mixes_run: int = 0
    suspects: tuple[str, ...] = ()
    """The packages that are being confirmed."""

    def _search(self, mixes: Mixes, failures: Mapping[str, Failure], selection: Selection) -> list[str]:
        """Return the packages that bring these very errors.

        A mix may fail in another way merely because nobody has ever installed it, so that does not count.
        """

        def marks_of(sets: list[list[str]]) -> list[Mark]:
            marks = []
            for names, results in zip(sets, self.runs.each(list(map(mixes.wheels, sets)), selection), strict=True):
                is_bad = any(_fails_alike(results[0], test, failure) for test, failure in failures.items())
                marks.append(Mark.BAD if is_bad else Mark.GOOD)
                otherwise = "passes" if results[0].passed.issuperset(failures) else "fails in another way"
                self._announce(sorted(mixes.forced_by(names)), "breaks it" if is_bad else otherwise)
            return marks

        def on_found(name: str) -> None:
            self.progress.notice(f"It points to {name}.")

        cause = smallest_cause(mixes.moved, marks_of, self.width, on_found)
        # A package may have been taken only because it ended another error, which hid this one.
        for name in cause[:-1]:
            rest = [other for other in cause if other != name]
            if marks_of([rest]) == [Mark.BAD]:
                cause = rest
        return cause

    def _announce(self, upgraded: Sequence[str], ending: str) -> None:
        self.mixes_run += 1
        what = listed(upgraded) if len(upgraded) <= _MOST_NAMED else f"{len(upgraded)} of the packages"
        self.progress.notice(f"Mix {self.mixes_run}: upgrading {what} {ending}.")

    def _following(
        self, mixes: Mixes, cause: Sequence[str], tests: Collection[str], selection: Selection, runs: int
    ) -> dict[str, Failure]:
        """Return the tests that fail with the cause in every run, pass on the good side, and need all of the cause."""
        forced = mixes.forced_by(cause)
        lesser = [[other for other in forced if name not in mixes.forced_by([other])] for name in cause]
        with_it, good, *without = self.runs.each(list(map(mixes.wheels, [cause, (), *lesser])), selection, runs)
        following = {}
        for test in sorted(set(tests) - self.runs.flaky):
            failure = with_it[0].failure(test)
            if not failure or self.runs.why_no_package(failure):
                continue
            is_steady = all(result.failure(test) for result in with_it) and all(
                test in result.passed for result in good
            )
            if is_steady and not any(_fails_alike(result, test, failure) for results in without for result in results):
                following[test] = failure
        return following

    def _confirmed(
        self, mixes: Mixes, cause: Sequence[str], tests: Collection[str], selection: Selection
    ) -> Breakage | None:
        runs = 0
        # Each flaky test that shows makes it likelier that another follows the cause by chance.
        while tests and runs < self.runs.confirming_runs:
            runs += 1 if runs else self.runs.usual_runs
            self.progress.notice(
                f"Confirming {listed(cause)} with {count(runs, 'run')} of {count(len(tests), 'test')}."
            )
            tests = failures = self._following(mixes, cause, tests, selection, runs)
        if tests and selection:
            self.progress.notice(f"Confirming {listed(cause)} with the whole command.")
            tests = failures = self._following(mixes, cause, tests, None, 1)
        return Breakage(tuple(cause), failures, selection and frozenset(tests)) if tests else None

    def find(self, mixes: Mixes, failures: Mapping[str, Failure]) -> Breakage | None:
        """Find a cause of some of these failures. None if there is none to confirm, or if the tests are flaky.

        The failing tests are first run alone. If that misleads, as when they depend on others, all are run.
        """
        selection = self.runs.selection(failures)
        while failures:
            flaky_so_far = len(self.runs.flaky)
            cause = self._search(mixes, failures, selection)
            self.suspects = tuple(cause)
            breakage = self._confirmed(mixes, cause, failures, selection)
            self.suspects = ()
            if breakage:
                return breakage
            self.runs.each([mixes.good, mixes.bad], selection, self.runs.confirming_runs)
            failures = {test: failure for test, failure in failures.items() if test not in self.runs.flaky}
            if len(self.runs.flaky) == flaky_so_far:
                if not selection:
                    break
                selection = None
        return None

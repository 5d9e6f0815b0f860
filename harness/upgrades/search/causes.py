"""Find one cause: a smallest set of upgraded packages that breaks a test which passes on the good side.

The search bisects the list of changed packages. Each step runs the broken tests on a mix (see `mixes.py`) in which the
first few packages are upgraded. For example, eight packages a to h changed, and the new e breaks a test:

    upgraded      the test
    a b c d       passes
    a b c d e f   fails
    a b c d e     fails      so e is part of the cause
    e             fails      so e is the whole cause

If e alone passes, it breaks the test only together with one of a to d. The bisection is then repeated among those,
with e upgraded in every mix.

One run of each mix can mislead, so the cause is then confirmed with more runs. A test counts as broken by e only if it
fails in every run with e, and passes in every run on the good side. If the tests were run alone so far, one run of the
user's whole command must agree too.

Other broken tests may have other causes. `upgrade.py` looks for those after it has found advice that avoids this one.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from harness.base.progress import Progress
from harness.base.text import count, listed
from harness.pipeline.search.bracket import Mark
from harness.pipeline.search.causes import smallest_cause

from .mixes import Mixes
from .results import Failure, SuiteResult
from .runs import Runs, Selection

# A notice names at most this many packages of a mix. Above that, it gives their number.
_MOST_NAMED = 3


@dataclass(frozen=True)
class Breakage:
    """A confirmed cause: its packages, and the failure of each test that they break."""

    packages: tuple[str, ...]
    failures: Mapping[str, Failure]
    selection: Selection
    """What to run in order to see the failures."""

    @property
    def first_failure(self) -> Failure:
        return next(iter(self.failures.values()))


def _has_same_error(result: SuiteResult, test: str, expected: Failure) -> bool:
    failure = result.failure(test)
    return failure is not None and failure.is_like(expected)


@dataclass
class CauseSearch:
    """Searches the mixes between the good side and a set of packages on which some tests fail."""

    runs: Runs
    progress: Progress
    parallel_runs: int
    """How many runs the machine can make at once."""
    mixes_run: int = 0
    suspects: tuple[str, ...] = ()
    """The packages that are being confirmed, for the answer of a search that is stopped meanwhile."""

    def find(self, mixes: Mixes, failures: Mapping[str, Failure]) -> Breakage | None:
        """Find a cause of some of these failures. Return None if none can be confirmed, or if the tests are flaky.

        The failing tests are first run alone. That misleads if they depend on other tests, so the search is repeated
        with the whole command if it confirms nothing.
        """
        selection = self.runs.selection_for(failures)
        while failures:
            known_flaky = len(self.runs.flaky)
            cause = self._bisect(mixes, failures, selection)
            self.suspects = tuple(cause)
            breakage = self._confirm(mixes, cause, failures, selection)
            self.suspects = ()
            if breakage:
                return breakage
            # A flaky test may have misled the bisection. More runs of both sides reveal such tests.
            self.runs.run_each([mixes.good, mixes.bad], selection, self.runs.confirming_runs)
            failures = self.runs.without_flaky(failures)
            if len(self.runs.flaky) > known_flaky:
                continue
            if not selection:
                break
            selection = None
        return None

    def _bisect(self, mixes: Mixes, failures: Mapping[str, Failure], selection: Selection) -> list[str]:
        """Return the packages that seem to cause these failures, judging by one run of each mix."""
        run_mixes = partial(self._run_mixes, mixes, failures, selection)

        def announce_suspect(name: str) -> None:
            self.progress.notice(f"It points to {name}.")

        cause = smallest_cause(mixes.changed, run_mixes, self.parallel_runs, announce_suspect)
        # A package may be in the list only because its upgrade removed another error, which hid this one.
        for name in cause[:-1]:
            others = [other for other in cause if other != name]
            if run_mixes([others]) == [Mark.BAD]:
                cause = others
        return cause

    def _run_mixes(
        self, mixes: Mixes, failures: Mapping[str, Failure], selection: Selection, upgrades: list[list[str]]
    ) -> list[Mark]:
        """Run one mix for each list of packages to upgrade, and mark it as bad if it has one of these errors.

        A different error does not count. A mix may fail merely because nobody has ever installed that combination.
        """
        results = self.runs.run_each_once([mixes.wheels(names) for names in upgrades], selection)
        marks = []
        for names, result in zip(upgrades, results, strict=True):
            if any(_has_same_error(result, test, failure) for test, failure in failures.items()):
                marks.append(Mark.BAD)
                outcome = "the same error occurs"
            elif result.passed.issuperset(failures):
                marks.append(Mark.GOOD)
                outcome = "the tests pass"
            else:
                marks.append(Mark.GOOD)
                outcome = "the tests do not pass, but the same error does not occur"
            self._announce_mix(sorted(mixes.forced_by(names)), outcome)
        return marks

    def _announce_mix(self, upgraded: Sequence[str], outcome: str) -> None:
        self.mixes_run += 1
        packages = listed(upgraded) if len(upgraded) <= _MOST_NAMED else f"{len(upgraded)} of the packages"
        self.progress.notice(f"Mix {self.mixes_run}: with {packages} upgraded, {outcome}.")

    def _confirm(
        self, mixes: Mixes, cause: Sequence[str], failures: Mapping[str, Failure], selection: Selection
    ) -> Breakage | None:
        """Rerun the failing tests with and without the cause. Return None if it explains none of them."""
        runs = self.runs.usual_runs
        # `confirming_runs` grows whenever these runs reveal more flaky tests.
        while failures and runs <= self.runs.confirming_runs:
            self.progress.notice(
                f"Confirming {listed(cause)} with {count(runs, 'run')} of {count(len(failures), 'test')}."
            )
            failures = self._explained_by(mixes, cause, failures, selection, runs)
            runs += 1
        if failures and selection:
            self.progress.notice(f"Confirming {listed(cause)} with the whole command.")
            failures = self._explained_by(mixes, cause, failures, selection=None, runs=1)
            selection = frozenset(failures)
        if not failures:
            return None
        return Breakage(tuple(cause), failures, selection)

    def _explained_by(
        self, mixes: Mixes, cause: Sequence[str], tests: Collection[str], selection: Selection, runs: int
    ) -> dict[str, Failure]:
        """Return the tests that always fail with the cause, always pass on the good side, and need all of the cause."""
        forced = mixes.forced_by(cause)
        # Each of these leaves one package of the cause as on the good side.
        partial_mixes = [mixes.wheels(mixes.not_forcing(name, among=forced)) for name in cause]
        wheel_sets = [mixes.wheels(cause), mixes.good, *partial_mixes]
        cause_results, good_results, *partial_results = self.runs.run_each(wheel_sets, selection, runs)
        explained = {}
        for test in sorted(set(tests) - self.runs.flaky):
            failure = cause_results[0].failure(test)
            if not failure or self.runs.sandbox_reason(failure):
                continue
            always_fails = all(result.failure(test) for result in cause_results)
            always_passed_before = all(test in result.passed for result in good_results)
            a_part_is_enough = any(_has_same_error(result, test, failure) for result in chain(*partial_results))
            if always_fails and always_passed_before and not a_part_is_enough:
                explained[test] = failure
        return explained

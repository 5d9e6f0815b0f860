"""Run sets of packages in parallel, compare each with the good side, and keep track of flaky tests."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from harness.base.host.threads import in_background
from harness.base.model.upgrade import COMMAND

from .interfaces import Suite, Wheels, key_of
from .results import Failure, SuiteResult, without_parameters

# The tests that a run is narrowed to. None means the user's whole command.
Selection = frozenset[str] | None


def _reported_tests(result: SuiteResult) -> set[str]:
    return {*result.passed, *result.skipped, *result.failed}


def _test_functions(tests: Collection[str]) -> set[str]:
    return {without_parameters(test) for test in tests}


@dataclass(frozen=True)
class StableNames:
    """Gives one name to the cases of a test whose parameters differ between the sides.

    For example, "test_f[1.0]" on the good side and "test_f[2.0]" on the bad side both become "test_f[...]".
    """

    functions: frozenset[str] = frozenset()
    """The test functions of which each side has a case that the other side lacks."""
    shared: frozenset[str] = frozenset()
    """The cases that both sides have. These keep their names."""

    @classmethod
    def between(cls, good: SuiteResult, bad: SuiteResult) -> "StableNames":
        before = _reported_tests(good)
        after = _reported_tests(bad)
        functions = _test_functions(before - after) & _test_functions(after - before)
        return cls(functions=frozenset(functions), shared=frozenset(before & after))

    def _stable_name(self, test: str) -> str:
        function = without_parameters(test)
        if function in self.functions and test not in self.shared:
            return f"{function}[...]"
        return test

    def apply(self, result: SuiteResult) -> SuiteResult:
        """Rename the tests of a result. Cases that now share a name count as failed if any of them failed."""
        if not self.functions:
            return result
        failed = {self._stable_name(test): failure for test, failure in result.failed.items()}
        failed_cases = Counter(self._stable_name(test) for test in result.failed)
        for name, cases in failed_cases.items():
            if cases > 1:
                failed[name] = replace(failed[name], cases=cases)
        passed = frozenset(self._stable_name(test) for test in result.passed).difference(failed)
        skipped = frozenset(self._stable_name(test) for test in result.skipped).difference(passed, failed)
        return replace(result, passed=passed, skipped=skipped, failed=failed)


@dataclass
class Runs:
    """Makes all runs of one search, and compares their results with the good side. Create it with `of_both_sides`."""

    suite: Suite
    good_wheels: Wheels
    usual_runs: int
    """How many runs confirm a result while no test is known to be flaky."""
    names: StableNames = field(default_factory=StableNames)
    good: SuiteResult = field(default_factory=SuiteResult)
    """The first run of the whole command on the good side."""
    bad: SuiteResult = field(default_factory=SuiteResult)
    """The first run of the whole command on the bad side."""
    flaky: set[str] = field(default_factory=set)
    """The tests that both passed and failed on the same packages."""
    flaky_on_good_side: set[str] = field(default_factory=set)

    @classmethod
    def of_both_sides(cls, suite: Suite, good: Wheels, bad: Wheels, usual_runs: int) -> "Runs":
        """Run the whole command once on each side."""
        runs = cls(suite, good, usual_runs)
        before, after = runs.run_each_once([good, bad], None)
        runs.names = StableNames.between(before, after)
        runs.good = runs.names.apply(before)
        runs.bad = runs.names.apply(after)
        return runs

    @property
    def confirming_runs(self) -> int:
        """How many runs confirm a cause. The number grows with the number of flaky tests.

        In one run, the chance that a flaky test fails with the cause and passes without it is at most 1 in 4. So one
        more run makes up for four times as many flaky tests.
        """
        return self.usual_runs + math.ceil(math.log(1 + 3 * len(self.flaky), 4))

    def run_each(self, wheel_sets: Sequence[Wheels], selection: Selection, runs: int = 1) -> list[list[SuiteResult]]:
        """Return the results of at least `runs` runs of each set of packages. Earlier runs are reused."""
        distinct = {key_of(wheels): wheels for wheels in wheel_sets}
        futures = {}
        for key, wheels in distinct.items():
            futures[key] = in_background(partial(self.suite.results, wheels, selection, runs))
        results_by_key = {}
        for key, future in futures.items():
            results_by_key[key] = [self.names.apply(result) for result in future.result()]
        for key, results in results_by_key.items():
            self._note_flaky_tests(results, selection, is_good_side=key == key_of(self.good_wheels))
        return [results_by_key[key_of(wheels)] for wheels in wheel_sets]

    def _note_flaky_tests(self, results: Sequence[SuiteResult], selection: Selection, *, is_good_side: bool) -> None:
        passed = {test for result in results for test in result.passed}
        flaky = {test for test in passed if any(result.failure(test) for result in results)}
        if selection:
            # With some tests left out, the command's exit status means nothing.
            flaky.discard(COMMAND)
        self.flaky |= flaky
        if is_good_side:
            self.flaky_on_good_side |= flaky

    def run_each_once(self, wheel_sets: Sequence[Wheels], selection: Selection) -> list[SuiteResult]:
        """Return the result of the first run of each set of packages."""
        return [results[0] for results in self.run_each(wheel_sets, selection)]

    def run_once(self, wheels: Wheels, selection: Selection) -> SuiteResult:
        """Return the result of the first run of one set of packages."""
        return self.run_each_once([wheels], selection)[0]

    def selection_for(self, tests: Collection[str]) -> Selection:
        """Narrow a run to these tests, unless they are all that pass on the good side, or COMMAND is among them."""
        if COMMAND not in tests and set(tests) < self.good.passed_tests:
            return frozenset(tests)
        return None

    def without_flaky(self, failures: Mapping[str, Failure]) -> dict[str, Failure]:
        return {test: failure for test, failure in failures.items() if test not in self.flaky}

    def broken_in(self, result: SuiteResult) -> dict[str, Failure]:
        """Return the tests that pass on the good side and fail in this run, without the flaky ones."""
        broken = result.failures_among(sorted(self.good.passed - {COMMAND}))
        # The command counts as broken only if no broken test explains its exit status.
        if not broken and COMMAND in self.good.passed and COMMAND in result.failed:
            broken[COMMAND] = result.failed[COMMAND]
        return self.without_flaky(broken)

    def not_run_in(self, result: SuiteResult) -> list[str]:
        """Return the tests that pass on the good side, and that this run skips or does not have."""
        functions = _test_functions(_reported_tests(result))
        not_run = []
        for test in sorted(self.good.passed_tests - result.passed):
            is_gone = without_parameters(test) not in functions
            if not result.failure(test) and (test in result.skipped or is_gone):
                not_run.append(test)
        return not_run

    def new_failures_in(self, result: SuiteResult) -> list[str]:
        """Return the tests that fail in this run but not on the good side, or that fail in more of their cases."""
        new_failures = []
        for test in sorted(result.failed.keys() - {COMMAND} - self.flaky_on_good_side):
            before = self.good.failure(test)
            if not before or before.cases < result.failed[test].cases:
                new_failures.append(test)
        return new_failures

    def sandbox_reason(self, failure: Failure) -> str | None:
        """Return how the sandbox caused a failure, or None if it did not. No package is blamed for such a failure.

        A timeout counts as caused by the sandbox if the good side took more than half of the time limit.
        """
        seconds = self.good.seconds
        if failure.timeout and 2 * seconds > failure.timeout:
            return f"{failure.error}, and the good side took {seconds:.0f} s; raise --timeout"
        return failure.missing

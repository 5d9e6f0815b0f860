"""Run sets of packages side by side, compare each with the good side, and keep track of flaky tests."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from harness.base.host.threads import in_background

from .interfaces import Suite, Wheels, key_of
from .results import COMMAND, Failure, SuiteResult, function_of

# The tests that a run is narrowed to. None is the user's whole command.
Selection = frozenset[str] | None


def _reported(result: SuiteResult) -> set[str]:
    return {*result.passed, *result.skipped, *result.failed}


@dataclass(frozen=True)
class StableNames:
    """Gives one name to the cases of a test whose parameters differ between the sides, as when they hold a version."""

    functions: frozenset[str] = frozenset()
    shared: frozenset[str] = frozenset()
    """The cases that both sides have, which keep their names."""

    @classmethod
    def between(cls, good: SuiteResult, bad: SuiteResult) -> "StableNames":
        before, after = map(_reported, (good, bad))
        functions = set(map(function_of, before - after)) & set(map(function_of, after - before))
        return cls(frozenset(functions), frozenset(before & after))

    def _name(self, test: str) -> str:
        return f"{function_of(test)}[...]" if function_of(test) in self.functions and test not in self.shared else test

    def applied(self, result: SuiteResult) -> SuiteResult:
        if not self.functions:
            return result
        cases = Counter(map(self._name, result.failed))
        failed = {self._name(test): failure for test, failure in result.failed.items()}
        failed |= {name: replace(failed[name], cases=number) for name, number in cases.items() if number > 1}
        passed = frozenset(map(self._name, result.passed)).difference(failed)
        return replace(
            result,
            passed=passed,
            skipped=frozenset(map(self._name, result.skipped)) - passed - failed.keys(),
            failed=failed,
        )


@dataclass
class Runs:
    """All runs of one search. Make it with `of_both_sides`."""

    suite: Suite
    good_wheels: Wheels
    usual_runs: int
    names: StableNames = field(default_factory=StableNames)
    good: SuiteResult = field(default_factory=SuiteResult)
    bad: SuiteResult = field(default_factory=SuiteResult)
    flaky: set[str] = field(default_factory=set)
    """The tests that passed and failed on the same packages."""
    flaky_before: set[str] = field(default_factory=set)
    """Those of them that did so on the good side."""

    @classmethod
    def of_both_sides(cls, suite: Suite, good: Wheels, bad: Wheels, usual_runs: int) -> "Runs":
        """Run the whole command on both sides."""
        runs = cls(suite, good, usual_runs)
        before, after = (results[0] for results in runs.each([good, bad], None))
        runs.names = StableNames.between(before, after)
        runs.good = runs.names.applied(before)
        runs.bad = runs.names.applied(after)
        return runs

    @property
    def confirming_runs(self) -> int:
        """The runs that a cause needs. A flaky test follows a cause by chance in at most one run of four."""
        return self.usual_runs + math.ceil(math.log(1 + 3 * len(self.flaky), 4))

    def each(self, sets: Sequence[Wheels], selection: Selection, runs: int = 1) -> list[list[SuiteResult]]:
        """Return the results of each set of packages, which has had at least that many runs."""
        distinct = {key_of(wheels): wheels for wheels in sets}
        started = {
            key: in_background(partial(self.suite.results, wheels, selection, runs)) for key, wheels in distinct.items()
        }
        finished = {key: list(map(self.names.applied, future.result())) for key, future in started.items()}
        for key, results in finished.items():
            passed = {test for result in results for test in result.passed}
            flaky = {test for test in passed if any(result.failure(test) for result in results)}
            # With some tests left out, the command's own status says nothing.
            flaky -= {COMMAND} if selection else set()
            self.flaky |= flaky
            if key == key_of(self.good_wheels):
                self.flaky_before |= flaky
        return [finished[key_of(wheels)] for wheels in sets]

    def once(self, wheels: Wheels, selection: Selection) -> SuiteResult:
        return self.each([wheels], selection)[0][0]

    def selection(self, tests: Collection[str]) -> Selection:
        """Narrow a run to these tests, unless they are all that pass or the command itself is among them."""
        return frozenset(tests) if COMMAND not in tests and set(tests) < self.good.passed_tests else None

    def broken_in(self, result: SuiteResult) -> dict[str, Failure]:
        """Return the tests that pass on the good side and fail in this run, without the flaky ones."""
        failures = ((test, result.failure(test)) for test in sorted(self.good.passed - {COMMAND}))
        broken = {test: failure for test, failure in failures if failure}
        # The command's status is a test of its own only if no other test explains it.
        if not broken and COMMAND in self.good.passed and COMMAND in result.failed:
            broken[COMMAND] = result.failed[COMMAND]
        return {test: failure for test, failure in broken.items() if test not in self.flaky}

    def not_run_in(self, result: SuiteResult) -> list[str]:
        """Return the tests that pass on the good side, and that this run skips or does not have."""
        functions = set(map(function_of, _reported(result)))
        lost = (test for test in self.good.passed_tests - result.passed if not result.failure(test))
        return sorted(test for test in lost if test in result.skipped or function_of(test) not in functions)

    def new_failures_in(self, result: SuiteResult) -> list[str]:
        """Return the tests that fail in this run, and on the good side do not, or in fewer of their cases."""

        def is_new(test: str) -> bool:
            before = self.good.failure(test)
            return not before or before.cases < result.failed[test].cases

        return sorted(filter(is_new, result.failed.keys() - {COMMAND} - self.flaky_before))

    def why_no_package(self, failure: Failure) -> str | None:
        """Say why a failure is the sandbox's doing, and so blames no package. None if it is not."""
        seconds = self.good.seconds
        if failure.timeout and 2 * seconds > failure.timeout:
            return f"{failure.error}, and the good side took {seconds:.0f} s; raise --timeout"
        return failure.missing

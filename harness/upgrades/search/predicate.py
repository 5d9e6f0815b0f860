"""Lets the shared searches of `pipeline/search` ask whether a release or a commit breaks the project's tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from harness.base.host.threads import in_background
from harness.pipeline.search.bracket import Mark
from harness.pipeline.search.predicate import Attempt, Tally

from .causes import Breakage
from .interfaces import Wheels
from .results import SuiteResult
from .runs import Runs


@dataclass
class BreakagePredicate:
    """A `Predicate` for the tests that one cause breaks. A point is a version or a commit of one package.

    Any failure of those tests counts, whatever its error, unless the sandbox caused it.
    """

    suite_runs: Runs
    breakage: Breakage
    wheels_with: Callable[[str], Wheels | None]
    """Gives the packages to run for a point, or None if it cannot be installed."""
    on_result: Callable[[str, Mark], None] = lambda point, mark: None
    """Is called when a point gets its first mark, or a different one."""
    _tallies: dict[str, Tally] = field(default_factory=dict)

    @property
    def runs(self) -> int:
        return self.suite_runs.usual_runs

    @property
    def confirming_runs(self) -> int:
        return self.suite_runs.usual_runs

    def known(self, point: str) -> Tally | None:
        return self._tallies.get(point)

    def test(self, attempts: Sequence[Attempt[str]]) -> list[Tally | None]:
        futures = [in_background(partial(self._run, attempt)) for attempt in attempts]
        for attempt, future in zip(attempts, futures, strict=True):
            previous = self.known(attempt.point)
            tally = future.result()
            self._tallies[attempt.point] = tally
            if not previous or previous.mark is not tally.mark:
                self.on_result(attempt.point, tally.mark)
        return [self.known(attempt.point) for attempt in attempts]

    def _run(self, attempt: Attempt[str]) -> Tally:
        wheels = self.wheels_with(attempt.point)
        if not wheels:
            return Tally(Mark.ABSENT, cannot_be_installed=True)
        (results,) = self.suite_runs.run_each([wheels], self.breakage.selection, attempt.runs)
        failing_runs = sum(self._is_broken(result) for result in results)
        if failing_runs:
            mark = Mark.BAD
        elif all(result.passed.issuperset(self.breakage.failures) for result in results):
            mark = Mark.GOOD
        else:
            mark = Mark.UNKNOWN
        return Tally(mark, failures=failing_runs, runs=len(results))

    def _is_broken(self, result: SuiteResult) -> bool:
        failures = result.failures_among(self.breakage.failures)
        return any(not self.suite_runs.sandbox_reason(failure) for failure in failures.values())

"""The main loop: find a cause, investigate it, run the tests with the advice, and repeat until they pass."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.base.model.upgrade import COMMAND
from harness.base.progress import Progress
from harness.base.text import count, listed

from .advice import Advice, Adviser
from .causes import CauseSearch
from .findings import Finding, Investigator
from .interfaces import Packages, Wheels
from .mixes import mixes_between
from .results import Failure
from .runs import Runs

_MOST_ROUNDS = 20

# For the estimate of how long the search for one cause takes:
_USUAL_RELEASES_RUN = 6
_CONFIRMED_WHEEL_SETS = 4
_WHOLE_COMMAND_RUNS = 2
_MOST_SPEEDUP = 2
_SHORTEST_RUN_SECONDS = 0.5


def _format_duration(seconds: float) -> str:
    if seconds < 120:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min"


@dataclass
class UpgradeSearch:
    """Finds all causes of an upgrade's broken tests, and advice that avoids them.

    Call `run`, and then give the search to `answer.with_findings`. The results are kept in the fields as they come, so
    that a search which was stopped can still be reported.
    """

    packages: Packages
    runs: Runs
    causes: CauseSearch
    adviser: Adviser
    files: Mapping[str, bytes]
    """The project's files."""
    progress: Progress
    findings: list[Finding] = field(default_factory=list)
    advice: Advice | None = None
    failing: dict[str, Failure] = field(default_factory=dict)
    """The tests that pass on the good side, and still fail with the advice so far."""
    is_verified: bool = False
    """Whether the whole command was run with the advice, and no such test failed."""

    def run(self) -> None:
        """Search until the tests pass with the advice, or until no further cause or advice can be found."""
        investigator = self._make_investigator()
        # The bad side, with the advice so far.
        wheels = self.adviser.bad
        self.failing = self.runs.broken_in(self.runs.bad)
        for _ in range(_MOST_ROUNDS):
            mixes = mixes_between(self.packages, good=self.adviser.good, bad=wheels)
            if not self._failures_to_explain() or not mixes.changed:
                break
            if not self.findings:
                self._announce_estimate(len(mixes.changed))
            breakage = self.causes.find(mixes, self._failures_to_explain())
            if breakage:
                investigator.investigate(mixes, breakage)
                advice = self.adviser.best([finding.options for finding in self.findings])
                if not advice or advice.wheels == wheels:
                    return
                wheels = advice.wheels
                self._try_advice(advice)
            elif self.advice and not self._failures_to_explain():
                # The tests that failed with the advice were flaky, so the same advice is checked again.
                self.failing = self._still_failing(wheels, self._tests_with_a_cause())
            else:
                return
        self.is_verified = bool(self.advice) and not self.failing
        if self.is_verified:
            self._drop_needless_bounds()
            self._drop_harmless_findings()

    def _make_investigator(self) -> Investigator:
        return Investigator(
            packages=self.packages,
            runs=self.runs,
            causes=self.causes,
            bad_side=self.adviser.bad,
            files=self.files,
            progress=self.progress,
            findings=self.findings,
        )

    def _failures_to_explain(self) -> dict[str, Failure]:
        """Return the failures for which a package may be to blame: not flaky, and not caused by the sandbox."""
        failures = self.runs.without_flaky(self.failing)
        return {test: failure for test, failure in failures.items() if not self.runs.sandbox_reason(failure)}

    def _tests_with_a_cause(self) -> frozenset[str]:
        return frozenset(test for finding in self.findings for test in finding.cause.tests)

    def _announce_estimate(self, changed_packages: int) -> None:
        good = self.runs.good
        broken = self._failures_to_explain()
        short_run_seconds = good.seconds
        if self.runs.selection_for(broken):
            saved = sum(seconds for test, seconds in good.durations.items() if test not in broken)
            short_run_seconds = max(good.seconds - saved, _SHORTEST_RUN_SECONDS)
        mixes = math.ceil(math.log2(changed_packages + 1))
        short_runs = mixes + _USUAL_RELEASES_RUN + _CONFIRMED_WHEEL_SETS * self.runs.usual_runs
        speedup = min(self.causes.parallel_runs, _MOST_SPEEDUP)
        total = short_runs * short_run_seconds / speedup + _WHOLE_COMMAND_RUNS * good.seconds
        self.progress.notice(
            f"The upgrade breaks {count(len(broken), 'test')}. The command takes {_format_duration(good.seconds)}, "
            f"so expect about {_format_duration(total)} for each cause, plus the time for downloads. "
            "To limit the time, add --budget."
        )

    def _try_advice(self, advice: Advice) -> None:
        """Take new advice, and find the tests that still fail with it."""
        self.advice = advice
        broken_so_far = self._tests_with_a_cause().union(self.failing)
        # If the search is stopped during the runs, the earlier failures must not be reported for this advice.
        self.failing = {}
        self.progress.notice(f"Running the tests with {listed([*advice.requirements.values(), *advice.restored])}.")
        self.failing = self._still_failing(advice.wheels, broken_so_far)

    def _still_failing(self, wheels: Wheels, broken_so_far: frozenset[str]) -> dict[str, Failure]:
        """Return the tests that pass on the good side and fail on these packages.

        The tests that were broken so far are run first. The whole command is run only if none of them fails.
        """
        runs = self.runs
        broken_so_far -= runs.flaky
        selection = runs.selection_for(broken_so_far)
        if selection:
            good_result, short_result = runs.run_each_once([runs.good_wheels, wheels], selection)
            failing = short_result.failures_among(sorted(selection & good_result.passed))
            if failing:
                return failing

        result = runs.run_once(wheels, None)
        failing = runs.broken_in(result)
        if failing:
            return failing
        # A test that was broken must now pass. It is not enough that it is skipped or never reached.
        must_pass = broken_so_far
        if not result.is_complete:
            must_pass = runs.good.passed_tests - runs.flaky
        reason = result.failed.get(COMMAND) or Failure(error="it was not run")
        return dict.fromkeys(sorted(must_pass - result.passed), reason)

    def _drop_needless_bounds(self) -> None:
        """Remove from the advice each package's bounds that the tests do not need, given the other bounds."""
        assert self.advice
        for name in dict.fromkeys(bound.package for bound in self.advice.bounds):
            other_bounds = [bound for bound in self.advice.bounds if bound.package != name]
            if not other_bounds:
                continue
            shorter = self.adviser.with_bounds(other_bounds, may_conflict=bool(self.advice.conflicts))
            if not shorter:
                continue
            self.progress.notice(f"Checking whether the tests also pass without the requirement on {name}.")
            if not self._still_failing(shorter.wheels, self._tests_with_a_cause()):
                self.advice = shorter

    def _drop_harmless_findings(self) -> None:
        """Forget each finding whose packages the verified advice leaves alone. Those broke only a mix."""
        assert self.advice
        avoided = []
        for finding in self.findings:
            names = [blamed.package for blamed in finding.cause.packages]
            if any(self.advice.wheels.get(name) != self.adviser.bad.get(name) for name in names):
                avoided.append(finding)
        # If the advice avoids none of the user's causes, it is unknown what fixed the tests. All findings then stay.
        if any(finding.is_on_the_bad_side for finding in avoided):
            self.findings = avoided

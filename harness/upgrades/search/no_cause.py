"""Where no cause was found: was it seen that nothing broke, and if not, why not? Pure."""

import re
from collections import Counter
from collections.abc import Iterator

from harness.base.text import count, one_line

from .results import COMMAND, SuiteResult
from .runs import Runs

_NO_MODULE = re.compile(r"No module named '([\w.]+)'|fixture '(\w+)' not found|unrecognized arguments: (--[\w-]+)")


def _advice(result: SuiteResult) -> str | None:
    """Name the flag that is likeliest to help the failures of a run."""
    advice = Counter[str]()
    for failure in result.failed.values():
        if failure.missing:
            advice[failure.missing] += 1
        elif failure.timeout:
            advice[f"{failure.error}; raise --timeout"] += len(result.failed)
        elif found := _NO_MODULE.search(f"{failure.error}\n{failure.traceback}"):
            what = next(filter(None, found.groups()))
            advice[f"no package supplies {what}; add the one that does with --with, --group or -r"] += 1
    return advice.most_common(1)[0][0] if advice else None


def _cause(result: SuiteResult) -> str:
    errors = (failure.error for failure in result.failed.values())
    return _advice(result) or one_line(next(errors, "every test was skipped, or none was found"))


def why_not_started(runs: Runs) -> str | None:
    """Say why the good side gives nothing to compare with. None if it does."""
    if runs.good.passed_tests:
        return None
    return f"no test passes on the good side: {_cause(runs.good)}"


def why_not_clean(runs: Runs) -> str | None:
    """Say why it was not seen that nothing broke, although no package is blamed. None if that was seen."""
    good, bad = runs.good, runs.bad
    for test, failure in runs.broken_in(bad).items():
        if reason := runs.why_no_package(failure):
            return f"{test} fails only on the bad side, but through the sandbox: {reason}"
    for name, result in (("good", good), ("bad", bad)):
        if not result.is_complete:
            ending = result.failed.get(COMMAND)
            why = _advice(result) or (ending.error if ending else "it stopped early")
            return f"the {name} side did not run to its end: {why}"
    only_bad = runs.new_failures_in(bad)
    if COMMAND in good.passed and COMMAND in bad.failed and len(bad.failed) == 1 and COMMAND not in runs.flaky_before:
        only_bad = [COMMAND]
    if only_bad:
        how = "is flaky there" if only_bad[0] in runs.flaky else "no cause could be confirmed"
        more = f" and {len(only_bad) - 1} more" if only_bad[1:] else ""
        return f"only the bad side fails {only_bad[0]}{more}, and {how}"
    if not_run := runs.not_run_in(bad):
        return f"the bad side skips {count(len(not_run), 'test')} that the good side passes, such as {not_run[0]}"
    if good.status and bad.status and good.status != bad.status:
        return f"the command ends with status {good.status} on the good side, and with {bad.status} on the bad one"
    if good.failed.keys() == {COMMAND} == bad.failed.keys():
        return f"the command fails on both sides, and not in a test: {_cause(good)}"
    return None


def notes_on_the_sides(runs: Runs) -> Iterator[str]:
    """Say which tests could not tell anything."""
    if runs.good.passed_tests and runs.good.failed.keys() - {COMMAND} and (advice := _advice(runs.good)):
        yield f"Of the tests that fail on the good side: {advice}."
    if mended := sorted(test for test in runs.bad.passed_tests - runs.flaky if runs.good.failure(test)):
        yield f"The good side fails {count(len(mended), 'test')} that the bad side passes, such as {mended[0]}."

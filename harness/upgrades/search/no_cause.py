"""When no cause was found, say what keeps the runs from showing that nothing broke. Pure."""

import re
from collections import Counter

from harness.base.model.upgrade import COMMAND
from harness.base.text import count, one_line

from .results import SuiteResult
from .runs import Runs

# The errors for a module, a pytest fixture or a pytest flag that no installed package provides.
_NOT_PROVIDED = re.compile(r"No module named '([\w.]+)'|fixture '(\w+)' not found|unrecognized arguments: (--[\w-]+)")


def _likeliest_hint(result: SuiteResult) -> str | None:
    """Return the hint, with its flag, that would help the most failures of a run."""
    hints = Counter[str]()
    for failure in result.failed.values():
        if failure.missing:
            hints[failure.missing] += 1
        elif failure.timeout:
            # A timeout ends the whole run, so it counts for every failure.
            hints[f"{failure.error}; raise --timeout"] += len(result.failed)
        else:
            match = _NOT_PROVIDED.search(f"{failure.error}\n{failure.traceback}")
            if match:
                name = match[1] or match[2] or match[3]
                hints[f"no installed package provides {name}; add its package with --with, --group or -r"] += 1
    if not hints:
        return None
    hint, _ = hints.most_common(1)[0]
    return hint


def _hint_or_first_error(result: SuiteResult) -> str:
    hint = _likeliest_hint(result)
    if hint:
        return hint
    if not result.failed:
        return "every test was skipped, or none was found"
    first_failure = next(iter(result.failed.values()))
    return one_line(first_failure.error)


def why_no_baseline(runs: Runs) -> str | None:
    """Say why the good side gives nothing to compare with. Return None if some test passes there."""
    if runs.good.passed_tests:
        return None
    return f"no test passes on the good side: {_hint_or_first_error(runs.good)}"


def why_not_clean(runs: Runs) -> str | None:
    """Say why something may have broken, although no package is blamed. Return None if there is no such doubt."""
    for check in (_sandbox_failure, _incomplete_side, _unexplained_failure, _skipped_tests, _command_failure):
        reason = check(runs)
        if reason:
            return reason
    return None


def _sandbox_failure(runs: Runs) -> str | None:
    for test, failure in runs.broken_in(runs.bad).items():
        reason = runs.sandbox_reason(failure)
        if reason:
            return f"{test} fails only on the bad side, but the sandbox caused that: {reason}"
    return None


def _incomplete_side(runs: Runs) -> str | None:
    for side, result in (("good", runs.good), ("bad", runs.bad)):
        if result.is_complete:
            continue
        command_failure = result.failed.get(COMMAND)
        error = command_failure.error if command_failure else "it stopped early"
        return f"the {side} side did not run to its end: {_likeliest_hint(result) or error}"
    return None


def _unexplained_failure(runs: Runs) -> str | None:
    new_failures = runs.new_failures_in(runs.bad)
    command_passed_before = COMMAND in runs.good.passed and COMMAND not in runs.flaky_on_good_side
    if command_passed_before and runs.bad.failed.keys() == {COMMAND}:
        new_failures = [COMMAND]
    if not new_failures:
        return None
    first, *others = new_failures
    tests = f"{first} and {len(others)} more" if others else first
    if first in runs.flaky:
        return f"only the bad side fails {tests}, but {first} is flaky"
    return f"only the bad side fails {tests}, and no cause could be confirmed"


def _skipped_tests(runs: Runs) -> str | None:
    not_run = runs.not_run_in(runs.bad)
    if not not_run:
        return None
    return f"the bad side skips {count(len(not_run), 'test')} that the good side passes, such as {not_run[0]}"


def _command_failure(runs: Runs) -> str | None:
    good = runs.good
    bad = runs.bad
    if good.status and bad.status and good.status != bad.status:
        return f"the command ends with status {good.status} on the good side, and with {bad.status} on the bad one"
    if good.failed.keys() == {COMMAND} and bad.failed.keys() == {COMMAND}:
        return f"the command fails on both sides, and not in a test: {_hint_or_first_error(good)}"
    return None


def notes_on_the_good_side(runs: Runs) -> list[str]:
    """Return notes on the tests that fail on the good side. Those tests cannot show that something broke."""
    notes = []
    if runs.good.passed_tests and runs.good.failed.keys() - {COMMAND}:
        hint = _likeliest_hint(runs.good)
        if hint:
            notes.append(f"Some tests already fail on the good side: {hint}.")
    fixed = sorted(runs.good.failures_among(runs.bad.passed_tests - runs.flaky))
    if fixed:
        notes.append(f"The good side fails {count(len(fixed), 'test')} that the bad side passes, such as {fixed[0]}.")
    return notes

"""Put what a search has found into the answer. Nothing new is run."""

from dataclasses import replace

from harness.base.model.upgrade import COMMAND, Blamed, Cause, Fix, Upgrade
from harness.base.text import count, listed

from . import no_cause
from .runs import Runs
from .upgrade import UpgradeSearch


def with_same_packages(upgrade: Upgrade, runs: Runs) -> Upgrade:
    """Complete the answer for two sides that do not differ. If a test fails, the user probably named the wrong ones."""
    same = f"{upgrade.good} and {upgrade.bad} have the same packages"
    if upgrade.good.endswith(" at HEAD"):
        same += ". If the upgrade is committed, add --good HEAD~1"
    if COMMAND not in runs.good.passed:
        return replace(upgrade, stopped=f"the command fails, but {same}", output=runs.good.output)
    if not runs.good.passed_tests:
        reason = f"the command exits with status 0 but no test passes, and {same}"
        return replace(upgrade, stopped=reason, output=runs.good.output)
    return replace(upgrade, nothing_broke=True, stopped=f"the command passes, and {same}")


def with_findings(upgrade: Upgrade, search: UpgradeSearch, *, is_cut_short: bool = False) -> Upgrade:
    """Complete the answer from a search that has ended, or that was cut short by the budget."""
    runs = search.runs
    causes = _causes_on_the_bad_side(search)
    notes = [*upgrade.notes, *no_cause.notes_on_the_good_side(runs)]
    if search.is_verified and search.advice:
        advised = runs.run_once(search.advice.wheels, None)
        unexplained = set(runs.new_failures_in(advised)) - runs.flaky
        not_run = runs.not_run_in(advised)
        if not_run:
            notes.append(
                f"The advice skips {count(len(not_run), 'test')} that the good side passes, such as {not_run[0]}."
            )
    else:
        explained = {test for cause in causes for test in cause.tests}
        unexplained = runs.broken_in(runs.bad).keys() - explained
    if causes:
        upgrade = replace(upgrade, causes=tuple(causes), fix=_describe_fix(search))
    # A flaky test makes the command flaky too, so the command is listed only if no test is.
    flaky = (runs.flaky - {COMMAND}) or runs.flaky
    upgrade = replace(
        upgrade,
        mixes=search.causes.mixes_run,
        failing_on_both=tuple(sorted(runs.bad.failures_among(runs.good.failed.keys() - {COMMAND}))),
        by_chance=tuple(sorted(flaky)),
        unexplained=tuple(sorted(unexplained)),
        notes=tuple(notes),
    )
    if is_cut_short:
        return replace(upgrade, stopped=_out_of_time_message(search))
    if causes:
        return replace(upgrade, notes=(*upgrade.notes, *_notes_on_sandbox_failures(search)))
    return _without_a_cause(upgrade, runs)


def _causes_on_the_bad_side(search: UpgradeSearch) -> list[Cause]:
    """Return the causes among the user's own packages, each package with the requirement that the advice has for it."""
    requirements = search.advice.requirements if search.advice else {}

    def complete(blamed: Blamed) -> Blamed:
        # A cause among a release's dependencies was compared with older releases, and not with the user's good side.
        good_wheel = search.adviser.good.get(blamed.package)
        good = search.packages.label(good_wheel) if good_wheel else None
        return replace(blamed, good=good, requirement=requirements.get(blamed.package))

    causes = []
    for finding in search.findings:
        tests = tuple(test for test in finding.cause.tests if test not in search.runs.flaky_on_good_side)
        if finding.is_on_the_bad_side and tests:
            packages = tuple(complete(blamed) for blamed in finding.cause.packages)
            causes.append(replace(finding.cause, packages=packages, tests=tests))
    return causes


def _describe_fix(search: UpgradeSearch) -> Fix | None:
    """Describe the advice so far. Its `command` is left to the caller, who knows the project's tool."""
    advice = search.advice
    if not advice:
        return None
    pins = {name: search.packages.label(wheel) for name, wheel in sorted(advice.wheels.items())}
    bad_pins = {name: search.packages.label(wheel) for name, wheel in search.adviser.bad.items()}
    changes = {}
    for name in sorted(bad_pins.keys() | pins.keys()):
        if bad_pins.get(name) != pins.get(name):
            changes[name] = (bad_pins.get(name), pins.get(name))
    passed = 0
    if search.is_verified:
        passed = len(search.runs.run_once(advice.wheels, None).passed_tests)
    return Fix(
        requirements=tuple(advice.requirements.values()),
        restored=tuple(advice.restored),
        pins=pins,
        changes=changes,
        verified=search.is_verified and not advice.conflicts,
        passed=passed,
        failing=tuple(search.runs.without_flaky(search.failing)),
        conflicts=advice.conflicts,
        avoids=tuple(finding.cause for finding in search.findings if not finding.is_on_the_bad_side),
    )


def _out_of_time_message(search: UpgradeSearch) -> str:
    message = "the budget ran out"
    if search.causes.suspects:
        message += f"; the runs so far point to {listed(search.causes.suspects)}, but that is not confirmed"
    return f"{message}. Run the same command again to continue"


def _notes_on_sandbox_failures(search: UpgradeSearch) -> list[str]:
    notes = []
    for failure in search.failing.values():
        reason = search.runs.sandbox_reason(failure)
        if reason:
            notes.append(f"No package is blamed for a failure that the sandbox caused: {reason}.")
    return list(dict.fromkeys(notes))


def _without_a_cause(upgrade: Upgrade, runs: Runs) -> Upgrade:
    """Say that nothing broke if the runs show it, and otherwise why they do not."""
    reason = no_cause.why_no_baseline(runs)
    if reason:
        return replace(upgrade, stopped=reason, output=runs.good.output)
    reason = no_cause.why_not_clean(runs)
    if reason:
        return replace(upgrade, stopped=reason, output=runs.bad.output)
    passed = runs.good.passed_tests & runs.bad.passed
    if not passed and not runs.flaky_on_good_side:
        return replace(upgrade, stopped="no test passes on both sides", output=runs.bad.output)
    if not runs.good.has_runner:
        what_passes = "the command passes"
    elif len(passed) == 1:
        what_passes = "1 test passes"
    else:
        what_passes = f"{len(passed)} tests pass"
    return replace(upgrade, nothing_broke=True, stopped=f"{what_passes} on both sides")

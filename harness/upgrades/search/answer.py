"""Put what a search has found into the answer. Pure."""

from dataclasses import replace

from harness.base.model.upgrade import Upgrade
from harness.base.text import count, listed

from . import no_cause
from .results import COMMAND
from .runs import Runs
from .upgrade import UpgradeSearch


def with_same_packages(upgrade: Upgrade, runs: Runs) -> Upgrade:
    """Answer where the sides do not differ. If a test fails, the user has probably named the wrong sides."""
    same = f"{upgrade.good} and {upgrade.bad} have the same packages"
    if upgrade.good.endswith(" at HEAD"):
        same += ". If the upgrade is committed, add --good HEAD~1"
    if COMMAND in runs.good.passed and runs.good.passed_tests:
        return replace(upgrade, nothing_broke=True, stopped=f"the command passes, and {same}")
    return replace(upgrade, stopped=f"the command fails, but {same}", output=runs.good.output)


def _out_of_time(search: UpgradeSearch) -> str:
    suspects = search.causes.suspects
    so_far = f"; it points to {listed(suspects)}, which is not confirmed" if suspects else ""
    return f"the budget ran out{so_far}. The same command goes on from here"


def with_findings(upgrade: Upgrade, search: UpgradeSearch, *, is_cut_short: bool = False) -> Upgrade:
    runs = search.runs
    causes = search.found_causes()
    explained = {test for cause in causes for test in cause.tests}
    unexplained = set() if search.is_verified else runs.broken_in(runs.bad).keys() - explained
    notes = list(no_cause.notes_on_the_sides(runs))
    if search.is_verified and search.advice:
        advised = runs.once(search.advice.wheels, None)
        unexplained = set(runs.new_failures_in(advised)) - runs.flaky
        if not_run := runs.not_run_in(advised):
            notes.append(
                f"The advice skips {count(len(not_run), 'test')} that the good side passes, such as {not_run[0]}."
            )
    upgrade = replace(
        upgrade,
        causes=tuple(causes),
        fix=search.fix() if causes else None,
        mixes=search.causes.mixes_run,
        failing_on_both=tuple(sorted(test for test in runs.good.failed.keys() - {COMMAND} if runs.bad.failure(test))),
        by_chance=tuple(sorted(runs.flaky - {COMMAND} or runs.flaky)),
        unexplained=tuple(sorted(unexplained)),
        notes=(*upgrade.notes, *notes),
    )
    if is_cut_short:
        return replace(upgrade, stopped=_out_of_time(search))
    if causes:
        reasons = filter(None, map(runs.why_no_package, search.failing.values()))
        lacks = (f"No package is blamed for what fails through the sandbox: {reason}." for reason in reasons)
        return replace(upgrade, notes=(*upgrade.notes, *dict.fromkeys(lacks)))
    if reason := no_cause.why_not_started(runs):
        return replace(upgrade, stopped=reason, output=runs.good.output)
    if reason := no_cause.why_not_clean(runs):
        return replace(upgrade, stopped=reason, output=runs.bad.output)
    passed = runs.good.passed_tests & runs.bad.passed
    if not passed and not runs.flaky_before:
        return replace(upgrade, stopped="no test passes on both sides", output=runs.bad.output)
    what = count(len(passed), "test") + (" passes" if len(passed) == 1 else " pass")
    return replace(
        upgrade, nothing_broke=True, stopped=f"{what if runs.good.has_runner else 'the command passes'} on both sides"
    )

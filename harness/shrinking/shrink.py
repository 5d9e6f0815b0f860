"""Shrink a recipe's probe, confirm the result, and turn it into a regression test."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from harness.base.errors import InputError, Untestable
from harness.base.model.record import Entry
from harness.base.model.trial import Probe
from harness.base.model.verdict import Verdict
from harness.base.text import count, listed
from harness.judge.claims import claims_of_the_runs
from harness.pipeline.runner import Runner
from harness.pipeline.tasks import CellTask
from harness.recipes import Recipe, plan
from harness.results.pages.runs import telling_run

from . import cuts
from .interestingness import InterestingnessTest, OutOfTime
from .reducer import Reducer
from .regression_tests import failures_for, tests_for
from .saving import check_savable, save_small
from .unrelated_statements import bystanders

USUAL_BUDGET = 600


@dataclass(frozen=True)
class ShrinkResult:
    probe: str
    test: str | None
    notes: tuple[str, ...]
    is_interrupted: bool = False


def _ends(runner: Runner) -> tuple[Entry, Entry | None]:
    """Return an affected cell and its clean neighbour: the fix if there is one, and else the release before the bug."""
    if not claims_of_the_runs(runner.record).affected:
        runner.run_all([CellTask(cell, runner.runs, resume=True) for cell in runner.plan.cells])
    findings = [one for one in claims_of_the_runs(runner.record).affected if runner.can_run(one.affected[-1])]
    if not findings:
        raise InputError(f"{runner.recipe.path}: no cell reproduces, so there is nothing to keep")
    span = findings[0].newest
    boundary = next((one for one in (span.fix, span.start) if one), None)
    return (boundary.bad, boundary.good) if boundary else (span.affected[-1], None)


def _failing_line(recipe: Recipe, affected: Entry) -> int | None:
    run, name = telling_run(affected), re.escape(recipe.spec.probe.file)
    found = re.search(rf'{name}", line (\d+)', "".join(rank.traceback or "" for rank in run.ranks) if run else "")
    return int(found[1]) if found else None


def _lighter(runner: Runner, recipe: Recipe, cell: Entry) -> Iterator[Recipe]:
    """Yield the recipe without one of its files, or without a package that then is not installed at all."""
    probes = {
        recipe.probe_of(one).file
        for one in (None, *recipe.spec.controls, *recipe.spec.workarounds.values(), recipe.spec.prepare)
    }
    for name in (name for name in recipe.files if name not in probes):
        yield replace(recipe, files={other: text for other, text in recipe.files.items() if other != name})
    installed = runner.locks.of(recipe).lock(cell.but()).versions
    for name in recipe.spec.pins:
        pins = {other: pin for other, pin in recipe.spec.pins.items() if other != name}
        without = replace(recipe, spec=recipe.spec.model_copy(update={"pins": pins}))
        with suppress(Untestable):
            if runner.locks.of(without).lock(cell.but()).versions.items() < installed.items():
                yield without


def _kinds(interest: InterestingnessTest, *, is_python: bool) -> list[cuts.Cutter]:
    """Choose the ways in which the probe may be cut.

    Only a fix tells a wrong error or value from the right one that other data would get.
    """
    if interest.has_fix:
        return list(cuts.PYTHON_KINDS) if is_python else [cuts.lines]
    spec = interest.recipe.spec
    # What `instead_of` expects comes from statements that no release has reached yet, or been seen to need.
    expects = bool(spec.expected) or any(symptom.instead_of for symptom in spec.symptom)
    unlinked = partial(bystanders, entry=spec.probe.name, keeps_prints=expects)
    kinds: list[cuts.Cutter] = [unlinked, cuts.comments] if is_python else []
    # What comes after the symptom may be just what a waiting rank or thread lacks, or what sets the status.
    is_needed = interest.affected.launcher != "python" or any(one.hangs or one.exit is not None for one in spec.symptom)
    if expects or is_needed:
        return kinds
    return [cuts.last_statement if is_python else cuts.last_line, *kinds]


def _reduce(runner: Runner, interest: InterestingnessTest, reducer: Reducer) -> None:
    recipe = interest.recipe
    if recipe.spec.probe.kind == "script" and interest.has_fix:
        reducer.attempt([cuts.unneeded_by(reducer.source, _failing_line(recipe, interest.affected))])
    reducer.reduce(_kinds(interest, is_python=recipe.spec.probe.kind != "shell" and bool(reducer.source.top)))
    recipe = interest.with_probe(reducer.history[-1])
    # Without a file or a package, the same error may be the right one.
    while interest.has_fix and (
        lighter := next(filter(interest.holds, _lighter(runner, recipe, interest.affected)), None)
    ):
        interest.recipe = recipe = lighter


def _confirmed(interest: InterestingnessTest, history: list[str]) -> Recipe:
    """Return the smallest probe that keeps the bug in ordinary runs.

    Quick attempts can be wrong by chance or by their short timeout, so earlier results are fallen back on.
    """
    for text in dict.fromkeys([history[-1], *history[-2:-1], history[len(history) // 2]]):
        if interest.is_confirmed(recipe := interest.with_probe(text)):
            return recipe
    raise InputError(f"{interest.recipe.path}: no smaller probe kept the bug in ordinary runs; it may be flaky")


def _test(runner: Runner, interest: InterestingnessTest, recipe: Recipe) -> str:
    """Return the first form that fails for the symptom on the affected release, and passes on the clean one."""
    clean = interest.clean and interest.run(recipe, interest.clean, 1)
    given = recipe.spec.symptom[0].instead_of
    right = given if isinstance(given, str) else clean.outcome.text if clean and clean.outcome else None
    trial = plan.trial(recipe, interest.affected)
    keys = {
        "probe": Probe(file="test_it.py", kind="test", name="*"),
        "symptom": failures_for(recipe.spec.symptom[0]),
        "timeout": 2 * max(trial.timeout, 60),
        "controls": (),
        "session": False,
        "may_fail": (),
        "expected": (),
        "unchecked": (),
        "exits": (0,),
        "args": (),
        "env": {},
        "launcher_args": (),
    }
    runs = max(runner.runs, interest.runs)
    for text in tests_for(recipe, trial, right):
        files = recipe.files | {"test_it.py": text.encode()}
        as_test = replace(recipe, spec=recipe.spec.model_copy(update=keys), files=files)
        fails = interest.run(as_test, interest.affected.but(launcher="python", env={}), runs).has_sighting
        passes = (
            not clean
            or interest.run(as_test, clean.but(launcher="python", env={}), runs).verdict == Verdict.NOT_REPRODUCED
        )
        if fails and passes:
            return text
    raise InputError(f"{recipe.path}: as a pytest file, the probe does not fail for the symptom alone")


def _summary(original: Recipe, small: Recipe, interest: InterestingnessTest) -> Iterator[str]:
    before, after = (len(one.files[one.spec.probe.file].splitlines()) for one in (original, small))
    clean = f"is clean on {interest.clean.version}" if interest.clean else "has no clean release to be held against"
    yield (
        f"From {count(before, 'line')} to {after}, in {count(interest.attempts, 'attempt')}. "
        f"It shows the same symptom on {original.subject} {interest.affected.version}, and {clean}."
    )
    spare = [
        *(one for one in original.spec.pins if one not in small.spec.pins),
        *(original.files.keys() - small.files.keys()),
    ]
    yield from [] if interest.has_fix else ["No fix is known, so only what cannot bear on the bug was cut."]
    yield from [f"It does not need {listed(spare)}."] if spare else []


def shrink_with(
    runner: Runner, *, save: bool = False, test: bool = False, budget: float = USUAL_BUDGET
) -> ShrinkResult:
    original = runner.recipe
    if original.spec.compares:
        raise original.error(("symptom",), f"shrink cannot keep a bug that is `{original.spec.compares.comparison}`")
    text = original.files[original.spec.probe.file].decode("utf-8-sig", "replace").replace("\r\n", "\n").rstrip() + "\n"
    others = (*original.spec.controls, *original.spec.workarounds.values(), original.spec.prepare)
    protected = {one.probe.name for one in others if one and one.probe and one.probe.name}
    if save:
        check_savable(original)
    interest = InterestingnessTest(runner, *_ends(runner), budget)
    reducer = Reducer(text, interest.keeps_bug, runner.capacity, protected)
    try:
        try:
            _reduce(runner, interest, reducer)
        except OutOfTime:
            runner.progress.notice(f"The budget of {budget:g} s is used.")
        small = _confirmed(interest, reducer.history)
        as_test = _test(runner, interest, small) if test else None
    except KeyboardInterrupt:
        runner.stop.set()
        return ShrinkResult(
            reducer.history[-1], None, ("Interrupted: this is the best so far, and is not confirmed.",), True
        )
    notes = (*_summary(original, small, interest), *(save_small(original, small) if save else ()))
    return ShrinkResult(small.files[small.spec.probe.file].decode(), as_test, notes)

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
from harness.judge.claims import claims_even_if_dismissed
from harness.pipeline.runner import Runner
from harness.pipeline.tasks import CellTask
from harness.recipes import Recipe, plan
from harness.results.pages.runs import representative_run

from . import cuts
from .interestingness import InterestingnessTest, OutOfTime
from .reducer import Reducer
from .regression_tests import MIN_STARTUP_SECONDS, regression_test_forms, symptoms_of_failing_test
from .saving import check_savable, save_shrunk
from .unrelated_statements import unrelated_statements

DEFAULT_BUDGET_SECONDS = 600
"""Seconds."""
_TEST_FILE = "test_it.py"


@dataclass(frozen=True)
class ShrinkResult:
    """The answer of `repro shrink`."""

    probe: str
    """The smallest probe that kept the bug."""
    test: str | None
    """The same as a pytest file, if that was asked for."""
    notes: tuple[str, ...]
    is_interrupted: bool = False
    """Whether Ctrl-C ended the search. The probe is then not confirmed."""


def _affected_and_clean(runner: Runner) -> tuple[Entry, Entry | None]:
    """Return an affected cell and its clean neighbour: the fix if there is one, or else the release before the bug."""
    if not claims_even_if_dismissed(runner.record).affected:
        runner.run_or_raise([CellTask(cell, runner.runs, resume=True) for cell in runner.plan.cells])
    findings = claims_even_if_dismissed(runner.record).affected
    runnable = [finding for finding in findings if runner.can_run(finding.affected[-1])]
    if not runnable:
        raise InputError(
            f"{runner.recipe.path}: no cell that can run here shows the bug, so there is nothing to shrink"
        )
    span = runnable[0].newest
    boundary = span.fix or span.start
    if not boundary:
        return span.affected[-1], None
    return boundary.bad, boundary.good


def _probe_text(recipe: Recipe) -> str:
    """Return the probe with Unix line ends, and with exactly one at its end."""
    text = recipe.files[recipe.spec.probe.file].decode("utf-8-sig", "replace")
    return text.replace("\r\n", "\n").rstrip() + "\n"


def _protected_functions(recipe: Recipe) -> set[str]:
    """Return the functions that the recipe's controls, workarounds, baseline and `prepare` call."""
    return {probe.name for probe in recipe.probes.values() if probe.name and probe != recipe.spec.probe}


def _failing_line(recipe: Recipe, affected: Entry) -> int | None:
    """Return the probe's outermost line in the traceback of an affected run."""
    run = representative_run(affected)
    if not run:
        return None
    tracebacks = "".join(rank.traceback or "" for rank in run.ranks)
    frame = re.search(rf'{re.escape(recipe.spec.probe.file)}", line (\d+)', tracebacks)
    return int(frame[1]) if frame else None


def _cutters(test: InterestingnessTest, *, is_python: bool) -> list[cuts.Cutter]:
    """Choose the ways in which the probe may be cut.

    With other data, the same error or value may be correct, and only a release with the fix can tell. So without
    one, only code that cannot affect the bug is cut.
    """
    if test.has_fix:
        return list(cuts.PYTHON_CUTTERS) if is_python else [cuts.lines]
    spec = test.recipe.spec
    # An expected output may come from statements that no run has reached yet, so no run would miss them.
    expects_output = bool(spec.expected) or any(symptom.instead_of for symptom in spec.symptom)
    # What comes after the symptom may be just what a waiting rank or thread needs, or may set the exit status.
    is_hang_or_status = any(symptom.hangs or symptom.exit is not None for symptom in spec.symptom)
    needs_the_end = expects_output or is_hang_or_status or spec.needs_recorder or test.affected.launcher != "python"

    cutters: list[cuts.Cutter] = []
    if not needs_the_end:
        cutters.append(cuts.last_statement if is_python else cuts.last_line)
    if is_python:
        cutters.append(partial(unrelated_statements, entry_point=spec.probe.name, keep_prints=expects_output))
        cutters.append(cuts.comments)
    return cutters


def _without_one_file_or_pin(runner: Runner, recipe: Recipe, cell: Entry) -> Iterator[Recipe]:
    """Yield the recipe without each of its extra files, and without each pin whose package is then not installed."""
    probe_files = {probe.file for probe in recipe.probes.values()}
    for dropped in recipe.files:
        if dropped not in probe_files:
            yield replace(recipe, files={name: content for name, content in recipe.files.items() if name != dropped})

    installed = runner.locks.for_edited_recipe(recipe).lock(cell.but()).versions
    for dropped in recipe.spec.pins:
        pins = {package: pin for package, pin in recipe.spec.pins.items() if package != dropped}
        smaller = replace(recipe, spec=recipe.spec.model_copy(update={"pins": pins}))
        with suppress(Untestable):
            still_installed = runner.locks.for_edited_recipe(smaller).lock(cell.but()).versions
            if still_installed.items() < installed.items():
                yield smaller


def _drop_files_and_pins(runner: Runner, test: InterestingnessTest, recipe: Recipe) -> None:
    """Drop files and pins one at a time while the bug stays. The result is left in `test.recipe`."""
    while True:
        for smaller in _without_one_file_or_pin(runner, recipe, test.affected):
            if test.recipe_keeps_bug(smaller):
                recipe = smaller
                test.recipe = smaller
                break
        else:
            return


def _reduce(runner: Runner, test: InterestingnessTest, reducer: Reducer) -> None:
    probe = test.recipe.spec.probe
    if probe.kind == "script" and test.has_fix:
        reducer.apply_first([cuts.unneeded_by(reducer.source, _failing_line(test.recipe, test.affected))])
    is_python = probe.kind != "shell" and bool(reducer.source.statements)
    reducer.reduce(_cutters(test, is_python=is_python))
    recipe = test.with_probe(reducer.history[-1])
    # Without a file or a package, the same error may be correct. Only a release with the fix can tell.
    if test.has_fix:
        _drop_files_and_pins(runner, test, recipe)


def _smallest_confirmed(test: InterestingnessTest, history: list[str]) -> Recipe:
    """Return the recipe with the smallest probe that keeps the bug in ordinary runs.

    A quick attempt can be wrong, because the bug is flaky or the timeout is short. So there are two fallbacks: the
    probe before the smallest, and the one from the middle of the search.
    """
    smallest_two = history[::-1][:2]
    for text in dict.fromkeys([*smallest_two, history[len(history) // 2]]):
        recipe = test.with_probe(text)
        if test.is_confirmed(recipe):
            return recipe
    raise InputError(
        f"{test.recipe.path}: the shrunk probe did not behave like the original in the final runs, which use the "
        "recipe's controls and full timeout. The bug may be flaky"
    )


def _recipe_for_test(recipe: Recipe, test_text: str, probe_timeout: float) -> Recipe:
    """Return a recipe that runs a regression test under pytest, and whose symptom is that test's failure."""
    keys = {
        "probe": Probe(file=_TEST_FILE, kind="test", name="*"),
        "symptom": symptoms_of_failing_test(recipe.spec.symptom[0]),
        # Longer than the test's own timeout, so that the test is what reports a hang.
        "timeout": 2 * max(probe_timeout, MIN_STARTUP_SECONDS),
        # The test itself has all of these that it needs.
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
    files = recipe.files | {_TEST_FILE: test_text.encode()}
    return replace(recipe, spec=recipe.spec.model_copy(update=keys), files=files)


def _expected_output(recipe: Recipe, clean: Entry | None) -> str | None:
    """Return what the probe should print: what the recipe says, or else what it prints on the clean release."""
    instead_of = recipe.spec.symptom[0].instead_of
    if isinstance(instead_of, str):
        return instead_of
    if clean and clean.outcome:
        return clean.outcome.text
    return None


def _regression_test(test: InterestingnessTest, recipe: Recipe) -> str:
    """Return the first form of the test that fails for the symptom on the affected release and passes on the clean."""
    clean = None
    if test.clean:
        clean = test.run(recipe, test.clean, runs=1)
    trial = plan.trial_for(recipe, test.affected)

    def run_with_pytest(test_recipe: Recipe, cell: Entry) -> Entry:
        return test.run(test_recipe, cell.but(launcher="python", env={}), test.runs_to_confirm)

    for text in regression_test_forms(recipe, trial, _expected_output(recipe, clean)):
        test_recipe = _recipe_for_test(recipe, text, trial.timeout)
        fails_with_bug = run_with_pytest(test_recipe, test.affected).has_sighting
        passes_without_bug = not clean or run_with_pytest(test_recipe, clean).verdict == Verdict.NOT_REPRODUCED
        if fails_with_bug and passes_without_bug:
            return text
    raise InputError(
        f"{recipe.path}: no regression test could be written. Under pytest, the probe either does not show the "
        "symptom on the affected release, or does not pass on the clean one. Leave out --test to get only the probe"
    )


def _line_count(recipe: Recipe) -> int:
    return len(recipe.files[recipe.spec.probe.file].splitlines())


def _summary(test: InterestingnessTest, *, original: Recipe, shrunk: Recipe) -> list[str]:
    on_clean = "No release without the bug is known, so none was compared."
    if test.clean:
        on_clean = f"It does not show it on {test.clean.version}."
    notes = [
        f"The probe went from {count(_line_count(original), 'line')} to {_line_count(shrunk)} "
        f"in {count(test.attempts, 'attempt')}. "
        f"It shows the same symptom on {original.subject} {test.affected.version}. {on_clean}"
    ]
    if not test.has_fix:
        notes.append("No release with a fix is known, so only code that cannot affect the bug was removed.")
    dropped = [package for package in original.spec.pins if package not in shrunk.spec.pins]
    dropped += original.files.keys() - shrunk.files.keys()
    if dropped:
        notes.append(f"It does not need {listed(dropped)}.")
    return notes


def _check_shrinkable(recipe: Recipe, *, test: bool) -> None:
    spec = recipe.spec
    if spec.comparison_symptom and not spec.records_training:
        key = spec.comparison_symptom.comparison
        raise recipe.error(("symptom",), f"`{key}` compares two runs, and such a probe cannot be shrunk")
    if test and spec.needs_recorder:
        message = "only the harness can see this symptom, so leave out --test, and run `repro check` in your CI"
        raise recipe.error(("symptom",), message)


def shrink_with_runner(
    runner: Runner, *, save: bool = False, test: bool = False, budget: float = DEFAULT_BUDGET_SECONDS
) -> ShrinkResult:
    """Shrink the probe of the runner's recipe, for at most `budget` seconds, and then confirm the result.

    With `test`, also write it as a regression test. With `save`, replace the recipe's probe on disk.
    """
    original = runner.recipe
    _check_shrinkable(original, test=test)
    if save:
        check_savable(original)
    affected, clean = _affected_and_clean(runner)
    interestingness = InterestingnessTest.start(runner, affected=affected, clean=clean, budget_seconds=budget)
    reducer = Reducer(
        _probe_text(original),
        interestingness.probe_keeps_bug,
        workers=runner.capacity,
        protected=_protected_functions(original),
    )
    try:
        try:
            _reduce(runner, interestingness, reducer)
        except OutOfTime:
            runner.progress.notice(f"The time budget of {budget:g} s is used up. Confirming the smallest probe so far.")
        shrunk = _smallest_confirmed(interestingness, reducer.history)
        regression_test = _regression_test(interestingness, shrunk) if test else None
    except KeyboardInterrupt:
        runner.stop.set()
        note = "Interrupted. This is the smallest probe so far, and it has not been confirmed by the final runs."
        return ShrinkResult(probe=reducer.history[-1], test=None, notes=(note,), is_interrupted=True)

    notes = _summary(interestingness, original=original, shrunk=shrunk)
    if save:
        notes += save_shrunk(original=original, shrunk=shrunk)
    return ShrinkResult(probe=shrunk.files[shrunk.spec.probe.file].decode(), test=regression_test, notes=tuple(notes))

"""The interestingness test of delta debugging: does a smaller probe still show the same bug?"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self

from harness.base.errors import InputError, MachineError, Untestable
from harness.base.host.threads import Once
from harness.base.model.cell import Cell
from harness.base.model.record import Entry
from harness.base.model.verdict import Effect, Verdict
from harness.base.text import count
from harness.judge.locations import locate_failure
from harness.judge.spans import clean_runs_needed
from harness.pipeline.entries import judge_result
from harness.pipeline.jobs import lock_cell, prepare_job
from harness.pipeline.runner import Runner
from harness.pipeline.tasks import CellTask, Finished
from harness.recipes import Recipe, parse_recipe

_MAX_RUNS_PER_ATTEMPT = 30
_MIN_TIMEOUT_SECONDS = 3
_TIMEOUT_FACTOR = 3
# Runs one variant of the recipe in a cell.
_RunCell = Callable[[Cell], Entry]


class OutOfTime(Exception):
    """The time budget for attempts is used up."""


def _longest_run_seconds(entry: Entry | None) -> float:
    if not entry or not entry.evidence:
        return 0
    return max((run.seconds for run in entry.evidence.runs), default=0)


def _quick_timeout(recipe: Recipe, *, affected: Entry, clean: Entry | None) -> float:
    """Return a short timeout for attempts, so that a cut which hangs costs only a few ordinary runs."""
    if any(symptom.hangs for symptom in recipe.spec.symptom):
        # The affected runs last until the timeout, so only the clean ones say how long the work takes.
        seconds = _longest_run_seconds(clean)
    else:
        seconds = _TIMEOUT_FACTOR * max(_longest_run_seconds(affected), _longest_run_seconds(clean))
    return min(recipe.spec.timeout, max(_MIN_TIMEOUT_SECONDS, seconds))


def _fails_before_shutdown(recipe: Recipe, affected: Entry) -> bool:
    """Say whether the symptom is an exception that ends the probe, so that attempts need not wait for the shutdown."""
    if not affected.evidence or not all(symptom.raises for symptom in recipe.spec.symptom):
        return False
    ranks = [rank for run in affected.evidence.runs for rank in run.ranks]
    return any(rank.outcome == "raised" for rank in ranks) and not any(rank.strays for rank in ranks)


def _outcome_kind(entry: Entry) -> str | None:
    return entry.outcome.kind if entry.outcome else None


class InterestingnessTest:
    """Runs variants of a recipe to see whether they keep its bug. Make one with `start`.

    A variant keeps the bug if it shows the same symptom at the same place in the `affected` cell, does not show it
    in the `clean` cell, and each workaround has the same effect as before. No run is recorded.
    """

    def __init__(self, runner: Runner, *, affected: Entry, clean: Entry | None, budget_seconds: float) -> None:
        self._deadline = time.monotonic() + budget_seconds
        self._runner = runner
        self.affected = affected
        self.clean = clean
        self.recipe = runner.recipe
        """The recipe that variants are made from. It is replaced when a file or a pin turns out to be unneeded."""
        self.runs_per_attempt = clean_runs_needed(affected)
        if self.runs_per_attempt > _MAX_RUNS_PER_ATTEMPT:
            raise InputError(
                f"the bug showed in {affected.reproduced} of {affected.total} runs, so each attempt would take "
                f"{self.runs_per_attempt} runs; the limit is {_MAX_RUNS_PER_ATTEMPT}. Make it show more often first"
            )
        self._forks_disagreed = bool(affected.evidence and affected.evidence.forks_disagreed)
        self._fails_before_shutdown = _fails_before_shutdown(self.recipe, affected)
        self.attempts = 0
        self._quick_timeout = _quick_timeout(self.recipe, affected=affected, clean=clean)
        self._results: Once[bool] = Once()
        self._workaround_effects: dict[str, Effect | None] = {}

    @classmethod
    def start(cls, runner: Runner, *, affected: Entry, clean: Entry | None, budget_seconds: float) -> Self:
        """Start the clock, and run each workaround on the original probe to learn its effect."""
        test = cls(runner, affected=affected, clean=clean, budget_seconds=budget_seconds)
        run = partial(test.run, test.recipe, runs=test.runs_per_attempt)
        for name in test.recipe.spec.workarounds:
            test._workaround_effects[name] = test._effect_of(name, run)
        return test

    @property
    def has_fix(self) -> bool:
        """Whether the clean release is newer than the affected one."""
        return bool(self.clean and self.clean.order > self.affected.order)

    def with_probe(self, text: str) -> Recipe:
        """Return the recipe with this text as its probe. Raises InputError if the recipe cannot have that probe."""
        recipe = self.recipe
        # The recipe's text still names the files that were dropped, so it is parsed with the original ones.
        files = self._runner.recipe.files | {recipe.spec.probe.file: text.encode()}
        parsed = parse_recipe(recipe.text, recipe.path, files)
        return replace(parsed, spec=recipe.spec, files={name: parsed.files[name] for name in recipe.files})

    def run(self, recipe: Recipe, cell: Cell, runs: int, *, is_attempt: bool = False) -> Entry:
        """Run one cell of a recipe. Raises Untestable if the cell cannot be built."""
        context = self._runner.run_context
        context = replace(context, locks=context.locks.for_edited_recipe(recipe))
        task = CellTask(cell.but(), runs, forks_disagreed=self._forks_disagreed)
        if is_attempt:
            task = replace(task, needs_normal_launch=False, skips_shutdown=self._fails_before_shutdown)
        while True:
            locked = lock_cell(recipe, task, context)
            prepared = prepare_job(recipe, task, self._runner.plan.blank_entry(locked.cell), locked, context)
            judged = judge_result(recipe, prepared, context.executor.run(prepared.job))
            if isinstance(judged, Finished):
                return judged.entry
            # A run may have asked for input files that were not fetched yet.
            if judged.missed and not context.inputs.fetch(judged.missed):
                raise MachineError("a run keeps asking for files that its inputs do not list")
            task = judged.task

    def _effect_of(self, workaround: str, run: _RunCell) -> Effect | None:
        try:
            return run(self.affected.but(workaround=workaround)).effect
        except Untestable:
            return None

    def _fails_as_before(self, run: _RunCell) -> bool:
        entry = run(self.affected)
        if not entry.has_sighting:
            return False
        # A bug that showed in every run must not become flaky.
        if self.affected.verdict not in (entry.verdict, Verdict.FLAKY):
            return False
        if locate_failure(entry) != locate_failure(self.affected):
            return False
        # If several statements fail, each must go on failing.
        return bool(entry.outcome) == bool(self.affected.outcome)

    def _passes_as_before(self, run: _RunCell) -> bool:
        if not self.clean:
            return True
        entry = run(self.clean)
        return entry.verdict == Verdict.NOT_REPRODUCED and _outcome_kind(entry) == _outcome_kind(self.clean)

    def _behaves_as_before(self, run: _RunCell) -> bool:
        try:
            if not self._fails_as_before(run) or not self._passes_as_before(run):
                return False
        except Untestable:
            return False
        return all(self._effect_of(name, run) == effect for name, effect in self._workaround_effects.items())

    def recipe_keeps_bug(self, recipe: Recipe) -> bool:
        """Make a quick attempt: few runs, a short timeout and no controls. The same recipe is never run twice.

        Raises OutOfTime if the budget is used up.
        """

        def attempt() -> bool:
            if time.monotonic() > self._deadline:
                raise OutOfTime
            self.attempts += 1
            quick_spec = recipe.spec.model_copy(update={"controls": (), "timeout": self._quick_timeout})
            quick_recipe = replace(recipe, spec=quick_spec)
            return self._behaves_as_before(partial(self.run, quick_recipe, runs=self.runs_per_attempt, is_attempt=True))

        return self._results.get((recipe.files_digest, tuple(recipe.spec.pins)), attempt)

    def probe_keeps_bug(self, text: str) -> bool:
        """Make a quick attempt with this text as the probe, and tell the user if it succeeds."""
        try:
            recipe = self.with_probe(text)
        except InputError:
            return False
        if not self.recipe_keeps_bug(recipe):
            return False
        self._runner.progress.notice(f"Down to {count(len(text.splitlines()), 'line')}.")
        return True

    @property
    def runs_to_confirm(self) -> int:
        return max(self._runner.runs, self.runs_per_attempt)

    def is_confirmed(self, recipe: Recipe) -> bool:
        """Say whether a recipe keeps the bug in ordinary runs: as many as usual, with its controls and its timeout."""
        return self._behaves_as_before(partial(self.run, recipe, runs=self.runs_to_confirm))

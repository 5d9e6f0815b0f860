"""The test of interest: the same symptom at the same place, a clean neighbour, and workarounds that do as before."""

import time
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace

from harness.base.errors import InputError, MachineError, Untestable
from harness.base.host.threads import Once
from harness.base.model.cell import Cell
from harness.base.model.record import Entry
from harness.base.model.verdict import Effect, Verdict
from harness.base.text import count
from harness.judge.claims import clean_runs_needed
from harness.judge.locations import place_of
from harness.pipeline.entries import judge_result
from harness.pipeline.jobs import prepare_job, resolve
from harness.pipeline.runner import Runner
from harness.pipeline.tasks import CellTask, Finished
from harness.recipes import Recipe, parse_recipe

MOST_RUNS_PER_ATTEMPT = 30
_LEAST_SECONDS = 3


def _seconds(entry: Entry | None) -> float:
    return max((run.seconds for run in entry.evidence.runs), default=0) if entry and entry.evidence else 0


class OutOfTime(Exception):
    """The budget for attempts is used."""


class InterestingnessTest:
    def __init__(self, runner: Runner, affected: Entry, clean: Entry | None, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._runner, self.affected, self.clean = runner, affected, clean
        self.recipe, self.runs = runner.recipe, clean_runs_needed(affected)
        if self.runs > MOST_RUNS_PER_ATTEMPT:
            raise InputError(
                f"the bug showed in {affected.reproduced} of {affected.total} runs, so each attempt would take "
                f"{self.runs} runs; the limit is {MOST_RUNS_PER_ATTEMPT}. Make it show more often first"
            )
        # A cut that hangs costs a few times an ordinary run, and not the recipe's whole timeout.
        hangs = any(symptom.hangs for symptom in self.recipe.spec.symptom)
        usual = _seconds(clean) if hangs else max(_seconds(affected), _seconds(clean))
        self._timeout = min(self.recipe.spec.timeout, max(_LEAST_SECONDS, (1 if hangs else 3) * usual))
        self._answers: Once[bool] = Once()
        self.attempts = 0
        self._effects = {name: self._effect(self.recipe, name, self.runs) for name in self.recipe.spec.workarounds}

    @property
    def has_fix(self) -> bool:
        return bool(self.clean and self.clean.order > self.affected.order)

    def with_probe(self, text: str) -> Recipe:
        """Return the recipe with this text as its probe. Raises InputError if the recipe cannot have that probe."""
        recipe = self.recipe
        parsed = parse_recipe(
            recipe.text, recipe.path, self._runner.recipe.files | {recipe.spec.probe.file: text.encode()}
        )
        return replace(parsed, spec=recipe.spec, files={name: parsed.files[name] for name in recipe.files})

    def run(self, recipe: Recipe, cell: Cell, runs: int) -> Entry:
        """Run one cell of a recipe. Nothing is recorded. Raises Untestable if the cell cannot exist."""
        run_context = self._runner.run_context
        run_context = replace(run_context, locks=run_context.locks.of(recipe))
        order = CellTask(cell.but(), runs)
        while True:
            locked = resolve(recipe, order, run_context)
            prepared = prepare_job(recipe, order, self._runner.plan.blank_entry(locked.cell), locked, run_context)
            judged = judge_result(recipe, prepared, run_context.executor.run(prepared.job))
            if isinstance(judged, Finished):
                return judged.entry
            if not run_context.supply.fetch(judged.missed):
                raise MachineError("a run keeps asking for files that its inputs do not list")

    def _effect(self, recipe: Recipe, workaround: str, runs: int) -> Effect | None:
        with suppress(Untestable):
            return self.run(recipe, self.affected.but(workaround=workaround), runs).effect
        return None

    def _tells_apart(self, recipe: Recipe, runs: int) -> bool:
        with suppress(Untestable):
            bad = self.run(recipe, self.affected, runs)
            is_as_steady = bad.verdict == self.affected.verdict or self.affected.verdict == Verdict.FLAKY
            if not (bad.has_sighting and is_as_steady and place_of(bad) == place_of(self.affected)):
                return False
            # Of several statements that fail, each must go on failing.
            if bool(bad.outcome) != bool(self.affected.outcome):
                return False
            if not self.clean:
                return True
            good = self.run(recipe, self.clean, runs)
            kinds = {entry.outcome and entry.outcome.kind for entry in (good, self.clean)}
            return good.verdict == Verdict.NOT_REPRODUCED and len(kinds) == 1
        return False

    def _holds(self, recipe: Recipe, runs: int) -> bool:
        effects = (self._effect(recipe, name, runs) == effect for name, effect in self._effects.items())
        return self._tells_apart(recipe, runs) and all(effects)

    def holds(self, recipe: Recipe) -> bool:
        """Say whether a recipe keeps the bug in a quick attempt, without the controls. None is run twice."""

        def attempt() -> bool:
            if time.monotonic() > self._deadline:
                raise OutOfTime
            self.attempts += 1
            quick = recipe.spec.model_copy(update={"controls": (), "timeout": self._timeout})
            return self._holds(replace(recipe, spec=quick), self.runs)

        key: Hashable = recipe.files_digest, tuple(recipe.spec.pins)
        return self._answers.get(key, attempt)

    def keeps_bug(self, text: str) -> bool:
        try:
            recipe = self.with_probe(text)
        except InputError:
            return False
        if not self.holds(recipe):
            return False
        self._runner.progress.notice(f"Down to {count(len(text.splitlines()), 'line')}.")
        return True

    def is_confirmed(self, recipe: Recipe) -> bool:
        """Say whether a recipe keeps the bug by ordinary runs: as many as a cell gets, with the controls and the whole
        timeout.
        """
        return self._holds(recipe, max(self._runner.runs, self.runs))

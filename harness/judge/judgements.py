"""The values that go into judging a run or a cell, and come out of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from harness.base.model.observation import Run
from harness.base.model.record import Outcome
from harness.base.model.verdict import Verdict
from harness.recipes.symptom import Expected

from .training.result import TrainingResult


@dataclass(frozen=True, kw_only=True)
class RunRules:
    """What a run must do to be clean, apart from not showing the symptom."""

    exits: Collection[int] = (0,)
    """The exit statuses that count as a normal end."""
    may_fail: Collection[str] = ()
    """The errors that the earlier statements of a session may raise."""
    runs_tests: bool = False
    blind_watchers: Collection[str] = ()
    """The watchers that do not work on the run's Python."""
    expected: Sequence[Expected] = ()
    checks_whole_report: bool = True
    """False if the recipe leaves a part of its report unchecked."""
    preparation: Run | None = None
    """The run of `prepare`, from whose optimizer steps the run's own count on."""


@dataclass(frozen=True)
class RunJudgement:
    """What one run showed. "failed" means that it says nothing about the bug, and only then is there a `reason`."""

    result: Literal["symptom", "clean", "failed"]
    reason: str | None = None
    detail: str = ""
    outcome: Outcome | None = None
    training: TrainingResult | None = None

    @classmethod
    def of_training(cls, result: TrainingResult) -> "RunJudgement":
        return cls("symptom" if result.divergence else "clean", detail=result.detail, training=result)

    @classmethod
    def failure(cls, reason: str, detail: str, outcome: Outcome | None = None) -> "RunJudgement":
        return cls("failed", reason=reason, detail=detail, outcome=outcome)


@dataclass(frozen=True, kw_only=True)
class CellJudgement:
    """The verdict on all the runs of one cell. `reproduced` of the `total` runs showed the symptom."""

    verdict: Verdict
    reproduced: int
    total: int
    reason: str | None
    detail: str

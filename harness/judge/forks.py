"""Hold forked runs against normal launches. A forked run counts only if a normal launch of its cell did the same.

A forked run that differs may be a flaky bug, or an effect of forking. Discarding it would hide flaky bugs, and keeping
it would invent them. So the cell gets more normal launches, until one of them does the same or there are enough to say
that none will.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from harness.base.model.observation import Run

from .judgements import RunJudgement

# This many launches miss a one-in-four bug in fewer than 6% of cells.
_LAUNCHES_TO_DISAGREE = 10
_LAUNCHES_AT_A_TIME = 3
DISAGREEMENT_REMARK = "forked runs gave another result than normal launches, so this series was run without forking"


@dataclass(frozen=True, kw_only=True)
class ForkCheck:
    """Which of a cell's runs count, and whether it needs more."""

    kept: tuple[Run, ...]
    launches_needed: int = 0
    """How many more normal launches must be made before there is a verdict."""
    disagree: bool = False
    """Whether forking has been shown to change the result."""


def _behaviour(run: Run, judgement: RunJudgement) -> Hashable:
    outcome_kind = judgement.outcome.kind if judgement.outcome else None
    return judgement.result, judgement.reason, outcome_kind


def after_limit_with_servers(runs: Sequence[Run], judgements: Sequence[RunJudgement]) -> ForkCheck:
    """Ask for the runs again after one hit a limit beside fork servers, which take memory and processes of their own.

    Runs that showed the bug are kept.
    """
    kept = tuple(run for run, judgement in zip(runs, judgements, strict=True) if judgement.result == "symptom")
    return ForkCheck(kept=kept, launches_needed=max(1, len(runs) - len(kept)))


def check_forks(runs: Sequence[Run], judgements: Sequence[RunJudgement]) -> ForkCheck:
    """Say which runs count. There is one judgement for each run."""
    judged = list(zip(runs, judgements, strict=True))
    normal = [run for run in runs if not run.forked]
    seen_normally = {_behaviour(run, judgement) for run, judgement in judged if not run.forked}
    kept = []
    is_confirmed = True
    for run, judgement in judged:
        if _behaviour(run, judgement) in seen_normally:
            kept.append(run)
        elif judgement.result != "failed":
            # A failed run says nothing about the bug, and is simply made again.
            kept.append(run)
            is_confirmed = False
    if is_confirmed:
        return ForkCheck(kept=tuple(kept), launches_needed=len(runs) - len(kept))

    forked_count = len(runs) - len(normal)
    missing = max(_LAUNCHES_TO_DISAGREE, forked_count + 1) - len(normal)
    if missing > 0:
        return ForkCheck(kept=tuple(kept), launches_needed=min(missing, _LAUNCHES_AT_A_TIME))
    return ForkCheck(kept=tuple(normal), disagree=True)

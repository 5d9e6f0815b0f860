"""`signal`: a rank dies of this signal."""

from harness.base.model.observation import Rank, Run
from harness.judge import run_summary
from harness.recipes.symptom import Symptom


def criteria(symptom: Symptom) -> set[str]:
    return set()


def matches(symptom: Symptom, rank: Rank, run: Run) -> bool:
    if rank.signal == symptom.signal:
        return True
    # A function's probe ends when it returns. For a script, the exit of Python is part of the probe too.
    return run.is_script and rank.exit_signal == symptom.signal


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    if rank.signal:
        return run_summary.describe_failure(run, rank)
    return run_summary.describe_failure(run, rank, f"{rank.exit_signal} as the script exited")

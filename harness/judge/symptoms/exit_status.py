"""`exit`: the probe ends with a status."""

from harness.base.model.observation import Rank, Run
from harness.judge import run_summary
from harness.recipes.symptom import Symptom


def clues(symptom: Symptom) -> set[str]:
    return set()


def holds(symptom: Symptom, rank: Rank, run: Run) -> bool:
    return rank.status == symptom.exit


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    return run_summary.failure(run, rank, f"exited with status {rank.status}")

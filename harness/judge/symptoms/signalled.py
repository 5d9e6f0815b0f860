"""`signal`: a rank dies of a signal."""

from harness.base.model.observation import Rank, Run
from harness.judge import run_summary
from harness.recipes.symptom import Symptom


def clues(symptom: Symptom) -> set[str]:
    return set()


def holds(symptom: Symptom, rank: Rank, run: Run) -> bool:
    # A script is all probe, its exit included.
    return symptom.signal in (rank.signal, rank.exit_signal if run.is_script else None)


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    return run_summary.failure(run, rank, None if rank.signal else f"{rank.exit_signal} as the script exited")

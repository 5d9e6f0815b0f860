"""`signal`: a rank dies of a signal."""

from ...model.observation import Rank, Run
from ...recipe.schema import Symptom
from .. import narration


def clues(symptom: Symptom) -> set[str]:
    return set()


def holds(symptom: Symptom, rank: Rank, run: Run) -> bool:
    return rank.signal == symptom.signal


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    return narration.failure(run, rank)

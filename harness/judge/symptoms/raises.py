"""`raises`: the probe, or a thread, child or callback of its own, leaves an exception uncaught."""

from harness.base.model.observation import ObservedError, Rank, Run
from harness.judge import run_summary
from harness.judge.matching import as_clues, first_match
from harness.recipes.symptom import Symptom


def clues(symptom: Symptom) -> set[str]:
    return as_clues({"class": symptom.raises, "message": symptom.message, "pattern": symptom.pattern, "at": symptom.at})


def _exception(symptom: Symptom, rank: Rank) -> ObservedError | None:
    return first_match(symptom, clues(symptom), (*rank.exceptions, *rank.strays))


def holds(symptom: Symptom, rank: Rank, run: Run) -> bool:
    return _exception(symptom, rank) is not None


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    seen = _exception(symptom, rank)
    return run_summary.failure(run, rank, run_summary.error(seen) if seen else None)

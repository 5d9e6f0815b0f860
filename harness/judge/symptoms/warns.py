"""`warns`: a warning is issued."""

from harness.base.model.observation import ObservedError, Rank, Run
from harness.judge import run_summary
from harness.judge.matching import as_clues, first_match
from harness.recipes.symptom import Symptom


def clues(symptom: Symptom) -> set[str]:
    return as_clues({"class": symptom.warns, "message": symptom.message, "pattern": symptom.pattern})


def _warning(symptom: Symptom, rank: Rank) -> ObservedError | None:
    # A filter may have turned the warning into the exception that ended the probe.
    return first_match(symptom, clues(symptom), (*rank.warnings, *rank.exceptions))


def holds(symptom: Symptom, rank: Rank, run: Run) -> bool:
    return _warning(symptom, rank) is not None


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    seen = _warning(symptom, rank)
    return run_summary.failure(run, rank, run_summary.error(seen) if seen else None)

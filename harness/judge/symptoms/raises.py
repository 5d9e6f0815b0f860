"""`raises`: the probe, or one of its threads, children or callbacks, leaves this exception uncaught."""

from harness.base.model.observation import ObservedError, Rank, Run
from harness.judge import run_summary
from harness.judge.matching import as_criteria, first_match
from harness.recipes.symptom import Symptom


def criteria(symptom: Symptom) -> set[str]:
    texts = {"class": symptom.raises, "message": symptom.message, "pattern": symptom.pattern, "at": symptom.at}
    return as_criteria(texts)


def matches(symptom: Symptom, rank: Rank, run: Run) -> bool:
    return _find_exception(symptom, rank) is not None


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    exception = _find_exception(symptom, rank)
    assert exception
    return run_summary.describe_failure(run, rank, run_summary.describe_error(exception))


def _find_exception(symptom: Symptom, rank: Rank) -> ObservedError | None:
    return first_match(symptom, criteria(symptom), (*rank.exceptions, *rank.strays))

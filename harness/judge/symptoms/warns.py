"""`warns`: this warning is issued."""

from harness.base.model.observation import ObservedError, Rank, Run
from harness.judge import run_summary
from harness.judge.matching import as_criteria, first_match
from harness.recipes.symptom import Symptom


def criteria(symptom: Symptom) -> set[str]:
    return as_criteria({"class": symptom.warns, "message": symptom.message, "pattern": symptom.pattern})


def matches(symptom: Symptom, rank: Rank, run: Run) -> bool:
    return _find_warning(symptom, rank) is not None


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    warning = _find_warning(symptom, rank)
    assert warning
    return run_summary.describe_failure(run, rank, run_summary.describe_error(warning))


def _find_warning(symptom: Symptom, rank: Rank) -> ObservedError | None:
    # A filter may have turned the warning into the exception that ended the probe.
    return first_match(symptom, criteria(symptom), (*rank.warnings, *rank.exceptions))

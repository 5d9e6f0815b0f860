"""`exit`: the probe ends with this status, as in `symptom: {exit: 2}`.

This is the simplest kind of symptom, and the one to copy. `__init__.py` lists the steps for adding another.
"""

from harness.base.model.observation import Rank, Run
from harness.judge import run_summary
from harness.recipes.symptom import Symptom


def criteria(symptom: Symptom) -> set[str]:
    """Return what the container must look for: nothing, since it reports every rank's status anyway.

    `raises.py` shows a symptom that needs criteria.
    """
    return set()


def matches(symptom: Symptom, rank: Rank, run: Run) -> bool:
    """Say whether this rank shows the symptom. `run` is there for a symptom that depends on the other ranks."""
    return rank.status == symptom.exit


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    """Say what was seen on a rank that matches. `describe_failure` adds which rank it was, if there are several."""
    return run_summary.describe_failure(run, rank, f"exited with status {rank.status}")

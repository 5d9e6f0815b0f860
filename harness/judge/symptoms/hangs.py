"""`hangs`: the probe is still running at its timeout, and no rank has failed."""

from harness.base.model.observation import Rank, Run
from harness.judge import run_summary
from harness.judge.matching import as_criteria
from harness.recipes.symptom import Symptom


def criteria(symptom: Symptom) -> set[str]:
    return as_criteria({"at": symptom.at})


def matches(symptom: Symptom, rank: Rank, run: Run) -> bool:
    if rank.outcome != "running" or run.failures:
        return False
    position = f"at:{symptom.at}"
    # A process that is still importing may only be slow, and the others may be waiting for it.
    all_stacks = [stack for other in run.ranks for stack in other.stacks]
    if any(stack.importing and position not in stack.found for stack in all_stacks):
        return False
    return not symptom.at or any(position in stack.found for stack in rank.stacks)


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    return "hangs: " + run_summary.describe_hang(run)

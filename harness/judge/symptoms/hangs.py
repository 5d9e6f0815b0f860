"""`hangs`: the probe is still running at its timeout or in a deadlock, and no rank has failed.

A rank that waits for one which has ended hangs too, even if gloo ends its wait with an error.
"""

from harness.base.model.observation import ObservedError, Rank, Run
from harness.judge import desync, run_summary
from harness.judge.matching import as_criteria
from harness.recipes.symptom import Symptom


def criteria(symptom: Symptom) -> set[str]:
    return as_criteria({"at": symptom.at})


def _abandoned_waits(rank: Rank, run: Run) -> list[ObservedError]:
    return [error for error in (*rank.exceptions, *rank.strays) if desync.is_abandoned_wait(error, run)]


def matches(symptom: Symptom, rank: Rank, run: Run) -> bool:
    position = f"at:{symptom.at}"
    if any(not symptom.at or position in error.found for error in _abandoned_waits(rank, run)):
        return True
    if rank.outcome != "running" or run.failures:
        return False
    # A process that is still importing may only be slow, and the others may be waiting for it.
    all_stacks = [stack for other in run.ranks for stack in other.stacks]
    if run.ending != "deadlock" and any(stack.importing and position not in stack.found for stack in all_stacks):
        return False
    return not symptom.at or any(position in stack.found for stack in rank.stacks)


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    if run.desync and _abandoned_waits(rank, run):
        waiting = next(call for call in run.desync.calls if call.op)
        ended = next(call for call in run.desync.calls if not call.op)
        return (
            f"hangs: rank {waiting.rank} waits in `{waiting.op}`, rank {ended.rank} had returned "
            "(gloo then ends the wait with a lost connection)"
        )
    return "hangs: " + run_summary.describe_hang(run)

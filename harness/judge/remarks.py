"""What a cell's runs showed apart from the symptom. None of it changes the verdict."""

from collections.abc import Sequence

from harness.base.model.observation import Rank, Run
from harness.base.text import one_line
from harness.recipes.symptom import Symptom

from . import desync, output_matching, run_summary

_MOST_REMARKS = 5
_MOST_ERRORS_PER_RANK = 2


def collect_remarks(runs: Sequence[Run], symptoms: Sequence[Symptom] = ()) -> tuple[str, ...]:
    """Return a few sentences on what the runs did that is not the symptom. Their `result` must be filled in."""
    conclusive_runs = [run for run in runs if run.result != "failed"]
    remarks = []
    for run in conclusive_runs:
        if run.unserved:
            remarks.append(f"it asked for {one_line(run.unserved[0])}, and went on without it")
    for run in conclusive_runs:
        for rank in run.ranks:
            hosts = [resource.name for resource in rank.wants if resource.kind == "network"]
            if hosts:
                remarks.append(f"it tried to use the network ({one_line(hosts[0])}), and went on without it")
    for run in runs:
        if run.result == "clean":
            if run.desync:
                remarks.append(f"nothing failed, but {desync.describe_in_a_sentence(run.desync)}")
            for rank in run.ranks:
                remarks += _remarks_on_clean_rank(rank, symptoms)
    return tuple(dict.fromkeys(remarks))[:_MOST_REMARKS]


def _remarks_on_clean_rank(rank: Rank, symptoms: Sequence[Symptom]) -> list[str]:
    uncaught = rank.strays[:_MOST_ERRORS_PER_RANK]
    remarks = [f"uncaught, and not the symptom: {run_summary.describe_error(error)}" for error in uncaught]
    if rank.printed and any(symptom.prints for symptom in symptoms):
        remarks.append(f"printed {output_matching.output_in_one_line(rank.printed)}")
    if rank.note:
        remarks.append(one_line(rank.note))
    return remarks


def crashed_at_exit(runs: Sequence[Run], symptoms: Sequence[Symptom]) -> bool:
    """Say whether every run was clean, but died of the symptom's signal after its probe had returned."""
    signals = {symptom.signal for symptom in symptoms if symptom.signal}
    return all(run.result == "clean" and any(rank.exit_signal in signals for rank in run.ranks) for run in runs)

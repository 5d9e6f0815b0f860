"""`output`: a rank prints this text, to stdout or stderr."""

from harness.base.model.observation import Rank, Run
from harness.base.text import one_line
from harness.inside.plain_text import contains
from harness.judge import run_summary
from harness.judge.matching import as_criteria
from harness.judge.message_matching import lines_with_message
from harness.recipes.symptom import Symptom


def criteria(symptom: Symptom) -> set[str]:
    return as_criteria({"output": symptom.output})


def matches(symptom: Symptom, rank: Rank, run: Run) -> bool:
    return f"output:{symptom.output}" in rank.found or bool(_reworded_lines(symptom, rank))


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    text = str(symptom.output)
    exact_lines = [line for line in run_summary.all_output(rank).splitlines() if contains(line, text)]
    # No line holds a text that spans several lines, or that was in a part of the output that is not kept.
    lines = exact_lines or _reworded_lines(symptom, rank) or [text]
    return run_summary.describe_failure(run, rank, f"printed: {one_line(lines[0])}")


def _reworded_lines(symptom: Symptom, rank: Rank) -> list[str]:
    if not symptom.any_wording:
        return []
    return lines_with_message(message=str(symptom.output), output=run_summary.all_output(rank))

"""`output`: a rank prints a text."""

from harness.base.model.observation import Rank, Run
from harness.base.text import one_line
from harness.inside.plain_text import contains
from harness.judge import run_summary
from harness.judge.matching import as_clues
from harness.judge.message_matching import reworded_lines
from harness.recipes.symptom import Symptom


def clues(symptom: Symptom) -> set[str]:
    return as_clues({"output": symptom.output})


def _in_other_words(symptom: Symptom, rank: Rank) -> list[str]:
    return reworded_lines(str(symptom.output), f"{rank.stdout}\n{rank.stderr}") if symptom.any_wording else []


def holds(symptom: Symptom, rank: Rank, run: Run) -> bool:
    return f"output:{symptom.output}" in rank.found or bool(_in_other_words(symptom, rank))


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    text = str(symptom.output)
    exact = [line for line in f"{rank.stdout}\n{rank.stderr}".splitlines() if contains(line, text)]
    lines = exact or _in_other_words(symptom, rank) or [text]
    return run_summary.failure(run, rank, f"printed: {one_line(lines[0])}")

"""`output`: a rank prints a text."""

from harness.base.model.observation import Rank, Run
from harness.base.text import one_line
from harness.inside.plain_text import contains
from harness.judge import narration
from harness.recipes.symptom import Symptom

from .matching import as_clues


def clues(symptom: Symptom) -> set[str]:
    return as_clues({"output": symptom.output})


def holds(symptom: Symptom, rank: Rank, run: Run) -> bool:
    return f"output:{symptom.output}" in rank.found


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    text, lines = str(symptom.output), f"{rank.stdout}\n{rank.stderr}".splitlines()
    line = next((line for line in lines if contains(line, text)), text)
    return narration.failure(run, rank, f"printed: {one_line(line)}")

"""`output`: a rank prints a text."""

from ...inside.plain_text import contains
from ...model.observation import Rank, Run
from ...recipe.symptom import Symptom
from ...text import one_line
from .. import narration
from .matching import as_clues


def clues(symptom: Symptom) -> set[str]:
    return as_clues({"output": symptom.output})


def holds(symptom: Symptom, rank: Rank, run: Run) -> bool:
    return f"output:{symptom.output}" in rank.found


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    text, lines = str(symptom.output), f"{rank.stdout}\n{rank.stderr}".splitlines()
    line = next((line for line in lines if contains(line, text)), text)
    return narration.failure(run, rank, f"printed: {one_line(line)}")

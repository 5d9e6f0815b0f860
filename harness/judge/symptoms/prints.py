"""`prints`: a rank's stdout has these very lines. It is for a wrong value that comes with no error."""

import re

from ...model.observation import Rank, Run
from ...recipe.symptom import Symptom
from ...text import one_line
from .. import narration, printed

_CUT = re.compile(r"\n\[\.\.\. \d+ bytes left out \.\.\.\]\n")


def clues(symptom: Symptom) -> set[str]:
    return set()


def holds(symptom: Symptom, rank: Rank, run: Run) -> bool:
    return printed.has_lines(rank.stdout, str(symptom.prints))


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    return narration.failure(run, rank, f"printed: {in_a_line(str(symptom.prints))}")


def in_a_line(text: str) -> str:
    return one_line(" / ".join(text.strip().splitlines()), 200)


def doubt(symptom: Symptom, rank: Rank) -> str | None:
    """Why a rank that printed something else is not clean for that."""
    if not symptom.prints or (symptom.instead_of and printed.has_lines(rank.stdout, symptom.instead_of)):
        return None
    said = in_a_line(rank.stdout) or "nothing"
    if printed.has_values(rank.stdout, symptom.prints):
        return f"it printed the symptom's values in another form: {said}"
    *earlier, last = printed.parts_of(symptom.prints)
    if earlier and not symptom.instead_of and printed.has_values(rank.stdout, last):
        return f"it still printed the last of the symptom's values, so the bug may be there: {said}"
    if symptom.instead_of and not printed.has_values(rank.stdout, symptom.instead_of):
        return f"it printed neither the wrong value nor the right one: {said}"
    if _CUT.search(rank.stdout):
        return "it printed more than the 8 KiB that `prints` compares"
    return None

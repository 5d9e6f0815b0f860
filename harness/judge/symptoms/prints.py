"""`prints`: a rank's stdout has these very lines. It is for a wrong value that comes with no error."""

import re

from harness.base.model.observation import Rank, Run
from harness.base.model.record import Outcome
from harness.judge import output_matching, run_summary
from harness.recipes.symptom import Symptom

_CUT = re.compile(r"\n\[\.\.\. \d+ (bytes|characters) left out \.\.\.\]\n")


def clues(symptom: Symptom) -> set[str]:
    return set()


def holds(symptom: Symptom, rank: Rank, run: Run) -> bool:
    # A statement that failed or never ended has no value, not even None.
    has_value = not rank.statements or rank.outcome == "returned"
    wrong, right = str(symptom.prints), symptom.instead_of
    # Where the bug is a missing line, the right output holds the wrong one.
    is_whole = (
        isinstance(right, str)
        and not output_matching.has_lines(wrong, right)
        and output_matching.has_lines(right, wrong)
    )
    if is_whole and output_matching.has_lines(rank.printed, str(right)):
        return False
    return has_value and output_matching.has_lines(rank.printed, wrong)


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    return run_summary.failure(run, rank, f"printed: {output_matching.in_a_line(str(symptom.prints))}")


def names_a_value(symptom: Symptom) -> bool:
    """Say whether a run without the symptom is also judged by what it prints."""
    return bool(symptom.prints) or isinstance(symptom.instead_of, str)


def other_value(symptom: Symptom, rank: Rank) -> Outcome:
    """Return what a rank printed in place of the symptom, and how the two are related."""
    wrong, text = symptom.prints or "", "\n".join(output_matching.lines_of(rank.printed))
    right = symptom.instead_of if isinstance(symptom.instead_of, str) else None
    if right and output_matching.has_lines(text, right):
        return Outcome(kind="right", text=text)
    if wrong and output_matching.has_values(text, wrong):
        return Outcome(kind="restyled", text=text)
    if right and output_matching.has_values(text, right):
        return Outcome(kind="right", text=text)
    return Outcome(kind="restyled" if output_matching.has_values_in_any_order(text, wrong) else "value", text=text)


def doubt(symptom: Symptom, rank: Rank, outcome: Outcome) -> str | None:
    """Say why a rank that printed something else is not clean for that."""
    said = output_matching.in_a_line(outcome.text) or "nothing"
    if outcome.kind == "right":
        return None
    if outcome.kind == "restyled":
        return f"it printed the symptom's values in another form: {said}"
    if isinstance(symptom.instead_of, str):
        what = "neither the wrong value nor" if symptom.prints else "another value than"
        return f"it printed {what} the right one: {said}"
    *earlier, last = output_matching.parts_of(str(symptom.prints))
    if earlier and output_matching.has_values(outcome.text, last):
        return f"it still printed the last of the symptom's values, so the bug may be there: {said}"
    if _CUT.search(rank.printed):
        return "it printed more than the 8 KiB that `prints` compares"
    return None

"""`prints`: a rank's stdout has exactly these lines. It is for a wrong value that comes with no error."""

from harness.base.model.observation import Rank, Run
from harness.base.model.record import Outcome
from harness.judge import output_matching, run_summary
from harness.judge.output_matching import has_lines, has_values
from harness.recipes.symptom import Symptom


def criteria(symptom: Symptom) -> set[str]:
    return set()


def matches(symptom: Symptom, rank: Rank, run: Run) -> bool:
    # A statement that failed or never ended has no value, not even None.
    if rank.statements and rank.outcome != "returned":
        return False
    wrong = str(symptom.prints)
    right = symptom.instead_of
    if isinstance(right, str):
        # If the bug is a missing line, the right output contains the wrong one.
        right_contains_wrong = has_lines(right, wanted=wrong) and not has_lines(wrong, wanted=right)
        if right_contains_wrong and has_lines(rank.printed, wanted=right):
            return False
    return has_lines(rank.printed, wanted=wrong)


def describe(symptom: Symptom, rank: Rank, run: Run) -> str:
    return run_summary.describe_failure(
        run, rank, f"printed: {output_matching.output_in_one_line(str(symptom.prints))}"
    )


def names_a_value(symptom: Symptom) -> bool:
    """Say whether a run without the symptom is also judged by what it prints."""
    return bool(symptom.prints) or isinstance(symptom.instead_of, str)


def classify_output(symptom: Symptom, rank: Rank) -> Outcome:
    """Say what a rank printed instead of the symptom: the right value, the wrong one restyled, or another."""
    text = "\n".join(output_matching.output_lines(rank.printed))
    wrong = symptom.prints or ""
    right = symptom.instead_of if isinstance(symptom.instead_of, str) else None
    if right and has_lines(text, wanted=right):
        return Outcome(kind="right", text=text)
    if wrong and has_values(text, wanted=wrong):
        return Outcome(kind="restyled", text=text)
    if right and has_values(text, wanted=right):
        return Outcome(kind="right", text=text)
    if output_matching.has_values_in_any_order(text, wanted=wrong):
        return Outcome(kind="restyled", text=text)
    return Outcome(kind="value", text=text)


def why_not_clean(symptom: Symptom, rank: Rank, outcome: Outcome) -> str | None:
    """Say why a rank that printed something other than the symptom still cannot be called clean."""
    if outcome.kind == "right":
        return None
    printed = output_matching.output_in_one_line(outcome.text) or "nothing"
    if outcome.kind == "restyled":
        return f"it printed the symptom's values in another form: {printed}"
    if isinstance(symptom.instead_of, str):
        if symptom.prints:
            return f"it printed neither the wrong value nor the right one: {printed}"
        return f"it printed a value other than the right one: {printed}"
    *earlier_parts, last_part = output_matching.split_at_gaps(str(symptom.prints))
    if earlier_parts and has_values(outcome.text, wanted=last_part):
        return f"it still printed the last of the symptom's values, so the bug may be there: {printed}"
    if output_matching.is_truncated(rank.printed):
        return "it printed more than the 8 KiB that `prints` compares"
    return None

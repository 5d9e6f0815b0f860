"""Notice what almost matches a symptom, and say how it differs.

The difference may be a slip in the recipe, or the bug in another form. Either way, such a run is not clean.
"""

import difflib
from collections.abc import Sequence
from itertools import product
from typing import Literal

from harness.base.model.observation import ObservedError, Rank, Run
from harness.base.model.record import Outcome
from harness.base.text import listed, one_line, straighten_quotes
from harness.inside.plain_text import contains
from harness.recipes.symptom import Symptom

from . import run_summary
from .judgements import RunJudgement
from .matching import as_criteria, first_meeting
from .message_matching import DIAGNOSTIC, is_same_message

# The keys of a symptom that name a class.
ClassKey = Literal["raises", "warns"]
# From this similarity on, the class that was raised is suggested as the right spelling.
_SIMILAR_NAME = 0.85


def check_for_near_miss(rank: Rank, symptoms: Sequence[Symptom]) -> RunJudgement | None:
    """Fail a rank that ended normally, if something happened in it that may have been the symptom."""
    text = _text_shown_with_other_quotes(rank, symptoms)
    if text:
        detail = f"it showed the symptom's text with other quotes or apostrophes; copy them as they are: {text}"
        return RunJudgement.failure("output", detail)

    if rank.undescribed and any(symptom.raises for symptom in symptoms):
        detail = f"an uncaught {one_line(rank.undescribed)} could not be compared with the symptom"
        return RunJudgement.failure("exception", detail)

    misspelt_error = _check_letter_case(rank.strays, symptoms, "raises")
    if misspelt_error:
        return misspelt_error
    misspelt_warning = _check_letter_case(rank.warnings, symptoms, "warns")
    if misspelt_warning:
        return misspelt_warning

    for symptom in symptoms:
        if not symptom.any_wording:
            continue
        other_form = _find_other_form(symptom, rank)
        if other_form:
            outcome = Outcome(kind="error", text=other_form)
            return RunJudgement.failure("output", f"it may still show the reported failure: {other_form}", outcome)
    return None


def _text_shown_with_other_quotes(rank: Rank, symptoms: Sequence[Symptom]) -> str | None:
    """Return a symptom's text that the rank showed, but with curly quotes for straight ones or the reverse."""
    output = run_summary.all_output(rank)
    messages = "\n".join(error.message for error in (*rank.warnings, *rank.strays))
    searches = [(symptom.output, output) for symptom in symptoms]
    searches += [(symptom.message, messages) for symptom in symptoms]
    for text, shown in searches:
        if text and contains(straighten_quotes(shown), straighten_quotes(text)) and not contains(shown, text):
            return one_line(text)
    return None


def _check_letter_case(
    errors: Sequence[ObservedError], symptoms: Sequence[Symptom], key: ClassKey
) -> RunJudgement | None:
    """Fail a rank if a symptom names the class of one of its errors in other letter case, and so can never match."""
    names = [_without_module(str(getattr(symptom, key))) for symptom in symptoms]
    lowercase_names = [name.lower() for name in names]
    for error in errors:
        if error.name not in names and error.name.lower() in lowercase_names:
            detail = run_summary.describe_error(error) + explain_unmet_keys([error], symptoms, key)
            return RunJudgement.failure("exception", detail)
    return None


def _find_other_form(symptom: Symptom, rank: Rank) -> str | None:
    """Return a warning or a printed line that may be the reported failure in another form."""
    if symptom.warns:
        return _find_similar_warning(symptom, rank)
    lines = run_summary.all_output(rank).splitlines()
    if symptom.raises:
        similar = [line for line in lines if f"{symptom.raises}: {symptom.message}" in line]
    else:
        similar = [line for line in lines if DIAGNOSTIC.search(line)]
    return one_line(similar[0]) if similar else None


def _find_similar_warning(symptom: Symptom, rank: Rank) -> str | None:
    # Of the warnings of one class, only the first is kept. A reworded one may have come after it.
    same_class = first_meeting(as_criteria({"class": symptom.warns}), rank.warnings)
    if same_class:
        return run_summary.describe_error(same_class)
    for warning in rank.warnings:
        if is_same_message(str(symptom.message), warning.message):
            return run_summary.describe_error(warning)
    return None


def explain_unmet_keys(errors: Sequence[ObservedError], symptoms: Sequence[Symptom], key: ClassKey = "raises") -> str:
    """Say which keys of a symptom are not met by an exception or a warning that almost meets it.

    Return text to append to a detail, such as " (it differs from the symptom's `message`)", or "".
    """
    criterion_by_key = {key: "class", "message": "message", "pattern": "pattern", "at": "at"}
    with_this_key = [symptom for symptom in symptoms if getattr(symptom, key)]
    for symptom, error in product(with_this_key, errors):
        wanted = {name: getattr(symptom, name) for name in criterion_by_key if getattr(symptom, name)}
        unmet = [name for name, text in wanted.items() if f"{criterion_by_key[name]}:{text}" not in error.found]
        hint = ""
        if unmet == [key]:
            hint = _class_hint(wanted[key], error)
        elif unmet == ["message"]:
            hint = _message_hint(wanted["message"], error)
        if hint or 0 < len(unmet) < len(wanted):
            keys = listed(f"`{name}`" for name in unmet)
            return f" (it differs from the symptom's {keys}{hint})"
    return ""


def _without_module(class_name: str) -> str:
    return class_name.rpartition(".")[2]


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _class_hint(wanted: str, error: ObservedError) -> str:
    if difflib.get_close_matches(_without_module(wanted).lower(), [error.name.lower()], cutoff=_SIMILAR_NAME):
        return f"; write {error.name}"
    return ""


def _message_hint(wanted: str, error: ObservedError) -> str:
    if _without_spaces(wanted) in _without_spaces(error.message):
        return ", in spaces or line breaks alone"
    if _without_spaces(wanted).lower() in _without_spaces(error.message).lower():
        return ", in letter case alone"
    # A message that was copied from a traceback often begins with the class: "ValueError: bad input".
    prefix, _, rest = wanted.partition(": ")
    if rest and rest in error.message:
        return f', which must not begin with "{one_line(prefix)}: "'
    return ""


def explain_wait_for_failed_rank(run: Run, symptoms: Sequence[Symptom]) -> str:
    """Say why it is no hang that other ranks waited at the expected place after one had failed.

    Return text to append to a detail, or "" if no rank waited there.
    """
    first_to_fail = run.failures[0]
    for symptom in symptoms:
        if not (symptom.hangs and symptom.at):
            continue
        waiting = [rank for rank in run.ranks if _was_at(rank, symptom.at)]
        if waiting and first_to_fail not in waiting:
            return (
                f". That left {run_summary.describe_ranks(waiting)} at `{one_line(symptom.at)}`, "
                f"but waiting for a failed rank is no hang; let rank {first_to_fail.rank} return"
            )
    return ""


def _was_at(rank: Rank, position: str) -> bool:
    return any(f"at:{position}" in trace.found for trace in rank.exceptions + rank.stacks)

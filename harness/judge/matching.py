"""Match exceptions and warnings with a symptom, by criteria such as "class:ValueError" or "message:bad input".

The container tests the criteria, and lists those that are met in the `found` of each error, warning and stack.
"""

from collections.abc import Iterable, Mapping, Sequence

from harness.base.model.observation import ObservedError
from harness.recipes.symptom import Symptom

from .message_matching import is_same_message


def as_criteria(texts: Mapping[str, str | None]) -> set[str]:
    """Turn {"class": "KeyError", "message": None} into {"class:KeyError"}."""
    return {f"{kind}:{text}" for kind, text in texts.items() if text}


def first_meeting(criteria: set[str], errors: Iterable[ObservedError]) -> ObservedError | None:
    """Return the first error or warning that meets all the criteria."""
    return next((error for error in errors if criteria.issubset(error.found)), None)


def first_match(symptom: Symptom, criteria: set[str], errors: Sequence[ObservedError]) -> ObservedError | None:
    """Return the first error or warning that meets the criteria. Under `any_wording`, its message may be reworded."""
    exact = first_meeting(criteria, errors)
    if exact:
        return exact
    if not (symptom.any_wording and symptom.message):
        return None
    reworded = (error for error in errors if is_same_message(symptom.message, error.message))
    other_criteria = criteria - as_criteria({"message": symptom.message})
    return first_meeting(other_criteria, reworded)

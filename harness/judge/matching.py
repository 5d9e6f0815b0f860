"""Clues: what a symptom asks of an exception, a warning or a stack, in the form that the container answers."""

from collections.abc import Iterable, Mapping, Sequence

from harness.base.model.observation import ObservedError
from harness.recipes.symptom import Symptom

from .message_matching import is_same_message


def as_clues(texts: Mapping[str, str | None]) -> set[str]:
    return {f"{kind}:{text}" for kind, text in texts.items() if text}


def first_with(wanted: set[str], seen: Iterable[ObservedError]) -> ObservedError | None:
    return next((one for one in seen if wanted.issubset(one.found)), None)


def first_match(symptom: Symptom, wanted: set[str], seen: Sequence[ObservedError]) -> ObservedError | None:
    """Return the first error or warning that has the wanted clues or, under `any_wording`, a reworded message."""
    found = first_with(wanted, seen)
    if found or not (symptom.any_wording and symptom.message):
        return found
    reworded = (candidate for candidate in seen if is_same_message(symptom.message, candidate.message))
    return first_with(wanted - as_clues({"message": symptom.message}), reworded)

"""Clues: what a symptom asks of an exception, a warning or a stack, in the form that the container answers."""

from collections.abc import Iterable, Mapping

from harness.base.model.observation import Seen


def as_clues(texts: Mapping[str, str | None]) -> set[str]:
    return {f"{kind}:{text}" for kind, text in texts.items() if text}


def first_with(wanted: set[str], seen: Iterable[Seen]) -> Seen | None:
    return next((one for one in seen if wanted.issubset(one.found)), None)

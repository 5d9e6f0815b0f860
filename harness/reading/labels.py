"""Read from a report's English what a piece of output is: what happened, what is wished, or what is fine as it is."""

import re
from collections.abc import Iterator
from typing import Literal

# What is fine is shown for contrast, as after "this works", or as a workaround.
Label = Literal["happened", "wished", "fine"]

_CUES = re.compile(
    r"(?i)\b(?:(?P<wished>(?:expect(?:s|ed|ing)?|should|ought|desired|supposed|instead of|want(?:ed)?|would like"
    r"|correct (?:output|result|answer|value|behaviou?r))(?! not\b| never\b))"
    r"|(?P<fine>(?:correct(?:ly)?|good|(?<!not )fine|(?<!longer )works|as expected|what it should|workaround)"
    r"(?! not\b))"
    r"|but|however|actual(?:ly)?|instead|currently|now|observed|got|get|wrong|incorrect(?:ly)?|bad|unexpected\w*"
    r"|fails?|not|raises|reproduce\w*|(?<!expected )traceback)\b"
)


def _label(cue: re.Match[str]) -> Label:
    return "wished" if cue["wished"] else "fine" if cue["fine"] else "happened"


def label_of(words: str) -> Label | None:
    """By the last cue, as in "I expected 3, but got:". None if there is no cue."""
    cues = list(_CUES.finditer(words))
    return _label(cues[-1]) if cues else None


def label_below(lead: str) -> Label | None:
    """What a line calls the output below it. A wish that has ended, such as "It should be empty.", says nothing."""
    label = label_of(lead)
    return None if label == "wished" and lead.rstrip(" *").endswith(".") and not lead.endswith("...") else label


def labelled_parts(words: str, label: Label) -> Iterator[tuple[str, Label]]:
    """Cut a remark at its cues: "3, expected 4" gives ("3,", label) and ("4", "wished")."""
    start = 0
    for cue in _CUES.finditer(words):
        yield words[start : cue.start()].strip(), label
        start, label = cue.end(), _label(cue)
    yield words[start:].strip(), label

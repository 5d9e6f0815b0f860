"""Guess from cue words, such as "expected" and "but got", whether an output happened, is wished, or is fine."""

import re
from collections.abc import Iterator
from typing import Literal

# What is fine is shown for contrast, as after "this works", or as a workaround.
Label = Literal["happened", "wished", "fine"]

_CUES = re.compile(
    r"(?i)\b(?:(?P<wished>(?:expect(?:s|ed|ing)?|should|ought|desired|supposed|instead of|want(?:ed)?|would like"
    r"|correct (?:output|result|answer|value|behaviou?r))(?! not\b| never\b))"
    r"|(?P<fine>(?:correct(?:ly)?|good|(?<!not )fine|(?<!longer )works|as expected|what it should|workaround"
    r"|(?:old|previous|former) (?:output|result|value|behaviou?r)|used to (?:give|print|return|be)"
    r"|^(?:before|previously)(?=\W*$))"
    r"(?! not\b))"
    r"|but|however|actual(?:ly)?|instead|currently|now|observed|got|get|wrong|incorrect(?:ly)?|bad|unexpected\w*"
    r"|fails?|not|raises|reproduce\w*|(?<!expected )traceback|new (?:output|result|value|behaviou?r))\b"
)
_NEGATED = re.compile(r"(?i)(n't|\bnot|never) (really |have )?$")


def _cues(words: str, label: Label | None) -> Iterator[tuple[re.Match[str], Label]]:
    """Yield each cue and its label. `label` is that of the words before the first."""
    for cue in _CUES.finditer(words):
        # In "it should give 6 instead of 5" and "I don't expect 5", 5 is no wish.
        is_turned = label == "wished" if cue[0].lower() == "instead of" else _NEGATED.search(words[: cue.start()][-20:])
        label = "wished" if cue["wished"] and not is_turned else "fine" if cue["fine"] else "happened"
        yield cue, label


def label_of(words: str) -> Label | None:
    """Label some words by the last cue, as in "I expected 3, but got:". None if there is no cue."""
    labels = [label for _, label in _cues(words, None)]
    return labels[-1] if labels else None


def label_below(lead: str) -> Label | None:
    """Return what a line calls the output below it.

    A wish that has ended, such as "It should be empty.", says nothing.
    """
    label = label_of(lead)
    return None if label == "wished" and lead.rstrip(" *").endswith(".") and not lead.endswith("...") else label


def leads_of_a_pair(lead: str) -> tuple[str, str] | None:
    """Cut a line that introduces two blocks, as in "Old output, then new output:", into a lead for each."""
    parts = re.split(r"(?i),? (?:and then|then|and|vs\.?|versus|followed by) ", lead)
    labels = set(map(label_of, parts))
    return (parts[0], parts[1]) if len(parts) == len(labels) == 2 and None not in labels else None


def labelled_parts(words: str, label: Label) -> Iterator[tuple[str, Label]]:
    """Cut a remark at its cues: "3, expected 4" gives ("3,", label) and ("4", "wished")."""
    start = 0
    for cue, following in _cues(words, label):
        yield words[start : cue.start()].strip(), label
        start, label = cue.end(), following
    yield words[start:].strip(), label

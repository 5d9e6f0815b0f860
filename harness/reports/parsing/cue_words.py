"""Guess from cue words, such as "expected" and "but got", what a report says about an output."""

import re
from collections.abc import Iterator
from typing import Literal

Label = Literal["happened", "expected", "fine"]
"""What a report says about an output.

- "happened": the reporter got it. This is the default.
- "expected": the reporter expected it.
- "fine": it is correct, and is shown for contrast, as after "this works" or for a workaround.
"""

_CUE = re.compile(
    # "It should print", "the correct output is"
    r"(?i)\b(?:(?P<expected>(?:expect(?:s|ed|ing)?|should|ought|desired|supposed|instead of|want(?:ed)?|would like"
    r"|correct (?:output|result|answer|value|behaviou?r))(?! not\b| never\b))"
    # "This works", "it used to print"
    r"|(?P<fine>(?:correct(?:ly)?|good|(?<!not )fine|(?<!longer )works|as expected|what it should|workaround"
    r"|(?:old|previous|former) (?:output|result|value|behaviou?r)|used to (?:give|print|return|be)"
    r"|^(?:before|previously)(?=\W*$))"
    r"(?! not\b))"
    # All other cues introduce what happened: "but I get"
    r"|but|however|actual(?:ly)?|instead|currently|now|observed|got|get|wrong|incorrect(?:ly)?|bad|unexpected\w*"
    r"|fails?|not|raises|reproduce\w*|(?<!expected )traceback|new (?:output|result|value|behaviou?r))\b"
)
_ENDS_WITH_NEGATION = re.compile(r"(?i)(n't|\bnot|never) (really |have )?$")
_MAX_NEGATION_LENGTH = 20


def _label_of_cue(cue: re.Match[str], previous: Label | None) -> Label:
    """Return the label that a cue gives to the words after it. `previous` is the label of the words before it."""
    if cue["fine"]:
        return "fine"
    if not cue["expected"]:
        return "happened"
    # 5 is not expected in "it should give 6 instead of 5", nor in "I don't expect 5".
    if cue[0].lower() == "instead of":
        is_negated = previous == "expected"
    else:
        text_before = cue.string[: cue.start()]
        is_negated = bool(_ENDS_WITH_NEGATION.search(text_before[-_MAX_NEGATION_LENGTH:]))
    return "happened" if is_negated else "expected"


def label_of(text: str) -> Label | None:
    """Label a text by its last cue: "I expected 3, but got:" is "happened". Return None if it has no cue."""
    label = None
    for cue in _CUE.finditer(text):
        label = _label_of_cue(cue, label)
    return label


def label_below(lead: str) -> Label | None:
    """Return the label that a line gives to the output below it.

    An expectation that is a finished sentence, such as "It should be empty.", does not introduce that output.
    """
    label = label_of(lead)
    is_finished_sentence = lead.rstrip(" *").endswith(".") and not lead.endswith("...")
    if label == "expected" and is_finished_sentence:
        return None
    return label


def split_paired_lead(lead: str) -> tuple[str, str] | None:
    """Split a line that introduces two blocks, such as "Old output, then new output:", into a lead for each."""
    parts = re.split(r"(?i),? (?:and then|then|and|vs\.?|versus|followed by) ", lead)
    if len(parts) != 2:
        return None
    first, second = parts
    first_label = label_of(first)
    second_label = label_of(second)
    if first_label and second_label and first_label != second_label:
        return first, second
    return None


def split_at_cues(text: str, label: Label) -> Iterator[tuple[str, Label]]:
    """Yield the parts of a text between its cues, each with its label. The part before the first cue gets `label`.

    For example, "3, expected 4" gives ("3,", label) and ("4", "expected").
    """
    start = 0
    for cue in _CUE.finditer(text):
        yield text[start : cue.start()].strip(), label
        label = _label_of_cue(cue, label)
        start = cue.end()
    yield text[start:].strip(), label

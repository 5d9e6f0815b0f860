"""Whether a reporter's words are about what goes wrong, or about what is right."""

import re

from .blocks import Block

_RIGHT = re.compile(
    r"\b(works?|worked|working|fine|ok|okay|correct(ly)?|good|green|pass(es|ed)|succeeds?|as (it should"
    r"|expected)|expect(ed|ing)?"
    r"|should|desired|workarounds?|"
    r"avoid\w*|hop(ed|ing)|ought|work around|for now|pinning|downgrad\w+|revert\w*|roll\w* back|old one"
    r"|previous(ly)?|used to|before"
    r"|fix(es)?|instead use|other things|by contrast|for comparison)\b",
    re.I,
)
_WRONG = re.compile(
    r"\b((not|cannot|\w+n't|no longer|never|stop\w+) (\w+ )?(work\w*|correct\w*|fine|pass\w*|as expected)"
    r"|fail\w*|br(eak|oke)\w*|crash\w*|wrong|incorrect\w*"
    r"|unexpected\w*|actual(ly)?|bug"
    r"|raises?|error|red|new one|since|got|get|gets|getting(?! us)|gives?|but|however|instead|reproduc\w+"
    r"|happens)\b",
    re.I,
)


def is_about_right(words: str) -> bool:
    """The last cue decides, as in "it worked in 1.0, but fails in 1.1"."""
    cues = [(found.end(), False) for found in _WRONG.finditer(words) if not words[found.end() :].startswith(" us ")]
    weak = {found.end() for found in re.finditer(r"\b(get|gets|gives?|got|happens)\b", words, re.I)}
    right = [(found.end(), True) for found in _RIGHT.finditer(words)]
    # "I expected to get" is still about what is right.
    cues = [
        cue
        for cue in cues
        if not (right and cue[0] in weak and not re.search(r"\b(but|instead|I get|got)\b", words, re.I))
    ]
    return max([(0, False), *cues, *right], key=lambda cue: (cue[0], not cue[1]))[1]


def introduces_right(block: Block) -> bool:
    """Whether the block is a workaround, a control, or what should have happened."""
    last = re.split(r"(?<=[.!?])\s+|\n\n", block.lead.strip())[-1]
    by_heading = bool(
        re.search(r"expect|should|workaround|desired|other things|solution|possible fix", block.heading, re.I)
    )
    mixed = by_heading and re.search(r"actual|instead|current|observed|happen(ed|s)\b.*expect", block.heading, re.I)
    if _RIGHT.search(last) or re.search(r"\b(instead|actual\w*|but|however|fails?)\b", last, re.I):
        return is_about_right(last)
    return by_heading and not mixed

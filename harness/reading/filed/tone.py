"""Whether a reporter's words are about what goes wrong, or about what is right."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from packaging.version import Version

from .blocks import ERROR_LINE, Block, Page

_RIGHT = re.compile(
    r"\b(works?|worked|working|fine|ok|okay|correct(ly)?|good|green|pass(es|ed)|succeeds?|as (it should"
    r"|expected)|expect(ed|ing)?"
    r"|should|desired|workarounds?|"
    r"avoid\w*|hop(ed|ing)|ought|work around|for now|pinning|downgrad\w+|revert\w*|roll\w* back|old one"
    r"|previous(ly)?|used to|before|earlier|formerly|happy with|would like|want(ed)?"
    r"|fix(es)?|instead use|other things|by contrast|for comparison)\b",
    re.I,
)
_WRONG = re.compile(
    r"\b((not|cannot|\w+n't|no longer|never|stop\w+) (\w+ )?(work\w*|correct\w*|fine|pass\w*|as expected)"
    r"|fail\w*|br(eak|oke)\w*|crash\w*|wrong|incorrect\w*"
    r"|unexpected\w*|actual(ly)?|bug"
    r"|raises?|error|red|new one|since|got|get|gets|getting(?! us)|gives?|but|however|instead|reproduc\w+"
    r"|happens|(?<!for )now)\b",
    re.I,
)


_COMPLAINS = re.compile(r"(?i)\b(fail\w*|br(eak|oke)\w*|wrong|incorrect\w*|unexpected\w*|bug|actual)\b")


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
    if block.older_release:
        return True
    last = re.split(r"(?<=[.!?])\s+|\n\n", block.lead.strip())[-1]
    by_heading = bool(
        re.search(r"expect|should|workaround|desired|other things|solution|possible fix", block.heading, re.I)
    )
    mixed = by_heading and re.search(r"actual|instead|current|observed|happen(ed|s)\b.*expect", block.heading, re.I)
    if _RIGHT.search(last) or re.search(r"\b(instead|actual\w*|but|however|fails?)\b", last, re.I):
        return is_about_right(last)
    return by_heading and not mixed


def _release_of(block: Block) -> Version | None:
    own = re.findall(r"__version__\)?\n\D{0,12}(\d+(?:\.\d+)+)", block.text)
    said = re.sub(r"(?i)python\W*[\d.]+", "", block.lead.strip().rpartition("\n")[2] or block.heading)
    versions = set(own or re.findall(r"(?<![\w.])v?(\d+(?:\.\d+)+)(?!\.?\w)", said))
    return Version(versions.pop()) if len(versions) == 1 else None


def _with_shared_leads(blocks: Sequence[Block]) -> list[Block]:
    """One sentence may introduce two outputs, as in "before, and now:", or "I expected this: ... or this: ..."."""
    shared = list(blocks)
    for place, (first, second) in enumerate(pairwise(blocks)):
        last = first.lead.strip().rpartition("\n")[2]
        halves = re.split(r",? (?:and|versus|vs\.?) ", last, maxsplit=1)
        if not (first.kind == second.kind == "text" and first.heading == second.heading):
            continue
        if not second.lead and len(halves) == 2 and is_about_right(halves[0]) != is_about_right(halves[1]):
            shared[place : place + 2] = replace(first, lead=halves[0]), replace(second, lead=halves[1])
        elif re.match(r"(?i)\s*or\b", second.lead):
            shared[place + 1] = replace(second, lead=shared[place].lead)
    return shared


def with_pairs_told_apart(page: Page) -> Page:
    """Of two outputs or sessions that differ only by their release, the newer is what people complain of."""
    blocks = _with_shared_leads(page.blocks)
    for kind in ("text", "session"):
        dated = [(release, block) for block in blocks if block.kind == kind and (release := _release_of(block))]
        dated.sort(key=lambda pair: pair[0])
        if len(dated) == 2 and dated[0][0] < dated[1][0] and not any(introduces_right(block) for _, block in dated):
            release, older = dated[0]
            if not ERROR_LINE.search(older.text) and not _COMPLAINS.search(older.lead.strip().rpartition("\n")[2]):
                blocks[blocks.index(older)] = replace(older, older_release=str(release))
    return replace(page, blocks=tuple(blocks))

"""The one thing that is read from English: whether a text is called the expected result, and so is no evidence."""

import re
from collections.abc import Iterator

_RIGHT = (
    r"expect(?:s|ed|ing)?|should|ought|desired|supposed|instead of|correct(?:ly)?|good|want(?:ed)?|would like"
    r"|(?<!not )fine|(?<!longer )works"
)
_HAPPENED = (
    r"but|however|actual(?:ly)?|instead|currently|now|observed|got|get|wrong|incorrect(?:ly)?|bad|unexpected\w*"
    r"|fails?|not|raises|reproduce\w*|(?<!expected )traceback"
)
_CUES = re.compile(rf"(?i)\b(?:(?P<right>{_RIGHT})(?! not\b| never\b)|{_HAPPENED})\b")


def calls_expected(words: str) -> bool | None:
    """By the last cue, as in "I expected 3, but got:". None if there is no cue."""
    cues = list(_CUES.finditer(words))
    return bool(cues[-1]["right"]) if cues else None


def labelled_parts(words: str, is_expected: bool) -> Iterator[tuple[str, bool]]:
    """Cut a remark at its cues: "3, expected 4" gives ("3,", False) and ("4", True)."""
    start = 0
    for cue in _CUES.finditer(words):
        yield words[start : cue.start()].strip(), is_expected
        start, is_expected = cue.end(), bool(cue["right"])
    yield words[start:].strip(), is_expected

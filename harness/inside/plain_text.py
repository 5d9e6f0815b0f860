"""One way to compare text, in the container and on the host: colour codes and the kind of space never matter."""

from __future__ import annotations

# A terminal's control sequences: colours and cursor moves, then links and titles.
_ESCAPES = r"\x1b\[[0-?]{0,64}[ -/]{0,4}[@-~]|\x1b\][^\x07\x1b]{0,2000}(?:\x07|\x1b\\)|\x1b\(B"


def uncoloured(text: str) -> str:
    if "\x1b" not in text:
        return text
    import re

    return re.sub(_ESCAPES, "", text)


def places(needle: str, text: str) -> list[int]:
    """Find where a needle starts in a text that is uncoloured already. Any white space matches any other.

    White space at an end of the needle stands for the end of a word: "rank 1\n" is not found in "rank 10".
    """
    needle = uncoloured(needle)
    words = needle.split()
    if not words or not all(word in text for word in words):
        return []
    import re

    before, after = r"(?<!\w)" * needle[0].isspace(), r"(?!\w)" * needle[-1].isspace()
    return [found.start() for found in re.finditer(before + r"\s+".join(map(re.escape, words)) + after, text)]


def contains(text: str, needle: str) -> bool:
    # The usual case needs no import, which may be impossible while the interpreter shuts down.
    return (needle == needle.strip() and needle in text) or bool(places(needle, uncoloured(text)))

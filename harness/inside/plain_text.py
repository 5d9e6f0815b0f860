"""Compare text in the same way in the container and on the host. Colours and the kind of white space never matter."""

from __future__ import annotations

_TERMINAL_ESCAPES = (
    # Colours and cursor moves, such as ESC [31m.
    r"\x1b\[[0-?]{0,64}[ -/]{0,4}[@-~]"
    # Links and window titles, such as ESC ]0;title BEL.
    r"|\x1b\][^\x07\x1b]{0,2000}(?:\x07|\x1b\\)"
    # The reset of the character set, ESC (B.
    r"|\x1b\(B"
)


def uncoloured(text: str) -> str:
    """Remove a terminal's control sequences."""
    if "\x1b" not in text:
        return text
    import re

    return re.sub(_TERMINAL_ESCAPES, "", text)


def find_positions(text: str, needle: str) -> list[int]:
    r"""Return each position at which a needle starts in an uncoloured text. Any white space matches any other.

    White space at either end of the needle means a word boundary: "rank 1\n" is not found in "rank 10".
    """
    needle = uncoloured(needle)
    words = needle.split()
    if not words or not all(word in text for word in words):
        return []
    import re

    pattern = r"\s+".join(map(re.escape, words))
    if needle[0].isspace():
        pattern = r"(?<!\w)" + pattern
    if needle[-1].isspace():
        pattern += r"(?!\w)"
    return [match.start() for match in re.finditer(pattern, text)]


def contains(text: str, needle: str) -> bool:
    # The usual case needs no import. Importing may be impossible while the interpreter shuts down.
    if needle == needle.strip() and needle in text:
        return True
    return bool(find_positions(uncoloured(text), needle))

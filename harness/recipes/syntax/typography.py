"""Undo the typesetting that an editor or a web page applies to code: curly quotes and no-break spaces."""

import re
from functools import lru_cache

from .statements import tree_of

TYPOGRAPHY_NOTE = "Curly quotes or no-break spaces in the code were replaced with plain ones."

_CURLY_DOUBLE_QUOTES = "\u201c\u201d"
_CURLY_SINGLE_QUOTES = "\u2018\u2019"
_ZERO_WIDTH_SPACE = "\u200b"
_TOKEN = re.compile(
    # Ordinary strings and comments are matched only so that what is inside them stays as it is.
    r'''(?s:""".{0,5000}?"""|\'\'\'.{0,5000}?\'\'\')|"[^"\n]{0,500}"|'[^'\n]{0,500}'|#.*'''
    # A string that opens with a curly quote.
    r"""|[\u201c\u201d][^\u201c\u201d"\n]{0,500}[\u201c\u201d"]|[\u2018\u2019][^\u2018\n]{0,500}?[\u2019'](?!\w)"""
    # A space outside ASCII.
    r"|[\u00a0\u2000-\u200b\u202f\u3000]"
)


def _plain_token(match: re.Match[str]) -> str:
    token = match[0]
    if token[0] in _CURLY_DOUBLE_QUOTES:
        return f'"{token[1:-1]}"'
    if token[0] in _CURLY_SINGLE_QUOTES:
        return f"'{token[1:-1]}'"
    if token[0] in "#'\"":
        return token
    if token == _ZERO_WIDTH_SPACE:
        return ""
    return " "


@lru_cache(maxsize=256)
def fix_typography(text: str) -> str:
    """Replace curly quotes and no-break spaces with plain ones, outside strings and comments.

    Text that is already valid Python is returned as it is.
    """
    if text.isascii() or tree_of(text):
        return text
    return _TOKEN.sub(_plain_token, text)

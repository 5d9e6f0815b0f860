"""Build Markdown from untrusted text, so that the text cannot become markup, a link or a mention."""

import re
from collections.abc import Iterable, Sequence

from tabulate import tabulate

from harness.base.text import escape_controls, one_line

# @user, #12, https://x, www.x, GH-12 and :smile:. Outside code, GitHub converts these however they are escaped.
_AUTOLINKED = re.compile(r"@\w|#\d|://|www\.|GH-\d|:[a-z_]+:", re.IGNORECASE)
# A character that can be markup. An underscore is safe only between two letters or digits, as in snake_case.
_MARKUP = re.compile(r"[\\`*\[\]<>&~$#]|(?<![^\W_])_|_(?![^\W_])")
# Code in backticks that ends a word, such as "`repro accept`.", or else any one word.
_WORD = re.compile(r"`(?P<code>[^`|]+)`(?P<punctuation>[.,;:]?)(?!\S)|\S+")
# The place for a backslash in a line that would start a list or a rule: after the 1 of "1. a", or before -, + or =.
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")
_SAFE_URL = re.compile(r"https?://[\w./%#?=&~:+-]+", re.ASCII)
# A "|" that does not end a table's cell.
_ESCAPED_BAR = "&#124;"


def _fence(content: str, *, min_length: int) -> str:
    """Return a row of backticks that is longer than any in the content."""
    longest = max((len(backticks) for backticks in re.findall("`+", content)), default=0)
    return "`" * max(min_length, longest + 1)


def code(content: str, limit: int = 3000) -> str:
    """Format a text as inline code. Do not use it in a table, where a "|" in the text would end the cell."""
    line = one_line(content, limit) or " "
    fence = _fence(line, min_length=1)
    if "`" in line:
        line = f" {line} "
    return f"{fence}{line}{fence}"


def _escape_word(match: re.Match[str]) -> str:
    if match["code"]:
        return code(match["code"]) + match["punctuation"]
    word = match[0]
    if _AUTOLINKED.search(word):
        return _ESCAPED_BAR.join(code(part) if part else "" for part in word.split("|"))
    return _MARKUP.sub(r"\\\g<0>", word).replace("|", _ESCAPED_BAR)


def text(content: str, limit: int = 2000) -> str:
    """Escape a text, also for a table's cell. Words in backticks stay code, unless they contain a "|"."""
    escaped = _WORD.sub(_escape_word, one_line(content, limit))
    return _BLOCK_START.sub(r"\1\\", escaped)


def is_link(address: str) -> bool:
    """Say whether an address is a web URL that is safe to make into a link."""
    return bool(_SAFE_URL.fullmatch(address))


def link(address: str) -> str:
    """Format an address as a link if that is safe, and otherwise as text."""
    if is_link(address):
        return f"<{address}>"
    return text(address)


def block(content: str, language: str = "text") -> str:
    """Format a text as a fenced code block."""
    body = escape_controls(content).rstrip("\n")
    fence = _fence(body, min_length=3)
    return f"{fence}{language}\n{body}\n{fence}"


def bullets(lines: Iterable[str]) -> str:
    """Format a list. The lines must already be Markdown."""
    return "\n".join(f"- {line}" for line in lines)


def table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Format a table. The cells must already be Markdown."""
    return tabulate(rows, headers, "github", disable_numparse=True)


def document(*parts: str | None) -> str:
    """Join paragraphs, and skip the empty ones."""
    return "\n\n".join(filter(None, parts)) + "\n"


def details(summary: str, *parts: str | None) -> str:
    """Format a collapsed section. The summary is not escaped, so it must be our own text."""
    return f"<details><summary>{summary}</summary>\n\n{document(*parts)}\n</details>"

"""Put a stranger's text into Markdown so that it stays text."""

import re
from collections.abc import Iterable, Sequence

from tabulate import tabulate

from harness.base.text import one_line, plain

# GitHub turns these into links and notifications however they are escaped, except in code.
_LINKED = re.compile(r"@\w|#\d|://|www\.|GH-\d|:[a-z_]+:", re.I)
_MARKUP = re.compile(r"[\\`*\[\]<>&~$#]|(?<![^\W_])_|_(?![^\W_])")
_WORD = re.compile(r"`([^`|]+)`([.,;:]?)(?!\S)|\S+")
_LINK = re.compile(r"https?://[\w./%#?=&~:+-]+", re.A)


def _fence(content: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", content))])


def code(content: str, limit: int = 3000) -> str:
    """Quote a text as code. That is not for a table's cell, where a bar would end it."""
    line = one_line(content, limit) or " "
    fence, space = _fence(line, 1), " " if "`" in line else ""
    return f"{fence}{space}{line}{space}{fence}"


def text(content: str, limit: int = 2000) -> str:
    """Escape a text. Words in backticks stay code, unless they hold a bar, which would end a table's cell."""

    def word(found: re.Match[str]) -> str:
        if found[1]:
            return code(found[1]) + found[2]
        if _LINKED.search(found[0]):
            return "&#124;".join(part and code(part) for part in found[0].split("|"))
        return _MARKUP.sub(r"\\\g<0>", found[0]).replace("|", "&#124;")

    # At the start of a line, these would open a list or a rule.
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))", r"\1\\", _WORD.sub(word, one_line(content, limit)))


def is_link(address: str) -> bool:
    return bool(_LINK.fullmatch(address))


def link(address: str) -> str:
    return f"<{address}>" if is_link(address) else text(address)


def block(content: str, language: str = "text") -> str:
    lines = plain(content).rstrip("\n")
    fence = _fence(lines, 3)
    return f"{fence}{language}\n{lines}\n{fence}"


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Draw a table. The cells are Markdown already."""
    return tabulate(rows, headers, "github", disable_numparse=True)


def document(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def details(summary: str, *parts: str | None) -> str:
    """Fold some parts away until they are clicked. The summary is our own text."""
    return f"<details><summary>{summary}</summary>\n\n{document(*parts)}\n</details>"

"""Helpers that format text for messages and pages, and make untrusted text safe to print."""

import re
from collections.abc import Iterable

# Control characters except tab and newline, line separators, marks that reorder text, and what XML forbids.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_ELLIPSIS = "..."

# A size in lower case, such as "4096", "256m" or "1.5 gib".
_SIZE = re.compile(r"(?P<number>[0-9]{1,15}(?:\.[0-9]{1,6})?)\s*(?P<unit>[kmgt]?)i?b?")
_BYTES_PER_UNIT = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_MIN_SIZE = 4096
_MAX_SIZE = 1 << 44


def escape_controls(text: str) -> str:
    """Escape every character that could control a terminal, as in a Python string literal."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def straighten_quotes(text: str) -> str:
    """Replace curly quotes and apostrophes, which editors and web pages insert, with straight ones."""
    return text.translate(_STRAIGHT_QUOTES)


def one_line(text: str, limit: int = 300) -> str:
    """Return the text as one line of at most `limit` characters that is safe to print."""
    line = " ".join(escape_controls(text).split())
    if len(line) <= limit:
        return line
    return line[: limit - len(_ELLIPSIS)] + _ELLIPSIS


def count(number: int, noun: str) -> str:
    """Format a number with its noun: "1 run", "3 runs"."""
    if number == 1:
        return f"{number} {noun}"
    return f"{number} {noun}s"


def listed(items: Iterable[str], joiner: str = "and") -> str:
    """Join items as in a sentence: "a, b and c"."""
    words = list(items)
    if not words:
        return ""
    if len(words) == 1:
        return words[0]
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}"


def format_size(number: float) -> str:
    """Format a number of bytes in decimal units: "3.2 GB"."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if number >= scale:
            return f"{number / scale:.1f} {unit}"
    return f"{number:.0f} bytes"


def parse_size(text: str) -> int:
    """Parse a size in binary units, such as "256m", into bytes. Raises ValueError unless it is 4 KiB to 16 TiB."""
    match = _SIZE.fullmatch(text.strip().lower())
    if match:
        byte_count = int(float(match["number"]) * _BYTES_PER_UNIT[match["unit"]])
        if _MIN_SIZE <= byte_count <= _MAX_SIZE:
            return byte_count
    raise ValueError(f'"{text}" is not a size such as 256m or 2g')


def sentence(words: str) -> str:
    """Add a capital letter and a full stop. An empty text stays empty."""
    if not words:
        return ""
    return f"{words[0].upper()}{words[1:]}."

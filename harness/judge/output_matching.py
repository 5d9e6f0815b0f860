"""Compare what a run printed with a text: to the letter, or by the values in it."""

import re
from collections import Counter
from collections.abc import Sequence

from harness.base.text import one_line
from harness.inside.plain_text import uncoloured

GAP = "..."
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{6,}")
# How releases and machines dress up the same value. The last is the column in a linter's message.
_DRESS = re.compile(
    r"\b(?:np|numpy)\.\w+\(([^()]*)\)|,? ?\b(?:dtype|freq|device|Freq|Name)[=:] ?[^\s,)]+|\bu(?=['\"])|\b\w*Index(?=\()"
    r"|(\.py:\d+):\d+"
)
_TOKEN = re.compile(r"(?P<number>\d+\.\d*(?:[eE][-+]?\d+)?)|\w+|[^\s\w'\",\u2018\u2019\u201c\u201d]")


def lines_of(text: str) -> list[str]:
    """Split an output into lines, without what never matters: colours, addresses, the kind of space, and white space at
    the end.
    """
    lines = uncoloured(text).strip("\r\n").splitlines()
    return [re.sub(r"\s", " ", _ADDRESS.sub("0x", line)).rstrip() for line in lines]


def in_a_line(text: str) -> str:
    return one_line(" / ".join(text.strip().splitlines()), 200)


def values_of(text: str) -> list[str]:
    bare = _DRESS.sub(lambda found: found[1] or found[2] or "", _ADDRESS.sub("0x", text))
    return [f"{float(one[0]):.5e}" if one["number"] else one[0] for one in _TOKEN.finditer(bare)]


def same_values(first: str, second: str) -> bool:
    return values_of(first) == values_of(second)


def content_of(text: str) -> Counter[str]:
    """Return a text's words, numbers and operators, in no order and without brackets."""
    return Counter(value for value in values_of(text) if value not in "()[]{}:=")


def has_values_in_any_order(stdout: str, wanted: str) -> bool:
    """Say whether some lines in a row hold just the wanted values, as a dict does whose keys have changed places."""
    lines, content = list(map(content_of, lines_of(stdout))), content_of("\n".join(parts_of(wanted)))
    for first in range(len(lines) if content else 0):
        found = Counter[str]()
        for line in lines[first:] if lines[first] else ():
            found += line
            if not found < content:
                break
        if found == content:
            return True
    return False


def parts_of(text: str) -> list[str]:
    return [part for part in re.split(rf"(?m)^{re.escape(GAP)}$", text) if part.strip()]


def _find(whole: Sequence[str], part: Sequence[str], start: int) -> int | None:
    positions = range(start, len(whole) - len(part) + 1)
    return next((position for position in positions if whole[position : position + len(part)] == part), None)


def has_lines(stdout: str, wanted: str) -> bool:
    """Say whether an output has these whole lines, in order. A line of three dots stands for any lines."""
    lines, start = lines_of(stdout), 0
    for part in map(lines_of, parts_of(wanted)):
        if (position := _find(lines, part, start)) is None:
            return False
        start = position + len(part)
    return True


def lines_with_values(stdout: str, wanted: str, start: int = 0) -> range | None:
    """Return the first lines from `start` on whose values are just those of a text."""
    lines, values = list(map(values_of, lines_of(stdout))), values_of(wanted)
    for first in range(start, len(lines) if values else 0):
        found: list[str] = []
        for end, line in enumerate(lines[first:] if lines[first] else (), first + 1):
            found += line
            if found == values:
                return range(first, end)
            if found != values[: len(found)]:
                break
    return None


def has_values(stdout: str, wanted: str) -> bool:
    start = 0
    for part in parts_of(wanted):
        if not (found := lines_with_values(stdout, part, start)):
            return False
        start = found.stop
    return True

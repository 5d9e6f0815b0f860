"""Compare what a run printed with a text: line by line, or by the values in it."""

import re
from collections import Counter
from collections.abc import Sequence

from harness.base.text import one_line
from harness.inside.plain_text import uncoloured

# In the text that is looked for, a line of three dots stands for any lines.
_GAP = re.compile(r"^\.\.\.$", re.MULTILINE)
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{6,}")
# What differs between releases and machines when they print the same value. The groups are the parts to keep.
_FORMATTING = re.compile(
    r"\b(?:np|numpy)\.\w+\((?P<scalar>[^()]*)\)"  # np.float64(1.5)
    r"|,? ?\b(?:dtype|freq|device|Freq|Name)[=:] ?[^\s,)]+"  # , dtype=int64
    r"|\bu(?=['\"])"  # the u of u'text'
    r"|\b\w*Index(?=\()"  # the name in Int64Index([1, 2])
    r"|(?P<file_and_line>\.py:\d+):\d+"  # the column in a linter's a.py:3:14
)
# A float, a word, or any other character but a space, a comma or a quote.
_TOKEN = re.compile(r"(?P<float>\d+\.\d*(?:[eE][-+]?\d+)?)|\w+|[^\s\w'\",\u2018\u2019\u201c\u201d]")
_PUNCTUATION = "()[]{}:="
# The container puts this line in the middle of an output that is too long to keep.
_TRUNCATION_MARK = re.compile(r"\n\[\.\.\. \d+ (bytes|characters) left out \.\.\.\]\n")


def is_truncated(text: str) -> bool:
    return _TRUNCATION_MARK.search(text) is not None


def output_lines(text: str) -> list[str]:
    """Split an output into normalised lines.

    Colours, addresses, the kind of space, and white space at the end of a line never matter.
    """
    lines = uncoloured(text).strip("\r\n").splitlines()
    return [re.sub(r"\s", " ", _ADDRESS.sub("0x", line)).rstrip() for line in lines]


def output_in_one_line(text: str) -> str:
    """Join an output's lines with " / ", and shorten it for a message."""
    return one_line(" / ".join(text.strip().splitlines()), 200)


def values_of(text: str) -> list[str]:
    """Return a text's words, numbers and operators without their formatting. Floats keep six digits."""
    without_addresses = _ADDRESS.sub("0x", text)
    bare = _FORMATTING.sub(lambda match: match["scalar"] or match["file_and_line"] or "", without_addresses)
    values = []
    for token in _TOKEN.finditer(bare):
        if token["float"]:
            values.append(f"{float(token[0]):.5e}")
        else:
            values.append(token[0])
    return values


def same_values(first: str, second: str) -> bool:
    """Say whether two texts differ only in their formatting, as "np.float64(1.50)" and "1.5" do."""
    return values_of(first) == values_of(second)


def count_values(text: str) -> Counter[str]:
    """Count a text's words, numbers and operators. Their order and the brackets are ignored."""
    return Counter(value for value in values_of(text) if value not in _PUNCTUATION)


def split_at_gaps(text: str) -> list[str]:
    """Return the parts of a text that lie between its lines of three dots."""
    return [part for part in _GAP.split(text) if part.strip()]


def has_lines(stdout: str, wanted: str) -> bool:
    """Say whether an output has these whole lines, in order. A line of three dots stands for any lines."""
    lines = output_lines(stdout)
    position = 0
    for part in split_at_gaps(wanted):
        end = _end_of_lines(lines, wanted=output_lines(part), start=position)
        if end is None:
            return False
        position = end
    return True


def _end_of_lines(lines: Sequence[str], *, wanted: Sequence[str], start: int) -> int | None:
    """Find the wanted lines from `start` on, and return the position after them."""
    for first in range(start, len(lines) - len(wanted) + 1):
        end = first + len(wanted)
        if lines[first:end] == wanted:
            return end
    return None


def has_values(stdout: str, wanted: str) -> bool:
    """Like `has_lines`, but only the values must agree: their formatting and the line breaks may differ."""
    lines = [values_of(line) for line in output_lines(stdout)]
    position = 0
    for part in split_at_gaps(wanted):
        end = _end_of_values(lines, wanted=values_of(part), start=position)
        if end is None:
            return False
        position = end
    return True


def _end_of_values(lines: Sequence[list[str]], *, wanted: list[str], start: int) -> int | None:
    """Find lines from `start` on that hold exactly the wanted values, and return the position after them."""
    if not wanted:
        return None
    for first in range(start, len(lines)):
        if not lines[first]:
            continue
        collected: list[str] = []
        for last in range(first, len(lines)):
            collected += lines[last]
            if collected == wanted:
                return last + 1
            if collected != wanted[: len(collected)]:
                break
    return None


def has_values_in_any_order(stdout: str, wanted: str) -> bool:
    """Say whether some lines in a row hold exactly the wanted values, as with a dict whose keys have changed places."""
    wanted_counts = count_values("\n".join(split_at_gaps(wanted)))
    if not wanted_counts:
        return False
    lines = [count_values(line) for line in output_lines(stdout)]
    for first in range(len(lines)):
        if not lines[first]:
            continue
        collected: Counter[str] = Counter()
        for line in lines[first:]:
            collected += line
            is_incomplete = collected < wanted_counts
            if not is_incomplete:
                break
        if collected == wanted_counts:
            return True
    return False

"""Compare messages across machines and releases, where paths, addresses and some of the words differ."""

import re
from difflib import SequenceMatcher

from harness.base.text import straighten_quotes

# The parts of a message that differ from machine to machine, or from run to run.
_VOLATILE = re.compile(
    r"0x[0-9a-fA-F]*"  # 0x7f3a
    r"|(?<![\w.<)\]])(?:[A-Za-z]:\\|~?/)[\w.@+~-]+[/\\][^\s'\":,)]*(?::\d+)?"  # /home/me/a.py:3 or C:\me\a.py
    r"|(?<=id=)'?\d{8,}'?"  # the number in id='140230511'
    r"|\b20\d\d-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?"  # 2024-06-01 12:00:00.5
    r"|\b\d+\.\d+ ?(?:m?s|seconds)\b"  # 0.25 s
)
# A line in which a tool reports a problem: "UserWarning: ...", "a.py:3: ...", pytest's "E ..." or "1 failed".
DIAGNOSTIC = re.compile(r"(?i)(error|warning|exception)\b|^\S+:\d+:|^E |\b(failed|not found)\b")
# A rule such as "======", whose length depends on the terminal's width.
_RULE = re.compile(r"([-=_!])\1{3,}")
_TENSOR_DEVICE = re.compile(r",\s*device='(cuda|mps|xpu):\d+'")
_QUOTED_NAME = re.compile(r"""['"`](\w+)['"`]""")
_WORD = re.compile(r"\w+")

_MOST_CHARACTERS_COMPARED = 4000
_MOST_WORDS_COMPARED = 100
_LONGEST_STABLE_PART = 200
_NEARLY_ALL = 0.8


def without_device(line: str) -> str:
    """Remove the GPU from a printed tensor, which shows none on a CPU."""
    return _TENSOR_DEVICE.sub("", line)


def normalised(line: str) -> str:
    """Return a line without paths, addresses, times, the length of rules, extra spaces and curly quotes."""
    masked = _VOLATILE.sub("~", straighten_quotes(without_device(line[:_MOST_CHARACTERS_COMPARED])))
    return " ".join(_RULE.sub(r"\1", masked).split())


def first_line(message: str) -> str:
    return message.strip().partition("\n")[0]


def stable_part(message: str) -> str:
    """Return the longest part of a message's first line that is the same on every machine."""
    longest = max(_VOLATILE.split(first_line(message)), key=len)
    return longest.strip(" :(,")[:_LONGEST_STABLE_PART].strip()


def _words(message: str) -> list[str]:
    return _WORD.findall(message.lower())[:_MOST_WORDS_COMPARED]


def is_reworded(old: str, new: str) -> bool:
    """Say whether two messages have half of their words in common, or one holds nearly all of the other's."""
    shorter, longer = sorted((_words(old), _words(new)), key=len)
    blocks = SequenceMatcher(None, shorter, longer, autojunk=False).get_matching_blocks()
    shared = sum(block.size for block in blocks)
    return 2 * shared >= len(longer) or shared >= _NEARLY_ALL * len(shorter)


def is_same_message(old: str, new: str) -> bool:
    """Say whether two messages say the same. A message about another quoted name is another message."""
    old = normalised(first_line(old))
    new = normalised(first_line(new))
    if old == new:
        return True
    keeps_quoted_names = set(_QUOTED_NAME.findall(old)).issubset(_WORD.findall(new))
    return keeps_quoted_names and is_reworded(old, new)


def lines_with_message(*, message: str, output: str) -> list[str]:
    """Return the lines of an output in which a tool gives that message, in these words or in others."""
    return [line for line in output.splitlines() if DIAGNOSTIC.search(line) and is_same_message(message, line)]

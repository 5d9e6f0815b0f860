"""Compare messages across machines and releases, where paths, addresses and some of the words differ. Pure."""

import re
from difflib import SequenceMatcher

from harness.base.text import straight

_VOLATILE = re.compile(
    r"0x[0-9a-fA-F]*|(?<![\w.<)\]])(?:[A-Za-z]:\\|~?/)[\w.@+~-]+[/\\][^\s'\":,)]*(?::\d+)?|(?<=id=)'?\d{8,}'?"
    r"|\b20\d\d-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?|\b\d+\.\d+ ?(?:m?s|seconds)\b"
)
# A line in which a tool complains.
DIAGNOSTIC = re.compile(r"(?i)(error|warning|exception)\b|^\S+:\d+:|^E |\b(failed|not found)\b")


def normalised(line: str) -> str:
    """Return a line without paths, addresses, times, the length of rules, extra spaces and curly quotes."""
    masked = _VOLATILE.sub("~", straight(line[:4000]))
    return " ".join(re.sub(r"([-=_!])\1{3,}", r"\1", masked).split())


def first_line(message: str) -> str:
    return message.strip().partition("\n")[0]


def stable_part(message: str) -> str:
    """Return the longest part of a message's first line that is the same on every machine."""
    return max(_VOLATILE.split(first_line(message)), key=len).strip(" :(,")[:200].strip()


def is_reworded(old: str, new: str) -> bool:
    """Say whether two messages have half of their words in common, or one holds nearly all of the other's."""
    shorter, longer = sorted((re.findall(r"\w+", text.lower())[:100] for text in (old, new)), key=len)
    blocks = SequenceMatcher(None, shorter, longer, autojunk=False).get_matching_blocks()
    shared = sum(block.size for block in blocks)
    return 2 * shared >= len(longer) or shared >= 0.8 * len(shorter)


def is_same_message(old: str, new: str) -> bool:
    """Say whether two messages say the same. A message about another quoted name is another message."""
    old = normalised(first_line(old))
    new = normalised(first_line(new))
    quoted_names = set(re.findall(r"""['"`](\w+)['"`]""", old))
    return old == new or (is_reworded(old, new) and quoted_names <= set(re.findall(r"\w+", new)))


def reworded_lines(message: str, output: str) -> list[str]:
    """Return the lines of an output in which a tool gives that message, in these words or in others."""
    diagnostics = filter(DIAGNOSTIC.search, output.splitlines())
    return [line for line in diagnostics if is_same_message(message, line)]

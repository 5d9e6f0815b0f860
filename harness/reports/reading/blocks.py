"""Parse a report once, into fenced blocks and the loose text between them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

from harness.base.model.report import Post
from harness.inside.plain_text import uncoloured

from .statements import mended, tree_of

# Only the blocks are needed. The rules for underlined headings and link references look ahead without a bound.
_MARKDOWN = MarkdownIt("commonmark").disable(["inline", "lheading", "reference"])
SHELLS = ("sh", "bash", "shell", "console", "zsh", "shell-session", "shellsession")
_HEADING = re.compile(r"#{2,6} .*|\*\*[^*]+\*\*:?\s*")


@dataclass(frozen=True)
class Block:
    post: Post
    text: str
    number: int = 0
    """Among the fenced blocks of its post, from 1. Loose text has 0."""
    language: str = ""
    lead: str = ""
    """The line of text before a fenced block."""
    heading: str = ""

    @property
    def place(self) -> str:
        return f"block {self.number} of {self.post.name}" if self.number else f"the text of {self.post.name}"


def is_heading(line: str) -> bool:
    return bool(_HEADING.fullmatch(line))


def _unquoted(line: str) -> str:
    return re.sub(r"^> ?(?!>)", "", line)


def _language(info: str, text: str) -> str:
    """Say which language a block is in.

    An issue form sets the language of its fences, and some forms say `shell` around Python.
    """
    named, code = next(iter(re.findall(r"[\w+-]+", info.lower())), ""), mended(text).strip()
    is_python = re.match(r"(#.*\n+){0,50}(import [\w.]+|from [\w.]+ import )", code) or (
        re.search(r"\w\(", code) and tree_of(code)
    )
    return "python" if named in SHELLS and is_python else named


def blocks_of(post: Post) -> Iterator[Block]:
    """Cut a post into its prose and its fenced blocks.

    HTML comments outside fences are left out, since GitHub does not show them.
    """
    lines = re.split(r"\r\n?|\n", uncoloured(post.text).replace("\0", "\ufffd"))
    tokens = _MARKDOWN.parse("\n".join(lines))
    cuts = [
        (token.map[0], token.map[1], token)
        for token in tokens
        if token.map and (token.type == "fence" or token.content.lstrip().startswith("<!--"))
        if token.type in ("fence", "html_block")
    ]
    start, number, lead, heading = 0, 0, "", ""
    for first, end, token in (*cuts, (len(lines), len(lines), None)):
        loose = [_unquoted(line).replace("\u200b", "") for line in lines[start:first]]
        if said := [line for line in loose if line.strip()]:
            yield Block(post, "\n".join(loose), heading=heading)
            lead, heading = said[-1][-400:], next(filter(is_heading, reversed(said)), heading)
        if token and token.type == "fence":
            number += 1
            yield Block(post, token.content, number, _language(token.info, token.content), lead, heading)
            lead = ""
        start = end

"""Parse a report once, into fenced blocks and the loose text between them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

from harness.base.model.report import Post
from harness.inside.plain_text import uncoloured
from harness.recipes.syntax.statements import mended, tree_of

from .cue_words import leads_of_a_pair

# Only the blocks are needed. The rules for underlined headings and link references look ahead without a bound.
_MARKDOWN = MarkdownIt("commonmark").disable(["inline", "lheading", "reference"])
SHELLS = ("sh", "bash", "shell", "console", "zsh", "shell-session", "shellsession")
_ONE_LINE_BLOCK = re.compile(r"(?<!`)```([^`](?:[^\n]{0,2000}?[^`])??)```(?!`)")
_LONGEST_LINE = 5000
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


def _with_whole_fences(lines: list[str]) -> list[str]:
    """Give each block that stands between three backticks on one line a fence of its own."""
    if not any(map(_ONE_LINE_BLOCK.search, lines)):
        return lines
    fences = (token.map for token in _MARKDOWN.parse("\n".join(lines)) if token.type == "fence" and token.map)
    fenced = {number for first, end in fences for number in range(first, end)}
    whole: list[str] = []
    for number, line in enumerate(lines):
        parts = _ONE_LINE_BLOCK.split(line) if number not in fenced and len(line) < _LONGEST_LINE else [line]
        prose = parts[0]
        for text, rest in zip(parts[1::2], parts[2::2], strict=True):
            # Within a sentence, a single word is only a name that is set in another type.
            if " " not in text.strip() and (rest.strip(". ") or prose.strip()[-1:] not in ("", ":")):
                prose += f"`{text}`{rest}"
            else:
                whole += [prose, "```", text.strip(), "```"]
                prose = rest.lstrip("., ")
        whole += [prose] if prose or len(parts) == 1 else []
    return whole


def blocks_of(post: Post) -> Iterator[Block]:
    """Cut a post into its prose and its fenced blocks.

    HTML comments outside fences are left out, since GitHub does not show them.
    """
    lines = re.split(r"\r\n?|\n", uncoloured(post.text).replace("\0", "\ufffd"))
    lines = _with_whole_fences(lines)
    tokens = _MARKDOWN.parse("\n".join(lines))
    cuts = [
        (token.map[0], token.map[1], token)
        for token in tokens
        if token.map and (token.type == "fence" or token.content.lstrip().startswith("<!--"))
        if token.type in ("fence", "html_block")
    ]
    start, number, lead, heading = 0, 0, "", ""
    cuts_and_end = [*cuts, (len(lines), len(lines), None)]
    for position, (first, end, token) in enumerate(cuts_and_end):
        loose = [_unquoted(line).replace("\u200b", "") for line in lines[start:first]]
        if said := [line for line in loose if line.strip()]:
            yield Block(post, "\n".join(loose), heading=heading)
            lead, heading = said[-1][-400:], next(filter(is_heading, reversed(said)), heading)
        if token and token.type == "fence":
            number += 1
            next_first, _, next_token = cuts_and_end[position + 1]
            is_followed = next_token and not "".join(lines[end:next_first]).strip()
            own_lead, lead = (is_followed and leads_of_a_pair(lead)) or (lead, "")
            yield Block(post, token.content, number, _language(token.info, token.content), own_lead, heading)
        start = end

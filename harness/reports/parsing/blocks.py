"""Split the Markdown of a post into fenced blocks and the prose between them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.token import Token

from harness.base.model.report import Post
from harness.inside.plain_text import uncoloured
from harness.recipes.syntax.statements import tree_of
from harness.recipes.syntax.typography import fix_typography

from .cue_words import split_paired_lead

SHELL_LANGUAGES = ("sh", "bash", "shell", "console", "zsh", "shell-session", "shellsession")
# Only the blocks are needed. The rules for underlined headings and link references look ahead without a limit.
_MARKDOWN = MarkdownIt("commonmark").disable(["inline", "lheading", "reference"])
# As in: It fails with ```KeyError: 'x'``` here.
_ONE_LINE_FENCE = re.compile(r"(?<!`)```([^`](?:[^\n]{0,2000}?[^`])??)```(?!`)")
# "### Expected result" or "**Expected result**:"
_HEADING = re.compile(r"#{2,6} .*|\*\*[^*]+\*\*:?\s*")
_STARTS_WITH_IMPORT = re.compile(r"(#.*\n+){0,50}(import [\w.]+|from [\w.]+ import )")
# torch puts this before each line of a rank's traceback.
_RANK_PREFIX = re.compile(r"(?m)^\[rank\d+\]: ?")
_MAX_LINE_LENGTH = 5000
_MAX_LEAD_LENGTH = 400


@dataclass(frozen=True)
class Block:
    """A part of a post: one fenced block, or the prose between two of them."""

    post: Post
    text: str
    number: int = 0
    """Its position among the fenced blocks of its post, from 1. Prose has 0."""
    language: str = ""
    lead: str = ""
    """The last line of prose before a fenced block, such as "I get this error:"."""
    heading: str = ""
    """The last heading above it."""

    @property
    def is_fenced(self) -> bool:
        return self.number != 0

    @property
    def is_marked_as_python(self) -> bool:
        return self.language.startswith("py")


def is_heading(line: str) -> bool:
    return bool(_HEADING.fullmatch(line))


def _language_of(fence: Token) -> str:
    """Return the language of a fenced block.

    An issue form sets the language of its fences itself, and some forms put `shell` around Python.
    """
    first_word = re.search(r"[\w+-]+", fence.info.lower())
    language = first_word[0] if first_word else ""
    if language not in SHELL_LANGUAGES:
        return language
    code = fix_typography(fence.content).strip()
    if _STARTS_WITH_IMPORT.match(code) or (re.search(r"\w\(", code) and tree_of(code)):
        return "python"
    return language


def _expand_line(line: str) -> list[str]:
    """Rewrite a line with one-line fences as several lines, with ordinary fences."""
    prose, *parts = _ONE_LINE_FENCE.split(line)
    if not parts:
        return [line]
    lines = []
    for fenced_text, text_after in zip(parts[::2], parts[1::2], strict=True):
        is_inside_sentence = text_after.strip(". ") or prose.strip()[-1:] not in ("", ":")
        if is_inside_sentence and " " not in fenced_text.strip():
            # A single word inside a sentence is a name in code font, and not a block.
            prose += f"`{fenced_text}`{text_after}"
        else:
            lines += [prose, "```", fenced_text.strip(), "```"]
            prose = text_after.lstrip("., ")
    if prose:
        lines.append(prose)
    return lines


def _expand_one_line_fences(lines: list[str]) -> list[str]:
    """Turn text between triple backticks on one line into a fenced block, which is what its author meant."""
    if not any(map(_ONE_LINE_FENCE.search, lines)):
        return lines
    already_fenced: set[int] = set()
    for token in _MARKDOWN.parse("\n".join(lines)):
        if token.type == "fence" and token.map:
            already_fenced.update(range(*token.map))
    expanded = []
    for position, line in enumerate(lines):
        if position in already_fenced or len(line) >= _MAX_LINE_LENGTH:
            expanded.append(line)
        else:
            expanded += _expand_line(line)
    return expanded


def _is_fence_or_html_comment(token: Token) -> bool:
    if token.type == "html_block":
        return token.content.lstrip().startswith("<!--")
    return token.type == "fence"


def _split_at_fences(lines: list[str]) -> list[tuple[list[str], Token | None]]:
    """Return each fence and HTML comment with the prose before it. The prose at the end is paired with None."""
    sections: list[tuple[list[str], Token | None]] = []
    prose_start = 0
    for token in _MARKDOWN.parse("\n".join(lines)):
        if token.map and _is_fence_or_html_comment(token):
            token_start, token_end = token.map
            sections.append((lines[prose_start:token_start], token))
            prose_start = token_end
    sections.append((lines[prose_start:], None))
    return sections


def _clean_prose_line(line: str) -> str:
    """Remove the `>` of a Markdown quote, but not a `>>>` prompt, and any zero-width spaces."""
    return re.sub(r"^> ?(?!>)", "", line).replace("\u200b", "")


def blocks_of(post: Post) -> Iterator[Block]:
    """Split a post into its prose and its fenced blocks.

    HTML comments outside fences are left out, since GitHub does not show them.
    """
    text = _RANK_PREFIX.sub("", uncoloured(post.text).replace("\0", "\ufffd"))
    sections = _split_at_fences(_expand_one_line_fences(re.split(r"\r\n?|\n", text)))
    fence_count = 0
    lead = ""
    heading = ""
    for position, (raw_prose, token) in enumerate(sections):
        prose = [_clean_prose_line(line) for line in raw_prose]
        non_blank = [line for line in prose if line.strip()]
        if non_blank:
            yield Block(post, "\n".join(prose), heading=heading)
            lead = non_blank[-1][-_MAX_LEAD_LENGTH:]
            headings = [line for line in non_blank if is_heading(line)]
            if headings:
                heading = headings[-1]
        if not token or token.type != "fence":
            continue

        # One line may introduce two blocks in a row.
        next_lead = ""
        next_prose, next_token = sections[position + 1]
        if next_token and not "".join(next_prose).strip():
            lead, next_lead = split_paired_lead(lead) or (lead, "")
        fence_count += 1
        yield Block(post, token.content, number=fence_count, language=_language_of(token), lead=lead, heading=heading)
        lead = next_lead

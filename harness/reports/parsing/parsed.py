"""A report, taken apart: its statements, its commands, its files and what was pasted."""

import re
from dataclasses import dataclass
from functools import cached_property

from harness.base.errors import InputError
from harness.base.model.report import Post, Report
from harness.base.model.values import digest
from harness.recipes import normalise

from .blocks import Block, blocks_of
from .shell import commands_in
from .steps import Pasted, Step, sort_lines

MOST_BLOCKS = 1000
_FILE = r"(?<![\w/.-])((?:[\w-]+/){0,6}[\w-]{0,60}\.(?:pyi?|toml|ini|cfg|rst|md|txt|ya?ml|json|csv|html)|\.?pylintrc)"
_NAMED_IN_LEAD = re.compile(
    rf"{_FILE}[`*\"')]{{0,3}}(?: (?:file|contains|with|is|has|as)\b[\w ]{{0,25}})?[`*:. ]{{0,5}}$"
)
_NAMED_IN_COMMENT = re.compile(rf"# *(?:content of |file:? *)?{_FILE}:? *\n", re.I)


_TYPED_FILE = re.compile(
    r"\bcat +(?:> *([\w./-]+)[^\n]{0,20}|<<\S{1,20} +> *([\w./-]+))\n((?:.*\n){1,200}?)\W{0,2}(?:EOF|\^D)\b"
)


@dataclass(frozen=True)
class GivenFile:
    name: str
    text: str
    block: Block


@dataclass(frozen=True)
class ParsedReport:
    report: Report
    blocks: tuple[Block, ...]
    steps: tuple[Step, ...]
    commands: tuple[Step, ...]
    files: tuple[GivenFile, ...]
    pasted: tuple[Pasted, ...]

    @cached_property
    def own_text(self) -> str:
        """The title and the post that the user pointed at, without HTML comments."""
        own = (block.text for block in self.blocks if block.post in self.first_posts)
        return "\n".join([self.report.title, *own])

    @cached_property
    def own_prose(self) -> str:
        """The title and the post that the user pointed at, without the fenced blocks."""
        own = (block.text for block in self.blocks if block.post in self.first_posts and not block.number)
        return "\n".join([self.report.title, *own])

    @property
    def code_digest(self) -> str:
        """Names the code of the whole thread. It stays the same while only prose is added or edited."""
        typed = [step.code for step in (*self.steps, *self.commands) if step.kind == "typed"]
        return digest(typed, [(file.name, file.text) for file in self.files])[:16]

    @property
    def first_posts(self) -> tuple[Post, ...]:
        """The issue's own text, after the comment that the user pointed at, if any."""
        posts = self.report.posts
        return posts[:1] if posts[0].comment is None else posts

    def is_reporters(self, post: Post) -> bool:
        """Say whether a post is the report itself, or a comment by its author."""
        return post in self.first_posts or bool(post.author and post.author == self.report.posts[0].author)


def _file_of(block: Block) -> GivenFile | None:
    """Return the file that a block stands for, if any.

    A block is a file if its first line or the line before it gives a file's name.
    """
    is_output = re.search(r"(?m)^(Traceback|>>> |\$ |E {3})", block.text) or re.search(
        r"(?i)\b(run|output|python)", block.lead
    )
    named = _NAMED_IN_COMMENT.match(block.text) or (not is_output and _NAMED_IN_LEAD.search(block.lead))
    return GivenFile(named[1], block.text, block) if block.number and named else None


def _is_safe(name: str) -> bool:
    try:
        return normalise.path(name) == name
    except ValueError:
        return False


def parse(report: Report, tool: str = "") -> ParsedReport:
    title = Block(report.posts[0], report.title)
    blocks = [block for post in report.posts for block in blocks_of(post)]
    if sum(bool(block.number) for block in blocks) > MOST_BLOCKS:
        raise InputError(f"{report.address} has more than {MOST_BLOCKS} blocks of code; give the part that has the bug")
    steps, pasted, commands, files = list[Step](), list[Pasted](), list[Step](), dict[str, GivenFile]()
    for block in (*blocks, title):
        own_steps, own_pasted = sort_lines(block)
        steps += own_steps
        pasted += own_pasted
        named = [file] if (file := _file_of(block)) else []
        commands_of = commands_in(block, tool) if not named else ()
        named += [
            GivenFile(found[1] or found[2], found[3], block) for found in _TYPED_FILE.finditer(block.text[:20_000])
        ]
        for command in commands_of:
            shown = re.fullmatch(r"cat +([\w./-]+)", command.code)
            if shown and not any(shown[1] in earlier.code for earlier in commands[-20:]):
                named.append(GivenFile(shown[1].removeprefix("./"), command.result + "\n", block))
            else:
                commands.append(command)
        files = {one.name: one for one in named if _is_safe(one.name)} | files if len(files) < 50 else files
    return ParsedReport(
        report, tuple(blocks), tuple(steps), tuple(commands), tuple(reversed(files.values())), tuple(pasted)
    )

"""Take a report apart into its Python statements, shell commands, files and other text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.base.errors import InputError
from harness.base.model.report import Post, Report
from harness.base.model.values import digest
from harness.recipes import normalise

from .blocks import Block, blocks_of
from .shell import commands_in
from .steps import Passage, Step, scan_block

_MAX_FENCED_BLOCKS = 1000
_MAX_FILES = 50
_MAX_SEARCHED_LENGTH = 20_000
_RECENT_COMMANDS = 20

_FILE_NAME = (
    r"(?<![\w/.-])((?:[\w-]+/){0,6}[\w-]{0,60}\.(?:pyi?|toml|ini|cfg|rst|md|txt|ya?ml|json|csv|html)|\.?pylintrc)"
)
# "Given `app/models.py`:" or "My setup.cfg contains this:"
_FILE_NAME_IN_LEAD = re.compile(
    rf"{_FILE_NAME}[`*\"')]{{0,3}}(?: (?:file|contains|with|is|has|as)\b[\w ]{{0,25}})?[`*:. ]{{0,5}}$"
)
# "# content of conftest.py"
_FILE_NAME_IN_COMMENT = re.compile(rf"# *(?:content of |file:? *)?{_FILE_NAME}:? *\n", re.I)
# "cat > a.py <<EOF" or "cat <<EOF > a.py", and the lines up to "EOF" or "^D"
_FILE_WRITTEN_BY_CAT = re.compile(
    r"\bcat +(?:> *(?P<name_first>[\w./-]+)[^\n]{0,20}|<<\S{1,20} +> *(?P<name_last>[\w./-]+))\n"
    r"(?P<text>(?:.*\n){1,200}?)\W{0,2}(?:EOF|\^D)\b"
)


@dataclass(frozen=True)
class ReportFile:
    """A file whose name and content the report gives, such as a block below the line "Put this in `conftest.py`:"."""

    name: str
    text: str
    block: Block


@dataclass(frozen=True)
class ParsedReport:
    """A report and its comments, taken apart. `parse` makes one."""

    report: Report
    blocks: tuple[Block, ...]
    steps: tuple[Step, ...]
    """The Python statements."""
    commands: tuple[Step, ...]
    """The shell commands."""
    files: tuple[ReportFile, ...]
    passages: tuple[Passage, ...]
    """The text that is not Python: output, tracebacks and prose."""

    @property
    def main_posts(self) -> tuple[Post, ...]:
        """The main posts: the issue's own text and, before it, the comment that the user's URL points at, if any."""
        posts = self.report.posts
        if posts[0].comment is None:
            return posts[:1]
        return posts

    def is_in_main_post(self, block: Block | None) -> bool:
        return block is not None and block.post in self.main_posts

    def is_by_reporter(self, post: Post) -> bool:
        """Say whether a post is a main post, or a comment by the same author."""
        if post in self.main_posts:
            return True
        return bool(post.author) and post.author == self.report.posts[0].author

    @cached_property
    def main_text(self) -> str:
        """The title and the main posts, without HTML comments."""
        texts = [block.text for block in self.blocks if self.is_in_main_post(block)]
        return "\n".join([self.report.title, *texts])

    @cached_property
    def main_prose(self) -> str:
        """The title and the main posts, without HTML comments and fenced blocks."""
        texts = [block.text for block in self.blocks if self.is_in_main_post(block) and not block.is_fenced]
        return "\n".join([self.report.title, *texts])

    @cached_property
    def unnamed_blocks(self) -> tuple[Block, ...]:
        """The fenced blocks that do not give a named file."""
        file_block_ids = {id(file.block) for file in self.files}
        return tuple(block for block in self.blocks if block.is_fenced and id(block) not in file_block_ids)

    @property
    def code_digest(self) -> str:
        """A digest of the code of the whole thread. It stays the same when only prose is added or edited."""
        codes = [step.code for step in (*self.steps, *self.commands) if step.kind == "typed"]
        return digest(codes, [(file.name, file.text) for file in self.files])[:16]


def _block_as_file(block: Block) -> ReportFile | None:
    """Return a fenced block as a file, if its first line or the line before it gives a file's name."""
    if not block.is_fenced:
        return None
    name = _FILE_NAME_IN_COMMENT.match(block.text)
    if not name:
        # A block below "The output of bug.py:" is not bug.py.
        looks_like_output = re.search(r"(?m)^(Traceback|>>> |\$ |E {3})", block.text)
        if looks_like_output or re.search(r"(?i)\b(run|output|python)", block.lead):
            return None
        name = _FILE_NAME_IN_LEAD.search(block.lead)
    if not name:
        return None
    return ReportFile(name[1], block.text, block)


def _files_written_by_cat(block: Block) -> list[ReportFile]:
    matches = _FILE_WRITTEN_BY_CAT.finditer(block.text[:_MAX_SEARCHED_LENGTH])
    return [ReportFile(match["name_first"] or match["name_last"], match["text"], block) for match in matches]


def _file_shown_by_cat(command: Step, block: Block, earlier_commands: Sequence[Step]) -> ReportFile | None:
    """Return the file that `cat NAME` shows, unless a recent command names it and so may have written it."""
    cat = re.fullmatch(r"cat +(?P<name>[\w./-]+)", command.code)
    if not cat or any(cat["name"] in earlier.code for earlier in earlier_commands[-_RECENT_COMMANDS:]):
        return None
    return ReportFile(cat["name"].removeprefix("./"), command.result + "\n", block)


def _is_safe_path(name: str) -> bool:
    try:
        return normalise.path(name) == name
    except ValueError:
        return False


def _commands_and_files(blocks: Sequence[Block], tool: str) -> tuple[list[Step], list[ReportFile]]:
    """Return the shell commands and the files in the blocks. If two blocks give the same file, the first one counts."""
    commands: list[Step] = []
    files_by_name: dict[str, ReportFile] = {}
    for block in blocks:
        block_files = _files_written_by_cat(block)
        whole_block = _block_as_file(block)
        if whole_block:
            block_files.insert(0, whole_block)
        else:
            for command in commands_in(block, tool):
                shown_file = _file_shown_by_cat(command, block, commands)
                if shown_file:
                    block_files.append(shown_file)
                else:
                    commands.append(command)
        if len(files_by_name) < _MAX_FILES:
            files_by_name = {file.name: file for file in block_files if _is_safe_path(file.name)} | files_by_name
    # The order is part of `code_digest`, which records store.
    return commands, list(reversed(files_by_name.values()))


def parse(report: Report, tool: str = "") -> ParsedReport:
    """Take a report apart. `tool` is the subject, if that is known: a line that starts with its name is a command."""
    blocks = [block for post in report.posts for block in blocks_of(post)]
    if sum(block.is_fenced for block in blocks) > _MAX_FENCED_BLOCKS:
        raise InputError(
            f"{report.address} has more than {_MAX_FENCED_BLOCKS} blocks of code; give the part that has the bug"
        )
    blocks_and_title = [*blocks, Block(report.posts[0], report.title)]
    steps: list[Step] = []
    passages: list[Passage] = []
    for block in blocks_and_title:
        block_steps, block_passages = scan_block(block)
        steps += block_steps
        passages += block_passages
    commands, files = _commands_and_files(blocks_and_title, tool)
    return ParsedReport(
        report=report,
        blocks=tuple(blocks),
        steps=tuple(steps),
        commands=tuple(commands),
        files=tuple(files),
        passages=tuple(passages),
    )

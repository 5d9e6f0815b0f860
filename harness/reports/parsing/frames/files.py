"""What the frames of command-line tools share: the report's blocks as files, and its commands for one tool."""

import re
from collections.abc import Iterator

from harness.recipes.syntax.statements import dedented, tree_of
from harness.reports.parsing.blocks import Block
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.steps import Step

_CONFIGURATIONS = {
    r"\[tool\.": "pyproject.toml",
    r"\[pytest\]": "pytest.ini",
    r"\[(tool:pytest|flake8|isort)\]": "setup.cfg",
    r"\[mypy\]": "mypy.ini",
    r"(?i:\[(master|main|basic|format|messages control|miscellaneous)\])": ".pylintrc",
}


def unnamed_blocks(parsed: ParsedReport) -> list[Block]:
    named = {id(file.block) for file in parsed.files}
    return [block for block in parsed.blocks if block.number and id(block) not in named]


def python_texts(parsed: ParsedReport) -> Iterator[str]:
    """Yield the code of each block that is not a named file."""
    named = {id(file.block) for file in parsed.files}
    codes: dict[int, list[str]] = {}
    for step in parsed.steps:
        if step.kind == "typed" and id(step.block) not in named:
            codes.setdefault(id(step.block), []).append(step.code)
    for block in parsed.blocks:
        if id(block) in codes:
            whole = dedented(block.text.split("\n"))
            yield (whole if tree_of(whole) else "\n".join(codes[id(block)])) + "\n"


def given_files(parsed: ParsedReport) -> dict[str, str]:
    """Return the named files, and the blocks that are a tool's configuration."""
    files = {file.name: file.text for file in parsed.files}
    for block in unnamed_blocks(parsed):
        for mark, name in _CONFIGURATIONS.items():
            if re.search(rf"(?m)^{mark}", block.text):
                files.setdefault(name, block.text)
    return files


def commands_for(parsed: ParsedReport, program: str) -> list[Step]:
    """Return the report's commands that start a program, given as a pattern. A comment's count only if it has none."""
    starts = re.compile(rf"(\w+=\S* )*(python -m )?({program})( |$)")
    found = [step for step in parsed.commands if starts.match(step.code)]
    own = [step for step in found if step.block and step.block.post in parsed.first_posts]
    return list({step.code: step for step in own or found}.values())[:4]


def first_name(parsed: ParsedReport, pattern: str, otherwise: str) -> str:
    """Return the first file name of that form in the report's commands or output."""
    texts = [*(step.code for step in parsed.commands), *(one.text for one in parsed.pasted if one.block.number)]
    found = re.search(rf"(?<![\w/\\.-]){pattern}\b", "\n".join(texts))
    return found[0] if found else otherwise

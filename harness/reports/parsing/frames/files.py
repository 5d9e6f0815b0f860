"""Helpers for the frames of command-line tools: the report's blocks as files, and its commands for one tool."""

import re
from collections.abc import Iterator

from harness.recipes.syntax.statements import dedented, tree_of
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.steps import Step, without_repeats

# The name of a configuration file, by a pattern for a section that it has.
_CONFIGURATION_FILES = {
    r"\[tool\.": "pyproject.toml",
    r"\[pytest\]": "pytest.ini",
    r"\[(tool:pytest|flake8|isort)\]": "setup.cfg",
    r"\[mypy\]": "mypy.ini",
    r"(?i:\[(master|main|basic|format|messages control|miscellaneous)\])": ".pylintrc",
}
_MAX_COMMANDS = 4


def unnamed_python(parsed: ParsedReport) -> Iterator[str]:
    """Yield the Python of each block that is not a named file: the whole block if it is valid, else its statements."""
    file_block_ids = {id(file.block) for file in parsed.files}
    statements_by_block: dict[int, list[str]] = {}
    for step in parsed.steps:
        if step.kind == "typed" and id(step.block) not in file_block_ids:
            statements_by_block.setdefault(id(step.block), []).append(step.code)
    for block in parsed.blocks:
        if id(block) not in statements_by_block:
            continue
        code = dedented(block.text.split("\n"))
        if not tree_of(code):
            code = "\n".join(statements_by_block[id(block)])
        yield code + "\n"


def report_files(parsed: ParsedReport) -> dict[str, str]:
    """Return the named files, and the unnamed blocks that are a tool's configuration, by file name."""
    files = {file.name: file.text for file in parsed.files}
    for block in parsed.unnamed_blocks:
        for section, name in _CONFIGURATION_FILES.items():
            if re.search(rf"(?m)^{section}", block.text):
                files.setdefault(name, block.text)
    return files


def commands_for(parsed: ParsedReport, program_pattern: str) -> list[Step]:
    """Return the report's commands that start a program. Those in comments count only if the main posts have none."""
    starts_program = re.compile(rf"(\w+=\S* )*(python -m )?({program_pattern})( |$)")
    commands = [command for command in parsed.commands if starts_program.match(command.code)]
    main_commands = [command for command in commands if parsed.is_in_main_post(command.block)]
    return without_repeats(main_commands or commands)[:_MAX_COMMANDS]


def mentioned_file_name(parsed: ParsedReport, pattern: str, *, default: str) -> str:
    """Return the first file name that matches a pattern in the report's commands or fenced output."""
    texts = [command.code for command in parsed.commands]
    texts += [passage.text for passage in parsed.passages if passage.block.is_fenced]
    match = re.search(rf"(?<![\w/\\.-]){pattern}\b", "\n".join(texts))
    return match[0] if match else default

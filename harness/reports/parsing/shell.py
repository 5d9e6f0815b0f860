"""Read shell sessions: what they install, the files that they show, and the commands that remain."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from packaging.requirements import InvalidRequirement, Requirement

from .blocks import SHELLS, Block
from .steps import Step

# What a prompt shows before its sign: an environment, a user and host, or a folder.
_CONTEXT = r"\s{0,8}(?:\([\w.-]+\) ?)?"
_PROMPT = re.compile(
    rf"{_CONTEXT}(?:(?:\[?[\w.-]+@[^$%\n]{{1,80}}|[~/]\S{{0,80}} ?)?[$%\u276f] "
    r"|(?:[\w.-]+@\S{1,80}|\w*sh-[\d.]+|/\S{0,80} ?)# "
    r"|(?:PS )?[A-Z]:\\[^>\n]{0,200}> ?)(\S.*)"
)
# Oh My Zsh puts the folder, the branch and a mark after its arrow.
_ARROW_PROMPT = re.compile(
    rf"{_CONTEXT}\u279c(?:  (?P<folder>\S+)(?: git:\(\S+\))?(?: \u2717)?(?= \S))? +(?P<rest>\S.*)"
)
# Output may begin with such a sign too, so here the command must be a known one.
_ANY_PROMPT = re.compile(r"[^\n]{0,120}?(?:[$%>]|[^\x00-\x7f]) +(?=\S)")
_INSTALL = re.compile(r"(?:\bpip3? install|\buv add|\bpoetry add) +([^\n#&|;`]+)")
# The harness makes the environment, and a run has no network.
_SET_UP = re.compile(
    r"(sudo )?((uv |python[\d.]* -m )?(pip3?|venv|virtualenv)|conda|mamba|poetry (?!run)|pyenv|apt(-get)?|brew|source"
    r"|deactivate|which|uname|tree|ls|clear|git|open|curl|wget|docker|uv (add|init|sync))\b"
    r"|\. \S*activate|.* (--version|-V)$|python\S* -m (platform|\w+\.help|\S+collect_env)$|[\w-]+ env$"
    r"|python\S* -c .*(__version__|show_versions|version_info)|echo \$\?$|i?python[\d.]*$|cat *> *\S+$"
)
# In a block without prompts, this is what `--version` printed, and no command.
_VERSION_LINE = re.compile(r"(?!sleep )[\w.-]+ v?\d+\.\d")
# Commands that are known for one without a prompt, even in prose.
_KNOWN = re.compile(
    r"(\w+=\S* )*(python[\d.]* (-|\S+\.py)|py\.?test|pylint|mypy|flake8|black|isort|ruff|pyflakes|pycodestyle"
    r"|sphinx-build|torchrun|accelerate launch|(\./)?manage\.py|django-admin)( |$|\w)"
)


def installs(text: str) -> list[Requirement]:
    """Return the requirements of the text's `pip install` lines."""
    found = []
    for line in _INSTALL.findall(text):
        for word in re.sub(r"(-[rcfie]|--[\w-]{0,20}(url|links|binary)) +\S+", "", line[:500]).split():
            with suppress(InvalidRequirement):
                requirement = Requirement(word.strip("'\""))
                if not requirement.url and not word.endswith((".txt", ".whl", ".")):
                    found.append(requirement)
    return found


def words_of(command: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(command, comments=True)
    return []


def _goes_on(typed: list[str]) -> bool:
    if marker := re.search(r"<<-? *['\"]?(\w+)", typed[0]):
        return typed[-1] != marker[1] and len(typed) < 200
    return len(typed) < 50 and (typed[-1].endswith("\\") or not words_of("\n".join(typed)))


def _portable(command: str) -> str:
    """Return a command with the cell's programs in place of the reporter's."""
    return re.sub(r"^(?:(?:uv|poetry) run )?(?:\S*/bin/)?(?:(python)[\d.]*(?= ))?", r"\1", command)


def _has_operands(command: str) -> bool:
    """Say whether a line has an option or a file's name, and so is no sentence that begins with a tool's name."""
    return bool(re.search(r" --?\w|\w\.[a-z]{1,4}\b", command))


def after_prompt(line: str, tool: str = "") -> str | None:
    """Return what was typed, if a line begins with a shell's prompt. `tool` is the subject, if that is known."""
    if arrow := _ARROW_PROMPT.fullmatch(line):
        with_folder = f"{arrow['folder']} {arrow['rest']}"
        return (
            with_folder
            if arrow["folder"] and _is_known(with_folder, tool) and not _is_known(arrow["rest"], tool)
            else arrow["rest"]
        )
    if usual := _PROMPT.fullmatch(line):
        return None if usual[1].startswith("#") else usual[1]
    # Root's prompt looks like a comment, and `$name` like a variable, so here the command must be a known one too.
    if line.startswith(("# ", "$")) and _is_known(typed := line[1:].lstrip(), tool) and _has_operands(typed):
        return typed
    if line.lstrip().startswith((">>>", "#")):
        return None
    ends = (found.end() for found in islice(_ANY_PROMPT.finditer(line[:300]), 4))
    return next((line[end:] for end in ends if " " in line[end:] and _is_known(line[end:], tool)), None)


def _typed(block: Block, tool: str) -> Iterator[tuple[list[str], list[str]]]:
    """Yield each command's lines, and those that follow it."""
    lines = [line[:2000] for line in block.text.strip("\n").split("\n")]
    # In prose, only a line that begins with a usual prompt is a command.
    typed = [
        after_prompt(line, tool) if block.number or _PROMPT.match(line) or _ARROW_PROMPT.match(line) else None
        for line in lines
    ]
    # In a script or in Python, such a line is a comment.
    if block.language.startswith("py") or not lines[0].startswith("# ") or block.language in ("sh", "bash"):
        typed = [None if line.startswith("# ") else command for line, command in zip(lines, typed, strict=True)]
    has_prompts = any(typed)
    is_script = block.language in SHELLS and not has_prompts and bool(re.match(r"[a-z#.]|\w+=", lines[0]))
    is_script = is_script and "Traceback" not in block.text
    is_bare = block.number and not has_prompts
    found: list[tuple[list[str], list[str]]] = []
    for line, command in zip(lines, typed, strict=True):
        if found and not found[-1][1] and _goes_on(found[-1][0]):
            found[-1][0].append(line.removeprefix("> "))
        elif command:
            found.append(([command], []))
        elif is_script and _VERSION_LINE.match(line):
            continue
        elif (is_script and re.match(r"[^#\s]", line)) or (is_bare and _is_known(line, "" if found else tool)):
            found.append(([line], []))
        elif found:
            found[-1][1].append(line)
    yield from found


def _is_known(line: str, tool: str) -> bool:
    is_command = _KNOWN.match(line) or line.startswith("export ") or (tool and re.match(rf"{tool} [a-z-]", line))
    return bool(is_command) and not re.match(r"[\w.-]+( *(==|:)| +(\d|version\b))", line)


def commands_in(block: Block, tool: str) -> Iterator[Step]:
    """Yield the shell commands in a block.

    `tool` is the subject, if that is known. A line that starts with its name is a command too.
    """
    for typed, shown in _typed(block, tool):
        if (command := _portable("\n".join(typed))).strip() and not _SET_UP.match(command):
            yield Step(command, "typed", block, "\n".join(shown).strip("\n"))
    for span in re.findall(r"`([^`\n]{1,300})`", block.text) if not block.number else ():
        command = _portable(span.removeprefix("$ "))
        if " " in command and _is_known(command, tool) and not _SET_UP.match(command):
            yield Step(command, "inline", block)

"""Read the shell sessions in a report: the commands that it runs, and the packages that it installs."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from packaging.requirements import InvalidRequirement, Requirement

from .blocks import SHELL_LANGUAGES, Block
from .steps import Step

# "(venv) "
_ENVIRONMENT_PREFIX = r"\s{0,8}(?:\([\w.-]+\) ?)?"
_USUAL_PROMPT = re.compile(
    # "$ ", "me@host:~/work$ " or "~/work % "
    rf"{_ENVIRONMENT_PREFIX}(?:(?:\[?[\w.-]+@[^$%\n]{{1,80}}|[~/]\S{{0,80}} ?)?[$%\u276f] "
    # "root@host:/work# " or "bash-5.1# "
    r"|(?:[\w.-]+@\S{1,80}|\w*sh-[\d.]+|/\S{0,80} ?)# "
    # "PS C:\work> "
    r"|(?:PS )?[A-Z]:\\[^>\n]{0,200}> ?)(?P<command>\S.*)"
)
# Oh My Zsh begins with an arrow, and puts the folder, the branch and a mark after it.
_ARROW_PROMPT = re.compile(
    rf"{_ENVIRONMENT_PREFIX}\u279c(?:  (?P<folder>\S+)(?: git:\(\S+\))?(?: \u2717)?(?= \S))? +(?P<rest>\S.*)"
)
# A step of a list, as in `3. python -c "import widget"`. A sentence seldom begins like this.
_LISTED_COMMAND = re.compile(r"\s{0,8}(?:\d{1,2}[.)]|[-*]) +`?(?P<command>python[\d.]* (?:-c [\"']|-m pip )[^`]+)`?\s*")
# Any text up to `$`, `%`, `>` or a symbol outside ASCII. Output may look like that too, so a known command must follow.
_POSSIBLE_PROMPT = re.compile(r"[^\n]{0,120}?(?:[$%>]|[^\x00-\x7f]) +(?=\S)")
_MAX_PROMPT_LENGTH = 300
_MAX_PROMPT_SIGNS = 4

_INSTALL_COMMAND = re.compile(r"(?:\bpip3? install|\buv add|\bpoetry add) +([^\n#&|;`]+)")
# "-r requirements.txt" or "--index-url URL"
_OPTION_WITH_VALUE = re.compile(r"(-[rcfie]|--[\w-]{0,20}(url|links|binary)) +\S+")
_MAX_INSTALL_LENGTH = 500

# Commands that set up or describe the reporter's machine. They are left out, since the harness makes the
# environment itself and a run has no network.
_SETUP_COMMAND = re.compile(
    r"(sudo )?((uv |python[\d.]* -m )?(pip3?|venv|virtualenv)|conda|mamba|poetry (?!run)|pyenv|apt(-get)?|brew|source"
    r"|deactivate|which|uname|tree|ls|clear|git|open|curl|wget|docker|podman|uv (add|init|sync))\b"
    r"|\. \S*activate|.* (--version|-V)$|python\S* -m (platform|\w+\.help|\S+collect_env)$|[\w-]+ env$"
    r"|python\S* -c .*(__version__|show_versions|version_info)|echo \$\?$|i?python[\d.]*$|cat *> *\S+$"
)
# "pylint 2.17.0". In a block without prompts, this is the output of `--version`, and not a command.
_VERSION_OUTPUT = re.compile(r"(?!sleep )[\w.-]+ v?\d+\.\d")
# Commands that are recognised without a prompt, even in prose.
_KNOWN_COMMAND = re.compile(
    r"(\w+=\S* )*(python[\d.]* (-|\S+\.py)|py\.?test|pylint|mypy|flake8|black|isort|ruff|pyflakes|pycodestyle"
    r"|sphinx-build|torchrun|accelerate launch|(\./)?manage\.py|django-admin)( |$|\w)"
)
# "pytest==8.0", "pytest: 8.0" or "pytest version 8"
_NAME_WITH_VERSION = re.compile(r"[\w.-]+( *(==|:)| +(\d|version\b))")
_MAX_LINE_LENGTH = 2000
_MAX_COMMAND_LINES = 50
_MAX_HERE_DOCUMENT_LINES = 200


def installed_requirements(text: str) -> list[Requirement]:
    """Return the requirements that a text installs with `pip install`, `uv add` or `poetry add`."""
    requirements = []
    for arguments in _INSTALL_COMMAND.findall(text):
        for word in _OPTION_WITH_VALUE.sub("", arguments[:_MAX_INSTALL_LENGTH]).split():
            with suppress(InvalidRequirement):
                requirement = Requirement(word.strip("'\""))
                if not requirement.url and not word.endswith((".txt", ".whl", ".")):
                    requirements.append(requirement)
    return requirements


def split_command(command: str) -> list[str]:
    """Split a command into words as a shell does. Return no words if a quote is left open."""
    with suppress(ValueError):
        return shlex.split(command, comments=True)
    return []


def _is_known_command(line: str, tool: str) -> bool:
    if _NAME_WITH_VERSION.match(line):
        return False
    if _KNOWN_COMMAND.match(line) or line.startswith("export "):
        return True
    return bool(tool and re.match(rf"{tool} [a-z-]", line))


def _has_operands(command: str) -> bool:
    """Say whether a line has an option or a file name, and so is not a sentence that begins with a tool's name."""
    return bool(re.search(r" --?\w|\w\.[a-z]{1,4}\b", command))


def _command_after_arrow(prompt: re.Match[str], tool: str) -> str:
    """Return the command after an arrow. Not every theme shows the folder, so that word may begin the command."""
    if prompt["folder"]:
        with_first_word = f"{prompt['folder']} {prompt['rest']}"
        if _is_known_command(with_first_word, tool) and not _is_known_command(prompt["rest"], tool):
            return with_first_word
    return prompt["rest"]


def command_after_prompt(line: str, tool: str = "") -> str | None:
    """Return what was typed, if a line begins with a shell's prompt. `tool` is the subject, if that is known."""
    arrow_prompt = _ARROW_PROMPT.fullmatch(line)
    if arrow_prompt:
        return _command_after_arrow(arrow_prompt, tool)
    usual_prompt = _USUAL_PROMPT.fullmatch(line)
    if usual_prompt:
        command = usual_prompt["command"]
        return None if command.startswith("#") else command
    if line.startswith(("# ", "$")):
        # Root's prompt looks like a comment, and `$name` like a variable, so a known command must follow.
        command = line[1:].lstrip()
        if _is_known_command(command, tool) and _has_operands(command):
            return command
    if line.lstrip().startswith((">>>", "#")):
        return None
    for prompt in islice(_POSSIBLE_PROMPT.finditer(line[:_MAX_PROMPT_LENGTH]), _MAX_PROMPT_SIGNS):
        command = line[prompt.end() :]
        if " " in command and _is_known_command(command, tool):
            return command
    return None


@dataclass
class _Command:
    """The lines of one command in a session, and of its output."""

    lines: list[str]
    output: list[str] = field(default_factory=list)

    def is_unfinished(self) -> bool:
        """Say whether the next line belongs to it: after a backslash, or in an open quote or here-document."""
        if self.output:
            return False
        here_document = re.search(r"<<-? *['\"]?(?P<end_marker>\w+)", self.lines[0])
        if here_document:
            return self.lines[-1] != here_document["end_marker"] and len(self.lines) < _MAX_HERE_DOCUMENT_LINES
        if len(self.lines) >= _MAX_COMMAND_LINES:
            return False
        return self.lines[-1].endswith("\\") or not split_command("\n".join(self.lines))


def _prompted_commands(block: Block, lines: list[str], tool: str) -> list[str | None]:
    """Return, for each line, the command that follows its prompt, or None."""
    # "# " is root's prompt only in a session that begins with it. In a script or in Python, it begins a comment.
    is_source_code = block.is_marked_as_python or block.language in ("sh", "bash")
    may_be_root_session = lines[0].startswith("# ") and not is_source_code
    commands: list[str | None] = []
    for line in lines:
        is_comment = line.startswith("# ") and not may_be_root_session
        # In prose, only the usual prompts count.
        may_have_prompt = block.is_fenced or _USUAL_PROMPT.match(line) or _ARROW_PROMPT.match(line)
        listed_step = None if block.is_fenced else _LISTED_COMMAND.fullmatch(line)
        if listed_step:
            commands.append(listed_step["command"])
        elif may_have_prompt and not is_comment:
            commands.append(command_after_prompt(line, tool))
        else:
            commands.append(None)
    return commands


def _looks_like_script(block: Block, first_line: str) -> bool:
    if block.language not in SHELL_LANGUAGES or "Traceback" in block.text:
        return False
    return bool(re.match(r"[a-z#.]|\w+=", first_line))


def _split_session(block: Block, tool: str) -> list[_Command]:
    """Split a block into its commands, each with its output."""
    lines = [line[:_MAX_LINE_LENGTH] for line in block.text.strip("\n").split("\n")]
    prompted = _prompted_commands(block, lines, tool)
    has_prompts = any(prompted)
    is_script = not has_prompts and _looks_like_script(block, lines[0])
    may_have_bare_commands = block.is_fenced and not has_prompts

    commands: list[_Command] = []
    for line, prompted_command in zip(lines, prompted, strict=True):
        # A tool's output often begins with its name, so the name marks only the first command.
        bare_tool = "" if commands else tool
        is_script_line = is_script and re.match(r"[^#\s]", line)
        if commands and commands[-1].is_unfinished():
            commands[-1].lines.append(line.removeprefix("> "))
        elif prompted_command:
            commands.append(_Command([prompted_command]))
        elif is_script and _VERSION_OUTPUT.match(line):
            continue
        elif is_script_line or (may_have_bare_commands and _is_known_command(line, bare_tool)):
            commands.append(_Command([line]))
        elif commands:
            commands[-1].output.append(line)
    return commands


def _make_portable(command: str) -> str:
    """Use the cell's programs in place of the reporter's: `uv run .venv/bin/python3.11 x.py` gives `python x.py`."""
    return re.sub(r"^(?:(?:uv|poetry) run )?(?:\S*/bin/)?(?:(python)[\d.]*(?= ))?", r"\1", command)


def commands_in(block: Block, tool: str) -> Iterator[Step]:
    """Yield the shell commands in a block, apart from those that set up the reporter's machine.

    `tool` is the subject, if that is known. A line that starts with its name is a command too.
    """
    for command in _split_session(block, tool):
        code = _make_portable("\n".join(command.lines))
        if code.strip() and not _SETUP_COMMAND.match(code):
            yield Step(code, "typed", block, result="\n".join(command.output).strip("\n"))
    if block.is_fenced:
        return
    for code_span in re.findall(r"`([^`\n]{1,300})`", block.text):
        code = _make_portable(code_span.removeprefix("$ "))
        if " " in code and _is_known_command(code, tool) and not _SETUP_COMMAND.match(code):
            yield Step(code, "inline", block)

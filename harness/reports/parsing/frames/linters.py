"""Linters and formatters: the report's code is their input, and is never run."""

import re
import shlex

from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.shell import words_of
from harness.reports.parsing.steps import Step

from .files import commands_for, first_name, given_files, python_texts, unnamed_blocks

# Each tool, and how it is run where the report does not say.
USUAL = {
    "autopep8": "autopep8",
    "black": "black",
    "flake8": "flake8",
    "isort": "isort",
    "mypy": "mypy",
    "pycodestyle": "pycodestyle",
    "pyflakes": "pyflakes",
    "pylint": "pylint --score=n",
    "ruff": "ruff check",
    "yapf": "yapf",
}
_ANY_INPUT = "import os\nvalue=unknown\n"
# Options that name a file of the reporter's.
_WITH_A_PATH = re.compile(r""" --[\w-]*(?:config|rcfile|clude|settings|path)[\w-]* +(?:"[^"]*"|'[^']*'|\S+)""")
# A command that is given its code in an option, or on stdin.
_HAS_ITS_CODE = re.compile(r" (-c|--code|--command)[ =]['\"$]| -( |$)|<")
_EDITS = re.compile(r"\b(black|isort|ruff format)\b(?!.* --(diff|check|stdout))| (--fix|--in-place|-i)\b")


def _on_our_files(command: Step, subject: str, files: dict[str, str]) -> Step:
    """Return the command with its subcommand and options, on the report's files if it names none of them."""
    words = [word.removeprefix("./") for word in words_of(command.code)[1:]]
    if any(name.startswith(word) for name in files for word in words):
        return command
    typed = _WITH_A_PATH.sub("", command.code.partition(subject)[2])
    kept = [word for word in words_of(typed) if not re.search(r"^[^-].*(/|\.pyi?$)|^\.$|^(src|tests?)$", word)]
    sources = [name for name in files if name.endswith(".py")]
    return Step(shlex.join([subject, *kept, *sources]), "shown", command.block, command.result)


def _showing_edits(command: Step, parsed: ParsedReport, files: dict[str, str]) -> Step:
    """Make a command show the files that it edits.

    What a tool does to a file is its outcome. What it says meanwhile counts only if the report pasted output.
    """
    if not _EDITS.search(command.code):
        return command
    is_pasted = command.result or any(not one.language.startswith("py") for one in unnamed_blocks(parsed))
    shown = " ".join(name for name in files if name.endswith(".py"))
    return Step(f"{command.code}{'' if is_pasted else ' >/dev/null 2>&1'}; cat {shown}", "shown", command.block)


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    if subject not in USUAL:
        return interpretations
    files = given_files(parsed)
    # A linter also reads what is no valid Python, or holds only comments.
    inputs = [one.text for one in unnamed_blocks(parsed) if one.language.startswith("py") and ">>> " not in one.text]
    uses_the_tool = re.compile(rf"(?m)^(import|from) {subject}\b|^Traceback")
    inputs = [text for text in (*inputs, *python_texts(parsed)) if not uses_the_tool.search(text)]
    # A bug in an option or a setting needs only something to complain of.
    inputs += [_ANY_INPUT] * bool(commands_for(parsed, subject))
    for name in (name for name in files if name.endswith("pylintrc") and not re.search(r"(?m)^\[", files[name])):
        files[name] = "[MASTER]\n" + files[name]
    if inputs and not any(name.endswith(".py") for name in files):
        files[first_name(parsed, r"\w+\.py", "example.py")] = inputs[0]
    commands = commands_for(parsed, subject) or [Step(USUAL[subject], "shown")]
    needs_no_file = all(_HAS_ITS_CODE.search(command.code) for command in commands)
    if needs_no_file:
        files = given_files(parsed)
        steps = commands
    else:
        steps = [_showing_edits(_on_our_files(command, subject, files), parsed, files) for command in commands]
    own = Interpretation(tuple({step.code: step for step in steps}.values()), "shell", files, tools=(subject,))
    # Code that imports the tool uses it as a library.
    libraries = [one for one in interpretations if not one.is_shell and subject in one.imports]
    return [*libraries, own] if needs_no_file or any(name.endswith(".py") for name in files) else libraries

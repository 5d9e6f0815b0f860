"""Linters and formatters: the report's code is their input, and is never run."""

import re
import shlex
from collections.abc import Collection

from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.shell import split_command
from harness.reports.parsing.steps import Step, without_repeats

from .files import commands_for, mentioned_file_name, report_files, unnamed_python

LINTERS = {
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
"""Each tool, with the command that is used if the report gives none."""
# A bug in an option or a setting needs only some code in which the tool finds a problem.
_FALLBACK_INPUT = "import os\nvalue=unknown\n"
# An option that names a file on the reporter's machine, such as "--rcfile ~/my.rc".
_OPTION_WITH_PATH = re.compile(r""" --[\w-]*(?:config|rcfile|clude|settings|path)[\w-]* +(?:"[^"]*"|'[^']*'|\S+)""")
# "pkg/module", "a.py", "." or "src"
_PATH_ARGUMENT = re.compile(r"^[^-].*(/|\.pyi?$)|^\.$|^(src|tests?)$")
# A command that gets its code from an option or from stdin, such as "black -c 'x=1'".
_BRINGS_ITS_INPUT = re.compile(r" (-c|--code|--command)[ =]['\"$]| -( |$)|<")
_EDITS_FILES = re.compile(r"\b(black|isort|ruff format)\b(?!.* --(diff|check|stdout))| (--fix|--in-place|-i)\b")


def _python_files(file_names: Collection[str]) -> list[str]:
    return [name for name in file_names if name.endswith(".py")]


def _aimed_at_files(command: Step, subject: str, file_names: Collection[str]) -> Step:
    """If a command names none of these files, replace its paths with them. Its subcommand and options stay."""
    arguments = [word.removeprefix("./") for word in split_command(command.code)[1:]]
    if any(name.startswith(argument) for name in file_names for argument in arguments):
        return command
    _, _, after_tool = command.code.partition(subject)
    words = split_command(_OPTION_WITH_PATH.sub("", after_tool))
    options = [word for word in words if not _PATH_ARGUMENT.search(word)]
    code = shlex.join([subject, *options, *_python_files(file_names)])
    return Step(code, "shown", command.block, result=command.result)


def _showing_edits(command: Step, parsed: ParsedReport, file_names: Collection[str]) -> Step:
    """Make a command print the files that it edits.

    The edited files are the outcome. The tool's own messages count only if the report shows some output.
    """
    if not _EDITS_FILES.search(command.code):
        return command
    code = command.code
    report_shows_output = command.result or any(not block.is_marked_as_python for block in parsed.unnamed_blocks)
    if not report_shows_output:
        code += " >/dev/null 2>&1"
    return Step(f"{code}; cat {' '.join(_python_files(file_names))}", "shown", command.block)


def _code_to_lint(parsed: ParsedReport, subject: str) -> str | None:
    """Return the first unnamed code in the report that is input for the tool."""
    # A linter also reads code that is not valid Python, or that holds only comments.
    marked = [block.text for block in parsed.unnamed_blocks if block.is_marked_as_python and ">>> " not in block.text]
    for code in (*marked, *unnamed_python(parsed)):
        is_library_use_or_crash = re.search(rf"(?m)^(import|from) {subject}\b|^Traceback", code)
        if not is_library_use_or_crash:
            return code
    if commands_for(parsed, subject):
        return _FALLBACK_INPUT
    return None


def _files_to_lint(parsed: ParsedReport, subject: str) -> dict[str, str]:
    files = report_files(parsed)
    for name, text in files.items():
        # Reporters often paste only the settings, without their section.
        if name.endswith("pylintrc") and not re.search(r"(?m)^\[", text):
            files[name] = "[MASTER]\n" + text
    code = _code_to_lint(parsed, subject)
    if code is not None and not _python_files(files):
        files[mentioned_file_name(parsed, r"\w+\.py", default="example.py")] = code
    return files


def _linter_run(parsed: ParsedReport, subject: str) -> Interpretation | None:
    """Return the commands that run the tool on the report's code, or None if there is nothing to run it on."""
    commands = commands_for(parsed, subject) or [Step(LINTERS[subject], "shown")]
    if all(_BRINGS_ITS_INPUT.search(command.code) for command in commands):
        files = report_files(parsed)
    else:
        files = _files_to_lint(parsed, subject)
        if not _python_files(files):
            return None
        commands = [_showing_edits(_aimed_at_files(command, subject, files), parsed, files) for command in commands]
    return Interpretation(tuple(without_repeats(commands)), "shell", files=files, tools=(subject,))


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    if subject not in LINTERS:
        return interpretations
    # Code that imports the tool uses it as a library, so that code is run.
    library_uses = [
        interpretation
        for interpretation in interpretations
        if not interpretation.is_shell and subject in interpretation.imports
    ]
    linter_run = _linter_run(parsed, subject)
    if not linter_run:
        return library_uses
    return [*library_uses, linter_run]

"""Linters and formatters: the report's code is their input, and is never run."""

import re

from ..parsed import Parsed
from ..reading import Reading
from ..shell import words_of
from ..steps import Step
from .files import commands_for, first_name, given_files, python_texts, unnamed_blocks

# Each tool, and how it is run where the report does not say.
USUAL = {
    "autopep8": "autopep8",
    "black": "black --quiet --diff",
    "flake8": "flake8",
    "isort": "isort --stdout",
    "mypy": "mypy",
    "pycodestyle": "pycodestyle",
    "pyflakes": "pyflakes",
    "pylint": "pylint --score=n",
    "ruff": "ruff check",
    "yapf": "yapf",
}


_ANY_INPUT = "import os\nvalue=unknown\n"


def frame(parsed: Parsed, subject: str, readings: list[Reading]) -> list[Reading]:
    if subject not in USUAL:
        return readings
    files, texts = given_files(parsed), list(python_texts(parsed))
    inputs = [text for text in texts if not re.search(rf"(?m)^(import|from) {subject}\b", text)]
    # A linter also reads what holds no statement, such as comments. An option needs only something to complain of.
    inputs += [
        block.text
        for block in unnamed_blocks(parsed)
        if block.language in ("py", "python") and "Traceback" not in block.text
    ]
    inputs += [_ANY_INPUT] * bool(commands_for(parsed, subject))
    if not any(name.endswith(".py") for name in files):
        files[first_name(parsed, r"\w+\.py", "example.py")] = next(iter(inputs), "")
    sources = [name for name in files if name.endswith(".py")]
    steps = []
    for command in commands_for(parsed, subject):
        paths = [word.removeprefix("./") for word in words_of(command.code)[1:] if not word.startswith("-")]
        if any(name.startswith(path) for name in files for path in paths):
            steps.append(command)
        else:
            options = [word for word in command.code.split() if word.startswith("--")]
            steps.append(Step(" ".join([subject, *options, *sources]), "shown", command.block, command.result))
    for name in (name for name in files if name.endswith("pylintrc") and not re.search(r"(?m)^\[", files[name])):
        files[name] = "[MASTER]\n" + files[name]
    steps = list({step.code: step for step in steps}.values()) or [Step(" ".join([USUAL[subject], *sources]), "shown")]
    own = [Reading(tuple(steps), is_shell=True, files=files, tools=(subject,))] if any(files.values()) else []
    # Code that imports the tool uses it as a library.
    return [*(one for one in readings if not one.is_shell and subject in one.imports), *own]

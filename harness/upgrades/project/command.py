"""Parse the user's command, and remove a runner such as `uv run` from it. A container already has its packages."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from harness.base.errors import InputError

_RUNNERS = ("uv", "poetry", "pdm", "pipenv", "rye")
# The flags of those runners that are followed by a value, as in `--group test`.
_TAKES_A_VALUE = re.compile(
    r"-[wpPfiC]|--(no-|only-)?(group|extra)|--with(-editable|-requirements)?|--(env-file|package|project|directory|venv)"
    r"|--python(-platform|-preference)?|--(default-|extra-)?index(-url|-strategy)?|--(find-links|exclude-newer)"
    r"|--(upgrade|reinstall|refresh|no-build|no-binary)-package|--(resolution|prerelease|link-mode|color|cache-dir)"
    r"|--(config-file|config-setting|keyring-provider|allow-insecure-host)"
)
# What the user can do instead of each.
_UNSUPPORTED_FLAGS = {
    "--env-file": "give the variables with --env",
    "--directory": "run repro in that folder",
    "--project": "run repro in that folder",
    "--with-editable": "name that folder in a file, and give the file with -r",
}
_PACKAGE_OF_PROGRAM = {
    "pytest": "pytest",
    "py.test": "pytest",
    "coverage": "coverage",
    "torchrun": "torch",
    "accelerate": "accelerate",
}
# pdm's placeholder for a script's arguments: "{args}" or "{args:default}".
_ARGS_PLACEHOLDER = re.compile(r"\{args(?::([^}]*))?\}")
# The folder in ".venv/bin/pytest" or "../env/bin/python".
_VIRTUAL_ENVIRONMENT = re.compile(r"^(.*/)?\.?v?env/bin/")


@dataclass(frozen=True)
class Command:
    """The command that is run in each container.

    `uv run --group test pytest -x` has the words ("pytest", "-x") and the flags {"--group": ["test"]}.
    """

    words: tuple[str, ...]
    flags: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The runner's flags, each with its values."""

    def flag_values(self, *names: str) -> list[str]:
        """Return the values of all these flags of the runner."""
        return [value for name in names for value in self.flags.get(name, ())]

    def has_flag(self, *names: str) -> bool:
        """Say whether the runner was given any of these flags."""
        return any(name in self.flags for name in names)

    @property
    def tools(self) -> list[str]:
        """The well-known packages that the command starts, as a program or with `-m`."""
        program = next((word for word in self.words if word != "env" and "=" not in word), "")
        modules = [word for previous, word in pairwise(self.words) if previous == "-m"]
        return [_PACKAGE_OF_PROGRAM[name] for name in (program, *modules) if name in _PACKAGE_OF_PROGRAM]


def _pop_flags(words: list[str]) -> dict[str, list[str]]:
    """Remove the runner's flags from the front of the words, and return them."""
    flags = defaultdict(list)
    while words and words[0].startswith("-"):
        name, equals_sign, value = words.pop(0).partition("=")
        if name == "--":
            break
        if name in _UNSUPPORTED_FLAGS:
            raise InputError(f"{name} in the command is not supported; {_UNSUPPORTED_FLAGS[name]}")
        if not equals_sign and _TAKES_A_VALUE.fullmatch(name) and words:
            value = words.pop(0)
        flags[name].append(value)
    return dict(flags)


def _expand_script(script: str, arguments: Sequence[str]) -> list[str]:
    """Put arguments into a named script: at pdm's placeholder, or else at the end."""
    if not _ARGS_PLACEHOLDER.search(script):
        return [*shlex.split(script), *arguments]

    def fill(placeholder: re.Match[str]) -> str:
        default = placeholder[1] or ""
        return shlex.join(arguments) or default

    return shlex.split(_ARGS_PLACEHOLDER.sub(fill, script))


def _remove_runner(words: list[str], scripts: Mapping[str, str]) -> tuple[list[str], dict[str, list[str]]]:
    """Return the words without a runner such as `uv run`, and the runner's flags."""
    if len(words) < 2 or words[0] not in _RUNNERS or words[1] != "run":
        return words, {}
    runner = words[0]
    words = words[2:]
    flags = _pop_flags(words)
    if words and words[0] in scripts and runner != "uv":
        words = _expand_script(scripts[words[0]], words[1:])
    if "-m" in flags or "--module" in flags:
        words = ["python", "-m", *words]
    return words, flags


def read_command(arguments: Sequence[str], scripts: Mapping[str, str]) -> Command:
    """Parse a command. `scripts` are the names that `pdm run` and `pipenv run` know, each with its command."""
    words = list(arguments)
    assignments = []
    while words and re.match(r"\w+=", words[0]):
        assignments.append(words.pop(0))
    words, flags = _remove_runner(words, scripts)
    if not words or words[0].startswith("-"):
        raise InputError("give the command that runs the tests after --, as in: repro culprit -- pytest")
    # The container has one Python, and no virtual environment.
    words[0] = _VIRTUAL_ENVIRONMENT.sub("", words[0])
    words[0] = re.sub(r"^python3\.\d+$", "python", words[0])
    if words[0].endswith(".py"):
        words = ["python", *words]
    if assignments:
        words = ["env", *assignments, *words]
    return Command(tuple(words), flags)

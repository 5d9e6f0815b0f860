"""The user's command, without a runner such as `uv run` in front of it. A container has its packages already."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.base.errors import InputError

_RUNNERS = ("uv", "poetry", "pdm", "pipenv", "rye")
# The flags of those runners that are followed by a value.
_TAKES_A_VALUE = re.compile(
    r"-[wpPfiC]|--(no-|only-)?(group|extra)|--with(-editable|-requirements)?|--(env-file|package|project|directory|venv)"
    r"|--python(-platform|-preference)?|--(default-|extra-)?index(-url|-strategy)?|--(find-links|exclude-newer)"
    r"|--(upgrade|reinstall|refresh|no-build|no-binary)-package|--(resolution|prerelease|link-mode|color|cache-dir)"
    r"|--(config-file|config-setting|keyring-provider|allow-insecure-host)"
)
_REFUSED = {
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


@dataclass(frozen=True)
class Command:
    """What is run in each container."""

    words: tuple[str, ...]
    flags: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The runner's own flags, each with its values."""

    def values(self, *names: str) -> list[str]:
        return [value for name in names for value in self.flags.get(name, ())]

    def has(self, *names: str) -> bool:
        return any(name in self.flags for name in names)

    @property
    def tools(self) -> list[str]:
        """The well-known packages that the command starts."""
        modules = (word for flag, word in zip(self.words, self.words[1:], strict=False) if flag == "-m")
        first = next((word for word in self.words if word != "env" and "=" not in word), "")
        return [_PACKAGE_OF_PROGRAM[name] for name in (first, *modules) if name in _PACKAGE_OF_PROGRAM]


def _take_flags(words: list[str]) -> dict[str, list[str]]:
    """Remove the runner's flags from the front of the words, and return them."""
    flags = defaultdict(list)
    while words and words[0].startswith("-"):
        name, equals, value = words.pop(0).partition("=")
        if name == "--":
            break
        if name in _REFUSED:
            raise InputError(f"{name} in the command is not supported; {_REFUSED[name]}")
        if not equals and _TAKES_A_VALUE.fullmatch(name) and words:
            value = words.pop(0)
        flags[name].append(value)
    return dict(flags)


def _script_words(script: str, arguments: Sequence[str]) -> list[str]:
    """Put arguments into a named script: at pdm's {args} or {args:default}, or else at its end."""
    filled, places = re.subn(r"\{args(?::([^}]*))?\}", lambda found: shlex.join(arguments) or found[1] or "", script)
    return shlex.split(filled) + ([] if places else list(arguments))


def read_command(given: Sequence[str], scripts: Mapping[str, str]) -> Command:
    """Take a command apart. `scripts` are the names that `pdm run` and `pipenv run` know, each with its command."""
    words = list(given)
    variables = []
    while words and re.match(r"\w+=", words[0]):
        variables.append(words.pop(0))
    flags = {}
    if words[1:2] == ["run"] and words[0] in _RUNNERS:
        runner = words[0]
        del words[:2]
        flags = _take_flags(words)
        if words and words[0] in scripts and runner != "uv":
            words = _script_words(scripts[words[0]], words[1:])
        if flags.keys() & {"-m", "--module"}:
            words[:0] = ["python", "-m"]
    if not words or words[0].startswith("-"):
        raise InputError("give the command that runs the tests after --, as in: repro culprit -- pytest")
    words[0] = re.sub(r"^(.*/)?\.?v?env/bin/", "", words[0])
    words[0] = re.sub(r"^python3\.\d+$", "python", words[0])
    if words[0].endswith(".py"):
        words.insert(0, "python")
    if variables:
        words[:0] = ["env", *variables]
    return Command(tuple(words), flags)

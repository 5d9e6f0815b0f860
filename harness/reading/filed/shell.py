"""Read a shell session: what it installs, the files that it shows, and the commands that remain."""

import re
import shlex
import sys
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from packaging.requirements import InvalidRequirement, Requirement

from .blocks import SHELL_PROMPT

_INSTALL = re.compile(r"(?m)(?:\bpip3? install|\buv add|\bpoetry add) +([^\n#&|;`]+)")
# The harness makes the environment.
_SET_UP = re.compile(
    r"(sudo )?((uv |python[\d.]* -m )?(pip3?|venv|virtualenv)|conda|mamba|poetry|pyenv|apt(-get)?|brew|source"
    r"|deactivate|which|uname|tree|ls|clear|uv (add|init|sync))\b"
    r"|\. \S*activate|.* (--version|-V)$|python\S* -m (platform|\w+\.help|\S+collect_env)$|[\w-]+ env$"
    r"|python\S* -c [^;]*;[^;]*(__version__|show_versions|version_info)[^;]*$|echo \$\?$"
)


@dataclass(frozen=True)
class Command:
    line: str
    shown: str


def installs(text: str) -> list[str]:
    """The requirements of its `pip install` lines, and those with extras of a requirements file."""
    words = [
        word.strip("'\"")
        for line in _INSTALL.findall(text)
        for word in re.sub(r"(-[rcfie]|--[\w-]*(url|links|binary)) +\S+", "", line).split()
    ]
    words += re.findall(r"(?m)^[\w.-]+\[[a-z][\w,-]*\][=><~]=\d[\w.]*$", text)
    found = []
    for word in words:
        with suppress(InvalidRequirement):
            if (
                not Requirement(word).url
                and not Requirement(word).marker
                and not word.endswith((".txt", ".whl", "."))
                and "===" not in word
            ):
                found.append(word)
    return found


def commands(session: str) -> list[Command]:
    if not SHELL_PROMPT.match(session.lstrip()):
        kept = [line for line in session.splitlines() if not _SET_UP.match(line)]
        return [Command("\n".join(kept), "")] if re.search(r"(?m)^[^#\s]", "\n".join(kept)) else []
    found: list[tuple[list[str], list[str]]] = []
    for line in session.strip().splitlines():
        typed = "\n".join(found[-1][0]) if found and not found[-1][1] else ""
        marker = re.search(r"<<-? *['\"]?(\w+)", typed)
        if typed.endswith("\\") or (marker and not typed.endswith("\n" + marker[1])) or _is_open_quote(typed):
            found[-1][0].append(re.sub(r"^> ", "", line))
        elif prompt := SHELL_PROMPT.fullmatch(line):
            found.append(([prompt[1]], []))
        else:
            found[-1][1].append(line)
    every = [Command("\n".join(lines), "\n".join(shown).strip("\n")) for lines, shown in found]
    return [one for one in _failing_round(every) if one.line.strip() and not _SET_UP.match(one.line)]


def _failing_round(typed: list[Command]) -> list[Command]:
    """Where the same commands follow the installs of several releases, one round of them, after what came first."""
    starts = [place for place, one in enumerate(typed) if installs(one.line)]
    rounds = [typed[start:end] for start, end in pairwise([*starts, len(typed)]) if end > start + 1]
    if len(rounds) < 2 or len({one[-1].line for one in rounds}) > 1:
        return typed

    def suspicion(one: list[Command]) -> tuple[bool, list[int]]:
        complains = re.search(r"(?i)error|traceback|fail", one[-1].shown)
        return bool(complains), list(map(int, re.findall(r"\d+", one[0].line.rpartition("=")[2]))) or [sys.maxsize]

    first = typed.index(rounds[0][0])
    return [*typed[:first], *max(rounds, key=suspicion)]


def _is_open_quote(typed: str) -> bool:
    try:
        shlex.split(typed, comments=True)
    except ValueError:
        return "<<" not in typed
    return False


def portable(line: str) -> str:
    """With the cell's Python in place of the reporter's."""
    return re.sub(r"(?m)^(?:(?:uv|poetry) run )?(?:\S*/bin/)?(?:(python)[\d.]*(?= ))?", r"\1", line)


def python_within(script: str) -> list[str]:
    """What may be Python code in it: that of `python -c`, and here-documents."""
    quoted = re.findall(r"""(?s)python\b[^\n'"]*? -c +(['"])(.*?)\1""", script)
    documents = re.findall(r"""(?s)<<-? *['"]?(\w+)[^\n]*\n(.*?)\n\1\b""", script)
    return [text for _, text in (*quoted, *documents)]

"""What each step of a reading did in a run, in a form that can be compared between machines and releases."""

import ast
import re
from dataclasses import dataclass
from typing import Literal

from ..judge import narration
from ..judge.printed import lines_of
from ..model.observation import Rank, Run, Seen, Statement
from .modules import statement_of
from .reading import Reading

_VOLATILE = re.compile(
    r"0x[0-9a-fA-F]*|(?<![\w.<)\]])(?:[A-Za-z]:\\|~?/)[\w.@+~-]+[/\\][^\s'\":,)]*(?::\d+)?|(?<=id=)'?\d{8,}'?"
    r"|\b20\d\d-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?|\b\d+\.\d+ ?(?:m?s|seconds)\b"
)
_WARNING = re.compile(r"(?m)^\S+:\d+: (\w+): (.+)")
_LOGGED = re.compile(r"(?m)^Traceback \(most.*\n(?: .*\n)+([\w.]+): (.+)")
_ON_PURPOSE = re.compile(r"assert (False|0)\b|raise$|(self|pytest)\.fail\(")
_OWN_CHECK = re.compile(r"assert\b|raise\b")
_EXPECTS_ERROR = re.compile(r"with (pytest\.raises|self\.assertRaises)")
_NEVER_BEGAN = re.compile(
    r"(?im)^(error: )?usage:|command not found|errors? during collection|^(Import|ModuleNotFound)Error"
)
# Lines in which a tool says what it runs on.
_BANNER = re.compile(r"(platform \w+ --|rootdir:|plugins:|cachedir:|configfile:|Running Sphinx|Your code has been)")

RaisedBy = Literal["package", "probe", "check"]


def steady(line: str) -> str:
    """Without paths, addresses, times, the length of rules, and the amount of space."""
    return " ".join(re.sub(r"([-=_!])\1{3,}", r"\1", _VOLATILE.sub("~", line[:4000])).split())


def steady_lines(text: str) -> list[str]:
    return [line for line in map(steady, lines_of(text)) if line and not _BANNER.match(line)]


def first_line(message: str) -> str:
    return message.strip().partition("\n")[0]


def steady_part(message: str) -> str:
    """The longest part of a message's first line that is the same on every machine."""
    return max(_VOLATILE.split(first_line(message)), key=len).strip(" :(,")[:200].strip()


@dataclass(frozen=True)
class Did:
    kind: Literal["value", "error", "hang", "signal"]
    text: str
    """What it printed, its error in a line, or the signal."""
    error: Seen | None = None
    raised_by: RaisedBy = "probe"
    """In an installed package; by Python, in the probe's own lines; or by the probe's own `assert` or `raise`."""
    warnings: tuple[Seen, ...] = ()
    """Also the errors that were caught and logged, which have a `where`."""
    status: int = 0
    fails_on_purpose: bool = False
    through: tuple[str, ...] = ()
    """The installed top-level modules in the error's traceback."""

    @property
    def lines(self) -> list[str]:
        """For comparing. Where a recursion ends is chance, and a check fails in the same way whatever it says."""
        if self.error and (self.error.name == "RecursionError" or self.raised_by == "check"):
            return [self.error.name]
        return steady_lines(self.text)

    @property
    def is_broken(self) -> bool:
        """Whether it failed for want of a name, a program or an option, and so never got to try anything."""
        if self.status:
            return bool(_NEVER_BEGAN.search(self.text))
        name = self.error.name if self.error else ""
        return name in ("ImportError", "ModuleNotFoundError") or (name == "NameError" and self.raised_by != "package")

    def in_words(self) -> str:
        words = {"hang": "does not end", "signal": f"dies of {self.text}"}
        said = "\n".join([self.text.rstrip(), *(f"{one.name}: {one.message}" for one in self.warnings[:2])]).strip("\n")
        return words.get(self.kind) or said or "no output and no error"


def _failed(error: Seen, traceback: str, printed: str, warned: tuple[Seen, ...]) -> Did:
    frames = re.findall(r'File "([^"]*)", line \d+.*\n(?: {4}(\S.*))?', traceback)
    own = [line for file, line in frames if file.startswith("/work/")]
    if own and _ON_PURPOSE.match(own[-1]):
        return Did("value", printed, warnings=warned, fails_on_purpose=True)
    ends_in_probe = bool(frames) and frames[-1][0].startswith("/work/")
    is_check = bool(own) and (
        (ends_in_probe and bool(_OWN_CHECK.match(own[-1]))) or (error.name == "AssertionError" and "assert" in own[-1])
    )
    is_check = is_check or bool(own and _EXPECTS_ERROR.match(own[-1]) and error.name in ("Failed", "AssertionError"))
    modules = tuple(found[1] for file, _ in frames if (found := re.search(r"-packages/(\w*)", file)))
    text = f"{error.name}: {first_line(error.message)}".removesuffix(": ")
    raised_by: RaisedBy = "check" if is_check else "package" if modules else "probe"
    return Did("error", text, error, raised_by, warned, through=modules)


def _of_statement(statement: Statement, rank: Rank, code: str) -> Did:
    if not statement.ended:
        in_package = any("-packages/" in stack.text for stack in rank.stacks)
        return (
            Did("signal", rank.signal)
            if rank.signal
            else Did("hang", "", raised_by="package" if in_package else "probe")
        )
    warned = tuple(Seen(type=name, message=text) for name, text in _WARNING.findall(statement.stderr))
    warned += tuple(Seen(type=name, message=text, where="stderr") for name, text in _LOGGED.findall(statement.stderr))
    if statement.error and not (statement.error.name == "SystemExit" and statement.error.message in ("", "0", "None")):
        return _failed(statement.error, statement.traceback, statement.printed, warned)
    is_none = isinstance(statement_of(code), ast.Expr) and not statement.printed
    return Did("value", "None" if is_none else statement.printed, warnings=warned)


def _of_commands(run: Run, rank: Rank) -> Did:
    if rank.outcome == "running":
        return Did("hang", narration.hang(run), raised_by="package")
    if rank.signal:
        return Did("signal", rank.signal)
    crashes = [stray for stray in rank.strays if stray.where != "a test"]
    if crashes and rank.status:
        text = f"{crashes[-1].name}: {first_line(crashes[-1].message)}"
        return Did("error", text, crashes[-1], "package", status=rank.status)
    return Did("value", rank.stdout, status=rank.status or 0)


def outcomes(reading: Reading, run: Run) -> dict[int, Did]:
    """By the place of each step that began. Commands have one outcome together, at the last of them."""
    ranks = [rank for rank in run.ranks if rank.started]
    if reading.is_shell:
        return {len(reading.steps) - 1: _of_commands(run, rank) for rank in ranks[:1]}
    found: dict[int, Did] = {}
    for rank in ranks:
        for one in (one for one in rank.statements if one.number < len(reading.steps)):
            did = _of_statement(one, rank, reading.steps[one.number].code)
            # Of several ranks, one that fails says most.
            if one.number not in found or (did.kind == "error" != found[one.number].kind):
                found[one.number] = did
    if any(did.error for place, did in found.items() if place < reading.prepares):
        # Without its frame, what the code does says nothing.
        return {}
    last = max(found, default=None)
    for stray in [stray for rank in ranks for stray in rank.strays if stray.where != "a test"][:1]:
        if last is not None and found[last].kind == "value":
            found[last] = Did("error", f"{stray.name}: {first_line(stray.message)}", stray, "package")
    return found

"""What each step of a reading did in a run, in a form that can be compared between machines and releases."""

import ast
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from harness.base.model.observation import ObservedError, Rank, Run, Statement
from harness.base.text import straight
from harness.judge import run_summary, sandbox_failures
from harness.judge.message_matching import first_line, normalised
from harness.judge.output_matching import lines_of
from harness.recipes.syntax.names import binds, reads, statement_of

from .interpretation import Interpretation

_WARNING = re.compile(r"(?m)^\S+:\d+: (\w+): (.+)")
_LOGGED = re.compile(r"(?m)^Traceback \(most.*\n(?: .*\n)+([\w.]+): (.+)")
_ON_PURPOSE = re.compile(r"assert (False|0)\b|raise$|(self|pytest)\.fail\(")
_OWN_CHECK = re.compile(r"assert\b|raise\b")
_EXPECTS_ERROR = re.compile(r"with (pytest\.raises|self\.assertRaises)")
_NEVER_BEGAN = re.compile(
    r"(?im)(unrecognized|unexpected|unknown|no such) (option|argument|(sub)?command)|invalid choice|command not found"
    r"|errors? during collection|^(E +)?(Import|Name)Error|No module named|failed to import"
)
_NO_SUCH_NAME = re.compile(r"^(Import|ModuleNotFound)Error|^AttributeError: module .* has no attribute")
_NO_SUCH_FILE = re.compile(
    r"(?i)(File|Dataset|Files|Repository)NotFound|No such file|\b(file|directory|folder|path)\b.{0,200}"
    r"\b(not (be )?found|n[o']t exist)|\b(n[o']t|cannot|unable to) (find|locate|open)\b.{0,40}(\b(file|directory)|/)"
)
# Lines in which a tool says what it runs on.
_BANNER = re.compile(r"(platform \w+ --|rootdir:|plugins:|cachedir:|configfile:|Running Sphinx|Your code has been)")

# A shorter output may be in a report by chance.
TELLING = 8

RaisedBy = Literal["package", "probe", "check"]


def steady_lines(text: str) -> list[str]:
    return [line for line in map(normalised, lines_of(text)) if line and not _BANNER.match(line)]


def exact_lines(text: str) -> list[str]:
    """Return an output's lines with paths, times and the space inside each line, which may be the very value."""
    return [straight(line.strip()) for line in lines_of(text) if line.strip()]


@dataclass(frozen=True)
class StatementOutcome:
    """What one step did in one run."""

    kind: Literal["value", "error", "hang", "signal"]
    text: str
    """What it printed, its error in a line, or the signal."""
    errors: tuple[ObservedError, ...] = ()
    """Its error, then the others that the traceback shows: its causes, and the members of a group."""
    raised_by: RaisedBy = "probe"
    """In an installed package; by Python, in the probe's own lines; or by the probe's own `assert` or `raise`."""
    warnings: tuple[ObservedError, ...] = ()
    """Also the errors that were caught and logged, which have a `where`."""
    status: int = 0
    lacks: Literal["a name", "a file", "the network or a program"] | None = None
    """What it went without, and so never got to try anything. A server or a library counts as a program."""
    fails_on_purpose: bool = False
    through: tuple[str, ...] = ()
    """The installed top-level modules in the error's traceback."""

    @property
    def error(self) -> ObservedError | None:
        """The error that says most. A group only wraps its members, so it is passed over."""
        members = (one for one in self.errors if not re.search(r"\(\d+ sub-exceptions?\)$", one.message))
        return next(members, self.errors[0] if self.errors else None)

    @property
    def fails(self) -> bool:
        return self.kind != "value" or bool(self.status)

    @cached_property
    def lines(self) -> list[str]:
        """The outcome as lines to compare.

        Where a recursion ends is chance, and a check fails in the same way whatever it says.
        """
        if self.error and (self.error.name == "RecursionError" or self.raised_by == "check"):
            return [self.error.name]
        return steady_lines(self.text)

    @property
    def is_telling(self) -> bool:
        return len("".join(self.lines)) >= TELLING

    @cached_property
    def exact_lines(self) -> list[str]:
        return exact_lines(self.text)

    def in_words(self) -> str:
        words = {"hang": "does not end", "signal": f"dies of {self.text}"}
        said = "\n".join([self.text.rstrip(), *(f"{one.name}: {one.message}" for one in self.warnings[:2])]).strip("\n")
        return words.get(self.kind) or said or "no output and no error"


def raising(errors: tuple[ObservedError, ...], raised_by: RaisedBy) -> StatementOutcome:
    did = StatementOutcome("error", "", errors, raised_by)
    assert did.error
    return replace(did, text=f"{did.error.name}: {first_line(did.error.message)}".removesuffix(": "))


def _failed(errors: tuple[ObservedError, ...], traceback: str, printed: str) -> StatementOutcome:
    frames = re.findall(r'File "([^"]*)", line \d+.*\n(?:[ |]{4,}(\S.*))?', traceback)
    own, name = [line for file, line in frames if file.startswith("/work/")], errors[0].name
    if own and _ON_PURPOSE.match(own[-1]):
        return StatementOutcome("value", printed, fails_on_purpose=True)
    ends_in_probe = bool(frames) and frames[-1][0].startswith("/work/")
    is_check = bool(own) and (
        (ends_in_probe and bool(_OWN_CHECK.match(own[-1]))) or (name == "AssertionError" and "assert" in own[-1])
    )
    is_check = is_check or bool(own and _EXPECTS_ERROR.match(own[-1]) and name in ("Failed", "AssertionError"))
    modules = tuple(found[1] for file, _ in frames if (found := re.search(r"-packages/(\w*)", file)))
    did = replace(raising(errors, "check" if is_check else "package" if modules else "probe"), through=modules)
    is_importing = bool(own and re.match(r"(from \S+ )?import ", own[-1]))
    return replace(did, lacks="a name") if is_importing else did


def alone(statement: Statement, run: Run, rank: Rank) -> Run:
    """Return the run as if it had ended with that statement's error."""
    errors = (statement.error, *statement.causes) if statement.error else ()
    own = Rank(rank=0, outcome="raised", exceptions=errors, traceback=statement.traceback, wants=rank.wants)
    return replace(run, ranks=(own,))


def _with_its_lack(did: StatementOutcome, run: Run) -> StatementOutcome:
    """Say what a step went without, if it failed. The run holds that step's failure alone."""
    if not did.fails:
        return did
    said = [f"{one.name}: {one.message[:500]}" for one in did.errors] or did.text[:8000].splitlines()
    if sandbox_failures.lack(run) or sandbox_failures.absent_server(run):
        return replace(did, lacks="the network or a program")
    # A file that a release itself leaves out is a bug of that release.
    if any(_NO_SUCH_FILE.search(line) and "-packages/" not in line for line in said):
        return replace(did, lacks="a file")
    is_undefined = did.text.startswith("NameError") and did.raised_by != "package"
    if is_undefined or _NO_SUCH_NAME.search(did.text):
        return replace(did, lacks="a name")
    return did


def _unfinished(rank: Rank) -> StatementOutcome:
    if rank.signal:
        return StatementOutcome("signal", rank.signal)
    return StatementOutcome(
        "hang", "", raised_by="package" if any("-packages/" in one.text for one in rank.stacks) else "probe"
    )


def _of_statement(statement: Statement, run: Run, rank: Rank, code: str) -> StatementOutcome:
    if not statement.ended:
        return _with_its_lack(_unfinished(rank), run)
    warned = tuple(ObservedError(type=name, message=text) for name, text in _WARNING.findall(statement.stderr))
    warned += tuple(
        ObservedError(type=name, message=text, where="stderr") for name, text in _LOGGED.findall(statement.stderr)
    )
    if statement.error and not (statement.error.name == "SystemExit" and statement.error.message in ("", "0", "None")):
        errors = (statement.error, *statement.causes)
        did = replace(_failed(errors, statement.traceback, statement.printed), warnings=warned)
        return _with_its_lack(did, alone(statement, run, rank))
    is_none = isinstance(statement_of(code), ast.Expr) and not statement.printed
    return StatementOutcome("value", "None" if is_none else statement.printed, warnings=warned)


def _of_whole(run: Run, rank: Rank, interpretation: Interpretation) -> StatementOutcome | None:
    """Return what a script, a file of tests or a list of commands did. None if the run says nothing of the program."""
    crashes = tuple(stray for stray in rank.strays if stray.where != "a test")
    if run.limit or rank.outcome in ("skipped", "stopped") or run.ending == "starved":
        return None
    if rank.outcome == "running":
        is_importing = any(stack.importing for stack in rank.stacks)
        return None if is_importing else StatementOutcome("hang", run_summary.hang(run), raised_by="package")
    if signal := rank.signal or rank.exit_signal:
        return StatementOutcome("signal", signal)
    if rank.outcome == "raised" and rank.exceptions:
        return _failed(rank.exceptions, rank.traceback or "", rank.stdout)
    if crashes and (rank.status or not interpretation.is_shell):
        return replace(raising(crashes[-1:], "package"), status=rank.status or 0)
    # The warnings about a file that a frame wrote are the frame's doing.
    lines = (
        line for line in rank.stdout.split("\n") if not line.removeprefix("/work/").startswith(interpretation.made_up)
    )
    is_idle = interpretation.is_shell and _NEVER_BEGAN.search(rank.stdout)
    return StatementOutcome("value", "\n".join(lines), status=rank.status or 0, lacks="a name" if is_idle else None)


def _with_later_lacks(
    interpretation: Interpretation, found: dict[int, StatementOutcome]
) -> dict[int, StatementOutcome]:
    """Pass each lack on to the later steps. A step that works on what an earlier one could not load lacks that too."""
    spoiled: dict[str, StatementOutcome] = {}
    for position, did in sorted(found.items()):
        code = interpretation.steps[position].code
        if cause := next((spoiled[name] for name in reads(code) if name in spoiled), None):
            found[position] = did = replace(did, lacks=cause.lacks)
        spoiled = {name: one for name, one in spoiled.items() if name not in binds(code)}
        if did.lacks not in (None, "a name"):
            spoiled |= dict.fromkeys(binds(code) or interpretation.variables.intersection(reads(code)), did)
    return found


def outcomes(interpretation: Interpretation, run: Run) -> dict[int, StatementOutcome]:
    """Say what each step that began did, by its position. What is no session has one outcome, at its last step."""
    ranks = [rank for rank in run.ranks if rank.started]
    if interpretation.kind != "session":
        # Of several ranks, the first that fails says most.
        telling = [*run.failures, *(rank for rank in ranks if rank.outcome == "running"), *ranks]
        did = _of_whole(run, telling[0], interpretation) if telling and telling[0].started else None
        return {len(interpretation.steps) - 1: _with_its_lack(did, run)} if did else {}
    found: dict[int, StatementOutcome] = {}
    for rank in ranks:
        for one in (one for one in rank.statements if one.number < len(interpretation.steps)):
            did = _of_statement(one, run, rank, interpretation.steps[one.number].code)
            if one.number not in found or (did.kind == "error" != found[one.number].kind):
                found[one.number] = did
    if any(did.error for position, did in found.items() if position < interpretation.prepares):
        # Without its frame, what the code does says nothing.
        return {}
    last = max(found, default=None)
    for stray in [stray for rank in ranks for stray in rank.strays if stray.where != "a test"][:1]:
        if last is not None and found[last].kind == "value":
            found[last] = _with_its_lack(raising((stray,), "package"), run)
    return _with_later_lacks(interpretation, found)

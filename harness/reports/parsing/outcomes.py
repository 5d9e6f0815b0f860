"""What each step of a program did in a run, in a form that can be compared across machines and releases."""

import ast
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from harness.base.model.observation import ObservedError, Rank, Run, Statement
from harness.base.text import straighten_quotes
from harness.judge import desync, run_summary, sandbox_failures, simulation
from harness.judge.message_matching import first_line, normalised, without_device
from harness.judge.output_matching import output_lines
from harness.recipes.syntax.names import names_bound_by, names_read_by, statement_of

from .interpretation import Interpretation

MIN_DISTINCTIVE_LENGTH = 8
"""A shorter output may appear in a report by coincidence."""

RaisedBy = Literal["package", "probe", "check"]
Missing = Literal["a name", "a file", "the network or a program"]

# The probe's folder in a container, and a part of the path of each installed package.
_PROBE_FOLDER = "/work/"
_SITE_PACKAGES = "-packages/"

# Patterns for stderr and tracebacks.
# "/work/bug.py:3: UserWarning: message" gives the class and the message.
_WARNING = re.compile(r"(?m)^\S+:\d+: (\w+): (.+)")
# A whole traceback gives the class and the message of its last line.
_LOGGED_TRACEBACK = re.compile(r"(?m)^Traceback \(most.*\n(?: .*\n)+([\w.]+): (.+)")
# A frame gives its file and, if it is quoted, its line of code.
_TRACEBACK_FRAME = re.compile(r'File "([^"]*)", line \d+.*\n(?:[ |]{4,}(\S.*))?')
# An error that the code has caught and printed gives its class and its message, without any closing quote or bracket.
_PRINTED_ERROR = re.compile(r"""(?m)\b([A-Z]\w{0,60}(?:Error|Exception)): (.{8,500}?)["'}\])]*$""")
_EXCEPTION_GROUP_MESSAGE = re.compile(r"\(\d+ sub-exceptions?\)$")

# Patterns for the probe's line that failed.
_UNCONDITIONAL_FAILURE = re.compile(r"assert (False|0)\b|raise$|(self|pytest)\.fail\(")
_ASSERT_OR_RAISE = re.compile(r"assert\b|raise\b")
_EXPECTS_ERROR = re.compile(r"with (pytest\.raises|self\.assertRaises)")
_IMPORT = re.compile(r"(from \S+ )?import ")

# Patterns for output.
_COMMAND_DID_NOT_START = re.compile(
    r"(?im)(unrecognized|unexpected|unknown|no such) (option|argument|(sub)?command)|invalid choice|command not found"
    r"|errors? during collection|^(E +)?(Import|Name)Error|No module named|failed to import"
)
_NO_SUCH_NAME = re.compile(r"^(Import|ModuleNotFound)Error|^AttributeError: module .* has no attribute")
_NO_SUCH_FILE = re.compile(
    r"(?i)(File|Dataset|Files|Repository)NotFound|No such file|\b(file|directory|folder|path)\b.{0,200}"
    r"\b(not (be )?found|n[o']t exist)|\b(n[o']t|cannot|unable to) (find|locate|open)\b.{0,40}(\b(file|directory)|/)"
)
# Lines in which a tool describes its environment, or gives a score.
_BANNER = re.compile(r"(platform \w+ --|rootdir:|plugins:|cachedir:|configfile:|Running Sphinx|Your code has been)")

_SEVERITY = {"value": 0, "hang": 1, "signal": 2, "error": 3}
_MAX_SEARCHED_MESSAGE_LENGTH = 500
_MAX_SEARCHED_OUTPUT_LENGTH = 8000
_MAX_WARNINGS_DESCRIBED = 2


def normalised_lines(text: str) -> list[str]:
    """Return an output's lines without what differs between machines: paths, addresses, times and banners."""
    return [line for line in map(normalised, output_lines(text)) if line and not _BANNER.match(line)]


def exact_lines(text: str) -> list[str]:
    """Return an output's non-blank lines. Paths, times and inner spaces are kept, since they may be what is wrong."""
    return [straighten_quotes(without_device(line.strip())) for line in output_lines(text) if line.strip()]


def _main_error(errors: tuple[ObservedError, ...]) -> ObservedError:
    """Return the first error that is not an exception group, since a group only wraps its members."""
    for error in errors:
        if not _EXCEPTION_GROUP_MESSAGE.search(error.message):
            return error
    return errors[0]


@dataclass(frozen=True)
class StatementOutcome:
    """What one step did in one run, such as `StatementOutcome("value", "[1, 2]")`."""

    kind: Literal["value", "error", "hang", "signal"]
    text: str
    """What it printed, or its error as one line, or the signal."""
    errors: tuple[ObservedError, ...] = ()
    """Its error, and then the others that the traceback shows: its causes, and the members of a group."""
    raised_by: RaisedBy = "probe"
    """Where its error came from.

    - "package": the traceback passes through an installed package.
    - "probe": Python raised it in the probe's own lines.
    - "check": the probe's own `assert` or `raise`.
    """
    warnings: tuple[ObservedError, ...] = ()
    """Its warnings, and the errors that were caught and logged or printed. Only the latter have a `where`."""
    status: int = 0
    """The exit status, for a script or a command."""
    lacks: Missing | None = None
    """What was missing, so that its failure is not taken for the bug. A server or a library counts as a program."""
    fails_on_purpose: bool = False
    """Whether it ended at a line that always fails, such as `assert False`. That is not counted as an error."""
    traceback_modules: tuple[str, ...] = ()
    """The installed top-level modules in the error's traceback."""
    is_abandoned_wait: bool = False
    """Whether this hang is a wait for a rank that has ended. On gloo, that shows as a lost connection."""

    @property
    def error(self) -> ObservedError | None:
        """Its most informative error."""
        if not self.errors:
            return None
        return _main_error(self.errors)

    @property
    def fails(self) -> bool:
        return self.kind != "value" or bool(self.status)

    @cached_property
    def lines(self) -> list[str]:
        """The outcome as normalised lines, to compare.

        Two errors are compared by class alone: a RecursionError, whose message depends on where the stack ran out,
        and a failed check, which means the same whatever its message is.
        """
        if self.error and (self.error.name == "RecursionError" or self.raised_by == "check"):
            return [self.error.name]
        return normalised_lines(self.text)

    @property
    def is_distinctive(self) -> bool:
        """Whether it is too long to appear in a report by coincidence."""
        return len("".join(self.lines)) >= MIN_DISTINCTIVE_LENGTH

    @cached_property
    def exact_lines(self) -> list[str]:
        return exact_lines(self.text)

    def describe(self) -> str:
        if self.kind == "hang":
            return "does not end"
        if self.kind == "signal":
            return f"dies of {self.text}"
        unprinted = [warning for warning in self.warnings if warning.where != "stdout"]
        warnings = [f"{warning.name}: {warning.message}" for warning in unprinted[:_MAX_WARNINGS_DESCRIBED]]
        return "\n".join([self.text.rstrip(), *warnings]).strip("\n") or "no output and no error"


def error_outcome(errors: tuple[ObservedError, ...], raised_by: RaisedBy) -> StatementOutcome:
    """Return the outcome of a step that raised the first of these errors."""
    error = _main_error(errors)
    text = f"{error.name}: {first_line(error.message)}".removesuffix(": ")
    return StatementOutcome("error", text, errors=errors, raised_by=raised_by)


def _is_failed_check(error_name: str, probe_line: str, *, ends_in_probe: bool) -> bool:
    """Say whether an error comes from the probe's own check. `probe_line` is the probe's last line in the traceback."""
    if ends_in_probe and _ASSERT_OR_RAISE.match(probe_line):
        return True
    # Such as `self.assertEqual(...)` or `np.testing.assert_allclose(...)`.
    if error_name == "AssertionError" and "assert" in probe_line:
        return True
    return error_name in ("Failed", "AssertionError") and bool(_EXPECTS_ERROR.match(probe_line))


def _installed_modules(files: list[str]) -> tuple[str, ...]:
    matches = (re.search(rf"{_SITE_PACKAGES}(\w*)", file) for file in files)
    return tuple(match[1] for match in matches if match)


def _outcome_of_error(errors: tuple[ObservedError, ...], *, traceback: str, printed: str) -> StatementOutcome:
    frames = _TRACEBACK_FRAME.findall(traceback)
    files = [file for file, _ in frames]
    probe_lines = [line for file, line in frames if file.startswith(_PROBE_FOLDER)]
    probe_line = probe_lines[-1] if probe_lines else ""
    if _UNCONDITIONAL_FAILURE.match(probe_line):
        return StatementOutcome("value", printed, fails_on_purpose=True)

    modules = _installed_modules(files)
    ends_in_probe = bool(files) and files[-1].startswith(_PROBE_FOLDER)
    raised_by: RaisedBy = "probe"
    if _is_failed_check(errors[0].name, probe_line, ends_in_probe=ends_in_probe):
        raised_by = "check"
    elif modules:
        raised_by = "package"
    outcome = replace(error_outcome(errors, raised_by), traceback_modules=modules)
    if _IMPORT.match(probe_line):
        return replace(outcome, lacks="a name")
    return outcome


def run_ending_with(statement: Statement, run: Run, rank: Rank) -> Run:
    """Return the run as if it had ended with the error of one statement."""
    errors = (statement.error, *statement.causes) if statement.error else ()
    failed_rank = Rank(rank=0, outcome="raised", exceptions=errors, traceback=statement.traceback, wants=rank.wants)
    return replace(run, ranks=(failed_rank,))


def _misses_a_file(outcome: StatementOutcome) -> bool:
    lines = [f"{error.name}: {error.message[:_MAX_SEARCHED_MESSAGE_LENGTH]}" for error in outcome.errors]
    if not lines:
        lines = outcome.text[:_MAX_SEARCHED_OUTPUT_LENGTH].splitlines()
    # A file that is missing from an installed package is a bug of that release.
    return any(_NO_SUCH_FILE.search(line) and _SITE_PACKAGES not in line for line in lines)


def _mark_missing(outcome: StatementOutcome, run: Run) -> StatementOutcome:
    """Mark a failure that a missing file, name or network caused. `run` must hold no other step's failure."""
    if not outcome.fails:
        return outcome
    if sandbox_failures.find_missing_resource(run) or sandbox_failures.refused_server_port(run):
        return replace(outcome, lacks="the network or a program")
    if _misses_a_file(outcome):
        return replace(outcome, lacks="a file")
    is_undefined_in_probe = outcome.text.startswith("NameError") and outcome.raised_by != "package"
    if is_undefined_in_probe or _NO_SUCH_NAME.search(outcome.text):
        return replace(outcome, lacks="a name")
    return outcome


def _unfinished_outcome(rank: Rank) -> StatementOutcome:
    if rank.signal:
        return StatementOutcome("signal", rank.signal)
    if any(_SITE_PACKAGES in stack.text for stack in rank.stacks):
        return StatementOutcome("hang", "", raised_by="package")
    return StatementOutcome("hang", "", raised_by="probe")


def _warnings_in(stderr: str) -> tuple[ObservedError, ...]:
    warnings = [ObservedError(type=name, message=message) for name, message in _WARNING.findall(stderr)]
    for name, message in _LOGGED_TRACEBACK.findall(stderr):
        warnings.append(ObservedError(type=name, message=message, where="stderr"))
    return tuple(warnings)


def _errors_printed_in(stdout: str) -> tuple[ObservedError, ...]:
    printed = _PRINTED_ERROR.findall(stdout[:_MAX_SEARCHED_OUTPUT_LENGTH])
    return tuple(ObservedError(type=name, message=message, where="stdout") for name, message in printed)


def _is_clean_exit(error: ObservedError) -> bool:
    return error.name == "SystemExit" and error.message in ("", "0", "None")


def _outcome_of_statement(statement: Statement, run: Run, rank: Rank, code: str) -> StatementOutcome:
    if not statement.ended:
        return _mark_missing(_unfinished_outcome(rank), run)
    warnings = _warnings_in(statement.stderr)
    if statement.error and not _is_clean_exit(statement.error):
        errors = (statement.error, *statement.causes)
        outcome = _outcome_of_error(errors, traceback=statement.traceback, printed=statement.printed)
        return _mark_missing(replace(outcome, warnings=warnings), run_ending_with(statement, run, rank))
    # A prompt shows nothing for an expression whose value is None.
    if not statement.printed and isinstance(statement_of(code), ast.Expr):
        return StatementOutcome("value", "None", warnings=warnings)
    return StatementOutcome("value", statement.printed, warnings=warnings + _errors_printed_in(statement.printed))


def _uncaught_errors(rank: Rank) -> list[ObservedError]:
    """Return the uncaught errors that did not end the probe, as in a thread. A failing test is not one."""
    return [error for error in rank.strays if error.where != "a test"]


def _outcome_of_process(run: Run, rank: Rank, interpretation: Interpretation) -> StatementOutcome | None:
    """Return what a script, a file of tests or a list of commands did, or None if the run did not get that far."""
    if run.limit or rank.outcome in ("skipped", "stopped") or run.ending == "starved":
        return None
    if rank.outcome == "running":
        if any(stack.importing for stack in rank.stacks):
            return None
        return StatementOutcome("hang", run_summary.describe_hang(run), raised_by="package")
    signal = rank.signal or rank.exit_signal
    if signal:
        return StatementOutcome("signal", signal)
    if rank.outcome == "raised" and rank.exceptions:
        return _outcome_of_error(rank.exceptions, traceback=rank.traceback or "", printed=rank.stdout)

    status = rank.status or 0
    uncaught = _uncaught_errors(rank)
    if uncaught and (status or not interpretation.is_shell):
        return replace(error_outcome((uncaught[-1],), "package"), status=status)
    # A tool's messages about a file that a frame wrote are caused by the frame, so they are dropped.
    lines = rank.stdout.split("\n")
    lines = [line for line in lines if not line.removeprefix(_PROBE_FOLDER).startswith(interpretation.generated_files)]
    outcome = StatementOutcome("value", "\n".join(lines), status=status)
    if interpretation.is_shell and _COMMAND_DID_NOT_START.search(rank.stdout):
        return replace(outcome, lacks="a name")
    return outcome


def _outcome_of_whole_program(interpretation: Interpretation, run: Run) -> StatementOutcome | None:
    """Return the outcome of the rank that failed first, or else of one that hangs, or else of the first."""
    started = [rank for rank in run.ranks if rank.started]
    hanging = [rank for rank in started if rank.outcome == "running"]
    ranks = [*run.failures, *hanging, *started]
    if not ranks or not ranks[0].started:
        return None
    outcome = _outcome_of_process(run, ranks[0], interpretation)
    if not outcome:
        return None
    return _mark_missing(outcome, run)


def _propagate_missing(
    interpretation: Interpretation, by_position: dict[int, StatementOutcome]
) -> dict[int, StatementOutcome]:
    """Mark the steps that use a value which an earlier step could not load: they miss the same file or network."""
    marked = dict(by_position)
    missing_by_variable: dict[str, Missing] = {}
    for position in sorted(marked):
        code = interpretation.steps[position].code
        inherited = [missing_by_variable[name] for name in names_read_by(code) if name in missing_by_variable]
        if inherited:
            marked[position] = replace(marked[position], lacks=inherited[0])
        assigned = names_bound_by(code)
        for name in assigned:
            missing_by_variable.pop(name, None)
        missing = marked[position].lacks
        if missing and missing != "a name":
            # A step that assigns nothing, such as `table.load(path)`, spoils the variables that it uses.
            for name in assigned or interpretation.variables.intersection(names_read_by(code)):
                missing_by_variable[name] = missing
    return marked


def _outcomes_of_session(interpretation: Interpretation, run: Run) -> dict[int, StatementOutcome]:
    ranks = [rank for rank in run.ranks if rank.started]
    by_position: dict[int, StatementOutcome] = {}
    for rank in ranks:
        for statement in rank.statements:
            if statement.number >= len(interpretation.steps):
                continue
            outcome = _outcome_of_statement(statement, run, rank, interpretation.steps[statement.number].code)
            # The first rank's outcome counts, unless only a later rank fails.
            earlier = by_position.get(statement.number)
            if not earlier or _SEVERITY[outcome.kind] > _SEVERITY[earlier.kind]:
                by_position[statement.number] = outcome

    setup_failed = any(
        outcome.error for position, outcome in by_position.items() if position < interpretation.setup_step_count
    )
    if setup_failed or not by_position:
        # Without its set-up, what the code does is no evidence.
        return {}
    # An uncaught error belongs to no statement, so it is attributed to the last one.
    uncaught = [error for rank in ranks for error in _uncaught_errors(rank)]
    last = max(by_position)
    if uncaught and by_position[last].kind == "value":
        by_position[last] = _mark_missing(error_outcome((uncaught[0],), "package"), run)
    return _propagate_missing(interpretation, by_position)


def step_outcomes(interpretation: Interpretation, run: Run) -> dict[int, StatementOutcome]:
    """Return the outcome of each step that started, by its position.

    A program that is not a session has a single outcome, at the position of its last step.
    """
    if simulation.find_gap(run):
        return {}
    if interpretation.kind == "session":
        outcomes = _outcomes_of_session(interpretation, run)
    else:
        outcome = _outcome_of_whole_program(interpretation, run)
        outcomes = {len(interpretation.steps) - 1: outcome} if outcome else {}
    for position, outcome in outcomes.items():
        if any(desync.is_abandoned_wait(error, run) for error in outcome.errors):
            outcomes[position] = StatementOutcome("hang", "", raised_by="package", is_abandoned_wait=True)
    return outcomes

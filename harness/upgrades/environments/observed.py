"""Turn what a container reports of one run into the result of each test. Pure."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from harness.base.model.observation import MissingResource, ObservedError, Rank, Run
from harness.base.model.upgrade import COMMAND
from harness.base.text import one_line
from harness.judge import sandbox_failures, simulation
from harness.judge.conda_packages import package_providing
from harness.judge.verdicts import judge_run
from harness.recipes.services import SERVERS
from harness.upgrades.search.results import Failure, SuiteResult

from .secrets import Secrets

# A line such as "ValueError: boom". pytest puts "E   " in front of it, and torchrun puts "[rank0]: ".
_ERROR_LINE = re.compile(r"(?m)^(?:E +|\[rank\d+\]: )?((?:\w+\.)*\w*(?:Error|Exception|Warning|Failed|Exit)\b.*)")
_CONNECTION_REFUSED = re.compile(r"(?i)refused|connect call failed|can't connect")
_MISSING_FILE = re.compile(r"No such file or directory: '([^'\n]+)'")
_LINES_OF_OUTPUT = 30
_SERVICE_BY_PORT = {server.PORT: name for name, server in SERVERS.items()}


class Event(NamedTuple):
    """One line that inside/watchers/test_results.py wrote during a run."""

    kind: str
    """For a test runner: began or finished. For a test: started, passed, skipped, failed, traceback or warning."""
    test: str
    """For a warning, this is the project's "file:line" that led to it."""
    text: str
    seconds: float


def parse_events(attachment: str, secrets: Secrets) -> Iterator[Event]:
    """Yield the events of a run, with the secrets hidden."""
    for line in attachment.splitlines():
        try:
            fields = json.loads(line)
            function, bracket, parameters = str(fields["test"]).partition("[")
            event = Event(
                kind=str(fields["event"]),
                test=function + bracket + secrets.hide(parameters),
                text=secrets.hide(str(fields["text"])),
                seconds=float(fields["seconds"]),
            )
        except (ValueError, TypeError, KeyError):
            # The run may have been stopped in the middle of a line.
            continue
        yield event


def _describe_missing(resource: MissingResource) -> str:
    name = one_line(resource.name, 100)
    if resource.kind == "network":
        network = f"the network ({name})" if name else "the network"
        return f"it needed {network}, and tests run without a network; leave such tests out"
    if resource.kind == "compiler":
        return "it needed a compiler; add --system compiler"
    package = package_providing(resource.name) or "with the conda-forge package that has it"
    return f"it needed the {resource.kind} {name}; add --system {package}"


def _missing_from_the_sandbox(run: Run, *, error: str, traceback: str) -> str | None:
    """If a failure needed something that the sandbox does not have, name it and the flag that provides it.

    `error` is a line such as "OSError: boom". Without one, all of the output explains the failure.
    """
    error_type, _, message = error.partition(": ")
    exceptions = (ObservedError(type=error_type, message=message or error_type),) if error else ()
    text = f"{error}\n{traceback}"
    # Another test may have looked for these, so each counts only if this failure names it.
    named = tuple(resource for rank in run.ranks for resource in rank.wants if resource.name in text)
    # The judge looks at whole runs, so it gets a run that has only this failure.
    rank = Rank(rank=0, outcome="raised", exceptions=exceptions, traceback=traceback, wants=named)
    if not error:
        rank = replace(rank, stderr=traceback)
    resource = sandbox_failures.find_missing_resource(replace(run, ranks=(rank,)))
    if resource:
        return _describe_missing(resource)
    if not _CONNECTION_REFUSED.search(text):
        return None
    port = sandbox_failures.refused_server_port(run)
    if not port:
        return None
    service = _SERVICE_BY_PORT.get(port, "with its command")
    return f"it needed a {sandbox_failures.SERVER_BY_PORT[port]} server on port {port}; add --service {service}"


def _why_the_sandbox_stopped(run: Run, program: str) -> str | None:
    """Say why the sandbox did not let the command start or finish. The time limit is not among these reasons."""
    if run.limit:
        advice = "raise --memory" if run.limit.startswith("memory") else "run fewer tests at once"
        return f"it hit a limit ({run.limit}); {advice}"
    gap = simulation.find_gap(run)
    if gap:
        return f"{simulation.describe_gap(gap)}; leave such tests out"
    if run.service_failure:
        return f"a --service failed: {one_line(run.service_failure, 600)}"
    if run.ending == "starved":
        return "the machine was too busy to give it enough processor time; try --jobs 1"
    if not any(rank.started for rank in run.ranks):
        return f"no package has the program {program}; add the one that does with --with or --system"
    return None


def _command_failure(run: Run, output: str, timeout: float) -> Failure | None:
    """Return why the command failed, or None if it exited with status 0."""
    if run.ending == "deadline":
        return Failure(error=f"it did not end within {timeout:g} s", timeout=timeout)
    rank = run.ranks[0]
    if rank.signal:
        return Failure(error=f"it died of {rank.signal}")
    if rank.outcome == "returned":
        return None
    # torchrun ends with a ChildFailedError of its own, which only says that a rank failed.
    errors = [line for line in _ERROR_LINE.findall(output) if "ChildFailedError" not in line]
    if errors:
        error = errors[-1]
        missing = _missing_from_the_sandbox(run, error=error, traceback=output)
    else:
        missing = _missing_from_the_sandbox(run, error="", traceback=output)
        # For something missing, the judge's own sentence would advise a recipe's key.
        error = missing or judge_run(run, []).detail
    return Failure(error=error, traceback=output, missing=missing)


@dataclass
class _TestLog:
    """The events of one run, collected by test."""

    events_by_kind: Counter[str] = field(default_factory=Counter)
    last_states: dict[str, str] = field(default_factory=dict)
    durations: dict[str, float] = field(default_factory=dict)
    first_errors: dict[str, str] = field(default_factory=dict)
    first_tracebacks: dict[str, str] = field(default_factory=dict)
    failed_cases: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, events: Iterable[Event]) -> "_TestLog":
        log = cls()
        for event in events:
            log.events_by_kind[event.kind] += 1
            if event.kind == "failed":
                log.first_errors.setdefault(event.test, event.text)
                log.failed_cases[event.test] += 1
            elif event.kind == "traceback":
                log.first_tracebacks.setdefault(event.test, event.text)
            elif event.kind in ("started", "passed", "skipped"):
                log.last_states[event.test] = event.kind
                log.durations[event.test] = event.seconds
        return log

    def tests_left_in(self, state: str) -> list[str]:
        """Return the tests that had no failure, and whose last state is this one."""
        return [test for test, last in self.last_states.items() if last == state and test not in self.first_errors]

    def failures(self, run: Run) -> dict[str, Failure]:
        failures = {}
        for test, error in self.first_errors.items():
            traceback = self.first_tracebacks.get(test, "")
            missing = _missing_from_the_sandbox(run, error=error, traceback=traceback)
            failures[test] = Failure(error=error, traceback=traceback, cases=self.failed_cases[test], missing=missing)
        return failures


def suite_result(run: Run, attachment: str, secrets: Secrets, *, program: str, timeout: float) -> SuiteResult:
    """Say how each test of a run ended. `attachment` has its events, and `program` is the command's first word."""
    output = secrets.hide("".join(rank.stdout + rank.stderr for rank in run.ranks))
    sandbox_reason = _why_the_sandbox_stopped(run, program)
    command_failure: Failure | None
    if sandbox_reason:
        sandbox_reason = secrets.hide(sandbox_reason)
        command_failure = Failure(error=sandbox_reason, missing=sandbox_reason)
    else:
        command_failure = _command_failure(run, output, timeout)

    log = _TestLog.of(parse_events(attachment, secrets))
    failed = log.failures(run)
    # A test that started and never ended fails with whatever ended the command.
    for test in log.tests_left_in("started"):
        failed[test] = command_failure or Failure(error="the test runner exited during this test")
    passed = log.tests_left_in("passed")
    if command_failure:
        failed[COMMAND] = command_failure
    else:
        passed.append(COMMAND)

    status = run.ranks[0].status if run.ranks else None
    was_killed = any(rank.signal for rank in run.ranks) or run.ending == "deadline"
    runners_finished = log.events_by_kind["began"] == log.events_by_kind["finished"]
    return SuiteResult(
        passed=frozenset(passed),
        skipped=frozenset(log.tests_left_in("skipped")),
        failed=failed,
        has_runner=log.events_by_kind["began"] > 0,
        is_complete=runners_finished and not sandbox_reason and not was_killed,
        status=status,
        output="\n".join(output.splitlines()[-_LINES_OF_OUTPUT:]),
        seconds=run.seconds,
        durations=log.durations,
    )


def mark_excluded_files(result: SuiteResult, is_excluded: Callable[[str], bool]) -> SuiteResult:
    """Mark each failure that lacked a file which the user has, and which was not copied into the container."""
    failed = dict(result.failed)
    for test, failure in result.failed.items():
        match = _MISSING_FILE.search(failure.error)
        if match and is_excluded(match[1]):
            missing = (
                f"it needed {match[1]}, which was not copied into the container because git ignores it or it looks "
                "like a secret; to have it copied, let git track it"
            )
            failed[test] = replace(failure, missing=missing)
    return replace(result, failed=failed)

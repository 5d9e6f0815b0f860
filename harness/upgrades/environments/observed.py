"""From what a container reports of one run to the result of each test. Pure."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from harness.base.model.observation import MissingResource, ObservedError, Rank, Run
from harness.base.text import one_line
from harness.judge import sandbox_failures
from harness.judge.conda_packages import supplier
from harness.judge.verdicts import judge_run
from harness.recipes.services import SERVERS
from harness.upgrades.search.results import COMMAND, Failure, SuiteResult

from .secrets import Secrets

_ERROR = re.compile(r"(?m)^(?:E +|\[rank\d+\]: )?((?:\w+\.)*\w*(?:Error|Exception|Warning|Failed|Exit)\b.*)")
_LINES_OF_OUTPUT = 30
_SERVICES = {server.PORT: name for name, server in SERVERS.items()}


def _how_to_supply(want: MissingResource) -> str:
    name = one_line(want.name, 100)
    if want.kind == "network":
        return f"it wanted the network{f' ({name})' if name else ''}, and a run has none; leave such tests out"
    if want.kind == "compiler":
        return "it wanted a compiler; add --system compiler"
    return f"it wanted the {want.kind} {name}; add --system {supplier(want.name) or 'and its conda-forge package'}"


def _missing_from_the_sandbox(run: Run, error: str, traceback: str) -> str | None:
    """Say what a failure lacked that only the sandbox withholds, and which flag supplies it."""
    kind, _, message = error.partition(": ")
    text = f"{error}\n{traceback}"
    # Another test may have looked for these, so one counts only if this failure names it.
    wants = tuple(want for rank in run.ranks for want in rank.wants if want.name in text)
    rank = Rank(
        rank=0,
        outcome="raised",
        exceptions=(ObservedError(type=kind, message=message or kind),),
        traceback=traceback,
        wants=wants,
    )
    alone = replace(run, ranks=(rank,))
    if want := sandbox_failures.lack(alone):
        return _how_to_supply(want)
    if re.search(r"(?i)refused|connect call failed|can't connect", text) and (
        port := sandbox_failures.absent_server(run)
    ):
        service = _SERVICES.get(port, "with its command")
        return f"it wanted a {sandbox_failures.PORTS[port]} server on port {port}; add --service {service}"
    return None


def _limit(run: Run, command: str) -> str | None:
    """Say why the sandbox did not let the command start or end, unless that was its time."""
    if run.limit:
        advice = "raise --memory" if run.limit.startswith("memory") else "run fewer tests at once"
        return f"it hit a limit ({run.limit}); {advice}"
    if run.service_failure:
        return f"a --service failed: {one_line(run.service_failure, 600)}"
    if run.ending == "starved":
        return "the machine was too busy to give it its time; try --jobs 1"
    if not any(rank.started for rank in run.ranks):
        return f"no package has the program {command}; add the one that does with --with or --system"
    return None


def _command_failure(run: Run, output: str, timeout: float) -> Failure | None:
    if run.ending == "deadline":
        return Failure(error=f"it did not end within {timeout:g} s", timeout=timeout)
    rank = run.ranks[0]
    if rank.signal:
        return Failure(error=f"it died of {rank.signal}")
    if rank.outcome == "returned":
        return None
    errors = [line for line in _ERROR.findall(output) if "ChildFailedError" not in line]
    if not errors:
        return Failure(
            error=judge_run(run, []).detail, traceback=output, missing=_missing_from_the_sandbox(run, output, output)
        )
    return Failure(error=errors[-1], traceback=output, missing=_missing_from_the_sandbox(run, errors[-1], output))


def events_in(attachment: str, secrets: Secrets) -> Iterator[tuple[str, str, str, float]]:
    """Yield each event that inside/watchers/test_results.py wrote: its kind, its test, its text and its seconds."""
    for line in attachment.splitlines():
        # The run may have been ended in the middle of a line.
        with suppress(ValueError, TypeError, KeyError):
            event = json.loads(line)
            function, bracket, parameters = str(event["test"]).partition("[")
            test = function + bracket + secrets.hide(parameters)
            yield str(event["event"]), test, secrets.hide(str(event["text"])), float(event["seconds"])


def with_withheld_files(result: SuiteResult, is_withheld: Callable[[str], bool]) -> SuiteResult:
    """Mark each failure for want of a file that the user has, and that was kept out of the container."""

    def marked(failure: Failure) -> Failure:
        found = re.search(r"No such file or directory: '([^'\n]+)'", failure.error)
        if not (found and is_withheld(found[1])):
            return failure
        return replace(
            failure, missing=f"it wanted {found[1]}, which git ignores or which looks like a secret; let git track it"
        )

    return replace(result, failed={test: marked(failure) for test, failure in result.failed.items()})


def suite_result(run: Run, attachment: str, secrets: Secrets, *, command: str, timeout: float) -> SuiteResult:
    """Say how each test ended. `command` is the program that was started."""
    printed = secrets.hide("".join(rank.stdout + rank.stderr for rank in run.ranks))
    limit = _limit(run, command)
    ending = (
        Failure(error=secrets.hide(limit), missing=secrets.hide(limit))
        if limit
        else _command_failure(run, printed, timeout)
    )
    counts = Counter[str]()
    cases = Counter[str]()
    states: dict[str, str] = {}
    errors: dict[str, str] = {}
    tracebacks: dict[str, str] = {}
    durations: dict[str, float] = {}
    for event, test, text, seconds in events_in(attachment, secrets):
        counts[event] += 1
        if event == "failed":
            errors.setdefault(test, text)
            cases[test] += 1
        elif event == "traceback":
            tracebacks.setdefault(test, text)
        elif event in ("started", "passed", "skipped"):
            states[test] = event
            durations[test] = seconds
    failed = {}
    for test, error in errors.items():
        traceback = tracebacks.get(test, "")
        failed[test] = Failure(
            error=error,
            traceback=traceback,
            cases=cases[test],
            missing=_missing_from_the_sandbox(run, error, traceback),
        )
    unended = [test for test, state in states.items() if state == "started" and test not in failed]
    failed |= dict.fromkeys(unended, ending or Failure(error="it ended the test runner"))
    passed = {test for test, state in states.items() if state == "passed" and test not in failed}
    was_killed = any(rank.signal for rank in run.ranks) or run.ending == "deadline"
    return SuiteResult(
        passed=frozenset(passed if ending else passed | {COMMAND}),
        skipped=frozenset(test for test, state in states.items() if state == "skipped" and test not in failed),
        failed=failed | ({COMMAND: ending} if ending else {}),
        has_runner=bool(counts["began"]),
        is_complete=not (limit or was_killed) and counts["began"] == counts["finished"],
        status=run.ranks[0].status if run.ranks else None,
        output="\n".join(printed.splitlines()[-_LINES_OF_OUTPUT:]),
        seconds=run.seconds,
        durations=durations,
    )

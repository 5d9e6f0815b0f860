"""Record how each test of pytest or unittest ends, as lines of JSON, and run only the tests that are asked for.

This is installed in every Python process of a run, so it works however the command starts its test runner.
"""

from __future__ import annotations

import os
import sys
import time
from json import dumps as _to_json

from ..events import ATTACHMENT, WORK, shorten
from . import hooks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Set while a runner is at work. A test may start a runner itself, and those results are not the project's.
_HAS_A_RUNNER = "_REPRO_TESTS_ARE_RECORDED"
_LONGEST_ERROR = 4000
_LONGEST_TRACEBACK = 8000
_MOST_TRACEBACKS = 200
# pytest's statuses for "all passed", "some failed" and "no test was selected".
_RAN_TO_THE_END = (0, 1, 5)
_RESULT_METHODS = (
    *("stopTestRun", "startTest", "addSuccess", "addSkip", "addExpectedFailure"),
    *("addError", "addFailure", "addSubTest", "addUnexpectedSuccess"),
)


class Log:
    def __init__(self, selected: list[str] | None) -> None:
        self._selected = None if selected is None else set(selected)
        self._tracebacks = 0
        # A test may replace these, or fake the file system.
        self._open, self._write, self._close = os.open, os.write, os.close
        self.clock = time.monotonic

    def is_selected(self, test: str) -> bool:
        return self._selected is None or test.partition("[")[0] in self._selected

    def write(self, event: str, test: str = "", text: str = "", seconds: float = 0) -> None:
        line = {"event": event, "test": shorten(test, 1000), "text": shorten(text, 20_000), "seconds": seconds}
        descriptor = self._open(ATTACHMENT, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self._write(descriptor, _to_json(line).encode() + b"\n")
        self._close(descriptor)

    def failure(self, test: str, message: str) -> None:
        self.write("failed", test, shorten(message.strip(), _LONGEST_ERROR))

    def traceback(self, test: str, error: BaseException) -> None:
        import traceback

        self._tracebacks += 1
        if self._tracebacks <= _MOST_TRACEBACKS:
            text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
            self.write("traceback", test, shorten(text, _LONGEST_TRACEBACK))


def _in_words(error: BaseException) -> str:
    import traceback

    return "".join(traceback.format_exception_only(type(error), error))


class PytestPlugin:
    """Under xdist, the controller records the results, and a worker selects its tests and records tracebacks."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._is_worker = False
        self._outcomes: dict[str, str] = {}
        self._seconds: dict[str, float] = {}

    def pytest_configure(self, config: Any) -> None:
        self._is_worker = hasattr(config, "workerinput")
        # A test that always fails must not keep the others from running.
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True

    def pytest_sessionstart(self) -> None:
        if not self._is_worker:
            self._log.write("began")

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if not self._is_worker and exitstatus in _RAN_TO_THE_END:
            self._log.write("finished")

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self._log.is_selected(item.nodeid)]

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._log.failure(report.nodeid, _message(report))

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        error = call.excinfo.value
        # pytest wraps an error of an import in one of its own.
        is_wrapped = type(error).__name__ == "CollectError" and error.__context__
        self._log.traceback(node.nodeid, error.__context__ if is_wrapped else error)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if not self._is_worker:
            self._log.write("started", nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._is_worker:
            return
        test = report.nodeid
        self._seconds[test] = self._seconds.get(test, 0) + report.duration
        if report.failed:
            self._log.failure(test, _message(report))
        elif report.when == "call" or report.skipped:
            # Each subtest has a report too, and the test's own comes last.
            self._outcomes[test] = "passed" if report.passed else "skipped"

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if not self._is_worker:
            self._log.write(self._outcomes.pop(nodeid, "skipped"), nodeid, seconds=self._seconds.pop(nodeid, 0))


def _message(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return str(crash.message)
    lines = [line[1:].strip() for line in str(report.longrepr).splitlines() if line.startswith("E ")]
    return lines[-1] if lines else str(report.longrepr)


def _watch_pytest(log: Log, module: Any) -> None:
    def configured(_: Any, config: Any, error: BaseException | None) -> None:
        is_worker = os.environ.get("PYTEST_XDIST_WORKER") and "PYTEST_CURRENT_TEST" not in os.environ
        if error or (os.environ.get(_HAS_A_RUNNER) and not is_worker):
            return
        os.environ[_HAS_A_RUNNER] = "1"
        config.pluginmanager.register(PytestPlugin(log))
        config.add_cleanup(lambda: os.environ.pop(_HAS_A_RUNNER, None))

    hooks.observe(module, "get_config", configured)


def _name_of(test: Any) -> str:
    """Name a test of unittest. One that stands for a failed import or `setUpClass` gets its module's or class's."""
    name = str(getattr(test, "test_case", test).id())
    return name.replace("unittest.loader._FailedTest.", "").rpartition("(")[2].rstrip(")")


class UnittestRecorder:
    """Follows the first result that a text runner makes. Django's runner is one of those."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._result: object = None
        self._began = 0.0

    def watch_runner(self, module: Any) -> None:
        hooks.observe(module.TextTestResult, "startTestRun", self._run_starts)
        for method in _RESULT_METHODS:
            hooks.observe(module.TextTestResult, method, self._observer(method))

    def watch_loader(self, module: Any) -> None:
        def keep_selected(arguments: Any, names: Any, error: BaseException | None) -> None:
            if not error and len(arguments) > 1 and not os.environ.get(_HAS_A_RUNNER):
                prefix = f"{arguments[1].__module__}.{arguments[1].__qualname__}."
                names[:] = [name for name in names if self._log.is_selected(prefix + name)]

        hooks.observe(module.TestLoader, "getTestCaseNames", keep_selected)

    def _run_starts(self, arguments: Any, *_: Any) -> None:
        if not os.environ.get(_HAS_A_RUNNER):
            os.environ[_HAS_A_RUNNER] = "1"
            self._result = arguments[0]
            arguments[0].failfast = False
            self._log.write("began")

    def _observer(self, method: str) -> Any:
        def observer(arguments: Any, *_: Any) -> None:
            if arguments[0] is self._result:
                self._record(method, *arguments[1:])

        return observer

    def _record(self, method: str, test: Any = None, *details: Any) -> None:
        if method == "stopTestRun":
            os.environ.pop(_HAS_A_RUNNER, None)
            self._log.write("finished")
            return
        name = _name_of(test)
        if method == "startTest":
            self._began = self._log.clock()
            self._log.write("started", name)
        elif method == "addSuccess":
            self._log.write("passed", name, seconds=self._log.clock() - self._began)
        elif method in ("addSkip", "addExpectedFailure"):
            self._log.write("skipped", name)
        elif method == "addUnexpectedSuccess":
            self._log.failure(name, "it was expected to fail, and passed")
        elif details and details[-1]:
            self._log.failure(name, _in_words(details[-1][1]))
            self._log.traceback(name, details[-1][1])


def _watch_warnings(log: Log, module: Any) -> None:
    """Record each warning with the project's own line that led to it, whatever the filters say."""
    seen: set[tuple[str, str]] = set()

    def warned(arguments: Any, *_: Any) -> None:
        frame: Any = sys._getframe()
        while frame and not frame.f_code.co_filename.startswith(WORK + "/"):
            frame = frame.f_back
        if not frame or not arguments:
            return
        place = f"{frame.f_code.co_filename[len(WORK) + 1 :]}:{frame.f_lineno}"
        if (place, str(arguments[0])) not in seen and len(seen) < _MOST_TRACEBACKS:
            seen.add((place, str(arguments[0])))
            log.write("warning", place, shorten(str(arguments[0]), _LONGEST_ERROR))

    hooks.observe(module, "warn", warned)


def install(wanted: dict[str, Any]) -> None:
    log = Log(wanted["selected"])
    hooks.after_import("_pytest.config", lambda module: _watch_pytest(log, module))
    recorder = UnittestRecorder(log)
    hooks.after_import("unittest.runner", recorder.watch_runner)
    hooks.after_import("unittest.loader", recorder.watch_loader)
    # These two change what a test can observe, so no result is taken from a run that has them.
    if wanted["warnings"]:
        hooks.after_import("warnings", lambda module: _watch_warnings(log, module))
    if wanted["calls_into"]:
        from . import calls

        calls.watch(wanted["calls_into"], ATTACHMENT)

"""Record how each test of pytest or unittest ends, as lines of JSON, and run only the selected tests.

This is installed in every Python process of a run, so it works however the command starts its test runner.
"""

from __future__ import annotations

import os
import sys
import time
from json import dumps as _to_json

from .. import hooks
from ..events import ATTACHMENT, WORK, shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Set while a test runner is active. A test may start a runner itself, and those results are not the project's.
_RUNNER_VARIABLE = "_REPRO_TESTS_ARE_RECORDED"
_MAX_TEST_NAME_LENGTH = 1000
_MAX_TEXT_LENGTH = 20_000
_MAX_MESSAGE_LENGTH = 4000
_MAX_TRACEBACK_LENGTH = 8000
_MAX_TRACEBACKS = 200
_MAX_WARNINGS = 200
# pytest's exit statuses for "all passed", "some failed" and "no test was selected".
_COMPLETE_RUN_STATUSES = (0, 1, 5)
_UNITTEST_RESULT_METHODS = (
    "stopTestRun",
    "startTest",
    "addSuccess",
    "addSkip",
    "addExpectedFailure",
    "addError",
    "addFailure",
    "addSubTest",
    "addUnexpectedSuccess",
)


class ResultLog:
    """Writes the tests' events to the envelope's attachment, and knows which tests are selected."""

    def __init__(self, selected: list[str] | None) -> None:
        self._selected = None if selected is None else set(selected)
        self._traceback_count = 0
        # A test may patch these functions, or fake the file system.
        self._open = os.open
        self._write = os.write
        self._close = os.close
        self.clock = time.monotonic

    def is_selected(self, test: str) -> bool:
        if self._selected is None:
            return True
        without_parameters = test.partition("[")[0]
        return without_parameters in self._selected

    def write(self, event: str, test: str = "", text: str = "", seconds: float = 0) -> None:
        line = {
            "event": event,
            "test": shorten(test, _MAX_TEST_NAME_LENGTH),
            "text": shorten(text, _MAX_TEXT_LENGTH),
            "seconds": seconds,
        }
        descriptor = self._open(ATTACHMENT, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self._write(descriptor, _to_json(line).encode() + b"\n")
        self._close(descriptor)

    def write_failure(self, test: str, message: str) -> None:
        self.write("failed", test, shorten(message.strip(), _MAX_MESSAGE_LENGTH))

    def write_traceback(self, test: str, error: BaseException) -> None:
        import traceback

        self._traceback_count += 1
        if self._traceback_count <= _MAX_TRACEBACKS:
            text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
            self.write("traceback", test, shorten(text, _MAX_TRACEBACK_LENGTH))


class PytestPlugin:
    """Records pytest's results.

    Under xdist, the controller records the results, and each worker selects its tests and records tracebacks.
    """

    def __init__(self, log: ResultLog) -> None:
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
        if not self._is_worker and exitstatus in _COMPLETE_RUN_STATUSES:
            self._log.write("finished")

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self._log.is_selected(item.nodeid)]

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._log.write_failure(report.nodeid, _pytest_failure_message(report))

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        error = call.excinfo.value
        # pytest wraps an error from an import in an error of its own.
        if type(error).__name__ == "CollectError" and error.__context__:
            error = error.__context__
        self._log.write_traceback(node.nodeid, error)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if not self._is_worker:
            self._log.write("started", nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._is_worker:
            return
        test = report.nodeid
        self._seconds[test] = self._seconds.get(test, 0) + report.duration
        if report.failed:
            self._log.write_failure(test, _pytest_failure_message(report))
        elif report.when == "call" or report.skipped:
            # Each subtest has a report too, and the test's own comes last.
            self._outcomes[test] = "passed" if report.passed else "skipped"

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if not self._is_worker:
            outcome = self._outcomes.pop(nodeid, "skipped")
            self._log.write(outcome, nodeid, seconds=self._seconds.pop(nodeid, 0))


def _pytest_failure_message(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return str(crash.message)
    text = str(report.longrepr)
    # pytest marks the lines of an error's message, as in "E   ValueError: bad".
    error_lines = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
    if error_lines:
        return error_lines[-1]
    return text


def _watch_pytest(log: ResultLog, module: Any) -> None:
    def register_plugin(_: Any, config: Any, error: BaseException | None) -> None:
        is_xdist_worker = os.environ.get("PYTEST_XDIST_WORKER") and "PYTEST_CURRENT_TEST" not in os.environ
        is_started_by_a_test = os.environ.get(_RUNNER_VARIABLE) and not is_xdist_worker
        if error or is_started_by_a_test:
            return
        os.environ[_RUNNER_VARIABLE] = "1"
        config.pluginmanager.register(PytestPlugin(log))
        config.add_cleanup(lambda: os.environ.pop(_RUNNER_VARIABLE, None))

    hooks.observe(module, "get_config", register_plugin)


def _unittest_name(test: Any) -> str:
    """Return a test's name. A placeholder for a failed import or `setUpClass` gets its module's or class's name."""
    # A subtest counts as the test that contains it.
    test = getattr(test, "test_case", test)
    name = str(test.id()).replace("unittest.loader._FailedTest.", "")
    # The id of a failed `setUpClass` is "setUpClass (module.Class)".
    return name.rpartition("(")[2].rstrip(")")


def _format_error(error: BaseException) -> str:
    import traceback

    return "".join(traceback.format_exception_only(type(error), error))


class UnittestRecorder:
    """Records the results of the outermost `unittest.TextTestRunner`. Django's test runner uses that class too."""

    def __init__(self, log: ResultLog) -> None:
        self._log = log
        self._recorded_result: object = None
        self._test_started_at = 0.0

    def watch_runner(self, module: Any) -> None:
        hooks.observe(module.TextTestResult, "startTestRun", self._on_run_start)
        for method in _UNITTEST_RESULT_METHODS:
            hooks.observe(module.TextTestResult, method, self._observer_of(method))

    def watch_loader(self, module: Any) -> None:
        def keep_selected(arguments: Any, names: Any, error: BaseException | None) -> None:
            if error or len(arguments) < 2 or os.environ.get(_RUNNER_VARIABLE):
                return
            test_class = arguments[1]
            prefix = f"{test_class.__module__}.{test_class.__qualname__}."
            names[:] = [name for name in names if self._log.is_selected(prefix + name)]

        hooks.observe(module.TestLoader, "getTestCaseNames", keep_selected)

    def _on_run_start(self, arguments: Any, *_: Any) -> None:
        if os.environ.get(_RUNNER_VARIABLE):
            return
        os.environ[_RUNNER_VARIABLE] = "1"
        result = arguments[0]
        result.failfast = False
        self._recorded_result = result
        self._log.write("began")

    def _observer_of(self, method: str) -> Any:
        def observer(arguments: Any, *_: Any) -> None:
            if arguments[0] is self._recorded_result:
                self._record(method, *arguments[1:])

        return observer

    def _record(self, method: str, test: Any = None, *details: Any) -> None:
        if method == "stopTestRun":
            os.environ.pop(_RUNNER_VARIABLE, None)
            self._log.write("finished")
            return
        name = _unittest_name(test)
        if method == "startTest":
            self._test_started_at = self._log.clock()
            self._log.write("started", name)
        elif method == "addSuccess":
            self._log.write("passed", name, seconds=self._log.clock() - self._test_started_at)
        elif method in ("addSkip", "addExpectedFailure"):
            self._log.write("skipped", name)
        elif method == "addUnexpectedSuccess":
            self._log.write_failure(name, "it was expected to fail, and passed")
        elif details and details[-1]:
            # The last argument is `sys.exc_info()`. It is None for a subtest that passed.
            error = details[-1][1]
            self._log.write_failure(name, _format_error(error))
            self._log.write_traceback(name, error)


def _watch_warnings(log: ResultLog, module: Any) -> None:
    """Record each warning with the line of the project that led to it, whatever the warning filters say."""
    recorded: set[tuple[str, str]] = set()

    def on_warn(arguments: Any, *_: Any) -> None:
        frame: Any = sys._getframe()
        while frame and not frame.f_code.co_filename.startswith(WORK + "/"):
            frame = frame.f_back
        if not frame or not arguments:
            return
        relative_path = frame.f_code.co_filename[len(WORK) + 1 :]
        location = f"{relative_path}:{frame.f_lineno}"
        message = str(arguments[0])
        if (location, message) not in recorded and len(recorded) < _MAX_WARNINGS:
            recorded.add((location, message))
            log.write("warning", location, shorten(message, _MAX_MESSAGE_LENGTH))

    hooks.observe(module, "warn", on_warn)


def install(options: dict[str, Any]) -> None:
    """Start recording. `options` is the request's `tests`."""
    log = ResultLog(options["selected"])
    hooks.after_import("_pytest.config", lambda module: _watch_pytest(log, module))
    recorder = UnittestRecorder(log)
    hooks.after_import("unittest.runner", recorder.watch_runner)
    hooks.after_import("unittest.loader", recorder.watch_loader)
    # These two change what a test can observe, so the host takes no test result from a run that uses them.
    if options["warnings"]:
        hooks.after_import("warnings", lambda module: _watch_warnings(log, module))
    if options["calls_into"]:
        from . import calls

        calls.watch(options["calls_into"], ATTACHMENT)

"""Follow the tests of a script that runs unittest or pytest by itself. Its exit status may not show their results."""

from __future__ import annotations

from .. import hooks
from ..watchers.uncaught_errors import UncaughtErrors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ScriptTests:
    """Reports each failed test as an uncaught error, and notices if no test ran at all."""

    def __init__(self, uncaught_errors: UncaughtErrors) -> None:
        self._uncaught_errors = uncaught_errors
        self._has_used_a_runner = False
        self._has_run_a_test = False

    def install(self) -> None:
        hooks.after_import("unittest.runner", self._watch_unittest)
        hooks.after_import("_pytest.config", lambda module: hooks.observe(module, "get_config", self._watch_pytest))

    def _watch_unittest(self, module: Any) -> None:
        def on_run(*_: Any) -> None:
            self._has_used_a_runner = True

        def on_success(*_: Any) -> None:
            self._has_run_a_test = True

        def on_failure(arguments: Any, *_: Any) -> None:
            # This is None for a subtest that passed.
            exc_info = arguments[-1]
            if exc_info:
                self._has_run_a_test = True
                self._uncaught_errors.report(exc_info[1], "a test")

        hooks.observe(module.TextTestRunner, "run", on_run)
        for name in ("addSuccess", "addUnexpectedSuccess"):
            hooks.observe(module.result.TestResult, name, on_success)
        for name in ("addError", "addFailure", "addSubTest"):
            hooks.observe(module.result.TestResult, name, on_failure)

    def _watch_pytest(self, _: Any, config: Any, error: BaseException | None) -> None:
        tests = self

        class Observer:
            """A pytest plugin."""

            def pytest_runtestloop(self, session: Any) -> None:
                tests._has_used_a_runner = not session.config.option.collectonly

            def pytest_runtest_logreport(self, report: Any) -> None:
                if report.failed or (report.passed and report.when == "call"):
                    tests._has_run_a_test = True

            def pytest_exception_interact(self, call: Any) -> None:
                tests._uncaught_errors.report(call.excinfo.value, "a test")

        if config is not None:
            config.pluginmanager.register(Observer())

    def none_ran(self, *, only_defines_tests: bool) -> bool:
        """Return whether the script was meant to run tests, and ran none."""
        is_meant_to_run_tests = self._has_used_a_runner or only_defines_tests
        return is_meant_to_run_tests and not self._has_run_a_test

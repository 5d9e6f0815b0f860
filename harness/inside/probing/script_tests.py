"""Follow the tests of a script that runs unittest or pytest by itself: its status need not say how they went."""

from __future__ import annotations

from ..watchers import hooks
from ..watchers.uncaught_errors import UncaughtErrors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ScriptTests:
    def __init__(self, strays: UncaughtErrors) -> None:
        self._strays = strays
        self._attempted = False
        self._ran = 0

    def install(self) -> None:
        hooks.after_import("unittest.runner", self._watch_unittest)
        hooks.after_import("_pytest.config", lambda module: hooks.observe(module, "get_config", self._watch_pytest))

    def _watch_unittest(self, module: Any) -> None:
        def counted(*_: Any) -> None:
            self._ran += 1

        def failed(arguments: Any, *_: Any) -> None:
            if arguments[-1]:
                self._ran += 1
                self._strays.report(arguments[-1][1], "a test")

        hooks.observe(module.TextTestRunner, "run", lambda *_: setattr(self, "_attempted", True))
        for name in ("addSuccess", "addUnexpectedSuccess"):
            hooks.observe(module.result.TestResult, name, counted)
        for name in ("addError", "addFailure", "addSubTest"):
            hooks.observe(module.result.TestResult, name, failed)

    def _watch_pytest(self, _: Any, config: Any, error: BaseException | None) -> None:
        tests = self

        class Observer:
            def pytest_runtestloop(self, session: Any) -> None:
                tests._attempted = not session.config.option.collectonly

            def pytest_runtest_logreport(self, report: Any) -> None:
                if report.failed or (report.passed and report.when == "call"):
                    tests._ran += 1

            def pytest_exception_interact(self, call: Any) -> None:
                tests._strays.report(call.excinfo.value, "a test")

        if config is not None:
            config.pluginmanager.register(Observer())

    def none_ran(self, *, only_defines_tests: bool) -> bool:
        return (self._attempted or only_defines_tests) and not self._ran

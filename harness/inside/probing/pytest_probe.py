"""Run a probe that is a pytest test."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .reporter import Reporter


# Exit statuses of pytest.
_USAGE_ERROR = 4
_NO_TESTS_COLLECTED = 5
# pytest's own faulthandler would take our stacks, and its long tracebacks quote source that `output` could match.
_OPTIONS = ("-s", "--tb=line", "-p", "no:faulthandler")


def run_test(reporter: Reporter, *, file: str, test_name: str) -> None:
    """Run a test with pytest. The name "*" stands for all tests of the file."""
    import pytest

    folder = os.getcwd() + "/"
    errors: list[BaseException] = []
    skipped: list[str] = []
    passed: list[str] = []

    class Observer:
        """A pytest plugin that starts the probe once the tests are collected, and gathers their results."""

        @pytest.hookimpl(tryfirst=True)
        def pytest_runtestloop(self, session: Any) -> None:
            if not errors:
                reporter.start()

        @pytest.hookimpl(tryfirst=True)
        def pytest_runtest_call(self) -> None:
            # By now, pytest has replaced `sys.unraisablehook` by its own.
            reporter.uncaught_errors.watch_unraisable()

        def pytest_exception_interact(self, call: Any) -> None:
            errors.append(_without_pytest_frames(call.excinfo.value, folder))

        def pytest_runtest_logreport(self, report: Any) -> None:
            if report.skipped:
                skipped.append(report.nodeid)
            elif report.passed and report.when == "call":
                passed.append(report.nodeid)

    target = folder + file
    if test_name != "*":
        target += f"::{test_name}"
    status = int(pytest.main([*_OPTIONS, *reporter.request["args"], target], plugins=[Observer()]))
    _report_result(reporter, status, errors=errors, skipped=skipped, passed=passed)


def _without_pytest_frames(error: BaseException, probe_folder: str) -> BaseException:
    """Start an error's traceback at the probe's first frame, if it has one."""
    traceback = error.__traceback__
    while traceback and not traceback.tb_frame.f_code.co_filename.startswith(probe_folder):
        traceback = traceback.tb_next
    return error.with_traceback(traceback or error.__traceback__)


def _report_result(
    reporter: Reporter, status: int, *, errors: list[BaseException], skipped: list[str], passed: list[str]
) -> None:
    """Report how the tests ended, and exit unless they passed.

    pytest's exit status decides, because a plugin or conftest.py may rerun a test or change that status.
    """
    if status and errors:
        reporter.report_failure(errors)
        _exit_at_once(status)
    elif not passed and status in (0, _USAGE_ERROR, _NO_TESTS_COLLECTED):
        if skipped:
            reporter.send("skipped", f"pytest skipped {skipped[0]}")
        else:
            reporter.send("skipped", f"pytest ran no test (status {status})")
        _exit_at_once(status or 1)
    elif status:
        sys.exit(status)
    else:
        if skipped:
            reporter.send("remark", f"pytest skipped {len(skipped)} of the tests, such as {skipped[0]}")
        reporter.report_return(None)


def _exit_at_once(status: int) -> None:
    sys.stdout.flush()
    os._exit(status)

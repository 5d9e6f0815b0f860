"""Run a probe that is a pytest test."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .report import Report


_USAGE_ERROR, _NO_TESTS = 4, 5


def run_test(report: Report, file: str, name: str) -> None:
    """Run a test with pytest.

    The probe ends as pytest says: a plugin or conftest.py may rerun a test, or change the status.
    """
    import pytest

    errors: list[BaseException] = []
    skipped: list[str] = []
    passed: list[str] = []

    class Observer:
        @pytest.hookimpl(tryfirst=True)
        def pytest_runtestloop(self, session: Any) -> None:
            if not errors:
                report.start()

        @pytest.hookimpl(tryfirst=True)
        def pytest_runtest_call(self) -> None:
            # pytest has put a hook of its own there by now.
            report.strays.watch_unraisable()

        def pytest_exception_interact(self, call: Any) -> None:
            error = call.excinfo.value
            frames = error.__traceback__
            while frames and not frames.tb_frame.f_code.co_filename.startswith(folder):
                frames = frames.tb_next
            errors.append(error.with_traceback(frames or error.__traceback__))

        def pytest_runtest_logreport(self, report: Any) -> None:
            if report.skipped:
                skipped.append(report.nodeid)
            elif report.passed and report.when == "call":
                passed.append(report.nodeid)

    folder = os.getcwd() + "/"
    target = folder + (file if name == "*" else f"{file}::{name}")
    # pytest's own faulthandler would take our stacks, and its long tracebacks quote source that `output` could match.
    options = ["-s", "--tb=line", "-p", "no:faulthandler"]
    status = int(pytest.main([*options, *report.request["args"], target], plugins=[Observer()]))
    if status and errors:
        report.failed(errors)
    elif not passed and status in (0, _USAGE_ERROR, _NO_TESTS):
        report.send("skipped", f"pytest skipped {skipped[0]}" if skipped else f"pytest ran no test (status {status})")
    elif status:
        sys.exit(status)
    else:
        if skipped:
            report.send("remark", f"pytest skipped {len(skipped)} of the tests, such as {skipped[0]}")
        report.returned(None)
        return
    sys.stdout.flush()
    os._exit(status or 1)

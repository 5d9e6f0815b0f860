"""Run a probe that is a pytest test."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .report import Report


def run_test(report: Report, file: str, name: str) -> None:
    import pytest

    errors: list[BaseException] = []
    skipped: list[str] = []
    passed: list[str] = []

    class Observer:
        @pytest.hookimpl(tryfirst=True)
        def pytest_runtest_call(self) -> None:
            report.start()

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
    options = ["-q", "-s", "--tb=line", "-p", "no:cacheprovider", "-p", "no:faulthandler"]
    status = int(pytest.main([*options, *report.request["args"], target], plugins=[Observer()]))
    if errors:
        report.failed(errors)
    elif skipped or not passed:
        report.send("skipped", f"pytest skipped {skipped[0]}" if skipped else f"pytest ran no test (status {status})")
    elif status:
        sys.exit(status)
    else:
        report.returned(None)
        return
    sys.stdout.flush()
    os._exit(status or 1)

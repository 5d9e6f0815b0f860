"""A pytest plugin: it runs only the tests that are asked for, and notes how each ends, as a line of JSON."""

from __future__ import annotations

import json
import os
from typing import Any

_OWNER = "_REPRO_TESTS_ARE_NOTED"


class Noting:
    def __init__(self, order: dict[str, Any], notes: bool) -> None:
        self._wanted, self._path = order["tests"] and set(order["tests"]), order["attachment"] if notes else os.devnull

    def _note(self, test: str, state: str, error: str = "") -> None:
        with open(self._path, "a") as file:
            file.write(json.dumps([test, state, error[:500]]) + "\n")

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self._wanted:
            items[:] = [item for item in items if item.nodeid in self._wanted]

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._note(report.nodeid, "uncollected", _error(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._note(nodeid, "started")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self._note(report.nodeid, "failed", _error(report))
        elif report.skipped or (report.passed and report.when == "call"):
            self._note(report.nodeid, report.outcome)


def _error(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    lines = [line[1:].strip() for line in str(report.longrepr).splitlines() if line.startswith("E ")]
    return str(crash.message if crash else lines[-1] if lines else report.longrepr).strip()


def pytest_configure(config: Any) -> None:
    # A test may start pytest itself, and that run is none of ours. A worker of xdist only chooses its tests.
    is_worker = hasattr(config, "workerinput")
    if os.environ.get(_OWNER) and not is_worker:
        return
    os.environ[_OWNER] = "1"
    with open(os.path.join(os.path.dirname(__file__), "order.json")) as file:
        config.pluginmanager.register(Noting(json.load(file), notes=not is_worker))
    # A test that always fails must not keep the others from running.
    config.option.maxfail, config.option.continue_on_collection_errors = 0, True

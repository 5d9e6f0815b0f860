"""From pytest's exit status and results to the probe's outcome."""

import os
import sys
from types import SimpleNamespace

import pytest

from harness.inside.probing.pytest_probe import _report_result


@pytest.mark.parametrize(
    ("status", "results", "expected"),
    [
        (0, {"passed": ["a"]}, ["returned"]),
        (0, {"passed": ["a"], "skipped": ["b"]}, ["remark", "returned"]),
        pytest.param(0, {"passed": ["a"], "errors": [KeyError()]}, ["returned"], id="it passed when rerun"),
        (1, {"passed": ["a"], "errors": [KeyError()]}, ["raised", "exit 1"]),
        (0, {"skipped": ["a"]}, ["skipped", "exit 1"]),
        (5, {}, ["skipped", "exit 5"]),
        pytest.param(3, {"passed": ["a"]}, ["exit 3"], id="a plugin changed the status"),
    ],
)
def test_a_probe_returns_only_if_pytest_succeeds_and_a_test_passed(monkeypatch, status, results, expected):
    steps = []
    reporter = SimpleNamespace(
        send=lambda kind, _: steps.append(kind),
        report_failure=lambda _: steps.append("raised"),
        report_return=lambda _: steps.append("returned"),
    )
    monkeypatch.setattr(os, "_exit", sys.exit)
    try:
        _report_result(reporter, status, **{"errors": [], "skipped": [], "passed": [], **results})
    except SystemExit as system_exit:
        steps.append(f"exit {system_exit.code}")
    assert steps == expected

"""What a rank's process reports, for sessions, for a script's own tests and for devices."""

import io
import sys
import unittest
from types import SimpleNamespace

import pytest

from harness.inside.events import RANK_VARIABLE
from harness.inside.forking.preloading import Preloader
from harness.inside.probing.reporter import Reporter
from harness.inside.probing.script_tests import ScriptTests
from harness.inside.probing.session import run_session
from harness.inside.watchers.uncaught_errors import UncaughtErrors


@pytest.fixture
def reporter(tmp_path, run_request, watcher_channel, monkeypatch):
    (tmp_path / "0").mkdir()
    monkeypatch.setenv(RANK_VARIABLE, str(tmp_path / "0"))
    watchers = SimpleNamespace(channel=watcher_channel, uncaught_errors=UncaughtErrors(watcher_channel))
    return Reporter(run_request, watchers)


@pytest.fixture
def session(reporter, received, tmp_path, monkeypatch):
    """Run a session, and return the last event of each statement."""

    def run(source):
        for name in ("stdout", "stderr"):
            monkeypatch.setattr(sys, name, io.StringIO())
        (tmp_path / "bug.py").write_bytes(source.encode())
        run_session(reporter, str(tmp_path / "bug.py"), {}, Preloader(watchers=None))
        return list({statement["number"]: statement for _, statement in received()}.values())

    return run


def test_each_statement_of_a_session_has_its_own_first_line_and_output(session):
    statements = session("\ufeffx = [\r\n  1]\r\nx\rprint('\x0c')\n")
    assert [statement["code"] for statement in statements] == ["x = [", "x", "print('\x0c')"]
    assert [statement["printed"] for statement in statements] == ["", "[1]\n", "\x0c\n"]


def test_an_error_ends_only_its_statement_and_is_not_counted_as_its_output(session):
    failed, following = session("{}[0]\n2")
    assert (failed["error"]["type"], failed["stderr"]) == ("KeyError", "")
    assert following["printed"] == "2\n"


def test_the_error_of_the_last_statement_is_raised(session):
    with pytest.raises(KeyError):
        session("1\n{}[0]")


def test_a_missing_module_is_found_behind_a_librarys_own_error(session):
    failed, _ = session("try: import no_such_module\nexcept ImportError: raise OSError from None\npass")
    assert (failed["error"]["type"], failed["error"]["missing_module"]) == ("OSError", "no_such_module")


def test_a_future_import_applies_to_later_statements(session):
    assert "error" not in session("from __future__ import annotations\nx: undefined = 1\npass")[1]


def test_the_outcome_is_sent_before_the_error_is_described(reporter, received):
    reporter.report_failure([KeyError()])
    assert [kind for kind, _ in received()] == ["raised", "explained"]


def test_a_value_whose_repr_fails_still_counts_as_returned(reporter, received):
    reporter.report_return(type("Broken", (), {"__repr__": lambda self: 1 / 0})())
    assert received() == [("returned", None), ("value", "<the value's repr() failed>")]


@pytest.mark.parametrize(("count", "expected"), [(1, [("works_alone", True)]), (2, [])])
def test_a_rank_that_accelerate_takes_for_the_only_one_is_reported(reporter, received, monkeypatch, count, expected):
    shared = SimpleNamespace(_shared_state={"num_processes": count})
    monkeypatch.setitem(sys.modules, "accelerate.state", SimpleNamespace(AcceleratorState=shared, PartialState=shared))
    reporter.report_devices()
    assert received() == expected


@pytest.mark.parametrize(
    ("in_use", "expected"), [("MULTI_CPU", [("dropped_plugin", "FSDP")]), ("FSDP", []), (None, [])]
)
def test_a_plugin_that_accelerate_ran_without_is_reported(reporter, received, monkeypatch, in_use, expected):
    state = SimpleNamespace(AcceleratorState=SimpleNamespace(_shared_state={"distributed_type": in_use}))
    monkeypatch.setitem(sys.modules, "accelerate.state", state)
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    reporter.report_devices()
    assert received() == expected


@pytest.mark.parametrize(
    ("method", "none_ran", "errors"),
    [
        (lambda self: None, False, []),
        (lambda self: {}[0], False, ["KeyError"]),
        (lambda self: self.skipTest("later"), True, []),
    ],
)
def test_a_scripts_own_tests_are_followed(reporter, patches, received, method, none_ran, errors):
    # The watcher patches subclasses, so that unittest itself stays as it is.
    result_class = type("Result", (unittest.TextTestResult,), {})
    runner_class = type("Runner", (unittest.TextTestRunner,), {"resultclass": result_class})
    tests = ScriptTests(reporter.uncaught_errors)
    tests.install()
    patches["unittest.runner"](
        SimpleNamespace(TextTestRunner=runner_class, result=SimpleNamespace(TestResult=result_class))
    )
    runner_class(io.StringIO()).run(type("Case", (unittest.TestCase,), {"runTest": method})())
    assert tests.none_ran(only_defines_tests=False) is none_ran
    assert [error["type"] for _, error in received()] == errors

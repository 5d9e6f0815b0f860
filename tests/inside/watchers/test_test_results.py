"""What `culprit` learns about each test."""

import io
import json
import unittest
from types import SimpleNamespace

import pytest

from harness.inside.watchers import test_results


@pytest.fixture
def events(tmp_path, monkeypatch):
    """Return the event, the test and the text of each line that was logged, except for tracebacks."""
    attachment = tmp_path / "attachment"
    attachment.touch()
    monkeypatch.setattr(test_results, "ATTACHMENT", str(attachment))
    monkeypatch.setenv("_REPRO_TESTS_ARE_RECORDED", "")

    def read():
        lines = [json.loads(line) for line in attachment.read_text().splitlines()]
        return [(line["event"], line["test"], line["text"]) for line in lines if line["event"] != "traceback"]

    return read


@pytest.fixture
def run_unittest(events):
    def run(methods, selected=None):
        # The recorder patches subclasses, so that unittest itself stays as it is.
        result_class = type("Result", (unittest.TextTestResult,), {})
        loader_class = type("Loader", (unittest.TestLoader,), {})
        recorder = test_results.UnittestRecorder(test_results.ResultLog(selected))
        recorder.watch_runner(SimpleNamespace(TextTestResult=result_class))
        recorder.watch_loader(SimpleNamespace(TestLoader=loader_class))
        case = type("Case", (unittest.TestCase,), {"__module__": "app", **methods})
        runner = unittest.TextTestRunner(io.StringIO(), resultclass=result_class, failfast=True)
        runner.run(loader_class().loadTestsFromTestCase(case))
        first, *between, last = events()
        assert (first[0], last[0]) == ("began", "finished")
        return [event for event in between if event[0] != "started"]

    return run


def passes(self):
    pass


def fails(self):
    raise ValueError("the bug")


def fails_in_a_subtest(self):
    with self.subTest(number=1):
        raise ValueError("the bug")


@pytest.mark.parametrize(
    ("method", "event", "text"),
    [
        (passes, "passed", ""),
        (fails, "failed", "ValueError: the bug"),
        (fails_in_a_subtest, "failed", "ValueError: the bug"),
        (lambda self: self.skipTest("later"), "skipped", ""),
        (unittest.expectedFailure(lambda self: fails(self)), "skipped", ""),
        (unittest.expectedFailure(lambda self: None), "failed", "it was expected to fail, and passed"),
    ],
)
def test_each_outcome_of_a_unittest_test_is_recorded(run_unittest, method, event, text):
    assert run_unittest({"test_a": method}) == [(event, "app.Case.test_a", text)]


def test_a_failed_class_setup_is_recorded_under_the_class(run_unittest):
    recorded = run_unittest({"setUpClass": classmethod(fails), "test_a": passes})
    assert recorded == [("failed", "app.Case", "ValueError: the bug")]


def test_a_failure_does_not_stop_later_tests_even_with_failfast(run_unittest):
    assert run_unittest({"test_a": fails, "test_b": passes})[-1] == ("passed", "app.Case.test_b", "")


def test_only_the_selected_unittest_tests_run(run_unittest):
    recorded = run_unittest({"test_a": fails, "test_b": passes}, selected=["app.Case.test_b"])
    assert recorded == [("passed", "app.Case.test_b", "")]


def start_plugin(selected=None, **config):
    plugin = test_results.PytestPlugin(test_results.ResultLog(selected))
    plugin.pytest_configure(SimpleNamespace(option=SimpleNamespace(), **config))
    return plugin


def run_phases(plugin, **outcome_by_phase):
    for phase, outcome in outcome_by_phase.items():
        flags = {name: name == outcome for name in ("passed", "failed", "skipped")}
        details = "def test():\nE   KeyError\nE   ValueError: the bug"
        plugin.pytest_runtest_logreport(SimpleNamespace(nodeid="a", when=phase, duration=0, longrepr=details, **flags))
    plugin.pytest_runtest_logfinish("a")


@pytest.mark.parametrize(
    ("phases", "event", "text"),
    [
        ({"setup": "passed", "call": "passed", "teardown": "passed"}, "passed", ""),
        ({"setup": "skipped", "teardown": "passed"}, "skipped", ""),
        ({"setup": "passed", "call": "passed", "teardown": "failed"}, "failed", "ValueError: the bug"),
    ],
)
def test_a_pytest_test_fails_if_any_phase_fails(events, phases, event, text):
    run_phases(start_plugin(), **phases)
    assert events()[0] == (event, "a", text)


def test_an_xdist_worker_leaves_the_results_to_its_controller(events):
    run_phases(start_plugin(workerinput={}), call="failed")
    assert events() == []


@pytest.mark.parametrize(("status", "expected"), [(1, [("finished", "", "")]), (2, [])])
def test_an_interrupted_pytest_run_is_not_finished(events, status, expected):
    start_plugin().pytest_sessionfinish(status)
    assert events() == expected


def test_selecting_a_pytest_test_keeps_all_of_its_parameters():
    items = [SimpleNamespace(nodeid=name) for name in ("a[1]", "a[2]", "ab")]
    start_plugin(selected=["a"]).pytest_collection_modifyitems(items)
    assert [item.nodeid for item in items] == ["a[1]", "a[2]"]

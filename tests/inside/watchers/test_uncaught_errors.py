import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest

from harness.inside.watchers.uncaught_errors import UncaughtErrors


@pytest.fixture
def uncaught_errors(watcher_channel, patches, monkeypatch):
    for name in ("excepthook", "unraisablehook"):
        monkeypatch.setattr(sys, name, lambda *_: None)
        monkeypatch.setattr(sys, f"__{name}__", getattr(sys, name))
    watcher = UncaughtErrors(watcher_channel)
    watcher.install()
    return watcher


def summaries(events):
    return [(error["type"], error["where"]) for _, error in events]


def test_an_error_is_repeated_only_if_it_matches_other_criteria(uncaught_errors, run_request, received):
    run_request["clues"] = ["message:the bug"]
    for message in ("first", "second", "the bug"):
        uncaught_errors.report(ValueError(message), "a thread")
    assert [error["message"] for _, error in received()] == ["first", "the bug"]


def test_an_exit_and_the_probes_own_error_are_not_reported(uncaught_errors, received):
    uncaught_errors.fatal_error = ValueError()
    for error in (uncaught_errors.fatal_error, SystemExit(1), None):
        uncaught_errors.report(error, "a thread")
    assert received() == []


def test_an_error_that_cannot_be_described_is_still_reported(uncaught_errors, run_request, received):
    run_request["clues"] = ["pattern:("]
    uncaught_errors.report(KeyError(), "a thread")
    assert received() == [("undescribed", "KeyError")]


def test_the_watched_excepthook_still_looks_like_the_default(uncaught_errors, received):
    sys.excepthook(KeyError, KeyError(), None)
    assert summaries(received()) == [("KeyError", "a child process or a callback")]
    assert sys.excepthook is sys.__excepthook__


def test_an_error_that_a_threads_bootstrap_swallows_is_reported(uncaught_errors, patches, received):
    class Thread:
        def run(self):
            raise KeyError

        def _bootstrap_inner(self):
            with suppress(KeyError):
                self.run()

    patches["threading"](SimpleNamespace(Thread=Thread))
    thread = Thread()
    thread._bootstrap_inner()
    assert summaries(received()) == [("KeyError", "a thread")]
    assert vars(thread) == {}

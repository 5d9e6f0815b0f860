"""From a rank's events and output to its part of the envelope."""

import os

import pytest

from harness.inside.events import START_MARK, EventWriter
from harness.inside.supervision.rank import Rank

STARTED = ("started", None)
RETURNED = ("returned", None)


def exits(code):
    return ("ended", (code, 0))


def error(name, *matched, message=""):
    return {"type": name, "message": message, "found": list(matched)}


@pytest.fixture
def rank_after(state_folder, run_request):
    def build(*events, kind="function", stderr=b"", **request):
        rank = Rank(0, run_request | {"probe": {"kind": kind}} | request)
        writer = EventWriter(rank.folder)
        for event_kind, value in [("pid", 4242), *events]:
            writer.send(event_kind, value)
        os.write(rank.stderr.descriptor, START_MARK + stderr)
        rank.stderr.read()
        rank.read_events()
        return rank

    return build


def describe(rank):
    return rank.describe(unfinished_outcome="running", run_started_at=0)


@pytest.mark.parametrize(
    ("kind", "events", "outcome", "status"),
    [
        ("function", [STARTED], "running", None),
        ("function", [STARTED, RETURNED], "returned", 0),
        ("function", [STARTED, exits(0)], "exited", 0),
        ("function", [STARTED, ("raised", None)], "raised", 1),
        ("function", [STARTED, exits(-11)], "signalled", None),
        ("script", [STARTED, RETURNED], "running", None),
        ("script", [STARTED, RETURNED, exits(3)], "exited", 3),
        ("script", [STARTED, RETURNED, exits(-6)], "returned", 0),
        ("script", [STARTED, ("skipped", "no test ran"), RETURNED, exits(0)], "skipped", 0),
        ("command", [STARTED, exits(0)], "returned", 0),
        ("command", [exits(0)], "exited", 0),
    ],
)
def test_the_outcome_and_status_follow_from_the_events(rank_after, kind, events, outcome, status):
    description = describe(rank_after(*events, kind=kind))
    assert (description["outcome"], description["status"]) == (outcome, status)


@pytest.mark.parametrize(
    ("stderr", "signal"), [(b"bug.sh: line 3:    42 Segmentation fault\n", "SIGSEGV"), (b"", None)]
)
def test_status_139_of_a_shell_probe_is_a_signal_only_if_bash_says_so(rank_after, stderr, signal):
    assert describe(rank_after(STARTED, exits(139), kind="shell", stderr=stderr))["signal"] == signal


def test_a_signal_without_a_name_is_given_by_its_number(rank_after):
    assert describe(rank_after(STARTED, exits(-40)))["signal"] == "SIG40"


def test_a_crash_after_the_probe_has_returned_is_kept_apart_from_its_outcome(rank_after):
    description = describe(rank_after(STARTED, RETURNED, exits(-6)))
    assert (description["signal"], description["exit_signal"]) == (None, "SIGABRT")


@pytest.mark.parametrize(
    ("events", "note"),
    [
        ([RETURNED], "still shutting down after the probe had ended"),
        ([RETURNED, exits(-6)], "SIGABRT while the interpreter shut down, after the probe had ended"),
        ([RETURNED, exits(3)], "exit status 3 after the probe had returned"),
        ([("remark", "one was skipped"), RETURNED, exits(0)], "one was skipped"),
        ([("raised", None), ("traceback_printed", None)], None),
        ([exits(-11)], None),
    ],
)
def test_the_note_says_what_happened_after_the_probe(rank_after, events, note):
    assert describe(rank_after(STARTED, *events))["note"] == note


@pytest.mark.parametrize(("kind", "key"), [("warning", "warnings"), ("uncaught_error", "strays")])
def test_warnings_and_errors_count_once_and_only_after_the_start(rank_after, kind, key):
    rank = rank_after((kind, error("Early")), STARTED, (kind, error("Late")), (kind, error("Late", message="again")))
    assert describe(rank)[key] == [error("Late")]


def test_a_warning_that_matches_is_kept_however_many_others_came_first(rank_after):
    others = [("warning", error(f"Other{number}")) for number in range(60)]
    warnings = describe(rank_after(STARTED, *others, ("warning", error("Wanted", "class:Wanted"))))["warnings"]
    assert (warnings[0]["type"], len(warnings)) == ("Wanted", 50)


def test_missing_resources_count_from_before_the_start_with_the_network_first(rank_after):
    program = {"kind": "program", "name": "git"}
    host = {"kind": "network", "name": "a.invalid"}
    assert describe(rank_after(("missing_resource", program), ("missing_resource", host)))["wants"] == [host, program]


def test_only_the_symptoms_texts_are_reported_as_found(rank_after, run_request):
    run_request["clues"] = ["output:odd", "output:absent"]
    rank = rank_after(STARTED, stderr=b"odd: No space left on device")
    assert describe(rank)["found"] == ["output:odd"]
    assert rank.had_no_space_error()


@pytest.mark.parametrize(("message", "expected"), [("[Errno 28] No space left on device", True), ("other", False)])
def test_a_full_file_system_is_noticed_in_the_errors_message(rank_after, message, expected):
    explanation = {"exceptions": [error("OSError", message=message)]}
    assert rank_after(("explained", explanation)).had_no_space_error() is expected


@pytest.mark.parametrize(("compares", "seconds"), [("slower", 1.5), ("more_memory", None)])
def test_the_time_is_reported_only_for_the_symptom_slower(rank_after, run_request, compares, seconds):
    run_request["compares"] = compares
    assert describe(rank_after(STARTED, ("measured", (1.5, 100))))["seconds"] == seconds


@pytest.mark.parametrize("skips_shutdown", [False, True])
def test_a_script_that_has_returned_is_over_only_if_its_shutdown_is_skipped(rank_after, skips_shutdown):
    rank = rank_after(STARTED, RETURNED, kind="script", skips_shutdown=skips_shutdown)
    assert rank.is_fully_reported == skips_shutdown

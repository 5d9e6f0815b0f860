import json

import pytest

from harness.base.model.observation import Rank, Run
from harness.base.model.upgrade import COMMAND
from harness.upgrades.environments.observed import mark_excluded_files, suite_result
from harness.upgrades.environments.secrets import Secrets
from harness.upgrades.search.results import Failure, SuiteResult

RETURNED = Rank(rank=0, outcome="returned", status=0)


def exited(stderr=""):
    return Rank(rank=0, outcome="exited", status=1, stderr=stderr)


def event(kind, test="", text=""):
    return json.dumps({"event": kind, "test": test, "text": text, "seconds": 1})


def result_of(rank, *events, **run_fields):
    run = Run(**{"ending": "finished", **run_fields}, ranks=(rank,))
    return suite_result(run, "\n".join(events), Secrets({"KEY": "made-up-s3cret"}), program="pytest", timeout=5)


def test_each_test_gets_its_outcome():
    events = [event("passed", "a"), event("skipped", "b"), event("failed", "c", "assert 0")]
    result = result_of(exited(), event("began"), *events, event("finished"))
    assert (result.passed, result.skipped, result.failed.keys()) == ({"a"}, {"b"}, {"c", COMMAND})
    assert result.is_complete


def test_a_command_without_a_test_runner_counts_as_one_test():
    assert result_of(RETURNED).passed_tests == {COMMAND}


def test_a_test_with_failed_subtests_does_not_pass_and_keeps_its_first_error():
    result = result_of(exited(), event("failed", "a", "first"), event("failed", "a", "second"), event("passed", "a"))
    assert result.passed == set()
    assert result.failed["a"] == Failure(error="first", cases=2)


@pytest.mark.parametrize(
    ("rank", "ending", "failure"),
    [
        (Rank(rank=0, outcome="running"), "deadline", Failure(error="it did not end within 5 s", timeout=5)),
        (Rank(rank=0, outcome="signalled", signal="SIGSEGV"), "failed", Failure(error="it died of SIGSEGV")),
        (RETURNED, "finished", Failure(error="the test runner exited during this test")),
    ],
)
def test_a_test_that_never_ends_fails_with_what_ended_the_run(rank, ending, failure):
    result = result_of(rank, event("began"), event("started", "a"), ending=ending)
    assert result.failed["a"] == failure
    assert not result.is_complete


def test_an_event_that_was_cut_off_is_ignored():
    assert result_of(exited(), event("passed", "a"), event("passed", "b")[:-5]).passed == {"a"}


def test_the_commands_error_is_the_last_one_that_is_not_torchruns_own():
    stderr = "KeyError: 1\n[rank1]: ValueError: boom\ntorch.errors.ChildFailedError: rank 1 failed\n"
    assert result_of(exited(stderr)).failed[COMMAND].error == "ValueError: boom"


def test_a_secret_is_hidden_in_the_parameters_the_error_and_the_output():
    result = result_of(exited("made-up-s3cret"), event("failed", "a[made-up-s3cret]", "bad made-up-s3cret"))
    assert result.failed["a[$KEY]"].error == "bad $KEY"
    assert result.output == "$KEY"


@pytest.mark.parametrize(
    ("stderr", "advice"),
    [
        ("OSError: Network is unreachable", "leave such tests out"),
        ("RuntimeError: No C compiler", "add --system compiler"),
        ("RuntimeError: sh: 1: git: not found", "add --system git"),
        ("sh: 1: git: not found", "add --system git"),
        ("ConnectionError: port 6379 refused", "add --service redis"),
        ("ConnectionError: port 3306 refused", "add --service with its command"),
    ],
)
def test_a_failure_that_needs_what_the_sandbox_lacks_says_what_to_do(stderr, advice):
    assert result_of(exited(stderr)).failed[COMMAND].missing.endswith(advice)


def test_an_ordinary_failure_is_not_put_down_to_the_sandbox():
    assert result_of(exited("ValueError: the order was refused")).failed[COMMAND].missing is None


@pytest.mark.parametrize(
    ("rank", "run_fields", "advice"),
    [
        (exited(), {"limit": "memory 4g"}, "raise --memory"),
        (exited(), {"limit": "pids 64"}, "run fewer tests at once"),
        (exited(), {"service_failure": "no port"}, "a --service failed: no port"),
        (exited(), {"ending": "starved"}, "try --jobs 1"),
        (Rank(rank=0, outcome="exited", started=False), {}, "with --with or --system"),
    ],
)
def test_a_run_that_the_sandbox_stopped_is_incomplete(rank, run_fields, advice):
    result = result_of(rank, **run_fields)
    assert result.failed[COMMAND].missing.endswith(advice)
    assert not result.is_complete


def test_only_a_missing_file_that_the_user_has_is_put_down_to_the_sandbox():
    failed = {name: Failure(error=f"No such file or directory: '{name}'") for name in (".env", "typo.txt")}
    result = mark_excluded_files(SuiteResult(failed=failed), lambda path: path == ".env")
    assert [test for test, failure in result.failed.items() if failure.missing] == [".env"]

import pytest

from harness.base.errors import MachineError, Stopped
from harness.base.host.threads import Once, Stop, in_background


def test_work_is_done_once_for_each_key():
    once = Once()
    assert [once.get("a", lambda: 1), once.get("a", lambda: 2), once.get("b", lambda: 3)] == [1, 1, 3]


def test_later_callers_get_the_first_callers_error():
    once = Once()
    for work in (lambda: 1 / 0, lambda: 1):
        with pytest.raises(ZeroDivisionError):
            once.get("key", work)


def test_a_stop_cancels_only_the_blocks_that_are_still_open():
    stop = Stop()
    cancelled = []
    with stop.on_stop(lambda: cancelled.append("closed")):
        pass
    with stop.on_stop(lambda: cancelled.append("open")):
        stop.set()
    assert cancelled == ["open"]


def test_a_block_that_begins_after_the_stop_is_cancelled_and_never_runs():
    stop = Stop()
    stop.set()
    steps = []
    with pytest.raises(Stopped), stop.on_stop(lambda: steps.append("cancelled")):
        steps.append("ran")
    assert steps == ["cancelled"]


@pytest.mark.parametrize("wait", [lambda stop: stop.sleep(600), lambda stop: stop.run(["sleep", "600"])])
def test_a_stop_ends_a_wait_in_another_thread(wait):
    stop = Stop()
    waiting = in_background(lambda: wait(stop))
    stop.set()
    assert isinstance(waiting.exception(timeout=60), Stopped)


def test_a_programs_output_and_status_are_returned():
    result = Stop().run(["sh", "-c", "cat; exit 3"], stdin=b"input")
    assert (result.stdout, result.returncode) == (b"input", 3)


def test_a_program_that_takes_too_long_is_named():
    with pytest.raises(MachineError, match="sleep did not finish"):
        Stop().run(["sleep", "600"], timeout=0.001)

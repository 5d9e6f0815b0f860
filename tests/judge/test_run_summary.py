import pytest
from support.made_up import raised, returned, run

from harness.base.model.observation import Rank, Stack
from harness.judge.run_summary import describe_ending, describe_failure, describe_hang


def stack(function, heading="Thread 1"):
    return f'{heading}\n  File "/work/bug.py", line 3 in {function}'


def waiting(rank, function):
    return Rank(rank=rank, outcome="running", stacks=(Stack(text=stack(function)),))


def test_ranks_with_the_same_stack_are_named_together():
    observed = run(waiting(0, "barrier"), waiting(1, "barrier"), waiting(2, "recv"), returned(rank=3))
    assert describe_hang(observed) == "ranks 0 and 1 wait in `barrier`, rank 2 in `recv`, rank 3 had returned"


def test_a_crash_is_placed_in_the_thread_that_crashed():
    dump = stack("decode", heading="Current thread 2") + "\n\n" + stack("main")
    rank = Rank(rank=0, outcome="signalled", signal="SIGSEGV", stacks=(Stack(text=dump),))
    assert describe_ending(rank) == "SIGSEGV in `decode`"


@pytest.mark.parametrize(
    ("rank", "text"),
    [
        (returned(value="41"), "returned 41"),
        (Rank(rank=0, outcome="exited", status=0), "exited with status 0 without returning"),
        (Rank(rank=0, outcome="skipped", note="no test ran"), "no test ran"),
        (Rank(rank=0, outcome="raised"), "an exception that could not be described"),
    ],
)
def test_an_ending_is_described(rank, text):
    assert describe_ending(rank) == text


def test_a_failure_names_the_rank_that_failed_first():
    victim = raised("OSError", message="peer closed", ended_at=2)
    observed = run(victim, raised(rank=1, ended_at=1))
    assert describe_failure(observed, victim) == "rank 0: OSError: peer closed; rank 1 went first: ValueError: the bug"


def test_the_same_failure_on_every_rank_is_said_once():
    observed = run(raised(), raised(rank=1))
    assert describe_failure(observed, observed.ranks[0]) == "ValueError: the bug (on every rank)"

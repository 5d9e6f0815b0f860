import pytest

SOURCE = """
import ctypes, os, time
RANK = int(os.environ["RANK"])
def barrier(): time.sleep(1000)
def all_reduce(): time.sleep(1000)
def diverge(): (all_reduce if RANK else barrier)()
def one_returns(): RANK and barrier()
def one_raises(): RANK and int("x")
def one_fails():
    if RANK: barrier()
    {}[0]
def crash():
    time.sleep(1 - RANK)
    ctypes.string_at(0) if RANK else int("x")
def talk(): print("I am", RANK)
"""


@pytest.fixture
def launched(lab):
    lab.publish_launcher()
    return lambda name, **keys: lab.cell(SOURCE, probe=f"bug.py:{name}", **{"launcher": "torchrun:2"} | keys)


def test_a_hang_groups_ranks_by_stack(launched):
    entry = launched("diverge", launcher="torchrun:3", symptom={"hangs": True}, timeout=1)
    assert entry.detail == "hangs: rank 0 waits in `barrier`, ranks 1 and 2 in `all_reduce`"


def test_a_rank_that_returned_does_not_spoil_a_hang(launched):
    entry = launched("one_returns", symptom={"hangs": True}, timeout=1)
    assert entry.detail == "hangs: rank 1 waits in `barrier`, rank 0 had returned"


def test_waiting_for_a_failed_rank_is_no_hang(launched):
    entry = launched("one_fails", symptom={"hangs": True}, timeout=1)
    assert (entry.verdict, entry.reason) == ("other-failure", "exception")
    assert [rank.outcome for rank in entry.evidence.runs[0].ranks] == ["raised", "stopped"]


def test_a_hang_that_a_failed_rank_spoiled_says_what_to_change(launched):
    entry = launched("one_fails", symptom={"hangs": True, "at": "barrier"}, timeout=1)
    assert entry.verdict == "other-failure"
    assert entry.detail == (
        "rank 0 went first: KeyError: 0. "
        "That left rank 1 at `barrier`, but waiting for a failed rank is no hang; let rank 0 return"
    )


def test_a_crash_shows_its_stack_and_who_went_first(launched):
    entry = launched("crash", symptom={"signal": "SIGSEGV"})
    assert entry.detail == "rank 1 went first: SIGSEGV in `string_at`"
    assert "in crash" in entry.evidence.runs[0].ranks[1].stacks[0].text


def test_ranks_all_asks_it_of_every_rank(launched):
    assert launched("one_raises").verdict == "reproduced"
    assert launched("one_raises", symptom={"raises": "ValueError", "ranks": "all"}).verdict == "other-failure"


def test_each_rank_keeps_its_own_output(launched):
    assert [rank.stdout for rank in launched("talk").evidence.runs[0].ranks] == ["I am 0\n", "I am 1\n"]


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("--one-fewer", ("untestable", "rank-count")),
        ("--one-more", ("untestable", "rank-count")),
        ("--refuse", ("other-failure", "launcher")),
    ],
)
def test_a_launcher_that_starts_other_ranks_gives_no_answer(launched, word, expected):
    entry = launched("talk", launcher_args=[word])
    assert (entry.verdict, entry.reason) == expected

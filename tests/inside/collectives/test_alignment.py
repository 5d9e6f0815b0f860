"""Which differences between the ranks' calls are a disagreement."""

import itertools
import tracemalloc

import pytest

from harness.inside.collectives.alignment import World
from harness.inside.collectives.calls import Call


def call(op="all_reduce", *, group="0", members=(0, 1), stack=0, **fields):
    return Call(op, group, members, 600.0, stack, **{"dtype": "float32", "sizes": (2,), **fields})


def world_of(*calls_by_rank):
    world = World(len(calls_by_rank))
    for rank, calls in enumerate(calls_by_rank):
        for own in calls:
            world.stacks[rank][own.stack] = f"line {own.stack}"
            world.add(rank, own)
    return world


def disagreement(*calls_by_rank, ended=(), is_deadlocked=False):
    return world_of(*calls_by_rank).find_disagreement(ended=ended, is_deadlocked=is_deadlocked)


@pytest.mark.parametrize(
    ("first", "second", "difference"),
    [
        (call(), call("barrier"), "operation"),
        (call(), call(dtype="int64"), "dtype"),
        (call(), call(sizes=(3,)), "size"),
        (call("broadcast", root=0), call("broadcast", root=1), "root"),
        (call(reduction="sum"), call(reduction="max"), "reduction"),
        (call("send", root=1), call("recv", root=0, sizes=(3,)), "size"),
        (
            call("all_to_all", sizes=(1, 2), expected_sizes=(1, 3)),
            call("all_to_all", sizes=(3, 4), expected_sizes=(5, 4)),
            "size",
        ),
    ],
)
def test_a_difference_that_the_operation_does_not_allow(first, second, difference):
    assert disagreement([first], [second]).difference == difference


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (call(stack=1), call(stack=2)),
        (call(shapes=((2, 1),)), call(shapes=((1, 2),))),
        (call("all_gather"), call("all_gather_into_tensor")),
        (call("send", root=1), call("recv", root=0)),
        (
            call("all_to_all", sizes=(1, 2), expected_sizes=(1, 3)),
            call("all_to_all", sizes=(3, 4), expected_sizes=(2, 4)),
        ),
    ],
)
def test_a_difference_that_the_operation_allows(first, second):
    assert disagreement([first], [second], ended=(0, 1)) is None


def test_the_first_disagreement_is_named_in_whatever_order_the_ranks_report():
    calls = [[call(), call(sizes=(3,)), call("barrier")], [call(), call(), call()]]
    for order in set(itertools.permutations([0, 0, 0, 1, 1, 1])):
        world = World(2)
        remaining = [iter(own) for own in calls]
        for rank in order:
            world.add(rank, next(remaining[rank]))
        found = world.find_disagreement(ended=(), is_deadlocked=False)
        assert (found.at.number, found.difference, len(found.before)) == (2, "size", 1)


def test_a_rank_that_has_yet_to_come_is_only_slow():
    assert disagreement([call(), call()], [call()]) is None


def test_a_rank_that_ended_without_the_call_disagrees():
    found = disagreement([call(), call()], [call()], ended=(1,))
    assert (found.difference, found.at.number, found.ended) == ("ended", 2, (1,))


def test_a_subgroup_has_its_own_order_and_concerns_only_its_members():
    everyone = call(members=(0, 1, 2))
    pair = call(group="1", sizes=(7,))
    assert disagreement([pair, everyone], [everyone, pair], [everyone], ended=(0, 1, 2)) is None


def test_waiting_in_different_groups_is_a_disagreement_only_once_the_deadlock_is_proven():
    calls = [call(group="1")], [call(group="2")]
    assert disagreement(*calls) is None
    assert disagreement(*calls, is_deadlocked=True).difference == "order"


def test_messages_are_paired_by_their_tag():
    sent = [call("send", root=1, tag=1), call("send", root=1, tag=2, sizes=(5,))]
    received = [call("recv", root=0, tag=2, sizes=(5,)), call("recv", root=0, tag=1)]
    assert disagreement(sent, received, ended=(0, 1)) is None


def test_a_recv_from_any_rank_takes_a_message_that_cannot_be_paired():
    assert disagreement([call("send", root=1)], [call("recv")], ended=(0, 1)) is None


def test_a_skipped_call_is_named_even_if_the_next_one_matched_it():
    skipping = [call(stack=1), call(stack=2), call("barrier", stack=3)]
    complete = [call(stack=1), call(stack=1), call(stack=2)]
    found = disagreement(skipping, complete)
    assert (found.at.number, found.parted.number) == (3, 2)


def test_the_two_branches_of_a_test_on_the_rank_are_not_where_the_paths_parted():
    found = disagreement([call(stack=1), call("barrier", stack=3)], [call(stack=2), call(stack=4)])
    assert found.parted is None


def test_memory_does_not_grow_with_the_number_of_calls():
    world = World(2)
    tracemalloc.start()
    for number in range(1, 5000):
        world.add(0, call(sizes=(number,), stack=number))
        world.add(1, call(sizes=(number,), stack=number))
        world.add(0, call("send", root=1, tag=number))
        world.add(1, call("recv", root=0, tag=number))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 300_000

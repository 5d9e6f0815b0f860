"""Line up the ranks' calls, and find the first on which they disagree. Pure."""

from __future__ import annotations

from collections import deque
from typing import Any, Collection, Hashable, NamedTuple

from .calls import CREATIONS, POINT_TO_POINT, Call, find_difference

# How many of the collectives before a disagreement are reported with it.
_KEPT_ROUNDS = 10
_MAX_PARTINGS = 50


class Round(NamedTuple):
    """The calls that make up one collective, by rank. They are numbered from 1 within their group."""

    number: int
    calls: dict[int, Call]


class _Lane:
    """Calls that must match in order: a group's collectives, or the messages from one rank to another."""

    def __init__(self, members: tuple[int, ...]) -> None:
        self.waiting: dict[int, deque[Call]] = {rank: deque() for rank in members}
        self.number = 1
        self.agreed: deque[Round] = deque(maxlen=_KEPT_ROUNDS)
        self.partings: dict[Hashable, Round] = {}
        """The first round of each combination of call stacks."""

    def head(self) -> Round:
        """Return the oldest collective that some member has yet to call."""
        return Round(self.number, {rank: calls[0] for rank, calls in self.waiting.items() if calls})

    def advance(self) -> None:
        self.number += 1
        for calls in self.waiting.values():
            calls.popleft()


class Disagreement(NamedTuple):
    """The first collective on which the ranks disagree, and what led to it."""

    difference: str
    """What `find_difference` says; or "ended" if a rank never came; or "order" if they wait in different groups."""
    at: Round
    ended: tuple[int, ...]
    """The members that ended without the call."""
    before: tuple[Round, ...]
    parted: Round | None
    """An earlier collective that matched, although the ranks had come to it by different paths."""


class World:
    """The ranks of one `init_process_group`. Give it each rank's calls in their order, and the ranks in any order."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.stacks: dict[int, dict[int, Any]] = {rank: {} for rank in range(size)}
        """For each rank, the description of each call stack by its number."""
        self._lanes: dict[Hashable, _Lane] = {}
        self._latest_lanes: dict[int, dict[Hashable, None]] = {rank: {} for rank in range(size)}
        self._groups_with_any_source: set[str] = set()
        self._mismatch: Disagreement | None = None

    def add(self, rank: int, call: Call) -> None:
        if call.op == "recv" and call.root is None:
            self._forget_messages(call.group)
        if call.op in POINT_TO_POINT and call.group in self._groups_with_any_source:
            return
        key, members = _lane_of(rank, call)
        if key not in self._lanes:
            self._lanes[key] = _Lane(members)
        lane = self._lanes[key]
        lane.waiting[rank].append(call)
        self._latest_lanes[rank].pop(key, None)
        self._latest_lanes[rank][key] = None
        if all(lane.waiting.values()):
            self._complete(lane)
            # Some programs give each message a tag of its own.
            if call.tag and not any(lane.waiting.values()):
                self._drop_lane(key)

    def _drop_lane(self, key: Hashable) -> None:
        for rank in self._lanes.pop(key).waiting:
            self._latest_lanes[rank].pop(key, None)

    def _forget_messages(self, group: str) -> None:
        """Stop following a group's messages. After a recv from any rank, they cannot be paired."""
        self._groups_with_any_source.add(group)
        for key, lane in list(self._lanes.items()):
            if any(call.op in POINT_TO_POINT and call.group == group for call in lane.head().calls.values()):
                self._drop_lane(key)

    def _complete(self, lane: _Lane) -> None:
        completed = lane.head()
        if not self._mismatch:
            difference = find_difference(completed.calls)
            if difference:
                self._mismatch = self._disagreement(difference, lane, completed)
            else:
                lane.agreed.append(completed)
                stacks = tuple(call.stack for call in completed.calls.values())
                if stacks not in lane.partings and len(lane.partings) < _MAX_PARTINGS and self._is_parted(completed):
                    lane.partings[stacks] = completed
        lane.advance()

    def stack_of(self, rank: int, call: Call) -> Any:
        return self.stacks[rank].get(call.stack)

    def _is_parted(self, collective: Round) -> bool:
        first, *others = (self.stack_of(rank, call) for rank, call in collective.calls.items())
        return any(stack != first for stack in others)

    def _is_out_of_step(self, collective: Round) -> bool:
        """Say whether one rank's call was paired with another that it makes too, at some other time.

        That tells a skipped call from the two branches of `if rank == 0`, which are meant to match.
        """
        for rank, call in collective.calls.items():
            own = self.stack_of(rank, call)
            for other_rank, other_call in collective.calls.items():
                if self.stack_of(other_rank, other_call) != own and own in self.stacks[other_rank].values():
                    return True
        return False

    def _disagreement(self, difference: str, lane: _Lane, at: Round, ended: tuple[int, ...] = ()) -> Disagreement:
        parted = next(filter(self._is_out_of_step, lane.partings.values()), None)
        return Disagreement(difference, at, ended, tuple(lane.agreed), parted)

    def _waiting_lane(self, rank: int) -> _Lane | None:
        """Return the lane of the rank's latest call that the other members have not all made."""
        for key in reversed(list(self._latest_lanes[rank])):
            if self._lanes[key].waiting[rank]:
                return self._lanes[key]
        return None

    def may_be_stuck(self, rank: int) -> bool:
        """Say whether a rank has made a call that cannot complete as things stand."""
        return bool(self._mismatch or self._waiting_lane(rank))

    def shortest_timeout(self) -> float:
        """Return the seconds after which torch would end a wait of the present calls."""
        rounds = [lane.head() for lane in self._lanes.values()]
        if self._mismatch:
            rounds.append(self._mismatch.at)
        return min((call.timeout for collective in rounds for call in collective.calls.values()), default=0.0)

    def find_disagreement(self, *, ended: Collection[int], is_deadlocked: bool) -> Disagreement | None:
        """Return the first disagreement so far. `ended` are the ranks that ended normally, and not by a failure."""
        if self._mismatch:
            return self._mismatch
        for lane in self._lanes.values():
            head = lane.head()
            difference = find_difference(head.calls) if head.calls else None
            if difference:
                return self._disagreement(difference, lane, head)
        lanes = {rank: self._waiting_lane(rank) for rank in range(self.size)}
        waiting = {rank: lane for rank, lane in lanes.items() if lane}
        for rank, lane in waiting.items():
            head = lane.head()
            absent = lane.waiting.keys() - head.calls.keys()
            # A program may post a message that it never waits for.
            is_abandoned = rank in ended and head.calls[rank].op in POINT_TO_POINT
            # If a member has failed or is still on its way, the others may have ended for that reason.
            if not is_abandoned and absent <= set(ended):
                return self._disagreement("ended", lane, head, tuple(sorted(absent)))
        if not is_deadlocked or not waiting:
            return None
        first_lane = next(iter(waiting.values()))
        calls = {rank: lane.waiting[rank][0] for rank, lane in waiting.items()}
        return self._disagreement("order", first_lane, Round(first_lane.number, calls))


def _lane_of(rank: int, call: Call) -> tuple[Hashable, tuple[int, ...]]:
    """Return the key and the members of a call's lane."""
    if call.op in POINT_TO_POINT and call.root is not None:
        sender, receiver = (rank, call.root) if call.op == "send" else (call.root, rank)
        return (call.group, sender, receiver, call.tag), tuple(sorted({sender, receiver}))
    return (call.group, call.members, call.op in CREATIONS), call.members

"""The supervisor's part: follow the recorders' events, notice a deadlock, and describe the first disagreement."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence

from ..procfs import state_of
from .alignment import Disagreement, Round, World
from .calls import Call
from .deadlock import DeadlockProver

if TYPE_CHECKING:
    from typing import Protocol

    class Rank(Protocol):
        """One of the launcher's ranks, as the supervisor knows it."""

        @property
        def pid(self) -> int | None: ...

        @property
        def outcome(self) -> str | None: ...

        @property
        def exit_code(self) -> int | None: ...

        def dump_stacks_of(self, pid: int) -> str: ...


class _Member:
    """A process as one rank of a world. It is a launcher's rank, or one that the probe has started."""

    def __init__(self, pid: int, rank: int, world: World) -> None:
        self.pid = pid
        self.rank = rank
        self.world = world
        self.ending: str | None = None
        """What it has said last of its end: "ended" or "failed"."""

    @property
    def is_alive(self) -> bool:
        return state_of(f"/proc/{self.pid}") not in (None, "Z")


class CollectiveMonitor:
    """Knows the collectives of one run. With `ranks_linger`, a rank stays alive after its function has returned."""

    def __init__(self, ranks: Sequence[Rank], *, ranks_linger: bool) -> None:
        self._ranks = ranks
        self._ranks_linger = ranks_linger
        self._worlds_by_address: dict[tuple[str, int], list[World]] = {}
        self._members: dict[World, dict[int, _Member]] = {}
        self._member_by_pid: dict[int, _Member] = {}
        self._prover = DeadlockProver(self._dump_stacks)
        self._unobserved: str | None = None
        self.deadlocked: World | None = None

    def add_event(self, kind: str, pid: int, *values: Any) -> None:
        if kind == "joined":
            self._join(pid, *values)
            return
        if kind == "unobserved":
            self._unobserved = self._unobserved or values[0]
            return
        member = self._member_by_pid[pid]
        if kind == "call":
            member.world.add(member.rank, Call(*values[0]))
            self.deadlocked = None
            self._prover.reset()
        elif kind == "stack":
            member.world.stacks[member.rank][values[0]] = values[1]
        else:
            member.ending = kind

    def _join(self, pid: int, address: str, rank: int, size: int) -> None:
        """Add a process to the oldest world at this address that still lacks its rank."""
        worlds = self._worlds_by_address.setdefault((address, size), [])
        world = next((world for world in worlds if rank not in self._members[world]), None)
        if not world:
            world = World(size)
            worlds.append(world)
            self._members[world] = {}
        self._member_by_pid[pid] = self._members[world][rank] = _Member(pid, rank, world)

    def _dump_stacks(self, pid: int) -> str:
        return "".join(rank.dump_stacks_of(pid) for rank in self._ranks)

    def _launched_rank(self, world: World, number: int) -> Rank | None:
        """Return the launcher's rank whose own process has this number in a world, or would have had it."""
        member = self._members[world].get(number)
        if member:
            return next((rank for rank in self._ranks if rank.pid == member.pid), None)
        if world.size == len(self._ranks):
            return self._ranks[number]
        return None

    def _has_ended_normally(self, world: World, number: int) -> bool:
        rank = self._launched_rank(world, number)
        if rank and rank.outcome:
            return rank.outcome == "returned" or (rank.outcome == "exited" and rank.exit_code == 0)
        member = self._members[world].get(number)
        return bool(member and member.ending == "ended")

    def _is_gone(self, world: World, number: int) -> bool:
        """Say whether a rank has ended normally, and no exit is to come that would wake the others with an error."""
        if not self._has_ended_normally(world, number):
            return False
        rank = self._launched_rank(world, number)
        if rank:
            return rank.exit_code is not None or (self._ranks_linger and rank.outcome == "returned")
        return not self._members[world][number].is_alive

    def _suspects(self, world: World) -> list[int]:
        """Return the processes of a world's remaining ranks if each may be stuck, and otherwise none."""
        pids = []
        for number in range(world.size):
            member = self._members[world].get(number)
            if self._is_gone(world, number):
                continue
            if not member or not world.may_be_stuck(number):
                return []
            pids.append(member.pid)
        return pids

    def look_for_deadlock(self, now: float) -> None:
        """Set `deadlocked` once that is proven. Call this many times a second, with the time on the fair clock."""
        if self.deadlocked or self._unobserved:
            return
        for world in reversed(list(self._members)):
            suspects = self._suspects(world)
            if suspects:
                if self._prover.is_deadlocked(suspects, now):
                    self.deadlocked = world
                return
        self._prover.reset()

    @property
    def has_unfinished_child(self) -> bool:
        """Whether a rank that the probe has started may still call a collective."""
        launched = {rank.pid for rank in self._ranks}
        children = [member for pid, member in self._member_by_pid.items() if pid not in launched]
        return any(not member.ending and member.is_alive for member in children)

    def describe(self) -> dict[str, Any]:
        """Return the envelope's `collectives`. The keys are a stored format: see base/model/collectives.py."""
        if self._unobserved:
            return {"unobserved": self._unobserved}
        for world in self._members:
            ended = [number for number in range(world.size) if self._has_ended_normally(world, number)]
            disagreement = world.find_disagreement(ended=ended, is_deadlocked=world is self.deadlocked)
            if disagreement:
                return {"desync": _describe_disagreement(world, disagreement)}
        if self.has_unfinished_child:
            return {"unobserved": "a rank that the probe started was still running when the run ended"}
        return {}


def _describe_call(world: World, rank: int, call: Call) -> dict[str, Any]:
    stack = world.stack_of(rank, call) or {"probe": [], "libraries": []}
    at = None
    if stack["probe"]:
        file, line, _ = stack["probe"][-1]
        at = f"{file}:{line}"
    return {
        "rank": rank,
        "op": call.op,
        "shapes": call.shapes,
        "dtype": call.dtype,
        "at": at,
        "root": call.root,
        "reduction": call.reduction,
        "group": call.members if len(call.members) < world.size else None,
        "frames": [dict(zip(("file", "line", "function"), frame)) for frame in stack["libraries"]],
    }


def _describe_round(world: World, collective: Round, ended: tuple[int, ...] = ()) -> dict[str, Any]:
    calls = [_describe_call(world, rank, call) for rank, call in collective.calls.items()]
    calls += [{"rank": rank, "op": None} for rank in ended]
    return {"number": collective.number, "calls": sorted(calls, key=lambda call: call["rank"])}


def _describe_disagreement(world: World, disagreement: Disagreement) -> dict[str, Any]:
    return {
        **_describe_round(world, disagreement.at, disagreement.ended),
        "difference": disagreement.difference,
        "before": [_describe_round(world, collective) for collective in disagreement.before],
        "parted": _describe_round(world, disagreement.parted) if disagreement.parted else None,
    }

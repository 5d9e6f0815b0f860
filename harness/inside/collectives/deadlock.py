"""Prove that processes wait for each other for ever. A call without its partners is no proof, since it may be async.

So every process must also have slept for a while, and its stack must show that it waits inside torch.
"""

from __future__ import annotations

import os
import re
from typing import Callable, Collection

from ..events import WORK
from ..procfs import STAT_OWN_TICKS, stat_fields, state_of

# On the fair clock, which stops while a busy machine keeps a thread waiting.
_QUIET_SECONDS = 1.0
# gloo's threads wake a hundred times a second, even when they have nothing to do.
_MAX_PROCESSOR_SECONDS = 0.1
_FRAME = re.compile(r'  File "(?P<path>.*)", line \d+ in .*(\n    (?P<source>.*))?')
_WAITING_IN_TORCH = re.compile(r"/torch/(distributed/(?!rpc|elastic)|nn/parallel/|autograd/|futures/|_ops\.py)")
# What a `threading.Timer` does until it is due.
_TIMER_SOURCE = "self.finished.wait(self.interval)"


def is_waiting_for_ranks(dump: str) -> bool:
    """Say whether a process's stacks show that only another rank can wake it. The main thread is the last."""
    *other_threads, main_thread = dump.split("\n\n")
    for thread in other_threads:
        # Such a thread may yet make the missing call, or end the process.
        if f'File "{WORK}/' in thread or _TIMER_SOURCE in thread:
            return False
    innermost = _FRAME.search(main_thread)
    if not innermost:
        return False
    source = innermost["source"] or ""
    if "sleep(" in source:
        return False
    # A `wait` that is written in Python, such as an event's, would have a frame of its own.
    return bool(_WAITING_IN_TORCH.search(innermost["path"])) or ".wait()" in source


def _processor_seconds(pid: int) -> float:
    return sum(map(int, stat_fields(f"/proc/{pid}")[STAT_OWN_TICKS])) / os.sysconf("SC_CLK_TCK")


class DeadlockProver:
    """Watches the suspected processes. `dump_stacks(pid)` returns the stacks of one."""

    def __init__(self, dump_stacks: Callable[[int], str]) -> None:
        self._dump_stacks = dump_stacks
        self._since = 0.0
        self._used_before: dict[int, float] = {}

    def reset(self) -> None:
        """Start again, since a rank has done something."""
        self._used_before = {}

    def is_deadlocked(self, pids: Collection[int], now: float) -> bool:
        """Call this many times a second while each of these processes has a call that cannot complete."""
        if self._used_before.keys() != set(pids):
            self._since = now
            self._used_before = {pid: _processor_seconds(pid) for pid in pids}
        if now - self._since < _QUIET_SECONDS:
            return False
        used = [_processor_seconds(pid) - before for pid, before in self._used_before.items()]
        self.reset()
        if max(used) > _MAX_PROCESSOR_SECONDS or any(state_of(f"/proc/{pid}") != "S" for pid in pids):
            return False
        return all(is_waiting_for_ranks(self._dump_stacks(pid)) for pid in pids)

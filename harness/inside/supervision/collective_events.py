"""The pipe on which ranks report their collectives, and what those mean for the end of the run.

The request's `collectives` is None if they are not recorded. Otherwise it says what a proven deadlock does:

- "report": nothing, since a timer of the probe may yet end it with the symptom.
- "end if final": it ends the run, unless torch's own timeout would come first.
- "end": it ends the run.
"""

from __future__ import annotations

import os

from ..events import COLLECTIVES, EventReader
from .rank import Rank

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..collectives.monitor import CollectiveMonitor

# This is `fcntl.F_SETPIPE_SZ`, which Python has only since 3.10.
_SET_PIPE_SIZE = 1031
# Room for the calls of several polls. A rank that finds the pipe full waits, so memory stays bounded.
_PIPE_BYTES = 1 << 20


def _enlarge(pipe: int) -> None:
    import fcntl

    try:  # noqa: SIM105
        fcntl.fcntl(pipe, _SET_PIPE_SIZE, _PIPE_BYTES)
    except OSError:
        pass


class CollectiveEvents:
    """Passes a run's events to a `CollectiveMonitor`. That is made at the first event, since most runs have none."""

    def __init__(self, request: dict[str, Any], ranks: list[Rank]) -> None:
        self._request = request
        self._ranks = ranks
        self._reader: EventReader | None = None
        self._monitor: CollectiveMonitor | None = None
        if request.get("collectives"):
            os.mkdir(COLLECTIVES)
            os.mkfifo(COLLECTIVES + "/events")
            self._reader = EventReader(COLLECTIVES)

    def _read(self) -> None:
        if not self._reader:
            return
        for kind, _, values in self._reader.receive():
            if not self._monitor:
                from ..collectives.monitor import CollectiveMonitor

                self._monitor = CollectiveMonitor(self._ranks, ranks_linger=self._request["hangs"])
                _enlarge(self._reader.descriptor)
            self._monitor.add_event(kind, *values)

    def update(self, now: float) -> None:
        """Read the new events, and look for a deadlock. Call this after the ranks' own events are read."""
        self._read()
        if self._monitor:
            self._monitor.look_for_deadlock(now)
            # A rank may have woken up while the stacks were taken.
            self._read()

    @property
    def ends_the_run(self) -> bool:
        world = self._monitor.deadlocked if self._monitor else None
        if not world or not all(rank.has_started for rank in self._ranks):
            return False
        if self._request["collectives"] == "end if final":
            return bool(world.shortest_timeout() > self._request["timeout"])
        return bool(self._request["collectives"] == "end")

    @property
    def waits_for_a_child(self) -> bool:
        """Whether a rank that the probe has started is still at work, as Lightning's may be after rank 0 has ended."""
        if not self._monitor or any(rank.has_failed for rank in self._ranks):
            return False
        return self._monitor.has_unfinished_child

    def describe(self) -> dict[str, Any] | None:
        """Return the envelope's `collectives`. It is None if no process has joined a group of several."""
        return self._monitor.describe() if self._monitor else None

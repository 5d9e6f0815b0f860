"""The supervisor's part: hand out the servers before a run, start the launcher, and choose the servers that stay."""

from __future__ import annotations

import os

from ..events import STATE, EventReader
from . import assignment, registry, server
from .registry import LAUNCHER_FOLDER, ServerInfo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ForkedRun:
    """The fork servers of one run. Make it before the request is saved for the ranks, since it adds to that."""

    def __init__(self, request: dict[str, Any]) -> None:
        self._request = request
        self._settings = request["fork"]
        self._launcher_events: EventReader | None = None
        os.makedirs(registry.SERVERS, exist_ok=True)
        self._servers = registry.live_servers()
        history = registry.read_history()
        chosen = assignment.for_ranks(
            self._servers,
            key=self._settings["key"],
            imports=[step for steps in self._settings["imports"] for step in steps],
            rank_count=request["ranks"],
            run_count=self._settings["run_count"],
            earlier_runs=[seeds for group, seeds in history if group == self._settings["group"]],
        )
        request["servers"] = [server.pid if server else None for server in chosen]
        request["run_number"] = len(history)

    @property
    def launcher_environment(self) -> dict[str, str]:
        return {**os.environ, "PYTHONHASHSEED": self._settings["launcher_seed"]}

    def fork_launcher(self) -> bool:
        """Have a server fork the launcher. Return False if it must be started normally."""
        if not self._request["launcher"]:
            return False
        os.makedirs(LAUNCHER_FOLDER + "/stacks")
        for name in ("stdout", "stderr"):
            os.symlink(STATE + "/launcher", f"{LAUNCHER_FOLDER}/{name}")
        chosen = assignment.for_launcher(self._servers, self._request["launcher"][0])
        if chosen and server.ask(chosen, LAUNCHER_FOLDER, self.launcher_environment):
            self._launcher_events = EventReader(LAUNCHER_FOLDER)
        return self.has_forked_launcher

    @property
    def has_forked_launcher(self) -> bool:
        return self._launcher_events is not None

    def launcher_status(self) -> int | None:
        """Return the exit code of a forked launcher, if it has exited since the last call."""
        if self._launcher_events:
            for kind, _, value in self._launcher_events.receive():
                if kind == "ended":
                    return int(value[0])
        return None

    def finish(self, hash_seeds: list[str]) -> None:
        """Note which hash seeds the ranks had, so that the cell's next run gets others."""
        registry.add_to_history(self._settings["group"], hash_seeds)


def servers_to_keep() -> list[ServerInfo]:
    """Return the servers that stay for the next run."""
    history = registry.read_history()
    servers = registry.live_servers() if history else []
    if not servers or assignment.has_seeded_import(servers):
        return []
    _, last_seeds = history[-1]
    return assignment.to_keep(servers, rank_count=len(last_seeds))

"""Start and monitor all servers of a run. The code of each kind is imported only if the run needs it."""

from __future__ import annotations

import json
import os

from ..events import MISSED, UNSERVED
from ..procfs import read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MAX_UNSERVED = 20
_MAX_UNSERVED_LENGTH = 300


def _read_request_log(path: str) -> list[str]:
    # The last line may be incomplete.
    complete_lines = read(path).split("\n")[:-1]
    return sorted({json.loads(line) for line in complete_lines})


class RunServers:
    """The input server and the services of one run. There may be none."""

    def __init__(self) -> None:
        self.session_ids: set[int] = set()
        """The sessions of the servers. Their processes are not the probe's."""
        self.failure: str | None = None
        """The first failure of a server, as a sentence."""
        self._input_server_pid: int | None = None
        self._services: Any = None

    def start(self, request: dict[str, Any]) -> None:
        """Start the servers that the request asks for. If a service does not start, `failure` says why."""
        if request["inputs"]:
            from . import input_server

            self._input_server_pid = input_server.start(request.pop("inputs"))
            self.session_ids.add(self._input_server_pid)
        if request["services"]:
            from .services import Services

            self._services = Services(request)
            self.failure = self._services.start()
            self.session_ids |= self._services.session_ids

    def check_alive(self) -> None:
        """Set `failure` if a server has died."""
        if self.failure:
            return
        if self._input_server_pid and not os.path.exists(f"/proc/{self._input_server_pid}"):
            self.failure = "the server for the recipe's inputs died"
        elif self._services:
            self.failure = self._services.find_failure()

    @property
    def has_missed_an_input(self) -> bool:
        """Whether the probe has asked for an input file that the host must fetch first."""
        return bool(self._input_server_pid) and os.path.exists(MISSED)

    def describe(self) -> dict[str, Any]:
        """Return the servers' fields of the envelope."""
        self.check_alive()
        return {
            "service_failure": self.failure,
            "missed": _read_request_log(MISSED),
            "unserved": [text[:_MAX_UNSERVED_LENGTH] for text in _read_request_log(UNSERVED)[:_MAX_UNSERVED]],
        }

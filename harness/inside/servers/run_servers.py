"""What a run has around its probe: the server of its inputs, and its services. Their code is imported on need."""

from __future__ import annotations

import json
import os

from ..events import MISSED, UNSERVED
from ..procfs import read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _noted(path: str) -> list[str]:
    # The last line may still be on its way.
    return sorted({json.loads(line) for line in read(path).split("\n")[:-1]})


class RunServers:
    def __init__(self, request: dict[str, Any]) -> None:
        self.sessions: set[int] = set()
        self.failure: str | None = None
        self._services: Any = None
        self._server: int | None = None
        if request["inputs"]:
            from . import input_server

            self._server = input_server.start(request.pop("inputs"))
            self.sessions.add(self._server)
        if request["services"]:
            from .services import Services

            self._services = Services(request)
            self.failure = self._services.start()
            self.sessions |= self._services.sessions

    def inspect(self) -> None:
        if self._server and not os.path.exists(f"/proc/{self._server}"):
            self.failure = self.failure or "the server of the inputs died"
        if self._services:
            self.failure = self.failure or self._services.failure()

    @property
    def lacks_an_input(self) -> bool:
        return bool(self._server) and os.path.exists(MISSED)

    def observed(self) -> dict[str, Any]:
        self.inspect()
        return {
            "service_failure": self.failure,
            "missed": _noted(MISSED),
            "unserved": [text[:300] for text in _noted(UNSERVED)[:20]],
        }

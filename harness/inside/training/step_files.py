"""The files in which a process keeps its steps for the supervisor: TRAINING/PID/NUMBER, in `marshal` format."""

from __future__ import annotations

import marshal
import os

from ..events import TRAINING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MAX_BYTES_PER_PROCESS = 4 << 20
_MAX_BYTES_PER_RUN = 16 << 20
_PAGE_BYTES = 4096


class StepWriter:
    """Keeps every step until the process's share of the room is used up. From then on it keeps only the latest."""

    def __init__(self, rank_count: int) -> None:
        self._folder = f"{TRAINING}/{os.getpid()}"
        os.makedirs(self._folder, exist_ok=True)
        self._room = min(_MAX_BYTES_PER_PROCESS, _MAX_BYTES_PER_RUN // rank_count)
        self._latest = 0
        self._latest_bytes = 0

    def write(self, step: dict[str, Any]) -> None:
        """Save a step, or replace the latest one if it has the same number."""
        content = marshal.dumps(step)
        # The process may be killed at any moment.
        with open(f"{self._folder}/new", "wb") as file:
            file.write(content)
        os.rename(f"{self._folder}/new", f"{self._folder}/{step['number']}")
        if step["number"] != self._latest:
            if self._room <= 0:
                os.unlink(f"{self._folder}/{self._latest}")
            self._room -= self._latest_bytes
        self._latest = step["number"]
        self._latest_bytes = len(content) + _PAGE_BYTES


def read_all() -> list[list[dict[str, Any]]]:
    """Return the kept steps of each process that took any."""
    processes = []
    for pid in os.listdir(TRAINING):
        steps = []
        for number in sorted(map(int, filter(str.isdigit, os.listdir(f"{TRAINING}/{pid}")))):
            try:
                with open(f"{TRAINING}/{pid}/{number}", "rb") as file:
                    steps.append(marshal.loads(file.read()))
            except FileNotFoundError:
                # The process is still running, and has replaced it.
                continue
        if steps:
            processes.append(steps)
    return processes

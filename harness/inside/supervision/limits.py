"""Notice when a run hits one of its limits. Exit statuses do not tell, so this reads the kernel's counters."""

from __future__ import annotations

import os

from ..events import HOME, WORK
from ..procfs import read, threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CGROUP = "/sys/fs/cgroup/"
_FOLDERS = {"/tmp": "tmp", WORK: "tmp", HOME: "tmp", "/dev/shm": "shm"}
# A tmpfs keeps no count of refused writes, and may be empty again before the next look.
NO_SPACE = ["No space left on device", "insufficient shared memory", "out of shared memory"]


def _counter(key: str, *paths: str) -> int:
    for path in paths:
        for line in read(path).splitlines():
            words = line.split()
            if len(words) > 1 and words[0] == key:
                return int(words[1])
    return 0


class Limits:
    def __init__(self, request: dict[str, Any], services: set[int]) -> None:
        """Watch the limits of one run.

        `services` are the first processes of the servers, whose memory is not the probe's.
        """
        self._services = services
        self._memory = request["limits"]["memory"] - request["limits"]["for_services"]
        self._limits = request["limits"]
        self._unenforced = request["unenforced"]
        self._peak, self._is_later = 0, request.get("is_later")
        self._most_mapped = 0
        self.hit: str | None = None

    def _is_service(self, pid: str) -> bool:
        """Say whether a process is a server's.

        PostgreSQL's workers each have a session of their own, so the parent counts too.
        """
        fields = read(f"/proc/{pid}/stat").rpartition(")")[2].split() if self._services else []
        return bool(fields) and not self._services.isdisjoint((int(fields[1]), int(fields[3])))

    def _own_processes(self) -> list[str]:
        return [pid for pid in os.listdir("/proc") if pid.isdigit() and not self._is_service(pid)]

    def glance(self) -> None:
        for folder, name in _FOLDERS.items():
            space = os.statvfs(folder)
            if space.f_blocks and space.f_bavail * 200 <= space.f_blocks:
                self.hit = self.hit or f"{name}: {folder} was full"

    def inspect(self) -> None:
        if _counter("oom_kill", _CGROUP + "memory.events", _CGROUP + "memory/memory.oom_control"):
            self.hit = self.hit or "memory: a process was killed for lack of it"
        if _counter("max", _CGROUP + "pids.events", _CGROUP + "pids/pids.events"):
            self.hit = self.hit or "pids: a process or thread could not be started"
        # Where no cgroup enforces a limit, a run that is seen beyond it ends as it would have under one.
        if "pids" in self._unenforced and len(threads()) > self._limits["pids"]:
            self.hit = self.hit or "pids: too many processes and threads"
        if "memory" in self._unenforced or self._services:
            pids = self._own_processes()
            used = sum(_counter("RssAnon:", f"/proc/{pid}/status") for pid in pids) * 1024
            mapped = (_counter("RssFile:", f"/proc/{pid}/status") * 1024 for pid in pids)
            self._most_mapped = max(self._most_mapped, *mapped)
            if used > self._memory:
                # Forked processes share pages. This figure allows for that, and is slower to read.
                used = sum(_counter("Pss_Anon:", f"/proc/{pid}/smaps_rollup") for pid in pids) * 1024
            self._peak = max(self._peak, used)
            if used > self._memory:
                self.hit = self.hit or "memory: the run used more than it may"

    def conclude(self, largest_rank: int, *, bus_error: bool, no_space: bool) -> int:
        """Take a last look, and return the peak memory."""
        self.glance()
        self.inspect()
        counted = read(_CGROUP + "memory.peak") or read(_CGROUP + "memory/memory.max_usage_in_bytes")
        marks = (_counter("VmHWM:", f"/proc/{pid}/status") * 1024 for pid in self._own_processes())
        largest = max(largest_rank, *marks)
        # The kernel's figure would cover the servers, or the container's earlier runs.
        is_own = counted and not self._services and not self._is_later
        peak = int(counted) if is_own else max(self._peak, largest)
        # A spike between two looks leaves a high-water mark. That counts mapped files, which a cgroup would drop.
        if "memory" in self._unenforced and largest - self._most_mapped > self._memory:
            self.hit = self.hit or "memory: the run used more than it may"
        if no_space:
            self.hit = self.hit or "tmp or shm: a write found no space"
        # Touching a mapped page of a full tmpfs is SIGBUS, and the file often goes with the process.
        if bus_error and largest_rank >= min(self._limits["shm"], self._limits["tmp"]):
            self.hit = self.hit or "shm or tmp: SIGBUS in a process large enough to have filled one"
        return peak

"""Notice when a run hits one of its limits. Exit statuses do not show that, so this reads the kernel's counters."""

from __future__ import annotations

import os

from ..events import HOME, WORK
from ..procfs import STAT_PARENT, STAT_SESSION, process_ids, read, stat_fields, thread_folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Each counter's file under cgroup v2, and under cgroup v1.
_MEMORY_EVENTS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")
_PIDS_EVENTS = ("/sys/fs/cgroup/pids.events", "/sys/fs/cgroup/pids/pids.events")
_MEMORY_PEAK = ("/sys/fs/cgroup/memory.peak", "/sys/fs/cgroup/memory/memory.max_usage_in_bytes")
# Each tmpfs, and the key of the recipe's `limits` that sets its size.
_LIMIT_OF_FOLDER = {"/tmp": "tmp", WORK: "tmp", HOME: "tmp", "/dev/shm": "shm"}
# A tmpfs counts as full when no more than one part in this many is free.
_FULL_RATIO = 200
# A tmpfs keeps no count of refused writes, and may be empty again before the next check. So we look for these too.
NO_SPACE_MESSAGES = ["No space left on device", "insufficient shared memory", "out of shared memory"]
_OVER_MEMORY_LIMIT = "memory: the run used more than its limit"


def _read_counter(key: str, *paths: str) -> int:
    """Return the number after a key, from the first of these files that has it. Return 0 if none has."""
    for path in paths:
        for line in read(path).splitlines():
            words = line.split()
            if len(words) > 1 and words[0] == key:
                return int(words[1])
    return 0


def _memory_bytes(key: str, pids: list[str], file: str = "status") -> list[int]:
    """Return a memory figure of each process."""
    return [_read_counter(key, f"/proc/{pid}/{file}") * 1024 for pid in pids]


class LimitMonitor:
    """Watches the limits of one run on memory, processes and file space.

    `service_pids` are the first processes of the run's servers, whose memory is not the probe's.
    """

    def __init__(self, request: dict[str, Any], service_pids: set[int]) -> None:
        self._service_pids = service_pids
        self._limits = request["limits"]
        self._memory_limit = self._limits["memory"] - self._limits["for_services"]
        self._unenforced = request["unenforced"]
        self._is_reused_container = request.get("is_reused_container")
        self._sampled_peak = 0
        self._largest_mapped_files = 0
        self.hit: str | None = None
        """The first limit that the run hit, as "LIMIT: what happened". The host reads the part before the colon."""

    def _record_hit(self, description: str) -> None:
        if not self.hit:
            self.hit = description

    def _is_service(self, pid: str) -> bool:
        if not self._service_pids:
            return False
        fields = stat_fields(f"/proc/{pid}")
        if not fields:
            return False
        # Each of PostgreSQL's workers has a session of its own, so the parent is checked too.
        return int(fields[STAT_SESSION]) in self._service_pids or int(fields[STAT_PARENT]) in self._service_pids

    def _pids_without_services(self) -> list[str]:
        return [pid for pid in process_ids() if not self._is_service(pid)]

    def check_file_space(self) -> None:
        """Check whether a tmpfs is full. This is quick enough to do in every round."""
        for folder, limit in _LIMIT_OF_FOLDER.items():
            space = os.statvfs(folder)
            if space.f_blocks and space.f_bavail * _FULL_RATIO <= space.f_blocks:
                self._record_hit(f"{limit}: {folder} was full")

    def check_memory_and_processes(self) -> None:
        if _read_counter("oom_kill", *_MEMORY_EVENTS):
            self._record_hit("memory: a process was killed because memory ran out")
        if _read_counter("max", *_PIDS_EVENTS):
            self._record_hit("pids: a process or thread could not be started")
        # Where no cgroup enforces a limit, a run that we see exceed it ends as it would have ended under a cgroup.
        if "pids" in self._unenforced and len(thread_folders()) > self._limits["pids"]:
            self._record_hit("pids: too many processes and threads")
        if "memory" in self._unenforced or self._service_pids:
            self._sample_memory()

    def _sample_memory(self) -> None:
        pids = self._pids_without_services()
        used = sum(_memory_bytes("RssAnon:", pids))
        self._largest_mapped_files = max(self._largest_mapped_files, *_memory_bytes("RssFile:", pids))
        if used > self._memory_limit:
            # Forked processes share pages. This figure counts each page once, but is slower to read.
            used = sum(_memory_bytes("Pss_Anon:", pids, file="smaps_rollup"))
        self._sampled_peak = max(self._sampled_peak, used)
        if used > self._memory_limit:
            self._record_hit(_OVER_MEMORY_LIMIT)

    def finish(self, *, largest_rank: int, had_bus_error: bool, had_no_space_error: bool) -> int:
        """Check the limits for the last time, and return the run's peak memory.

        `largest_rank` is the highest peak memory among the ranks that have exited.
        """
        self.check_file_space()
        self.check_memory_and_processes()
        cgroup_peak = read(_MEMORY_PEAK[0]) or read(_MEMORY_PEAK[1])
        largest_process = max(largest_rank, *_memory_bytes("VmHWM:", self._pids_without_services()))

        # A spike between two samples leaves a high-water mark. That includes mapped files, which a cgroup would drop.
        if "memory" in self._unenforced and largest_process - self._largest_mapped_files > self._memory_limit:
            self._record_hit(_OVER_MEMORY_LIMIT)
        if had_no_space_error:
            self._record_hit("tmp or shm: a write found no space")
        # Touching a mapped page of a full tmpfs causes SIGBUS, and the file often disappears with the process.
        if had_bus_error and largest_rank >= min(self._limits["shm"], self._limits["tmp"]):
            self._record_hit("shm or tmp: SIGBUS in a process large enough to have filled one")

        # The cgroup's peak would include the servers, and the container's earlier runs.
        if cgroup_peak and not self._service_pids and not self._is_reused_container:
            return int(cgroup_peak)
        return max(self._sampled_peak, largest_process)

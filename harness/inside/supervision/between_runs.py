"""Reuse a container for several runs. Each must start clean, so the container ends if that cannot be verified."""

from __future__ import annotations

import os
import time

from ..procfs import process_ids, read

# The kernel's tables in which a run can leave a trace.
_KERNEL_TABLES = (
    # Sockets and network traffic.
    "/proc/net/tcp",
    "/proc/net/tcp6",
    "/proc/net/udp",
    "/proc/net/udp6",
    "/proc/net/raw",
    "/proc/net/unix",
    "/proc/net/dev",
    # Shared memory, semaphores and message queues.
    "/proc/sysvipc/shm",
    "/proc/sysvipc/sem",
    "/proc/sysvipc/msg",
    # How often a limit was hit, under cgroup v2 and v1.
    "/sys/fs/cgroup/memory.events",
    "/sys/fs/cgroup/memory/memory.oom_control",
    "/sys/fs/cgroup/pids.events",
    "/sys/fs/cgroup/pids/pids.events",
)
_EXIT_POLLS = 50
_EXIT_POLL_SECONDS = 0.002


def _writable_mounts() -> list[str]:
    mounts = set()
    for line in read("/proc/self/mounts").splitlines():
        _, path, file_system, options = line.split()[:4]
        is_writable = file_system not in ("proc", "sysfs") and "rw" in options.split(",")
        if is_writable and os.path.isdir(path):
            mounts.add(path)
    return sorted(mounts)


def _walk_bottom_up(folder: str, device: int) -> list[str]:
    """Return every path below a folder that is on that device, each before the folder that holds it."""
    paths = []
    for entry in os.scandir(folder):
        if entry.stat(follow_symlinks=False).st_dev != device:
            continue
        if entry.is_dir(follow_symlinks=False):
            paths += _walk_bottom_up(entry.path, device)
        paths.append(entry.path)
    return paths


def _list_files(mounts: list[str]) -> list[str]:
    return [path for mount in mounts for path in _walk_bottom_up(mount, os.stat(mount).st_dev)]


def _key_ids() -> set[str]:
    # Under bubblewrap, root also sees the session keyrings of the machine's containers come and go.
    return {line.split()[0] for line in read("/proc/keys").splitlines() if " _ses." not in line}


def _read_kernel_state(mounts: list[str]) -> dict[str, object]:
    """Return everything other than files that a run could leave changed."""
    return {
        "mounts": [(os.stat(mount).st_mode, os.listxattr(mount)) for mount in mounts],
        "processes": sorted(process_ids()),
        # A run can change these five in every process that it sees, and the next run would inherit them from us.
        "priority": os.getpriority(os.PRIO_PROCESS, 0),
        "affinity": os.sched_getaffinity(0),
        "scheduler": os.sched_getscheduler(0),
        "limits": read("/proc/self/limits"),
        "oom_score": read("/proc/self/oom_score_adj"),
        "keys": _key_ids(),
        "tables": [read(path) for path in _KERNEL_TABLES],
    }


def _delete(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        os.rmdir(path)
    else:
        os.unlink(path)


def _wait_for_other_processes() -> bool:
    """Wait a moment for all other processes, except the container's init, to end. Return whether they did."""
    for _ in range(_EXIT_POLLS):
        if set(process_ids()) <= {"1", str(os.getpid())}:
            return True
        time.sleep(_EXIT_POLL_SECONDS)
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            continue
    return False


class ContainerSnapshot:
    """The state of the container before its first run, as far as a run could change it."""

    def __init__(self, mounts: list[str], files: set[str], kernel_state: dict[str, object]) -> None:
        self._mounts = mounts
        self._files = files
        self._kernel_state = kernel_state

    @classmethod
    def take(cls) -> ContainerSnapshot:
        mounts = _writable_mounts()
        return cls(mounts, set(_list_files(mounts)), _read_kernel_state(mounts))

    def restore(self) -> bool:
        """Delete every new file. Return whether the container is then exactly as it was."""
        if not _wait_for_other_processes():
            return False
        try:
            for path in _list_files(self._mounts):
                if path not in self._files:
                    _delete(path)
            has_same_files = set(_list_files(self._mounts)) == self._files
            return has_same_files and _read_kernel_state(self._mounts) == self._kernel_state
        except (OSError, RecursionError):
            return False

"""Several runs in one container. Each starts clean: where that cannot be shown after a run, the container ends."""

from __future__ import annotations

import os
import time

from ..procfs import read

# Sockets, traffic, shared memory, and what the limits have counted.
_TABLES = (
    *("/proc/net/" + name for name in ("tcp", "tcp6", "udp", "udp6", "raw", "unix", "dev")),
    *("/proc/sysvipc/" + name for name in ("shm", "sem", "msg")),
    *(
        "/sys/fs/cgroup/" + name
        for name in ("memory.events", "memory/memory.oom_control", "pids.events", "pids/pids.events")
    ),
)


def _writable_mounts() -> list[str]:
    rows = (line.split() for line in read("/proc/self/mounts").splitlines())
    mounts = (row[1] for row in rows if row[2] not in ("proc", "sysfs") and "rw" in row[3].split(","))
    return sorted({path for path in mounts if os.path.isdir(path)})


def _entries(folder: str, device: int) -> list[str]:
    """Return all below a folder on one file system, each before the folder that holds it."""
    found = []
    for entry in os.scandir(folder):
        if entry.stat(follow_symlinks=False).st_dev == device:
            found += [*(_entries(entry.path, device) if entry.is_dir(follow_symlinks=False) else ()), entry.path]
    return found


class ContainerSnapshot:
    """What a run could leave behind, as it was before the first."""

    def __init__(self) -> None:
        self._mounts = _writable_mounts()
        self._files, self._rest = set(self._list()), self._observe()

    def _list(self) -> list[str]:
        return [path for mount in self._mounts for path in _entries(mount, os.stat(mount).st_dev)]

    def _observe(self) -> object:
        folders = [(os.stat(mount).st_mode, os.listxattr(mount)) for mount in self._mounts]
        processes = sorted(name for name in os.listdir("/proc") if name.isdigit())
        # A run may change these in every process that it sees, and the next would inherit them from us.
        own = os.getpriority(os.PRIO_PROCESS, 0), os.sched_getaffinity(0), os.sched_getscheduler(0)
        inherited = own, read("/proc/self/limits"), read("/proc/self/oom_score_adj")
        # Under bubblewrap, root also sees the session keyrings of the machine's containers come and go.
        keys = {line.split()[0] for line in read("/proc/keys").splitlines() if " _ses." not in line}
        return folders, processes, inherited, keys, [read(path) for path in _TABLES]

    def clear(self) -> bool:
        """Remove every new file. True if all is then as it was."""
        if not _ends_alone():
            return False
        try:
            for path in self._list():
                if path not in self._files:
                    (os.rmdir if os.path.isdir(path) and not os.path.islink(path) else os.unlink)(path)
            return set(self._list()) == self._files and self._observe() == self._rest
        except (OSError, RecursionError):
            return False


def _ends_alone() -> bool:
    """Say whether all other processes but the container's init end by themselves, and at once."""
    for _ in range(50):
        if {name for name in os.listdir("/proc") if name.isdigit()} <= {"1", str(os.getpid())}:
            return True
        time.sleep(0.002)
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            continue
    return False

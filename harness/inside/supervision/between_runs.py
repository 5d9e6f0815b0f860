"""Reuse a container for several runs. Each must start clean, so the container ends if that cannot be verified."""

from __future__ import annotations

import os
import time

from ..procfs import process_ids, read

# The kernel's tables in which a run can leave a trace.
_KERNEL_TABLES = (
    # Sockets.
    "/proc/net/tcp",
    "/proc/net/tcp6",
    "/proc/net/udp",
    "/proc/net/udp6",
    "/proc/net/raw",
    "/proc/net/unix",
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
_TRAFFIC_TABLE = "/proc/net/dev"
# In a line of /proc/net/tcp, this column is 0 for a connection that is closed, and only waits out its time.
_INODE_COLUMN = 9
_SIGKILL = 9
_EXIT_POLLS = 50
# A process with torch needs a while to give back its memory.
_EXIT_POLLS_AFTER_KILL = 2500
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


def _read_table(path: str) -> list[str]:
    """Return a kernel table's lines, without connections that are closed."""
    lines = read(path).splitlines()
    if path.startswith("/proc/net/tcp"):
        return [line for line in lines if line.split()[_INODE_COLUMN] != "0"]
    return lines


def _read_kernel_state(mounts: list[str]) -> dict[str, object]:
    """Return everything other than files and processes that a run could leave changed."""
    return {
        "mounts": [(os.stat(mount).st_mode, os.listxattr(mount)) for mount in mounts],
        # A run can change these five in every process that it sees, and the next run would inherit them from us.
        "priority": os.getpriority(os.PRIO_PROCESS, 0),
        "affinity": os.sched_getaffinity(0),
        "scheduler": os.sched_getscheduler(0),
        "limits": read("/proc/self/limits"),
        "oom_score": read("/proc/self/oom_score_adj"),
        "keys": _key_ids(),
        "tables": [_read_table(path) for path in _KERNEL_TABLES],
        # A closed connection that still holds its port shows here too.
        "traffic": read(_TRAFFIC_TABLE),
    }


def _delete(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        os.rmdir(path)
    else:
        os.unlink(path)


def _wait_for_other_processes(spared_pids: set[str], *, kills: bool) -> bool:
    """Wait a moment for all processes to end, except these, ours and the container's init. Return whether they did."""
    for _ in range(_EXIT_POLLS_AFTER_KILL if kills else _EXIT_POLLS):
        others = set(process_ids()) - {"1", str(os.getpid()), *spared_pids}
        if not others:
            return True
        if kills:
            _kill(others)
        time.sleep(_EXIT_POLL_SECONDS)
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            continue
    return False


def _kill(pids: set[str]) -> None:
    for pid in pids:
        try:
            os.kill(int(pid), _SIGKILL)
        except OSError:
            continue


class ContainerSnapshot:
    """The state of the container before its first run, as far as a run could change it.

    With `has_fork_servers`, those servers and their files may stay, and a run's other processes are killed.
    """

    def __init__(
        self, mounts: list[str], files: set[str], kernel_state: dict[str, object], *, has_fork_servers: bool = False
    ) -> None:
        self._mounts = mounts
        self._files = files
        self._kernel_state = kernel_state
        self._has_fork_servers = has_fork_servers

    @classmethod
    def take(cls, *, has_fork_servers: bool = False) -> ContainerSnapshot:
        mounts = _writable_mounts()
        return cls(mounts, set(_list_files(mounts)), _read_kernel_state(mounts), has_fork_servers=has_fork_servers)

    def restore(self) -> bool:
        """Delete every new file. Return whether the container is then as it was."""
        kept_pids: set[str] = set()
        kept_files = self._files
        next_run_is_forked = False
        if self._has_fork_servers:
            from ..forking import registry, supervising

            servers = supervising.servers_to_keep()
            kept_pids = {str(server.pid) for server in servers}
            kept_files = self._files | registry.own_paths(servers)
            next_run_is_forked = any(server.launcher for server in servers)
        if not _wait_for_other_processes(kept_pids, kills=self._has_fork_servers):
            return False
        try:
            for path in _list_files(self._mounts):
                if path not in kept_files:
                    _delete(path)
            has_same_files = set(_list_files(self._mounts)) == kept_files
            kernel_state = _read_kernel_state(self._mounts)
        except (OSError, RecursionError):
            return False
        if next_run_is_forked:
            # Every launcher uses the loopback. The host holds each forked run against one in a fresh container.
            kernel_state["traffic"] = self._kernel_state["traffic"]
        return has_same_files and kernel_state == self._kernel_state

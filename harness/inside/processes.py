"""Set up a rank's new process and report its end, whether a shim starts it or a fork server does."""

from __future__ import annotations

import os

from .events import EventWriter

_HIGHEST_OOM_SCORE = "1000"


def exit_code_of(wait_status: int) -> int:
    """Return a child's exit status, or minus the number of the signal that killed it."""
    if os.WIFSIGNALED(wait_status):
        return -os.WTERMSIG(wait_status)
    return os.WEXITSTATUS(wait_status)


def become_rank(folder: str) -> None:
    """Give this process a process group of its own, and the output pipes of the rank with that folder."""
    os.setpgid(0, 0)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        pipe = os.open(f"{folder}/{name}", os.O_WRONLY)
        os.dup2(pipe, descriptor)
        os.close(pipe)
    try:
        # When memory runs out, the kernel must kill the probe, and not the processes that report on it.
        with open("/proc/self/oom_score_adj", "w") as file:
            file.write(_HIGHEST_OOM_SCORE)
    except OSError:
        pass


def report_exit(child: int, folder: str) -> None:
    """Report a rank's process id, wait for it, and report its exit code and peak memory."""
    writer = EventWriter(folder)
    writer.send("pid", child)
    _, wait_status, usage = os.wait4(child, 0)
    peak_memory = usage.ru_maxrss * 1024
    writer.send("ended", (exit_code_of(wait_status), peak_memory))

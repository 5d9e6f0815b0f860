"""Read /proc and /sys, whose files come and go with their processes."""

from __future__ import annotations

import os

# Positions in the result of `stat_fields`.
STAT_PARENT = 1
STAT_PROCESS_GROUP = 2
STAT_SESSION = 3
# User and system time in clock ticks: the process's own, and that of the children which it has reaped.
STAT_OWN_TICKS = slice(11, 13)
STAT_CHILDREN_TICKS = slice(13, 15)


def read(path: str) -> str:
    """Return the text of a file. It is empty if the file, or its process, is gone."""
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def process_ids() -> list[str]:
    """Return the id of every process in the container."""
    return [name for name in os.listdir("/proc") if name.isdigit()]


def thread_folders() -> list[str]:
    """Return the /proc folder of every thread in the container."""
    folders = []
    for pid in process_ids():
        try:
            thread_ids = os.listdir(f"/proc/{pid}/task")
        except OSError:
            continue
        folders += [f"/proc/{pid}/task/{thread_id}" for thread_id in thread_ids]
    return folders


def stat_fields(folder: str) -> list[str]:
    """Return the fields of a process's or thread's `stat` file that follow its name. There are none if it is gone."""
    # The name is in parentheses, and may itself contain spaces and parentheses.
    return read(folder + "/stat").rpartition(")")[2].split()


def state_of(folder: str) -> str | None:
    """Return the state of a process or thread, such as "R" (runnable) or "Z" (zombie), or None if it is gone."""
    fields = stat_fields(folder)
    return fields[0] if fields else None

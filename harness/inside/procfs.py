"""Read /proc and /sys, whose files come and go with their processes."""

from __future__ import annotations

import os


def read(path: str) -> str:
    """Return a file of /proc or /sys; empty if it, or its process, is gone."""
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def threads() -> list[str]:
    """Return the /proc folder of every thread in the container."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            found += [f"/proc/{pid}/task/{thread}" for thread in os.listdir(f"/proc/{pid}/task")]
        except OSError:
            continue
    return found

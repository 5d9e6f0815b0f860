"""Collect the Python stacks of a rank and its children."""

from __future__ import annotations

import os
import time

from ..events import PROGRAMS, shorten
from ..plain_text import contains
from ..procfs import read
from ..watchers.watch import STACK_SIGNAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SAMPLES = 25
_MOST_PROCESSES = 16


def _listens(pid: str) -> bool:
    """Say whether a process can be asked for its stack.

    The signal would kill a process that has no handler for it, such as one that has since become a shell.
    """
    for line in read(f"/proc/{pid}/status").splitlines():
        if line.startswith("SigCgt:"):
            return bool(int(line.split()[1], 16) >> (STACK_SIGNAL - 1) & 1)
    return False


def _readable(dump: str) -> str:
    """Return faulthandler's dump with source lines added and our own frames removed."""
    import linecache
    import re

    lines = []
    for line in dump.splitlines():
        frame = re.match(r'\s+File "(.*)", line (\d+) in ', line)
        if line.startswith(("Extension modules:", "Current thread's C stack")):
            break
        if frame and frame[1].startswith(PROGRAMS):
            continue
        lines.append(re.sub(r" 0x[0-9a-f]+", "", line) if not frame else line)
        source = linecache.getline(frame[1], int(frame[2])).strip() if frame else ""
        if source:
            lines.append("    " + source[:200])
    return "\n".join(lines).strip()


def _stack(dump: str, *, child: bool, places: list[str]) -> dict[str, Any]:
    text = _readable(dump)
    frames = "\n".join(line for line in text.splitlines() if line.startswith(" "))
    return {
        "text": shorten(text, 16000),
        "child": child,
        "importing": "<frozen importlib._bootstrap" in frames,
        "found": ["at:" + place for place in places if contains(frames, place)],
    }


def _sample(folder: str, pids: list[str]) -> dict[str, str]:
    asked = []
    for pid in filter(_listens, pids):
        try:
            os.truncate(f"{folder}/stacks/{pid}", 0)
            os.kill(int(pid), STACK_SIGNAL)
        except OSError:
            continue
        asked.append(pid)
    dumps: dict[str, str] = {}
    give_up = time.monotonic() + 5
    while asked and time.monotonic() < give_up:
        time.sleep(0.02)
        previous, dumps = dumps, {pid: read(f"{folder}/stacks/{pid}") for pid in asked}
        if dumps == previous and all(dumps.values()):
            break
    return {pid: dump for pid, dump in dumps.items() if dump}


def live(folder: str, own_pid: int, places: list[str]) -> list[dict[str, Any]]:
    """Take the stacks of a running rank.

    A busy loop moves in and out of the place that `at` names, so this looks several times before giving up.
    """
    pids = sorted(os.listdir(folder + "/stacks"), key=lambda pid: (int(pid) != own_pid, int(pid)))
    first: list[dict[str, Any]] = []
    for attempt in range(_SAMPLES if places else 1):
        dumps = _sample(folder, pids)
        stacks = [_stack(dump, child=int(pid) != own_pid, places=places) for pid, dump in dumps.items()]
        stacks.sort(key=lambda stack: (stack["child"], not stack["found"], not stack["importing"]))
        if any(stack["found"] for stack in stacks):
            return stacks[:_MOST_PROCESSES]
        first = stacks if attempt == 0 else first
        pids = list(dumps)
    return first[:_MOST_PROCESSES]


def at_crash(folder: str, own_pid: int) -> list[dict[str, Any]]:
    dump = read(f"{folder}/stacks/{own_pid}")
    return [_stack(dump, child=False, places=[])] if dump else []

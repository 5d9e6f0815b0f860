"""Collect the Python stacks of a rank and its children. Each process dumps them into FOLDER/stacks/PID."""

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

_MAX_SAMPLES = 25
_MAX_PROCESSES = 16
_MAX_STACK_LENGTH = 16000
_MAX_SOURCE_LENGTH = 200
_DUMP_TIMEOUT_SECONDS = 5
_DUMP_POLL_SECONDS = 0.02


def _handles_stack_signal(pid: str) -> bool:
    """Return whether a process can be asked for its stack.

    The signal would kill a process that has no handler for it, such as one that has replaced itself by a shell.
    """
    for line in read(f"/proc/{pid}/status").splitlines():
        if line.startswith("SigCgt:"):
            handled_signals = int(line.split()[1], 16)
            return bool(handled_signals & (1 << (STACK_SIGNAL - 1)))
    return False


def _format_dump(dump: str) -> str:
    """Return faulthandler's dump with source lines added, and with addresses and our own frames removed."""
    import linecache
    import re

    lines = []
    for line in dump.splitlines():
        if line.startswith(("Extension modules:", "Current thread's C stack")):
            break
        frame = re.match(r'\s+File "(?P<path>.*)", line (?P<number>\d+) in ', line)
        if not frame:
            lines.append(re.sub(r" 0x[0-9a-f]+", "", line))
        elif not frame["path"].startswith(PROGRAMS):
            lines.append(line)
            source = linecache.getline(frame["path"], int(frame["number"])).strip()
            if source:
                lines.append("    " + source[:_MAX_SOURCE_LENGTH])
    return "\n".join(lines).strip()


def _describe_dump(dump: str, *, is_child: bool, at_texts: list[str]) -> dict[str, Any]:
    text = _format_dump(dump)
    frames = "\n".join(line for line in text.splitlines() if line.startswith(" "))
    return {
        "text": shorten(text, _MAX_STACK_LENGTH),
        "child": is_child,
        "importing": "<frozen importlib._bootstrap" in frames,
        "found": ["at:" + at_text for at_text in at_texts if contains(frames, at_text)],
    }


def _request_dumps(folder: str, pids: list[str]) -> dict[str, str]:
    """Signal each process to dump its stacks, and return the dumps of those that did."""
    signalled = []
    for pid in filter(_handles_stack_signal, pids):
        try:
            os.truncate(f"{folder}/stacks/{pid}", 0)
            os.kill(int(pid), STACK_SIGNAL)
        except OSError:
            continue
        signalled.append(pid)

    # The dumps are complete when none is empty, and none has changed since the last poll.
    dumps: dict[str, str] = {}
    deadline = time.monotonic() + _DUMP_TIMEOUT_SECONDS
    while signalled and time.monotonic() < deadline:
        time.sleep(_DUMP_POLL_SECONDS)
        previous_dumps = dumps
        dumps = {pid: read(f"{folder}/stacks/{pid}") for pid in signalled}
        if dumps == previous_dumps and all(dumps.values()):
            break
    return {pid: dump for pid, dump in dumps.items() if dump}


def of_process(folder: str, pid: int) -> str:
    """Return the stacks of one of a rank's processes. They are empty if the rank has no such process."""
    return _format_dump(_request_dumps(folder, [str(pid)]).get(str(pid), ""))


def of_running_rank(folder: str, rank_pid: int, at_texts: list[str]) -> list[dict[str, Any]]:
    """Return the stacks of a rank that is still running, with its own process first.

    A busy loop moves in and out of the place that `at` names. So this takes several samples, and returns the first that
    matches. If none does, it returns the very first.
    """
    pids = sorted(os.listdir(folder + "/stacks"), key=lambda pid: (int(pid) != rank_pid, int(pid)))
    sample_count = _MAX_SAMPLES if at_texts else 1
    first_stacks: list[dict[str, Any]] = []
    for sample_number in range(sample_count):
        dumps = _request_dumps(folder, pids)
        stacks = [_describe_dump(dump, is_child=int(pid) != rank_pid, at_texts=at_texts) for pid, dump in dumps.items()]
        stacks.sort(key=lambda stack: (stack["child"], not stack["found"], not stack["importing"]))
        if any(stack["found"] for stack in stacks):
            return stacks[:_MAX_PROCESSES]
        if sample_number == 0:
            first_stacks = stacks
        pids = list(dumps)
    return first_stacks[:_MAX_PROCESSES]


def of_crashed_rank(folder: str, rank_pid: int) -> list[dict[str, Any]]:
    """Return the stack that a rank dumped when a signal killed it, if it dumped one."""
    dump = read(f"{folder}/stacks/{rank_pid}")
    if not dump:
        return []
    return [_describe_dump(dump, is_child=False, at_texts=[])]

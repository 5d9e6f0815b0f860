"""Measure a probe from within its own process: how long it takes, and how much its memory grows."""

from __future__ import annotations

import _thread
import os
import sys
import time

from .. import hooks
from ..events import WORK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _read_words(path: str) -> list[str]:
    try:
        with open(path) as file:
            return file.read().split()
    except OSError:
        return []


def _memory_bytes(label: str) -> int:
    """Return a figure of /proc/self/status, whose lines look like "VmRSS:  1234 kB"."""
    words = _read_words("/proc/self/status")
    if label not in words:
        return 0
    return int(words[words.index(label) + 1]) * 1024


def _reset_peak_memory() -> None:
    """Set the kernel's high-water mark, VmHWM, back to the memory that the process has now."""
    try:
        with open("/proc/self/clear_refs", "w") as file:
            file.write("5")
    except OSError:
        pass


def _waiting_seconds() -> float:
    """Return how long this thread has waited for a free processor."""
    fields = _read_words("/proc/thread-self/schedstat")
    if len(fields) < 2:
        return 0.0
    return int(fields[1]) / 1e9


def _processor_seconds() -> float:
    """Return the processor time of this process and of the children that it has reaped."""
    own_seconds = time.process_time()
    times = os.times()
    return own_seconds + times.children_user + times.children_system


def _innermost_probe_frame() -> Any:
    """Return the innermost frame that runs one of the probe's own files, or None."""
    frame: Any = sys._getframe(1)
    while frame and not frame.f_code.co_filename.startswith(WORK + "/"):
        frame = frame.f_back
    return frame


def _is_beside_script(module_name: str) -> bool:
    """Return whether a module's file lies beside the script, and so is a part of the probe."""
    top_level_name = module_name.partition(".")[0]
    return os.path.exists(os.path.join(sys.path[0], top_level_name + ".py"))


class Meter:
    """A stopwatch for the probe's time and memory. What happens between `pause` and `resume` does not count."""

    # The default argument keeps the real clock, whatever the probe patches later.
    def __init__(self, send: Any, cpus: float, now: Any = time.perf_counter) -> None:
        self._send = send
        self._cpus = cpus
        self._now = now
        self._seconds = 0.0
        self._peak_growth = 0
        # How much the memory had grown at the last pause: all of it, and the part that is not mapped from files.
        self._growth = 0
        self._anonymous_growth = 0
        self._is_in_excluded_import = False
        self._is_finished = False

    def resume(self) -> None:
        _reset_peak_memory()
        self._baseline = _memory_bytes("VmRSS:") - self._growth
        self._anonymous_baseline = _memory_bytes("RssAnon:") - self._anonymous_growth
        self._send("memory_baseline", self._anonymous_baseline)
        self._waiting_at_resume = _waiting_seconds()
        self._processor_at_resume = _processor_seconds()
        self._resumed_at = self._now()

    def pause(self) -> None:
        elapsed = self._now() - self._resumed_at
        waiting_seconds = _waiting_seconds() - self._waiting_at_resume
        processor_seconds = _processor_seconds() - self._processor_at_resume
        # Waiting behind other programs does not count. Waiting behind the probe's own threads does.
        on_an_idle_machine = max(elapsed - waiting_seconds, processor_seconds / self._cpus)
        self._seconds += min(elapsed, on_an_idle_machine)
        self._peak_growth = max(self._peak_growth, _memory_bytes("VmHWM:") - self._baseline)
        self._growth = _memory_bytes("VmRSS:") - self._baseline
        self._anonymous_growth = _memory_bytes("RssAnon:") - self._anonymous_baseline
        self._send("memory_baseline", None)

    def finish(self) -> None:
        self.pause()
        self._is_finished = True
        self._send("measured", (self._seconds, self._peak_growth))

    def exclude_imports(self) -> None:
        """Pause during the script's own import statements. What a library imports late is part of its work."""
        from opcode import opname

        find_and_load = hooks.get_import_function()
        main_thread = _thread.get_ident()

        def is_excluded(module_name: str) -> bool:
            if self._is_in_excluded_import or self._is_finished or _thread.get_ident() != main_thread:
                return False
            frame = _innermost_probe_frame()
            if not frame:
                return False
            instruction = opname[frame.f_code.co_code[frame.f_lasti]]
            return instruction.startswith("IMPORT_") and not _is_beside_script(module_name)

        def _find_and_load(name: str, *arguments: Any) -> Any:
            if not is_excluded(name):
                return find_and_load(name, *arguments)
            self._is_in_excluded_import = True
            self.pause()
            try:
                return find_and_load(name, *arguments)
            finally:
                self.resume()
                self._is_in_excluded_import = False

        hooks.replace_import_function(_find_and_load)

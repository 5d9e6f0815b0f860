"""Measure a probe from within its own process: how long it takes, and how far its memory rises."""

from __future__ import annotations

import _thread
import os
import sys
import time

from ..events import WORK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _read(path: str) -> list[str]:
    try:
        with open(path) as file:
            return file.read().split()
    except OSError:
        return []


def _memory(name: str) -> int:
    words = _read("/proc/self/status")
    return int(words[words.index(name) + 1]) * 1024 if name in words else 0


def _waited() -> float:
    """Say how long this thread has been ready to run while a processor was not free."""
    fields = _read("/proc/thread-self/schedstat")
    return int(fields[1]) / 1e9 if len(fields) > 1 else 0.0


def _worked() -> float:
    return time.process_time() + sum(os.times()[2:4])


class Meter:
    # The default holds the real clock, whatever the probe patches later.
    def __init__(self, send: Any, cpus: float, now: Any = time.perf_counter) -> None:
        self._send, self._cpus, self._now = send, cpus, now
        self._seconds, self._growth, self._held = 0.0, 0, 0
        self._held_anonymous, self._is_finished = 0, False

    def resume(self) -> None:
        try:
            # This sets the kernel's high-water mark back to what the process has now.
            with open("/proc/self/clear_refs", "w") as file:
                file.write("5")
        except OSError:
            pass
        self._floor = _memory("VmRSS:") - self._held
        self._anonymous_floor = _memory("RssAnon:") - self._held_anonymous
        self._send("floor", self._anonymous_floor)
        self._waited, self._worked = _waited(), _worked()
        self._began = self._now()

    def pause(self) -> None:
        passed = self._now() - self._began
        # A neighbour's turns on the processor do not count. Waiting behind the probe's own threads does.
        unhindered = max(passed - (_waited() - self._waited), (_worked() - self._worked) / self._cpus)
        self._seconds += min(passed, unhindered)
        self._growth = max(self._growth, _memory("VmHWM:") - self._floor)
        self._held = _memory("VmRSS:") - self._floor
        self._held_anonymous = _memory("RssAnon:") - self._anonymous_floor
        self._send("floor", None)

    def finish(self) -> None:
        self.pause()
        self._is_finished = True
        self._send("measured", (self._seconds, self._growth))

    def leave_out_imports(self) -> None:
        """Leave out the script's own import statements. What a library imports late is part of its work."""
        from opcode import opname

        bootstrap: Any = sys.modules["_frozen_importlib"]
        load, main, busy = bootstrap._find_and_load, _thread.get_ident(), [False]

        def is_asked_for() -> bool:
            frame: Any = sys._getframe(2)
            while frame and not frame.f_code.co_filename.startswith(WORK + "/"):
                frame = frame.f_back
            return bool(frame) and opname[frame.f_code.co_code[frame.f_lasti]].startswith("IMPORT_")

        def _find_and_load(name: str, *arguments: Any) -> Any:
            # A module beside the script is a part of it.
            own = os.path.join(sys.path[0], name.partition(".")[0])
            is_free = not busy[0] and not self._is_finished and _thread.get_ident() == main
            if not is_free or not is_asked_for() or os.path.exists(own + ".py"):
                return load(name, *arguments)
            busy[0] = True
            self.pause()
            try:
                return load(name, *arguments)
            finally:
                self.resume()
                busy[0] = False

        # Under importlib's own file name, tracebacks and a warning's stacklevel pass over this frame.
        if hasattr(load.__code__, "replace"):
            _find_and_load.__code__ = _find_and_load.__code__.replace(co_filename=load.__code__.co_filename)
        bootstrap._find_and_load = _find_and_load

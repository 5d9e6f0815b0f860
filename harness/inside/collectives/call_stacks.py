"""Number the call stacks of a process, so that each is sent only once."""

from __future__ import annotations

import sys
from typing import Any, Callable

from ..events import PROGRAMS, WORK

NO_STACK = -1
_MAX_STACKS = 5000
# These keep an event short enough for one write to a pipe, even if each character takes several bytes.
_MAX_PROBE_FRAMES = 3
_MAX_LIBRARY_FRAMES = 18
_MAX_FILE_BYTES = 100
_MAX_NAME_BYTES = 64


def _cut(text: str, limit: int) -> str:
    return text.encode(errors="replace")[-limit:].decode(errors="ignore")


def _describe(frame: Any, file: str) -> tuple[str, int, str]:
    return _cut(file, _MAX_FILE_BYTES), frame.f_lineno or 0, _cut(frame.f_code.co_name, _MAX_NAME_BYTES)


def _describe_stack(frames: list[Any]) -> dict[str, Any]:
    """Return the probe's frames, and the libraries' frames below the innermost of those. Each list goes inwards."""
    probe: list[tuple[str, int, str]] = []
    libraries: list[tuple[str, int, str]] = []
    for frame in reversed(frames):
        path = frame.f_code.co_filename
        _, in_package, file = path.partition("-packages/")
        if in_package:
            # Of each stretch of torch's frames, only the first says what was asked of it.
            is_inside_torch = file.startswith("torch/") and libraries and libraries[-1][0].startswith("torch/")
            if not is_inside_torch:
                libraries.append(_describe(frame, file))
        elif path.startswith(WORK + "/") or not path.startswith(("/", "<", PROGRAMS)):
            probe.append(_describe(frame, path.replace(WORK + "/", "", 1)))
            libraries.clear()
    return {"probe": probe[-_MAX_PROBE_FRAMES:], "libraries": libraries[-_MAX_LIBRARY_FRAMES:]}


class CallStacks:
    """Gives each distinct call stack a number. `announce(number, description)` is called for a new one."""

    def __init__(self, announce: Callable[[int, dict[str, Any]], None]) -> None:
        self._announce = announce
        self._numbers: dict[tuple[int, ...], int] = {}
        # The keys hold ids, since hashing a code object is slow. This keeps those ids from being reused.
        self._codes: list[Any] = []

    def current(self) -> int:
        frames = []
        positions: list[int] = []
        frame: Any = sys._getframe(1)
        while frame:
            frames.append(frame)
            positions += (id(frame.f_code), frame.f_lasti)
            frame = frame.f_back
        key = tuple(positions)
        if key not in self._numbers and len(self._numbers) < _MAX_STACKS:
            self._codes.append([frame.f_code for frame in frames])
            self._numbers[key] = len(self._numbers)
            self._announce(self._numbers[key], _describe_stack(frames))
        return self._numbers.get(key, NO_STACK)

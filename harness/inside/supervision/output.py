"""Read a pipe of any length: keep its head and tail, and search all of it."""

from __future__ import annotations

import fcntl
import os

from ..events import START_MARK
from .quoted import CONTEXT, is_quoted

KEPT = 4096
_PIPE_SIZE = 1 << 20
_F_SETPIPE_SZ = 1031


class Output:
    def __init__(self, path: str, needles: list[str], kept: int = KEPT) -> None:
        self._kept = kept
        os.mkfifo(path)
        # Opened for writing too, so that it never reads as ended, whoever opens or closes it.
        self.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        try:  # noqa: SIM105
            fcntl.fcntl(self.descriptor, _F_SETPIPE_SZ, _PIPE_SIZE)
        except OSError:
            pass
        self.found: set[str] = set()
        self._needles = {needle: needle.encode() for needle in needles}
        self._overlap = max(map(len, self._needles.values()), default=0) + CONTEXT
        self._head = self._tail = self._recent = b""
        self._size = 0
        self._started = False

    def read(self) -> None:
        try:
            # One read takes all that the pipe holds, so the mark, which is written atomically, is never split.
            chunk = os.read(self.descriptor, _PIPE_SIZE)
        except BlockingIOError:
            return
        if not self._started:
            before, mark, chunk = chunk.partition(START_MARK)
            self._keep(before)
            self._started = bool(mark)
        self._keep(chunk)
        window = self._recent + chunk
        for text, needle in self._needles.items():
            position = -1 if text in self.found else window.find(needle, max(0, len(self._recent) - len(needle) + 1))
            while position >= 0 and is_quoted(window, position):
                position = window.find(needle, position + 1)
            if position >= 0:
                self.found.add(text)
        self._recent = window[-self._overlap :]

    def _keep(self, chunk: bytes) -> None:
        self._size += len(chunk)
        room = self._kept - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[max(room, len(chunk) - self._kept) :])[-self._kept :]

    def text(self) -> str:
        missing = self._size - len(self._head) - len(self._tail)
        gap = b"\n[... %d bytes left out ...]\n" % missing if missing else b""
        return (self._head + gap + self._tail).decode("utf-8", "replace")

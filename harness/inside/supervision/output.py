"""Read a pipe of any length: keep its head and tail, and search all of it."""

from __future__ import annotations

import codecs
import fcntl
import os

from ..events import START_MARK
from ..plain_text import places, uncoloured
from .source_lines import CONTEXT, is_quoted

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
        self._needles = needles
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._overlap = max(map(len, needles), default=0) + CONTEXT
        self._head = self._tail = b""
        self._recent = ""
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
        window = uncoloured(self._recent + self._decoder.decode(chunk))
        # What starts before this was looked at with the last chunk, when the lines above it were still known.
        new = len(self._recent) - self._overlap + CONTEXT // 2
        for needle in set(self._needles) - self.found:
            if any(place >= new and not is_quoted(window, place) for place in places(needle, window)):
                self.found.add(needle)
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

"""Read a pipe of any length: keep its head and tail, and search all of it."""

from __future__ import annotations

import codecs
import fcntl
import os

from ..events import START_MARK
from ..plain_text import find_positions, uncoloured
from .source_lines import CONTEXT_LENGTH, is_quoted_source

# By default, this many bytes are kept of the head, and as many of the tail.
DEFAULT_KEPT_BYTES = 4096
_PIPE_SIZE = 1 << 20
# `fcntl` has this constant only from Python 3.10 on.
_F_SETPIPE_SZ = 1031


class OutputPipe:
    """A named pipe for a process's output. Whatever follows START_MARK is searched for the needles."""

    def __init__(self, path: str, needles: list[str], kept_bytes: int = DEFAULT_KEPT_BYTES) -> None:
        os.mkfifo(path)
        # It is opened for writing too, so that we never read an end of file, whoever opens or closes it.
        self.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        try:  # noqa: SIM105
            fcntl.fcntl(self.descriptor, _F_SETPIPE_SZ, _PIPE_SIZE)
        except OSError:
            pass
        self.found_needles: set[str] = set()
        self._needles = needles
        self._has_seen_start_mark = False
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        # The end of the text so far is searched again with the next chunk, since a needle may lie across both.
        self._overlap = ""
        self._overlap_length = max(map(len, needles), default=0) + CONTEXT_LENGTH
        self._kept_bytes = kept_bytes
        self._head = b""
        self._tail = b""
        self._total_bytes = 0

    def read(self) -> None:
        """Take what the pipe holds now, without blocking."""
        try:
            # One read takes all that the pipe holds. So the mark, which is written atomically, is never split.
            chunk = os.read(self.descriptor, _PIPE_SIZE)
        except BlockingIOError:
            return
        if not self._has_seen_start_mark:
            before_mark, mark, chunk = chunk.partition(START_MARK)
            self._keep(before_mark)
            self._has_seen_start_mark = bool(mark)
        self._keep(chunk)
        self._search(chunk)

    def _keep(self, chunk: bytes) -> None:
        self._total_bytes += len(chunk)
        room_in_head = self._kept_bytes - len(self._head)
        self._head += chunk[:room_in_head]
        tail_start = max(room_in_head, len(chunk) - self._kept_bytes)
        self._tail = (self._tail + chunk[tail_start:])[-self._kept_bytes :]

    def _search(self, chunk: bytes) -> None:
        window = uncoloured(self._overlap + self._decoder.decode(chunk))
        # A match before this position was checked with the previous chunk, when the lines above it were still known.
        first_unchecked = len(self._overlap) - self._overlap_length + CONTEXT_LENGTH // 2
        for needle in set(self._needles) - self.found_needles:
            for position in find_positions(window, needle):
                if position >= first_unchecked and not is_quoted_source(window, position):
                    self.found_needles.add(needle)
                    break
        self._overlap = window[-self._overlap_length :]

    def text(self) -> str:
        """Return the head and the tail, and between them a note if something was left out."""
        omitted_bytes = self._total_bytes - len(self._head) - len(self._tail)
        gap = b""
        if omitted_bytes:
            gap = b"\n[... %d bytes left out ...]\n" % omitted_bytes
        return (self._head + gap + self._tail).decode("utf-8", "replace")

"""A program in a running container. It answers a line on its stdin with a line on its stdout.

Then it either ends, or prints the line READY and waits for the next request.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from harness.base.errors import MachineError
from harness.base.host.threads import Stop, after
from harness.base.text import one_line
from harness.inside.events import READY

# More than any envelope, batch of bytecode or built wheel: a container that prints more is cut off.
MOST_OUTPUT = 128 << 20
STDOUT, STDERR = 1, 2


class Stream(Protocol):
    """A container's stdin, stdout and stderr."""

    def send(self, data: bytes) -> None:
        """Write to its stdin, unless it has ended."""

    def frames(self) -> Iterator[tuple[int, bytes]]:
        """Yield what it prints, each piece after STDOUT or STDERR, until it ends."""

    def cut(self) -> None:
        """End the stream, and with it any read that waits for it."""


class NoReply(MachineError):
    """A container ended without an answer."""


class Container:
    def __init__(
        self,
        stream: Stream,
        stop: Stop,
        image_id: str,
        *,
        mounted: bool = False,
        was_out_of_memory: Callable[[], bool] = lambda: False,
    ) -> None:
        self._stream, self._stop, self._was_out_of_memory = stream, stop, was_out_of_memory
        self._frames, self._stdout, self._stderr = stream.frames(), bytearray(), b""
        self.image_id, self.mounted = image_id, mounted
        self.is_ready = True
        """Whether it takes another request."""

    def _line(self) -> bytes:
        """Read the next line, which is empty once the container has ended."""
        searched = 0
        while (end := self._stdout.find(b"\n", searched)) < 0:
            searched = len(self._stdout)
            if searched > MOST_OUTPUT:
                raise MachineError("a container printed without end, and was cut off")
            channel, data = next(self._frames, (None, b""))
            if channel is None:
                return b""
            if channel == STDOUT:
                self._stdout += data
            else:
                self._stderr = (self._stderr + data)[-300:]
        line, self._stdout = bytes(memoryview(self._stdout)[: end + 1]), self._stdout[end + 1 :]
        return line

    def ask(self, request: Iterable[bytes], seconds: float) -> bytes:
        """Send a request, and return the answer.

        Returns once the program has answered, and has then either ended or said that it is ready for more.
        """
        is_late = threading.Event()

        def give_up() -> None:
            is_late.set()
            self._stream.cut()

        deadline = after(seconds, give_up)
        try:
            for piece in request:
                self._stream.send(piece)
            answer = self._line()
            self.is_ready = self._line() == READY
        finally:
            deadline.cancel()
        self._stop.check()
        if is_late.is_set():
            raise MachineError(f"a container gave no answer in {seconds:.0f} s")
        if not answer:
            raise NoReply(f"a container ended without a report: {self._cause()}")
        return answer

    def _cause(self) -> str:
        if self._was_out_of_memory():
            return "it was killed for lack of memory; raise limits.memory"
        return one_line(self._stderr.decode(errors="replace")) or "it was killed, or its engine was"

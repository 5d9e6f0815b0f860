"""Talk to a program in a running container.

The program reads a request on its stdin, and answers with one line on its stdout. Then it either ends, or prints the
line READY and waits for the next request.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from harness.base.errors import MachineError
from harness.base.host.threads import Stop, run_after
from harness.base.text import one_line
from harness.inside.events import READY

STDOUT = 1
STDERR = 2
# The size of one read from a container's output.
MOST_READ_BYTES = 1 << 18
# More than any run's report, batch of bytecode or built wheel. A container that prints a longer line is cut off.
_MOST_LINE_BYTES = 128 << 20
_STDERR_TAIL_BYTES = 300


class Stream(Protocol):
    """A container's stdin, stdout and stderr."""

    def send(self, data: bytes) -> None:
        """Write to stdin. Does nothing if the container has ended."""

    def frames(self) -> Iterator[tuple[int, bytes]]:
        """Yield the output until the container ends, as (STDOUT, data) or (STDERR, data)."""

    def disconnect(self) -> None:
        """End the stream, which also ends any read that waits for it."""


class NoReply(MachineError):
    """A container ended without an answer."""


class Container:
    """A running container, to which requests are sent one at a time.

    Example:
        with engine.start(image, sandbox, command) as container:
            answer = container.ask([request], seconds=60)
    """

    def __init__(
        self,
        stream: Stream,
        stop: Stop,
        image_id: str,
        *,
        mounted: bool = False,
        was_out_of_memory: Callable[[], bool] = lambda: False,
    ) -> None:
        self._stream = stream
        self._stop = stop
        self._was_out_of_memory = was_out_of_memory
        self._frames = stream.frames()
        self._unread_stdout = bytearray()
        self._stderr_tail = b""
        self.image_id = image_id
        self.mounted = mounted
        self.is_ready = True
        """Whether it takes another request."""

    def _read_line(self) -> bytes:
        """Return the next line of stdout, or b"" once the container has ended."""
        newline = self._unread_stdout.find(b"\n")
        while newline < 0:
            searched = len(self._unread_stdout)
            if searched > _MOST_LINE_BYTES:
                raise MachineError(
                    f"a container's answer was longer than {_MOST_LINE_BYTES >> 20} MiB, and was cut off"
                )
            frame = next(self._frames, None)
            if frame is None:
                return b""
            channel, data = frame
            if channel == STDOUT:
                self._unread_stdout += data
            else:
                self._stderr_tail = (self._stderr_tail + data)[-_STDERR_TAIL_BYTES:]
            newline = self._unread_stdout.find(b"\n", searched)
        line = bytes(memoryview(self._unread_stdout)[: newline + 1])
        self._unread_stdout = self._unread_stdout[newline + 1 :]
        return line

    def ask(self, request: Iterable[bytes], seconds: float) -> bytes:
        """Send a request, and return the answer.

        This returns once the program has answered, and has then either ended or printed READY.
        """
        timed_out = threading.Event()

        def give_up() -> None:
            timed_out.set()
            self._stream.disconnect()

        deadline = run_after(seconds, give_up)
        try:
            for piece in request:
                self._stream.send(piece)
            answer = self._read_line()
            self.is_ready = self._read_line() == READY
        finally:
            deadline.cancel()
        self._stop.check()
        if timed_out.is_set():
            raise MachineError(f"a container gave no answer in {seconds:.0f} s")
        if not answer:
            raise NoReply(f"a container ended without a report: {self._why_it_ended()}")
        return answer

    def _why_it_ended(self) -> str:
        if self._was_out_of_memory():
            return "it was killed for lack of memory; raise limits.memory"
        return one_line(self._stderr_tail.decode(errors="replace")) or "it or its engine was killed"

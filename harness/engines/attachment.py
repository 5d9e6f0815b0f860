"""The two-way stream of a container that is attached over the Docker API."""

import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..errors import MachineError
from ..host.threads import in_background
from .daemon import PipeError
from .protocol import MOST_OUTPUT


@contextmanager
def _raw_terminal() -> Iterator[None]:
    import termios
    import tty

    before = termios.tcgetattr(0)
    tty.setraw(0)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)


class Attachment:
    def __init__(self, handle: Any) -> None:
        # Depending on the transport, the library hands out a socket or a file around one.
        self._handle, self._socket = handle, getattr(handle, "_sock", handle)

    def cut(self) -> None:
        with suppress(OSError, PipeError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.cut()
        with suppress(OSError, AttributeError):
            self._handle._response.close()
        self._handle.close()

    def _frames(self) -> Iterator[tuple[int, bytes]]:
        pending = bytearray()
        while chunk := self._socket.recv(1 << 18):
            pending += chunk
            while len(pending) >= 8 and len(pending) >= (end := 8 + int.from_bytes(pending[4:8])):
                yield pending[0], bytes(pending[8:end])
                del pending[:end]

    def exchange(self, stdin: bytes, seconds: float) -> tuple[bytes, str]:
        """Send the input, and read stdout and stderr to their end."""
        deadline, stdout, stderr = time.monotonic() + seconds, bytearray(), b""
        self._socket.settimeout(seconds)
        try:
            # A container that ended early has left its reason on stderr.
            with suppress(ConnectionError):
                self._socket.sendall(stdin)
            for channel, data in self._frames():
                if channel == 1:
                    stdout += data
                else:
                    stderr = (stderr + data)[-2000:]
                if len(stdout) > MOST_OUTPUT or time.monotonic() > deadline:
                    raise MachineError("a container printed without end, and was cut off")
        except TimeoutError:
            raise MachineError(f"a container gave no answer in {seconds:.0f} s") from None
        except (ConnectionError, PipeError):
            pass
        return bytes(stdout), stderr.decode(errors="replace")

    def relay(self, terminal: bool) -> None:
        """Connect the container to our own stdin and stdout until it ends."""

        def type_in() -> None:
            while data := os.read(0, 4096):
                self._socket.sendall(data)
            self._socket.shutdown(socket.SHUT_WR)

        self._socket.settimeout(None)
        in_background(type_in)
        with suppress(ConnectionError, PipeError):
            if terminal:
                with _raw_terminal():
                    while data := self._socket.recv(4096):
                        sys.stdout.buffer.write(data)
                        sys.stdout.flush()
                return
            for channel, data in self._frames():
                target = sys.stdout if channel == 1 else sys.stderr
                target.buffer.write(data)
                target.flush()

"""The two-way stream of a container that is attached over the Docker API."""

import os
import socket
import sys
import threading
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
        """End the stream, and with it any read that waits for it."""
        with suppress(OSError, PipeError):
            # Over ssh://, the "socket" is a pair of pipes to an ssh process, and has neither shutdown nor timeout.
            if ssh := getattr(self._socket, "proc", None):
                ssh.kill()
            else:
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.cut()
        with suppress(OSError, AttributeError):
            self._handle._response.close()
        self._handle.close()

    def _receive(self, size: int) -> bytes:
        """Never asks for more than is sure to come, since over ssh:// a read waits for all that it asked for."""
        data = bytearray()
        while len(data) < size and (chunk := self._socket.recv(min(size - len(data), 1 << 18))):
            data += chunk
        return bytes(data)

    def _frames(self) -> Iterator[tuple[int, bytes]]:
        while len(header := self._receive(8)) == 8:
            yield header[0], self._receive(int.from_bytes(header[4:]))

    def exchange(self, stdin: bytes, seconds: float) -> tuple[bytes, str]:
        """Send the input, and read stdout and stderr to their end."""
        began, stdout, stderr = time.monotonic(), bytearray(), b""
        self._socket.settimeout(None)
        deadline = threading.Timer(seconds, self.cut)
        deadline.daemon = True
        deadline.start()
        try:
            # A container that ended early has left its reason on stderr.
            with suppress(ConnectionError):
                self._socket.sendall(stdin)
            for channel, data in self._frames():
                if channel == 1:
                    stdout += data
                else:
                    stderr = (stderr + data)[-2000:]
                if len(stdout) > MOST_OUTPUT:
                    raise MachineError("a container printed without end, and was cut off")
        except (ConnectionError, PipeError):
            pass
        finally:
            deadline.cancel()
        if time.monotonic() - began >= seconds:
            raise MachineError(f"a container gave no answer in {seconds:.0f} s")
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

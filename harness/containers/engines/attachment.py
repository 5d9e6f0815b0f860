"""The two-way stream of a container that is attached over the Docker API."""

import os
import socket
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from harness.base.host.threads import in_background

from .container import STDOUT


@contextmanager
def _raw_terminal() -> Iterator[None]:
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
        self._socket.settimeout(None)

    def cut(self) -> None:
        with suppress(OSError):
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
        """Read that many bytes.

        It asks for no more than is sure to come, since over ssh:// a read waits for all of it.
        """
        data = bytearray()
        while len(data) < size and (chunk := self._socket.recv(min(size - len(data), 1 << 18))):
            data += chunk
        return bytes(data)

    def frames(self) -> Iterator[tuple[int, bytes]]:
        with suppress(ConnectionError):
            while len(header := self._receive(8)) == 8:
                yield header[0], self._receive(int.from_bytes(header[4:]))

    def send(self, data: bytes) -> None:
        with suppress(ConnectionError):
            self._socket.sendall(data)

    def relay(self, *, terminal: bool) -> None:
        """Connect the container to our own stdin and stdout until it ends."""

        def type_in() -> None:
            while data := os.read(0, 4096):
                self._socket.sendall(data)
            self._socket.shutdown(socket.SHUT_WR)

        in_background(type_in)
        with suppress(ConnectionError):
            if terminal:
                with _raw_terminal():
                    while data := self._socket.recv(4096):
                        sys.stdout.buffer.write(data)
                        sys.stdout.flush()
                return
            for channel, data in self.frames():
                target = sys.stdout if channel == STDOUT else sys.stderr
                target.buffer.write(data)
                target.flush()

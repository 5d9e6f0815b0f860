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

from .container import MOST_READ_BYTES, STDOUT

_STDIN_DESCRIPTOR = 0
_TERMINAL_READ_BYTES = 4096
# Each frame starts with its channel (1 byte), padding (3 bytes) and its length (4 bytes).
_HEADER_BYTES = 8


@contextmanager
def _raw_terminal() -> Iterator[None]:
    previous_settings = termios.tcgetattr(_STDIN_DESCRIPTOR)
    tty.setraw(_STDIN_DESCRIPTOR)
    try:
        yield
    finally:
        termios.tcsetattr(_STDIN_DESCRIPTOR, termios.TCSADRAIN, previous_settings)


class Attachment:
    """The `Stream` of a Docker container. It wraps what docker-py's `attach_socket` returns."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle
        # Depending on the transport, the handle is a socket or a file around one.
        self._socket = getattr(handle, "_sock", handle)
        self._socket.settimeout(None)

    def disconnect(self) -> None:
        with suppress(OSError):
            # Over ssh://, the "socket" is a pair of pipes to an ssh process, and has neither shutdown nor timeout.
            ssh_process = getattr(self._socket, "proc", None)
            if ssh_process:
                ssh_process.kill()
            else:
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.disconnect()
        with suppress(OSError, AttributeError):
            self._handle._response.close()
        self._handle.close()

    def _receive(self, size: int) -> bytes:
        """Read `size` bytes, or fewer if the stream ends.

        This never asks for more than is sure to come, because over ssh:// a read waits for all that it asked for.
        """
        data = bytearray()
        while len(data) < size:
            chunk = self._socket.recv(min(size - len(data), MOST_READ_BYTES))
            if not chunk:
                break
            data += chunk
        return bytes(data)

    def frames(self) -> Iterator[tuple[int, bytes]]:
        with suppress(ConnectionError):
            while True:
                header = self._receive(_HEADER_BYTES)
                if len(header) < _HEADER_BYTES:
                    return
                channel = header[0]
                length = int.from_bytes(header[4:])
                yield channel, self._receive(length)

    def send(self, data: bytes) -> None:
        with suppress(ConnectionError):
            self._socket.sendall(data)

    def relay(self, *, terminal: bool) -> None:
        """Connect the container to this process's stdin, stdout and stderr until it ends."""
        in_background(self._forward_stdin)
        with suppress(ConnectionError):
            if terminal:
                self._print_terminal_output()
            else:
                self._print_frames()

    def _forward_stdin(self) -> None:
        while data := os.read(_STDIN_DESCRIPTOR, _TERMINAL_READ_BYTES):
            self._socket.sendall(data)
        self._socket.shutdown(socket.SHUT_WR)

    def _print_terminal_output(self) -> None:
        # A container with a terminal sends plain bytes, without frames.
        with _raw_terminal():
            while data := self._socket.recv(_TERMINAL_READ_BYTES):
                sys.stdout.buffer.write(data)
                sys.stdout.flush()

    def _print_frames(self) -> None:
        for channel, data in self.frames():
            target = sys.stdout if channel == STDOUT else sys.stderr
            target.buffer.write(data)
            target.flush()

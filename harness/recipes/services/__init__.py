"""Servers that a run starts beside its probe. Each well-known one has a module and a line in the table."""

from typing import Protocol

from harness.base.model.launch import Launch, Login

from . import postgres, redis


class Server(Protocol):
    PACKAGE: str
    """The server's package on conda-forge."""
    PORT: int

    def launch(self, login: Login, folder: str) -> Launch:
        """Say how the server is started. `folder` is empty, and the server's own."""


SERVERS: dict[str, Server] = {"redis": redis, "postgres": postgres}

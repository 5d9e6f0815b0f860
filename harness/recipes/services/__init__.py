"""Servers that a run starts beside its probe. To add one, write a module and name it in `SERVERS`."""

from typing import Protocol

from harness.base.model.launch import Launch, Login

from . import postgres, redis


class Server(Protocol):
    """What the module of each server defines."""

    PACKAGE: str
    """The server's package on conda-forge."""
    PORT: int
    """Its default port."""

    def launch(self, login: Login, folder: str) -> Launch:
        """Describe how to start the server. `folder` is an empty folder for its data."""


SERVERS: dict[str, Server] = {"redis": redis, "postgres": postgres}

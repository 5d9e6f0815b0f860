"""Start a recipe's services, wait until they answer, and notice when one dies."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import time

from ..events import SERVICES, without_unset
from ..procfs import read, state_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# How much of a service's log a failure quotes.
_QUOTED_LINES = 3
_QUOTED_CHARACTERS = 400


def _accepts_connections(port: int) -> bool:
    for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        with contextlib.suppress(OSError), socket.socket(family) as client:
            client.settimeout(1)
            client.connect((address, port))
            return True
    return False


class Service:
    """One server, such as Redis.

    `launch` has its `name` and `port`, the `files` to write, and three commands: `before` sets it up, `command` is the
    server, and `ready` succeeds once it can be used.
    """

    def __init__(self, launch: dict[str, Any], env: dict[str, str]) -> None:
        self._launch = launch
        self._env = env
        self._port = launch["port"]
        self._folder = f"{SERVICES}/{self._port}"
        self.pid: int | None = None

    def _spawn(self, command: list[str]) -> subprocess.Popen[bytes]:
        with open(self._folder + "/log", "ab") as log:
            return subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self._env, start_new_session=True
            )

    def _succeeds(self, optional_command: list[str]) -> bool:
        if not optional_command:
            return True
        return self._spawn(optional_command).wait() == 0

    def _is_ready(self) -> bool:
        return _accepts_connections(self._port) and self._succeeds(self._launch["ready"])

    def _failure_message(self, problem: str) -> str:
        message = f"the service {self._launch['name']} {problem}"
        last_lines = read(self._folder + "/log").strip().splitlines()[-_QUOTED_LINES:]
        if last_lines:
            message += ": " + " ".join(last_lines)[-_QUOTED_CHARACTERS:]
        return message

    def start(self, deadline: float) -> str | None:
        """Start the server, and wait until it is ready. If that fails, return the reason."""
        os.makedirs(self._folder)
        for path, text in self._launch["files"].items():
            with open(path, "w") as file:
                file.write(text)
        try:
            if not self._succeeds(self._launch["before"]):
                return self._failure_message("could not be set up")
            server = self._spawn(self._launch["command"])
            self.pid = server.pid
            while not self._is_ready():
                # Status 0 is no failure: the server may have left a child in its place.
                if server.poll():
                    return self._failure_message(f"ended with status {server.returncode} before it was ready")
                if time.monotonic() > deadline:
                    return self._failure_message(f"did not answer on port {self._port} within startup_timeout")
                time.sleep(0.01)
        except OSError as error:
            return self._failure_message(
                f"could not be started ({error.strerror}); install its program with `system` or `pins`"
            )
        return None

    def find_failure(self) -> str | None:
        """Return a message if the server has died."""
        is_running = state_of(f"/proc/{self.pid}") not in (None, "Z")
        # A server that has exited may have left a child in its place, so its port decides.
        if is_running or _accepts_connections(self._port):
            return None
        return self._failure_message("died")


class Services:
    """All services of a run. They share one deadline for starting."""

    def __init__(self, request: dict[str, Any]) -> None:
        env = without_unset({**os.environ, **request["env"]})
        self._services = [Service(launch, env) for launch in request["services"]]
        self._deadline = time.monotonic() + request["startup_timeout"]
        self.session_ids: set[int] = set()

    def start(self) -> str | None:
        """Start the services in the recipe's order, since one may need another. If one fails, return the reason."""
        for service in self._services:
            failure = service.start(self._deadline)
            self.session_ids.add(service.pid or 0)
            if failure:
                return failure
        return None

    def find_failure(self) -> str | None:
        """Return a message for the first service that has died."""
        for service in self._services:
            failure = service.find_failure()
            if failure:
                return failure
        return None

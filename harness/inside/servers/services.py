"""Start a run's servers, wait until they answer, and notice when one dies."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import time

from ..events import SERVICES
from ..procfs import read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _accepts(port: int) -> bool:
    for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        with contextlib.suppress(OSError), socket.socket(family) as client:
            client.settimeout(1)
            client.connect((address, port))
            return True
    return False


class Service:
    def __init__(self, launch: dict[str, Any], env: dict[str, str]) -> None:
        self._launch, self._env = launch, env
        self._folder = f"{SERVICES}/{launch['port']}"
        self.pid: int | None = None

    def _start(self, command: list[str]) -> subprocess.Popen[bytes]:
        with open(self._folder + "/log", "ab") as log:
            return subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self._env, start_new_session=True
            )

    def _failure(self, what: str) -> str:
        said = " ".join(read(self._folder + "/log").strip().splitlines()[-3:])[-400:]
        return f"the service {self._launch['name']} {what}" + (f": {said}" if said else "")

    def start(self, deadline: float) -> str | None:
        """Start the server, and return why it failed, if it did."""
        launch = self._launch
        os.makedirs(self._folder)
        for path, text in launch["files"].items():
            with open(path, "w") as file:
                file.write(text)
        try:
            if launch["before"] and self._start(launch["before"]).wait():
                return self._failure("could not be set up")
            server = self._start(launch["command"])
            self.pid = server.pid
            while not (_accepts(launch["port"]) and not (launch["ready"] and self._start(launch["ready"]).wait())):
                if server.poll():
                    return self._failure(f"ended with status {server.returncode} before it was ready")
                if time.monotonic() > deadline:
                    return self._failure(f"did not answer on port {launch['port']} within startup_timeout")
                time.sleep(0.01)
        except OSError as error:
            return self._failure(f"could not be started ({error.strerror}); `system` or `pins` supplies its program")
        return None

    def died(self) -> str | None:
        """Say whether the server has ended. A server may have left a child in its place, so its port decides."""
        state = read(f"/proc/{self.pid}/stat").rpartition(")")[2].split()[:1]
        return None if state not in ([], ["Z"]) or _accepts(self._launch["port"]) else self._failure("died")


class Services:
    def __init__(self, request: dict[str, Any]) -> None:
        wanted = {**os.environ, **request["env"]}
        env = {name: text for name, text in wanted.items() if text is not None}
        self._services = [Service(launch, env) for launch in request["services"]]
        self._deadline = time.monotonic() + request["startup_timeout"]
        self.sessions: set[int] = set()
        """The sessions of the servers, whose processes are not the probe's."""

    def start(self) -> str | None:
        """Start the servers in the recipe's order, since one may need another."""
        for service in self._services:
            failure = service.start(self._deadline)
            self.sessions.add(service.pid or 0)
            if failure:
                return failure
        return None

    def failure(self) -> str | None:
        return next(filter(None, (service.died() for service in self._services)), None)

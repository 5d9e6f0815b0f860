"""Open a shell, or run a command, with the folder, environment and servers of a run."""

from __future__ import annotations

import json
import os
import sys

from .. import workspace
from ..events import PROGRAMS, without_unset
from ..servers.run_servers import RunServers

# The exit statuses that `docker run` uses for the same cases.
_SETUP_FAILED = 125
_COMMAND_NOT_FOUND = 127


def _default_shell() -> str:
    return "bash" if os.path.exists("/bin/bash") else "sh"


def main() -> None:
    with open(PROGRAMS + "/shell.json") as file:
        request = json.load(file)
    workspace.enter(request)
    servers = RunServers()
    servers.start(request)
    if servers.failure:
        print(servers.failure, file=sys.stderr)
        sys.exit(_SETUP_FAILED)
    env = without_unset({**os.environ, "TERM": "xterm", **request["env"]})
    command = sys.argv[1:] or [_default_shell()]
    try:
        os.execvpe(command[0], command, env)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(_COMMAND_NOT_FOUND)

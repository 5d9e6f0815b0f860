"""Open a shell, or run a command, in the folder and environment of a run."""

from __future__ import annotations

import json
import os
import sys

from .. import workspace
from ..events import PROGRAMS
from ..servers.run_servers import RunServers


def main() -> None:
    with open(PROGRAMS + "/shell.json") as file:
        request = json.load(file)
    workspace.enter(request)
    failure = RunServers(request).failure
    if failure:
        print(failure, file=sys.stderr)
        sys.exit(125)
    wanted = {**os.environ, "TERM": "xterm", **request["env"]}
    command = sys.argv[1:] or ["bash" if os.path.exists("/bin/bash") else "sh"]
    try:
        os.execvpe(command[0], command, {name: value for name, value in wanted.items() if value is not None})
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)

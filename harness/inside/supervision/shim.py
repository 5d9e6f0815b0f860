"""What the launcher starts for each rank. It checks in, runs the probe as a child, and reports how the child exited."""

from __future__ import annotations

import os
import sys
import time

from ..events import (
    LAUNCHER_ARGUMENTS_VARIABLE,
    PROGRAMS,
    RANK_VARIABLE,
    STATE,
    EventWriter,
    read_request,
    without_unset,
)
from ..processes import become_rank, report_exit

# The supervisor creates this to let the shims exit.
DISMISS = STATE + "/dismiss"
# A shim creates this if the launcher has started more ranks than the request has.
SURPLUS = STATE + "/surplus"
COULD_NOT_START = 127


def _claim_rank(rank_count: int) -> int | None:
    """Claim the number that the launcher gave this rank if it is free, or else any. Only claims count the ranks."""
    launchers_number = os.environ.get("LOCAL_RANK", "")
    for rank in sorted(range(rank_count), key=lambda rank: str(rank) != launchers_number):
        try:
            os.mkdir(f"{STATE}/{rank}/claimed")
        except FileExistsError:
            continue
        return rank
    return None


def _ask_fork_server(pid: int, folder: str, environment: dict[str, str]) -> bool:
    """Have a server fork the rank. Return False if it must be started normally."""
    from ..forking import registry, server

    info = registry.read_server(pid)
    if not info or not server.ask(info, folder, environment):
        return False
    EventWriter(folder).send("forked", info.hash_seed)
    return True


def _run_probe(folder: str, environment: dict[str, str]) -> None:
    child = os.fork()
    if child == 0:
        try:
            become_rank(folder)
            os.execve(sys.executable, [sys.executable, PROGRAMS + "/probe.py"], environment)
        finally:
            os._exit(COULD_NOT_START)
    report_exit(child, folder)


def main() -> None:
    request = read_request()
    rank = _claim_rank(request["ranks"])
    if rank is None:
        os.makedirs(SURPLUS, exist_ok=True)
        return
    folder = f"{STATE}/{rank}"
    environment = {**os.environ, "PYTHONHASHSEED": request["seeds"][rank], **request["env"], RANK_VARIABLE: folder}
    if request["launcher"] and sys.argv[1:]:
        environment[LAUNCHER_ARGUMENTS_VARIABLE] = " ".join(sys.argv[1:])
    environment = without_unset(environment)
    EventWriter(folder).send("checked_in")
    server_pid = request["servers"][rank] if "servers" in request else None
    is_forked = bool(server_pid and _ask_fork_server(server_pid, folder, environment))
    if not is_forked:
        _run_probe(folder, environment)
    # If the launcher saw this rank exit, it would kill the others before they could show their own outcomes.
    while (request["launcher"] or is_forked) and not os.path.exists(DISMISS):
        time.sleep(0.05)

"""What the launcher starts for each rank. It checks in, runs the probe as a child, and reports how the child exited."""

from __future__ import annotations

import os
import sys
import time

from ..events import PROGRAMS, RANK_VARIABLE, STATE, EventWriter, read_request, without_unset

# The supervisor creates this to let the shims exit.
DISMISS = STATE + "/dismiss"
# A shim creates this if the launcher has started more ranks than the request has.
SURPLUS = STATE + "/surplus"
COULD_NOT_START = 127
_HIGHEST_OOM_SCORE = "1000"


def exit_code_of(wait_status: int) -> int:
    """Return a child's exit status, or minus the number of the signal that killed it."""
    if os.WIFSIGNALED(wait_status):
        return -os.WTERMSIG(wait_status)
    return os.WEXITSTATUS(wait_status)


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


def _exec_probe(folder: str, environment: dict[str, str]) -> None:
    os.setpgid(0, 0)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(f"{folder}/{name}", os.O_WRONLY), descriptor)
    try:
        # When memory runs out, the kernel must kill the probe, and not the processes that report on it.
        with open("/proc/self/oom_score_adj", "w") as file:
            file.write(_HIGHEST_OOM_SCORE)
    except OSError:
        pass
    os.execve(sys.executable, [sys.executable, PROGRAMS + "/probe.py"], environment)


def main() -> None:
    request = read_request()
    rank = _claim_rank(request["ranks"])
    if rank is None:
        os.makedirs(SURPLUS, exist_ok=True)
        return
    folder = f"{STATE}/{rank}"
    environment = {**os.environ, "PYTHONHASHSEED": request["seeds"][rank], **request["env"], RANK_VARIABLE: folder}
    writer = EventWriter(folder)
    writer.send("checked_in")
    child = os.fork()
    if child == 0:
        try:
            _exec_probe(folder, without_unset(environment))
        finally:
            os._exit(COULD_NOT_START)
    writer.send("pid", child)
    _, wait_status, usage = os.wait4(child, 0)
    peak_memory = usage.ru_maxrss * 1024
    writer.send("ended", (exit_code_of(wait_status), peak_memory))
    # If the launcher saw this rank exit, it would kill the others before they could show their own outcomes.
    while request["launcher"] and not os.path.exists(DISMISS):
        time.sleep(0.05)

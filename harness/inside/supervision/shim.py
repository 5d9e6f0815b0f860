"""What the launcher starts for each rank: check in, run the probe as a child, and record how that ended."""

from __future__ import annotations

import os
import sys
import time

from ..events import PROGRAMS, RANK_VARIABLE, STATE, Writer, read_request

DISMISS = STATE + "/dismiss"
SURPLUS = STATE + "/surplus"


def _claim(ranks: int) -> int | None:
    """Claim the launcher's number for this rank if it is free, else any: ranks are counted by claims alone."""
    offered = os.environ.get("LOCAL_RANK", "")
    for rank in sorted(range(ranks), key=lambda rank: str(rank) != offered):
        try:
            os.mkdir(f"{STATE}/{rank}/claimed")
        except FileExistsError:
            continue
        return rank
    return None


def _become_probe(folder: str, environment: dict[str, str]) -> None:
    os.setpgid(0, 0)
    for number, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(f"{folder}/{name}", os.O_WRONLY), number)
    try:
        # When memory runs out, the kernel must pick the probe and spare those who report on it.
        with open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")
    except OSError:
        pass
    os.execve(sys.executable, [sys.executable, PROGRAMS + "/probe.py"], environment)


def main() -> None:
    request = read_request()
    rank = _claim(request["ranks"])
    if rank is None:
        os.makedirs(SURPLUS, exist_ok=True)
        return
    folder = f"{STATE}/{rank}"
    wanted = {**os.environ, "PYTHONHASHSEED": request["seeds"][rank], **request["env"], RANK_VARIABLE: folder}
    writer = Writer(folder)
    writer.send("checked_in")
    child = os.fork()
    if not child:
        try:
            _become_probe(folder, {name: value for name, value in wanted.items() if value is not None})
        finally:
            os._exit(127)
    writer.send("pid", child)
    _, status, usage = os.wait4(child, 0)
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    writer.send("ended", (code, usage.ru_maxrss * 1024))
    # A launcher that saw this rank end would kill the others before they could show how they fare.
    while request["launcher"] and not os.path.exists(DISMISS):
        time.sleep(0.05)

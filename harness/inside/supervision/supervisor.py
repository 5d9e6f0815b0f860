"""For each request on stdin, start the launcher, keep the deadline, and write an envelope to stdout."""

from __future__ import annotations

import json
import marshal
import os
import resource
import select
import sys
import time

from .. import conditions, workspace
from ..events import ATTACHMENT, HOME, PROGRAMS, READY, RECORD_TESTS, RELEASE, STATE, WATCH_WARNINGS, WORK
from ..procfs import read
from ..servers.run_servers import RunServers
from . import shim
from .clock import FairClock
from .limits import Limits
from .memory_growth import MemoryGrowth
from .output import Output
from .rank import Rank

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Seconds on the fair clock: for the other ranks once one has failed, and for interpreters to shut down.
GRACE = 5.0
# A launcher starts its ranks together, so one that is this late is not coming.
CHECK_IN = 20.0
# On a busy machine, how many times its timeout a probe may take while its waiting cannot be accounted for.
_TIMEOUTS_IN_DOUBT = 3
_SIGBUS = 7


class Run:
    def __init__(self, request: dict[str, Any], surroundings: RunServers) -> None:
        self.request, self.surroundings = request, surroundings
        self.ranks = [Rank(number, request) for number in range(request["ranks"])]
        self.log = Output(STATE + "/launcher", [])
        self.limits = Limits(request, surroundings.sessions)
        self.clock = FairClock(request["limits"]["cpus"])
        self.growth = MemoryGrowth(self.ranks) if request["compares"] == "more_memory" else None
        self.began = self._inspected = time.monotonic()
        self.launcher_status: int | None = None
        self._marks: dict[str, float] = {}

    def launch(self) -> None:
        # The launcher holds the other end of this pipe, so its exit wakes the loop at once.
        self._exit_pipe, held = os.pipe()
        self._launcher = os.fork()
        if self._launcher:
            os.close(held)
            return
        try:
            os.setsid()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            log = os.open(STATE + "/launcher", os.O_WRONLY)
            os.dup2(log, 1)
            os.dup2(log, 2)
            command = self.request["launcher"]
            if command:
                os.set_inheritable(held, True)
                os.execvp(command[0], [*command, PROGRAMS + "/shim.py"])
            shim.main()
            os._exit(0)
        except BaseException as error:
            os.write(2, f"could not start the launcher: {error}\n".encode())
        finally:
            os._exit(127)

    def watch(self) -> str:
        """Follow the run until it is over, and say what ended it."""
        outputs = {output.descriptor: output for rank in self.ranks for output in rank.outputs}
        outputs[self.log.descriptor] = self.log
        watched = [0, self._exit_pipe, *outputs]
        while True:
            for descriptor in select.select(watched, [], [], 0.004 if self.growth else 0.025)[0]:
                if descriptor in outputs:
                    outputs[descriptor].read()
                elif descriptor == self._exit_pipe:
                    watched.remove(descriptor)
                elif not os.read(0, 4096):
                    # The harness keeps stdin open for as long as it lives. Nobody is left to report to.
                    sys.exit(1)
            ending = self.look()
            if ending:
                return ending

    def look(self) -> str | None:
        """Bring all that is known of the run up to date, and say what ends it, if anything does.

        The ranks' events are read last. We may be held up for long at any point, and a limit or a deadline must not be
        judged by what the ranks had said before it.
        """
        self._reap()
        self.clock.tick()
        self.limits.glance()
        if time.monotonic() - self._inspected > 0.1:
            self._inspected = time.monotonic()
            self.limits.inspect()
            self.surroundings.inspect()
        for rank in self.ranks:
            rank.update()
        if self.growth:
            self.growth.sample()
        return self._ending()

    def _reap(self) -> None:
        """Collect the children that have ended.

        Where the engine has no init, orphans are our children too, and would count against the process limit.
        """
        try:
            for pid, status in iter(lambda: os.waitpid(-1, os.WNOHANG), (0, 0)):
                if pid == self._launcher:
                    self.launcher_status = os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status)
        except ChildProcessError:
            pass

    def _since(self, mark: str) -> float:
        """Return the fair seconds since this was first asked."""
        return self.clock.now - self._marks.setdefault(mark, self.clock.now)

    def _ending(self) -> str | None:
        request, ranks = self.request, self.ranks
        present = [rank for rank in ranks if "checked_in" in rank.seen]
        if self.limits.hit:
            return "limit"
        if self.surroundings.failure:
            return "service"
        # A client may be asking for several files at once.
        if self.surroundings.lacks_an_input and self._since("missed") > 0.3:
            return "input"
        if os.path.exists(shim.SURPLUS):
            return "surplus"
        if all(rank.code is not None or rank.has_said_all for rank in ranks):
            return "finished"
        if self.launcher_status is not None:
            return "launcher"
        if time.monotonic() - self.began > request["wall_seconds"]:
            return "starved"
        if present and len(present) < len(ranks):
            if all(rank.code is not None for rank in present):
                os.makedirs(shim.DISMISS, exist_ok=True)
            return "launcher" if self._since(f"{len(present)} present") > CHECK_IN else None
        if all(rank.outcome for rank in ranks):
            os.makedirs(RELEASE, exist_ok=True)
            return "finished" if self._since("settled") > GRACE else None
        ready = all("started" in rank.seen or rank.outcome for rank in ranks)
        failed = [rank for rank in ranks if rank.failed]
        # A rank that is still importing gets its chance to show the symptom, unless the run is lost already.
        if failed and (ready or any("started" not in rank.seen for rank in failed)):
            return "failed" if self._since("failed") > GRACE else None
        if not ready:
            return "startup" if self.clock.now > request["startup_timeout"] else None
        return self._deadline()

    def _deadline(self) -> str | None:
        """End a probe that has surely had its time. If that stays in doubt for long, end it with no verdict."""
        timeout = self.request["timeout"]
        importing = max(rank.import_seconds for rank in self.ranks)
        elapsed = self._since("started") - min(importing, self.request["startup_timeout"])
        unaccounted = self.clock.unaccounted - self._marks.setdefault("unaccounted", self.clock.unaccounted)
        if elapsed - unaccounted - self.clock.unsampled > timeout:
            return "deadline"
        return "starved" if elapsed > _TIMEOUTS_IN_DOUBT * timeout else None

    def envelope(self, ending: str) -> dict[str, Any]:
        seconds = time.monotonic() - self.began
        present = [rank for rank in self.ranks if "checked_in" in rank.seen]
        # Events are read no further: the signal that asks for a stack may wake a rank, and must not change its outcome.
        for rank in present:
            if not rank.outcome and ending not in ("limit", "service", "input"):
                rank.take_stacks()
        for output in [self.log, *(output for rank in present for output in rank.outputs)]:
            output.read()
        peak = self.limits.conclude(
            largest_rank=max((rank.seen["ended"][1] for rank in present if "ended" in rank.seen), default=0),
            bus_error=any(rank.code == -_SIGBUS for rank in present),
            no_space=any(rank.out_of_space() for rank in present),
        )
        return {
            **self.surroundings.observed(),
            "ending": ending,
            "seconds": round(seconds, 3),
            "peak_memory": peak,
            "growth": self.growth and self.growth.peak(),
            "parcel": _written() if self.request.get("keeps_files") else None,
            "attachment": read(ATTACHMENT) if self.request.get("tests") else None,
            "limit": self.limits.hit,
            "expected_ranks": len(self.ranks),
            "launcher_status": self.launcher_status if ending == "launcher" else None,
            "is_script": self.request["probe"]["kind"] in ("script", "shell", "command"),
            "conditions": conditions.observed(),
            "launcher_output": self.log.text(),
            **(_gpus(self.request) if self.request["variant"] == "cuda" else {}),
            "ranks": [rank.observed("running" if ending == "deadline" else "stopped", self.began) for rank in present],
        }


def _written() -> str | None:
    from .. import file_archive

    return file_archive.pack([WORK, HOME, "/tmp"])


def _gpus(request: dict[str, Any]) -> dict[str, Any]:
    from . import gpus

    return gpus.observed(request)


def _supervise(*, is_later: bool) -> None:
    """Serve one request, and exit: with 1 if there is none."""
    request = json.loads(sys.stdin.buffer.readline() or sys.exit(1))
    request["is_later"] = is_later
    workspace.enter(request)
    # Before the clock starts.
    surroundings = RunServers(request)
    with open(STATE + "/request", "wb") as file:
        marshal.dump(request, file)
    if request["warns"]:
        os.mkdir(WATCH_WARNINGS)
    if request.get("tests"):
        os.mkdir(RECORD_TESTS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # A backstop against a fork bomb. Before Linux 5.14 it would count the user's processes outside the sandbox too.
    kernel = [int(part) for part in os.uname().release.split("-")[0].split(".")[:2] if part.isdigit()]
    if "pids" in request["unenforced"] and kernel >= [5, 14]:
        hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
        most = request["limits"]["pids"] * 4
        resource.setrlimit(resource.RLIMIT_NPROC, (most if hard < 0 else min(most, hard),) * 2)
    run = Run(request, surroundings)
    if not surroundings.failure:
        run.launch()
    sys.stdout.write(json.dumps(run.envelope("service" if surroundings.failure else run.watch())) + "\n")
    sys.stdout.flush()
    os._exit(0)


def main() -> None:
    if "--stay" not in sys.argv:
        _supervise(is_later=False)
    from .between_runs import ContainerSnapshot

    leavings, is_later = ContainerSnapshot(), False
    while True:
        # Only the child reads a request, so that this process holds none of it when the next run starts.
        child = os.fork()
        if not child:
            _supervise(is_later=is_later)
        # Where the engine has no init, orphans are our children too.
        status = next(status for pid, status in iter(os.wait, None) if pid == child)
        if status or not leavings.clear():
            break
        os.write(1, READY)
        is_later = True
    # The container ends with this process, and takes whatever the probe left running with it.
    os._exit(0)

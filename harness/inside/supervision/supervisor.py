"""For each request on stdin, start the launcher, enforce the deadline, and write an envelope to stdout.

A request is a line of JSON from containers/executors/job.py. An envelope is a line of JSON with all that was observed.
Its keys are a stored format: see `Run` in base/model/observation.py.
"""

from __future__ import annotations

import json
import marshal
import os
import resource
import select
import sys
import time

from .. import conditions, workspace
from ..events import ATTACHMENT, HOME, PROGRAMS, READY, RECORD_TESTS, RELEASE, STATE, TRAINING, WATCH_WARNINGS, WORK
from ..processes import exit_code_of
from ..procfs import read
from ..servers.run_servers import RunServers
from . import shim
from .clock import FairClock
from .collective_events import CollectiveEvents
from .limits import LimitMonitor
from .memory_growth import MemoryGrowth
from .output import OutputPipe
from .rank import Rank, is_script

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..forking.supervising import ForkedRun

# These three are seconds on the fair clock.
# The time for the other ranks once one has failed, and for interpreters to shut down.
_GRACE_SECONDS = 5.0
# A launcher starts its ranks together, so a rank that is this late is not coming.
_CHECK_IN_SECONDS = 20.0
# A client may be asking for several input files at once, so the run continues briefly after the first miss.
_MISSED_INPUT_SECONDS = 0.3

# While its waiting on a busy machine cannot be accounted for, a probe may take this many times its timeout.
_TIMEOUT_FACTOR_IN_DOUBT = 3
_POLL_SECONDS = 0.025
_POLL_SECONDS_WHILE_MEASURING_MEMORY = 0.004
_SLOW_CHECK_SECONDS = 0.1
_STDIN = 0
_SIGBUS = 7
# The backstop against a fork bomb is this many times the run's limit on processes.
_FORK_BOMB_FACTOR = 4


class Run:
    """One run of a probe: `launch` it, `watch` it until it is over, and then build its `envelope`."""

    def __init__(self, request: dict[str, Any], servers: RunServers, forks: ForkedRun | None = None) -> None:
        self.request = request
        self.forks = forks
        self.servers = servers
        self.ranks = [Rank(number, request) for number in range(request["ranks"])]
        self.launcher_output = OutputPipe(STATE + "/launcher", needles=[])
        self.limits = LimitMonitor(request, servers.session_ids)
        self.clock = FairClock(request["limits"]["cpus"])
        self.growth = MemoryGrowth(self.ranks) if request["compares"] == "more_memory" else None
        self.collectives = CollectiveEvents(request, self.ranks)
        self.started_at = time.monotonic()
        self.launcher_status: int | None = None
        self._launcher_pid: int | None = None
        self._slow_check_at = self.started_at
        self._timers: dict[str, float] = {}
        self._unaccounted_before_start: float | None = None

    def launch(self) -> None:
        # The launcher holds the writing end of this pipe, so its exit wakes `watch` at once.
        self._exit_pipe, launchers_end = os.pipe()
        if self.forks and self.forks.fork_launcher():
            return
        self._launcher_pid = os.fork()
        if self._launcher_pid:
            os.close(launchers_end)
        else:
            _become_launcher(self.request["launcher"], self.forks, exit_pipe=launchers_end)

    def watch(self) -> str:
        """Follow the run until it is over, and return its ending, such as "finished" or "deadline"."""
        pipes = {pipe.descriptor: pipe for rank in self.ranks for pipe in (rank.stdout, rank.stderr)}
        pipes[self.launcher_output.descriptor] = self.launcher_output
        descriptors = [_STDIN, self._exit_pipe, *pipes]
        poll_seconds = _POLL_SECONDS_WHILE_MEASURING_MEMORY if self.growth else _POLL_SECONDS
        while True:
            readable, _, _ = select.select(descriptors, [], [], poll_seconds)
            for descriptor in readable:
                if descriptor in pipes:
                    pipes[descriptor].read()
                elif descriptor == self._exit_pipe:
                    descriptors.remove(descriptor)
                elif not os.read(_STDIN, 4096):
                    # The harness keeps stdin open for as long as it lives, so nobody is left to report to.
                    sys.exit(1)
            ending = self.poll()
            if ending:
                return ending

    def poll(self) -> str | None:
        """Update all that is known about the run, and return its ending if it is over.

        The order matters: the ranks' events are read after the clock and the limits. This process may be delayed for a
        long time at any point, and a limit or deadline must not be judged by events that are older than it.
        """
        self._reap_children()
        if self.forks and self.launcher_status is None:
            self.launcher_status = self.forks.launcher_status()
        self.clock.tick()
        self.limits.check_file_space()
        if time.monotonic() - self._slow_check_at > _SLOW_CHECK_SECONDS:
            self._slow_check_at = time.monotonic()
            self.limits.check_memory_and_processes()
            self.servers.check_alive()
        for rank in self.ranks:
            rank.read_events()
        self.collectives.update(self.clock.now)
        if self.growth:
            self.growth.sample()
        return self._find_ending()

    def _reap_children(self) -> None:
        """Collect the children that have exited.

        Where the engine has no init, orphans are our children too, and would count against the process limit.
        """
        while True:
            try:
                pid, wait_status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if pid == 0:
                return
            if pid == self._launcher_pid:
                self.launcher_status = exit_code_of(wait_status)

    def _seconds_on_timer(self, name: str) -> float:
        """Return the seconds on the fair clock since the first call with this name."""
        started_at = self._timers.setdefault(name, self.clock.now)
        return self.clock.now - started_at

    def _after_delay(self, ending: str, *, timer: str, seconds: float) -> str | None:
        """Return the ending once the timer has run for that long, and None until then."""
        if self._seconds_on_timer(timer) > seconds:
            return ending
        return None

    def _find_ending(self) -> str | None:
        if self.limits.hit:
            return "limit"
        if self.servers.failure:
            return "service"
        if self.servers.has_missed_an_input and self._seconds_on_timer("missed input") > _MISSED_INPUT_SECONDS:
            return "input"
        if os.path.exists(shim.SURPLUS):
            return "surplus"
        if self.collectives.ends_the_run:
            return "deadlock"
        are_all_done = all(rank.exit_code is not None or rank.is_fully_reported for rank in self.ranks)
        if are_all_done and not self.collectives.waits_for_a_child:
            return "finished"
        if are_all_done:
            return self._after_delay("finished", timer="all done", seconds=_GRACE_SECONDS)
        if self.launcher_status is not None:
            return "launcher"
        if time.monotonic() - self.started_at > self.request["wall_seconds"]:
            return "starved"
        return self._find_ending_by_waiting()

    def _find_ending_by_waiting(self) -> str | None:
        """Work out what the run is waiting for, and return an ending if it has waited too long."""
        checked_in = [rank for rank in self.ranks if rank.has_checked_in]
        if 0 < len(checked_in) < len(self.ranks):
            if all(rank.exit_code is not None for rank in checked_in):
                os.makedirs(shim.DISMISS, exist_ok=True)
            return self._after_delay("launcher", timer=f"{len(checked_in)} checked in", seconds=_CHECK_IN_SECONDS)

        if all(rank.outcome for rank in self.ranks):
            os.makedirs(RELEASE, exist_ok=True)
            return self._after_delay("finished", timer="all ended", seconds=_GRACE_SECONDS)

        is_starting_up = any(not rank.has_started and not rank.outcome for rank in self.ranks)
        failed = [rank for rank in self.ranks if rank.has_failed]
        has_failed_startup = any(not rank.has_started for rank in failed)
        # A rank that is still importing gets its chance to show the symptom, unless the run has failed to start up.
        if has_failed_startup or (failed and not is_starting_up):
            return self._after_delay("failed", timer="failed", seconds=_GRACE_SECONDS)
        if not is_starting_up:
            return self._check_deadline()
        if self.clock.now > self.request["startup_timeout"]:
            return "startup"
        return None

    def _check_deadline(self) -> str | None:
        """End a probe that has certainly had its time. If that stays in doubt for long, end it without a verdict."""
        timeout = self.request["timeout"]
        import_seconds = max(rank.import_seconds for rank in self.ranks)
        elapsed = self._seconds_on_timer("started") - min(import_seconds, self.request["startup_timeout"])
        if self._unaccounted_before_start is None:
            self._unaccounted_before_start = self.clock.unaccounted
        unaccounted = self.clock.unaccounted - self._unaccounted_before_start
        if elapsed - unaccounted - self.clock.unsampled > timeout:
            return "deadline"
        if elapsed > _TIMEOUT_FACTOR_IN_DOUBT * timeout:
            return "starved"
        return None

    def _collect_last_output(self, ranks: list[Rank], ending: str) -> None:
        """Take the stacks of the ranks that are still running, and empty the pipes.

        No more events are read. The signal that asks for a stack may wake a rank, and must not change its outcome.
        """
        for rank in ranks:
            if not rank.outcome and ending not in ("limit", "service", "input"):
                rank.take_stacks()
        self.launcher_output.read()
        for rank in ranks:
            rank.stdout.read()
            rank.stderr.read()

    def envelope(self, ending: str) -> dict[str, Any]:
        seconds = time.monotonic() - self.started_at
        ranks = [rank for rank in self.ranks if rank.has_checked_in]
        collectives = self.collectives.describe()
        self._collect_last_output(ranks, ending)
        peak_memory = self.limits.finish(
            largest_rank=max((rank.peak_memory for rank in ranks), default=0),
            had_bus_error=any(rank.exit_code == -_SIGBUS for rank in ranks),
            had_no_space_error=any(rank.had_no_space_error() for rank in ranks),
        )
        unfinished = "running" if ending in ("deadline", "deadlock") else "stopped"
        has_forked_launcher = bool(self.forks and self.forks.has_forked_launcher)
        return {
            **self.servers.describe(),
            "forked": has_forked_launcher or any(rank.is_forked for rank in ranks),
            "simulated": self.request["variant"] == "cuda-sim",
            "ending": ending,
            "seconds": round(seconds, 3),
            "peak_memory": peak_memory,
            "growth": self.growth.peak() if self.growth else None,
            "collectives": collectives,
            "training": _read_training(self.request),
            "parcel": _pack_written_files(self.request),
            "attachment": read(ATTACHMENT) if self.request.get("tests") else None,
            "limit": self.limits.hit,
            "expected_ranks": len(self.ranks),
            "launcher_status": self.launcher_status if ending == "launcher" else None,
            "is_script": is_script(self.request),
            "conditions": conditions.describe(),
            "launcher_output": self.launcher_output.text(),
            **_describe_gpus(self.request),
            "ranks": [rank.describe(unfinished_outcome=unfinished, run_started_at=self.started_at) for rank in ranks],
        }


def _become_launcher(command: list[str], forks: ForkedRun | None, *, exit_pipe: int) -> None:
    """In a forked child, run the launcher, or the shim itself if there is no launcher. This never returns."""
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)
        output = os.open(STATE + "/launcher", os.O_WRONLY)
        os.dup2(output, 1)
        os.dup2(output, 2)
        if command:
            os.set_inheritable(exit_pipe, True)
            if forks:
                os.execve(sys.executable, [sys.executable, PROGRAMS + "/probe.py"], forks.launcher_environment)
            os.execvp(command[0], [*command, PROGRAMS + "/shim.py"])
        shim.main()
        os._exit(0)
    except BaseException as error:
        os.write(2, f"could not start the launcher: {error}\n".encode())
    finally:
        os._exit(shim.COULD_NOT_START)


def _pack_written_files(request: dict[str, Any]) -> str | None:
    if not request.get("keeps_files"):
        return None
    from .. import file_archive

    return file_archive.pack([WORK, HOME, "/tmp"])


def _read_training(request: dict[str, Any]) -> list[list[dict[str, Any]]]:
    if not request.get("records_training"):
        return []
    from ..training import step_files

    return step_files.read_all()


def _describe_gpus(request: dict[str, Any]) -> dict[str, Any]:
    if request["variant"] != "cuda":
        return {}
    from . import gpus

    return gpus.describe(request)


def _receive_request() -> dict[str, Any]:
    """Read a request from stdin. Exit with status 1 if there is none."""
    line = sys.stdin.buffer.readline()
    if not line:
        sys.exit(1)
    request: dict[str, Any] = json.loads(line)
    return request


def _save_request_for_ranks(request: dict[str, Any]) -> None:
    with open(STATE + "/request", "wb") as file:
        marshal.dump(request, file)
    if request["warns"]:
        os.mkdir(WATCH_WARNINGS)
    if request.get("tests"):
        os.mkdir(RECORD_TESTS)
    if request.get("records_training"):
        os.mkdir(TRAINING)


def _kernel_version() -> list[int]:
    """Return [5, 14] for the release "5.14.0-70.el9"."""
    version = os.uname().release.partition("-")[0]
    return [int(part) for part in version.split(".")[:2] if part.isdigit()]


def _set_resource_limits(request: dict[str, Any]) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # A backstop against a fork bomb. Before Linux 5.14, it would count the user's processes outside the sandbox too.
    if "pids" in request["unenforced"] and _kernel_version() >= [5, 14]:
        _, hard_limit = resource.getrlimit(resource.RLIMIT_NPROC)
        limit = conditions.capped(request["limits"]["pids"] * _FORK_BOMB_FACTOR, hard_limit)
        resource.setrlimit(resource.RLIMIT_NPROC, (limit, limit))


def _serve_request_and_exit(*, is_reused_container: bool) -> None:
    request = _receive_request()
    request["is_reused_container"] = is_reused_container
    workspace.enter(request)
    # The servers start before the run's clock does.
    servers = RunServers()
    servers.start(request)
    forks = None
    if request.get("fork"):
        from ..forking.supervising import ForkedRun

        forks = ForkedRun(request)
    _save_request_for_ranks(request)
    _set_resource_limits(request)
    run = Run(request, servers, forks)
    if servers.failure:
        ending = "service"
    else:
        run.launch()
        ending = run.watch()
    if forks:
        forks.finish([rank.hash_seed for rank in run.ranks])
    sys.stdout.write(json.dumps(run.envelope(ending)) + "\n")
    sys.stdout.flush()
    os._exit(0)


def _wait_for(child: int) -> int:
    """Return a child's wait status. Where the engine has no init, orphans are our children too, so this reaps them."""
    while True:
        pid, wait_status = os.wait()
        if pid == child:
            return wait_status


def main() -> None:
    """Serve one request. With `--stay`, serve more for as long as each run leaves the container clean.

    With `--forks`, the fork servers that a run leaves stay for the next one.
    """
    if "--stay" not in sys.argv:
        _serve_request_and_exit(is_reused_container=False)
    from .between_runs import ContainerSnapshot

    snapshot = ContainerSnapshot.take(has_fork_servers="--forks" in sys.argv)
    is_reused_container = False
    while True:
        # Only the child reads a request, so that this process holds no part of it when the next run starts.
        child = os.fork()
        if child == 0:
            _serve_request_and_exit(is_reused_container=is_reused_container)
        if _wait_for(child) != 0 or not snapshot.restore():
            break
        os.write(1, READY)
        is_reused_container = True
    # The container ends with this process, and so does whatever the probe has left running.
    os._exit(0)

"""What a Dask worker does for the coordinator. Arguments and answers are plain data, and trouble is returned."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from harness.base.errors import HarnessError
from harness.base.host.threads import Stop
from harness.base.model.sandbox import Machine
from harness.base.model.values import digest, value
from harness.base.version import __version__
from harness.containers.cache_limit import leave
from harness.sources.clients import Sources

from .job import Job, JobResult
from .local import Local
from .slots import Slots


@cache
def harness_version() -> str:
    """Name this harness, so that a worker with another is refused.

    Two checkouts may share a number and still differ in what they run, so the source counts too.
    """
    package = Path(__file__).parents[2]
    files = sorted(path for path in package.rglob("*.py") if "_shipped" not in path.parts)
    return f"{__version__} ({digest([path.read_text('utf-8') for path in files])[:8]})"


@value
class Call:
    """The invocation that a job comes from, and its settings."""

    session: str
    version: str
    engine: str
    jobs: int | None


@value
class WorkerTrouble:
    worker: str
    """The worker's address."""
    message: str


class _Sessions:
    """An executor for each invocation, so that a long-lived worker reads the index anew. All share one set of slots."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._current: dict[str, Local] = {}
        self._users: Counter[Local] = Counter()
        self._slots: dict[object, Slots] = {}

    def _open(self, call: Call, worker: Any) -> Local:
        sources = Sources()

        def slots(machine: Machine) -> Slots:
            memory = min(machine.memory, worker.memory_manager.memory_limit or machine.memory)
            share = replace(machine, cpus=min(machine.cpus, worker.state.nthreads), memory=memory)
            return self._slots.setdefault((share, call.jobs), Slots(share, call.jobs, sources.cache, Stop()))

        return Local(sources, call.engine, call.jobs, slots)

    @contextmanager
    def use(self, call: Call, worker: Any) -> Iterator[Local]:
        with self._guard:
            if call.session not in self._current:
                self._current[call.session] = self._open(call, worker)
            local = self._current[call.session]
            self._users[local] += 1
        try:
            yield local
        except HarnessError:
            # It remembers what failed, and a retry deserves a fresh start.
            with self._guard:
                self._current.pop(call.session, None)
            raise
        finally:
            with self._guard:
                self._users[local] -= 1
            self._close_idle(keep=call.session)

    def _close_idle(self, keep: str) -> None:
        with self._guard:
            idle = [one for one, users in self._users.items() if not users and one is not self._current.get(keep)]
            self._current = {name: local for name, local in self._current.items() if local not in idle}
            for local in idle:
                del self._users[local]
                local.close()
                leave(local.sources)

    def end(self, session: str) -> None:
        """Cut short what still runs for an invocation that has ended."""
        with self._guard:
            if local := self._current.pop(session, None):
                local.sources.stop.set()
        self._close_idle(keep="")


_sessions = _Sessions()


def name_of(worker: Any) -> str:
    return str(worker.address) if worker.name == worker.address else f"{worker.name} ({worker.address})"


def describe(call: Call, dask_worker: Any) -> Machine | WorkerTrouble:
    try:
        with _sessions.use(call, dask_worker) as local:
            return local.engine.machine
    except HarnessError as error:
        return WorkerTrouble(worker=dask_worker.address, message=f"the worker {name_of(dask_worker)}: {error}")


def run(call: Call, job: Job) -> JobResult | WorkerTrouble:
    from distributed import get_worker

    worker = get_worker()
    try:
        if call.version != harness_version():
            raise HarnessError(f"it has repro-harness {harness_version()}, and this is {call.version}")
        with _sessions.use(call, worker) as local:
            if (arch := job.steps[0].lock.base.arch) != local.arch:
                raise HarnessError(f"its engine runs on {local.arch}, and the cell is for {arch}")
            local.announce([step.lock for step in job.all_steps])
            return local.run(job)
    except HarnessError as error:
        return WorkerTrouble(worker=worker.address, message=f"the worker {name_of(worker)}: {error}")


def release(session: str) -> None:
    _sessions.end(session)

"""The functions that a Dask worker runs for the coordinator.

Arguments and results are plain data. An infrastructure error is returned and not raised, so that the coordinator can
try another worker.
"""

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
from harness.containers.cache_limit import release_cache
from harness.sources.clients import Sources

from .job import Job, JobResult
from .local import LocalExecutor
from .slots import Slots


@cache
def harness_version() -> str:
    """Identify this harness, so that a worker with another is refused.

    Two checkouts may have the same version number and different code, so a digest of the source is added.
    """
    package = Path(__file__).parents[2]
    paths = sorted(path for path in package.rglob("*.py") if "_shipped" not in path.parts)
    source_digest = digest([path.read_text("utf-8") for path in paths])
    return f"{__version__} ({source_digest[:8]})"


@value
class Invocation:
    """The `repro` command that a job comes from, and its settings."""

    session: str
    version: str
    engine: str
    jobs: int | None


@value
class WorkerFailure:
    """An infrastructure error on one worker."""

    worker: str
    """The worker's address."""
    message: str


class _Executors:
    """A worker's executors. Each invocation gets its own, so that a long-lived worker reads the index again.

    All of them share one set of slots.
    """

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._by_session: dict[str, LocalExecutor] = {}
        self._user_counts: Counter[LocalExecutor] = Counter()
        self._slots: dict[object, Slots] = {}

    def _open(self, invocation: Invocation, dask_worker: Any) -> LocalExecutor:
        sources = Sources()

        def shared_slots(machine: Machine) -> Slots:
            cpus = min(machine.cpus, dask_worker.state.nthreads)
            memory = min(machine.memory, dask_worker.memory_manager.memory_limit or machine.memory)
            share = replace(machine, cpus=cpus, memory=memory)
            slots = Slots(share, invocation.jobs, sources.cache, Stop())
            return self._slots.setdefault((share, invocation.jobs), slots)

        return LocalExecutor(sources, invocation.engine, invocation.jobs, shared_slots)

    @contextmanager
    def use(self, invocation: Invocation, dask_worker: Any) -> Iterator[LocalExecutor]:
        session = invocation.session
        with self._guard:
            if session not in self._by_session:
                self._by_session[session] = self._open(invocation, dask_worker)
            executor = self._by_session[session]
            self._user_counts[executor] += 1
        try:
            yield executor
        except HarnessError:
            # An executor remembers what failed, so the next job gets a new one.
            with self._guard:
                self._by_session.pop(session, None)
            raise
        finally:
            with self._guard:
                self._user_counts[executor] -= 1
            self._close_idle(except_session=session)

    def _close_idle(self, except_session: str = "") -> None:
        with self._guard:
            kept = self._by_session.get(except_session)
            idle = [executor for executor, users in self._user_counts.items() if not users and executor is not kept]
            self._by_session = {
                session: executor for session, executor in self._by_session.items() if executor not in idle
            }
            for executor in idle:
                del self._user_counts[executor]
                executor.close()
                release_cache(executor.sources)

    def end(self, session: str) -> None:
        """Stop what still runs for an invocation that has ended."""
        with self._guard:
            executor = self._by_session.pop(session, None)
            if executor:
                executor.sources.stop.set()
        self._close_idle()


_executors = _Executors()


def label(*, name: object, address: str) -> str:
    """Name a worker for a message. A worker that was given no name has its address as its name."""
    if name == address:
        return address
    return f"{name} ({address})"


def _failure(dask_worker: Any, error: HarnessError) -> WorkerFailure:
    worker = label(name=dask_worker.name, address=dask_worker.address)
    return WorkerFailure(worker=dask_worker.address, message=f"the worker {worker}: {error}")


def describe(invocation: Invocation, dask_worker: Any) -> Machine | WorkerFailure:
    """Open this worker's engine, and return its machine. Dask fills in `dask_worker` because of its name."""
    try:
        with _executors.use(invocation, dask_worker) as executor:
            return executor.engine.machine
    except HarnessError as error:
        return _failure(dask_worker, error)


def run(invocation: Invocation, job: Job) -> JobResult | WorkerFailure:
    from distributed import get_worker

    dask_worker = get_worker()
    try:
        if invocation.version != harness_version():
            raise HarnessError(f"it has repro-harness {harness_version()}, but the job is from {invocation.version}")
        with _executors.use(invocation, dask_worker) as executor:
            arch = job.steps[0].lock.base.arch
            if arch != executor.arch:
                raise HarnessError(f"its engine runs on {executor.arch}, and the cell is for {arch}")
            executor.announce([step.lock for step in job.all_steps])
            return executor.run(job)
    except HarnessError as error:
        return _failure(dask_worker, error)


def release(session: str) -> None:
    """End an invocation on this worker."""
    _executors.end(session)

"""Limit the runs at one time to what the machine's cores, memory and GPUs can hold."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from filelock import Timeout

from harness.base.errors import MachineError
from harness.base.host.cache import Cache
from harness.base.host.threads import Stop
from harness.base.model.sandbox import Machine, Sandbox

from .read_write_lock import ReadWriteLock

# Nothing notifies a waiting run when the invocation stops or another invocation frees a GPU, so it polls.
_POLL_SECONDS = 0.25


class Slots:
    """Admits runs in the order in which they ask. With `jobs`, that many run at once, whatever their size.

    Example:
        with slots.take(sandbox, gpus=1) as gpu_ids:
            ...
    """

    def __init__(self, machine: Machine, jobs: int | None, cache: Cache, stop: Stop) -> None:
        self._machine = machine
        self._jobs = jobs
        self._cache = cache
        self._stop = stop
        self._changed = threading.Condition()
        self._queue: deque[object] = deque()
        self._running: list[Sandbox] = []
        self._with_servers: list[Sandbox] = []
        self.machine_lock = ReadWriteLock(cache, stop)

    def _fit(self, together: list[Sandbox]) -> bool:
        if self._jobs:
            return len(together) <= self._jobs
        if len(together) <= 1:
            # A run that is larger than the machine still gets its turn.
            return True
        # By default a sandbox has half a core for each rank: two two-rank runs on one core each finish sooner than
        # one after the other on two cores.
        cpus = sum(run.cpus for run in together)
        memory = sum(run.memory for run in together)
        return cpus <= self._machine.cpus and memory <= self._machine.memory

    def _try_to_lock_gpus(self, wanted: int, gpu_locks: ExitStack) -> tuple[str, ...] | None:
        """Lock that many GPUs until `gpu_locks` is closed, or lock none and return None.

        The locks are files, so that another invocation keeps off these GPUs too.
        """
        with ExitStack() as attempt:
            locked: list[str] = []
            for gpu in self._machine.gpus:
                if len(locked) >= wanted:
                    break
                lock = self._cache.file_lock("gpu-" + gpu.replace("/", "-"))
                with suppress(Timeout):
                    attempt.enter_context(lock.acquire(blocking=False))
                    locked.append(gpu)
            if len(locked) < wanted:
                return None
            gpu_locks.enter_context(attempt.pop_all())
            return tuple(locked)

    def _wait_for_turn(self, sandbox: Sandbox, gpus: int, gpu_locks: ExitStack) -> tuple[str, ...]:
        """Wait until this run is first in the queue and fits, count it as running, and return its GPUs."""
        ticket = object()
        with self._changed:
            self._queue.append(ticket)
            try:
                while True:
                    self._stop.check()
                    if self._queue[0] is ticket and self._fit([*self._running, sandbox]):
                        gpu_ids = self._try_to_lock_gpus(gpus, gpu_locks)
                        if gpu_ids is not None:
                            self._running.append(sandbox)
                            return gpu_ids
                    self._changed.wait(_POLL_SECONDS)
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()

    @contextmanager
    def take(self, sandbox: Sandbox, gpus: int) -> Iterator[tuple[str, ...]]:
        """Wait for room, and yield the GPUs that the run has to itself."""
        if gpus > len(self._machine.gpus):
            raise MachineError(f"a run needs {gpus} GPUs, and this machine's engine offers {len(self._machine.gpus)}")
        with ExitStack() as gpu_locks:
            gpu_ids = self._wait_for_turn(sandbox, gpus, gpu_locks)
            try:
                yield gpu_ids
            finally:
                with self._changed:
                    gpu_locks.close()
                    self._running.remove(sandbox)
                    self._changed.notify_all()

    @contextmanager
    def keep_servers(self, sandbox: Sandbox) -> Iterator[None]:
        """Wait until a job may keep fork servers, which take memory between its runs too.

        One more job is admitted than can run at once. Its slow first run then overlaps the others' quick ones, so the
        jobs do not all end together and leave the last one alone on the machine.
        """
        with self._changed:
            while not self._fit(self._with_servers):
                self._stop.check()
                self._changed.wait(_POLL_SECONDS)
            self._with_servers.append(sandbox)
        try:
            yield
        finally:
            with self._changed:
                self._with_servers.remove(sandbox)
                self._changed.notify_all()

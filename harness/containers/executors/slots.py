"""Admit runs, in the order they ask, as far as the machine's cores, memory and GPUs hold them."""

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


class Slots:
    def __init__(self, machine: Machine, jobs: int | None, cache: Cache, stop: Stop) -> None:
        self._machine, self._jobs, self._cache, self._stop = machine, jobs, cache, stop
        self._changed = threading.Condition()
        self._queue: deque[object] = deque()
        self._running: list[Sandbox] = []
        self.floor = ReadWriteLock(cache, stop)

    def _has_room(self, sandbox: Sandbox) -> bool:
        together = [*self._running, sandbox]
        if self._jobs:
            return len(together) <= self._jobs
        cpus, memory = sum(one.cpus for one in together), sum(one.memory for one in together)
        return not self._running or (cpus <= self._machine.cpus and memory <= self._machine.memory)

    def _take_gpus(self, wanted: int, held: ExitStack) -> tuple[str, ...] | None:
        """Take GPUs by file locks, so that another invocation keeps off them too."""
        with ExitStack() as attempt:
            taken: list[str] = []
            for gpu in self._machine.gpus:
                if len(taken) < wanted:
                    with suppress(Timeout):
                        attempt.enter_context(
                            self._cache.file_lock("gpu-" + gpu.replace("/", "-")).acquire(blocking=False)
                        )
                        taken.append(gpu)
            if len(taken) < wanted:
                return None
            held.enter_context(attempt.pop_all())
            return tuple(taken)

    @contextmanager
    def take(self, sandbox: Sandbox, gpus: int) -> Iterator[tuple[str, ...]]:
        """Wait for room, and give the GPUs that the run has to itself."""
        if gpus > len(self._machine.gpus):
            raise MachineError(f"a run needs {gpus} GPUs, and this machine's engine offers {len(self._machine.gpus)}")
        ticket = object()
        with ExitStack() as held:
            with self._changed:
                self._queue.append(ticket)
                try:
                    while True:
                        self._stop.check()
                        next_up = self._queue[0] is ticket and self._has_room(sandbox)
                        if next_up and (taken := self._take_gpus(gpus, held)) is not None:
                            break
                        self._changed.wait(0.25)
                    self._running.append(sandbox)
                finally:
                    self._queue.remove(ticket)
                    self._changed.notify_all()
            try:
                yield taken
            finally:
                with self._changed:
                    held.close()
                    self._running.remove(sandbox)
                    self._changed.notify_all()

"""Jobs share a machine, but a job that measures time has it to itself."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness.base.host.cache import Cache
from harness.base.host.threads import Stop

_STOP_CHECK_SECONDS = 0.25


class ReadWriteLock:
    """A lock with any number of shared holders, or one exclusive holder.

    Once a thread waits for exclusive use, new shared holders wait for it. Any wait ends when the invocation is stopped.
    """

    def __init__(self, cache: Cache, stop: Stop) -> None:
        self._cache = cache
        self._stop = stop
        self._changed = threading.Condition()
        self._shared_holders = 0
        self._is_reserved = False

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not self._changed.wait_for(condition, _STOP_CHECK_SECONDS):
            self._stop.check()

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._changed:
            self._wait_until(lambda: not self._is_reserved)
            self._shared_holders += 1
        try:
            yield
        finally:
            with self._changed:
                self._shared_holders -= 1
                self._changed.notify_all()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Hold the lock alone. A file lock also keeps out the exclusive holders of other processes with this cache."""
        with self._cache.lock("timing"):
            try:
                with self._changed:
                    self._is_reserved = True
                    self._wait_until(lambda: self._shared_holders == 0)
                yield
            finally:
                with self._changed:
                    self._is_reserved = False
                    self._changed.notify_all()

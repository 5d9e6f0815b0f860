"""Jobs share a machine, but one that is timed has it to itself."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness.base.host.cache import Cache
from harness.base.host.threads import Stop


class ReadWriteLock:
    def __init__(self, cache: Cache, stop: Stop) -> None:
        self._cache, self._stop = cache, stop
        self._changed = threading.Condition()
        self._sharing, self._is_taken = 0, False

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not self._changed.wait_for(condition, 0.25):
            self._stop.check()

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._changed:
            self._wait_until(lambda: not self._is_taken)
            self._sharing += 1
        try:
            yield
        finally:
            with self._changed:
                self._sharing -= 1
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Have the machine to oneself, even among other invocations and the other workers on it."""
        with self._cache.lock("timing"):
            try:
                with self._changed:
                    self._is_taken = True
                    self._wait_until(lambda: not self._sharing)
                yield
            finally:
                with self._changed:
                    self._is_taken = False
                    self._changed.notify_all()

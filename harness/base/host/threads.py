"""Coordination between threads: doing a thing once, and stopping everything."""

import logging
import subprocess
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

from harness.base.errors import MachineError, Stopped

T = TypeVar("T")
_log = logging.getLogger(__name__)


def _settle(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run in a daemon thread, which a stalled connection cannot keep from exiting."""
    future: Future[T] = Future()
    threading.Thread(target=_settle, args=(future, work), daemon=True).start()
    return future


def after(seconds: float, work: Callable[[], object]) -> threading.Timer:
    """Run later, unless the timer is cancelled or the process exits first."""
    timer = threading.Timer(seconds, work)
    timer.daemon = True
    timer.start()
    return timer


class Once(Generic[T]):
    """Results by key. The first caller does the work; the others wait for its result, or its error."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._results: dict[Hashable, Future[T]] = {}

    def get(self, key: Hashable, work: Callable[[], T]) -> T:
        mine: Future[T] = Future()
        with self._guard:
            future = self._results.setdefault(key, mine)
        if future is mine:
            _settle(mine, work)
        return future.result()


class Stop:
    """Set once, when the invocation ends. Whatever blocks registers a way to be cut short."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self.is_set = False
        self._cancels: dict[object, Callable[[], Any]] = {}

    def check(self) -> None:
        if self.is_set:
            raise Stopped("interrupted")

    def sleep(self, seconds: float) -> None:
        woken = threading.Event()
        with self.calls(woken.set):
            woken.wait(max(0, seconds))
        self.check()

    def set(self) -> None:
        with self._guard:
            self.is_set = True
            cancels = list(self._cancels.values())
        for cancel in cancels:
            with suppress(OSError):
                cancel()

    @contextmanager
    def calls(self, cancel: Callable[[], Any]) -> Iterator[None]:
        token = object()
        with self._guard:
            self._cancels[token] = cancel
        try:
            if self.is_set:
                cancel()
            self.check()
            yield
        finally:
            with self._guard:
                del self._cancels[token]

    def run(
        self,
        command: Sequence[str],
        *,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        timeout: float = 900,
    ) -> subprocess.CompletedProcess[bytes]:
        """Run a program of ours on the host."""
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd)
        with process, self.calls(process.kill):
            try:
                stdout, stderr = process.communicate(stdin, timeout)
            except subprocess.TimeoutExpired:
                raise MachineError(f"{Path(command[0]).name} did not finish in {timeout:.0f} s") from None
            finally:
                process.kill()
        # Its arguments may hold credentials.
        _log.debug("%s ended with status %d", Path(command[0]).name, process.returncode)
        self.check()
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

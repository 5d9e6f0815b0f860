"""Coordination between threads: background work, work that is done only once, and cancellation."""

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


def _run_into(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run `work` in a daemon thread, so that a stalled connection cannot keep the process from exiting."""
    future: Future[T] = Future()
    threading.Thread(target=_run_into, args=(future, work), daemon=True).start()
    return future


def run_after(seconds: float, work: Callable[[], object]) -> threading.Timer:
    """Run `work` after a delay, unless the timer is cancelled or the process exits first."""
    timer = threading.Timer(seconds, work)
    timer.daemon = True
    timer.start()
    return timer


class Once(Generic[T]):
    """A thread-safe memo. The first caller with a key does the work, and the others wait for its result or error."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._results: dict[Hashable, Future[T]] = {}

    def get(self, key: Hashable, work: Callable[[], T]) -> T:
        new_future: Future[T] = Future()
        with self._guard:
            future = self._results.setdefault(key, new_future)
        if future is new_future:
            _run_into(future, work)
        return future.result()


class Stop:
    """A cancellation signal for all threads. It is set once, when the invocation ends.

    Code that blocks registers a callback which unblocks it:

        with stop.on_stop(process.kill):
            process.wait()
    """

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self.is_set = False
        self._cancels: dict[object, Callable[[], Any]] = {}

    def check(self) -> None:
        """Raise Stopped if the signal is set."""
        if self.is_set:
            raise Stopped("interrupted")

    def sleep(self, seconds: float) -> None:
        """Sleep, but raise Stopped as soon as the signal is set."""
        woken = threading.Event()
        with self.on_stop(woken.set):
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
    def on_stop(self, cancel: Callable[[], Any]) -> Iterator[None]:
        """Call `cancel` if the signal is set during the block. If it is set already, also raise Stopped at once."""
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
        """Run one of our tools on the host, and capture its output. Setting the signal kills it."""
        program = Path(command[0]).name
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd)
        with process, self.on_stop(process.kill):
            try:
                stdout, stderr = process.communicate(stdin, timeout)
            except subprocess.TimeoutExpired:
                raise MachineError(f"{program} did not finish in {timeout:.0f} s") from None
            finally:
                process.kill()
        # The arguments are not logged, since they may hold credentials.
        _log.debug("%s ended with status %d", program, process.returncode)
        self.check()
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

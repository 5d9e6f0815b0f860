"""Which entries of the cache the running invocations use. Nothing that one of them holds is ever evicted."""

import secrets
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


class Leases:
    """Each invocation lists what it holds in a file, beside a lock that the system releases however the process
    ends.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._own = folder, folder / f"{secrets.token_hex(8)}.held"
        self._alive = FileLock(self._own.with_suffix(".alive"), thread_local=False)
        self._guard, self._held, self._has_ended = threading.Lock(), set[str](), False

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Keep every invocation from holding anything more, for a moment."""
        with self._guard, FileLock(self._folder / "leases", poll_interval=0.002):
            yield

    def hold(self, entries: Iterable[str]) -> None:
        if not (new := set(entries) - self._held):
            return
        with self.frozen():
            if self._has_ended:
                return
            if not self._alive.is_locked:
                self._alive.acquire()
            with self._own.open("a", encoding="utf-8") as file:
                file.writelines(f"{entry}\n" for entry in new)
            self._held |= new

    def end(self) -> None:
        with self._guard:
            self._has_ended = True
            self._alive.release()
            for path in (self._own, Path(self._alive.lock_file)):
                with suppress(OSError):
                    path.unlink()

    def held(self) -> set[str]:
        """Return what any invocation holds, and clear away the leases of killed ones. Call it while `frozen`."""
        entries = set(self._held if not self._has_ended else ())
        for lease in set(self._folder.glob("*.held")) - {self._own}:
            try:
                with FileLock(lease.with_suffix(".alive"), blocking=False):
                    lease.unlink(missing_ok=True)
                lease.with_suffix(".alive").unlink(missing_ok=True)
            except Timeout:
                with suppress(FileNotFoundError):
                    entries.update(lease.read_text("utf-8").splitlines())
        return entries

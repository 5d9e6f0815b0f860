"""Track which cache entries the running invocations use. An entry that any of them holds is never evicted."""

import secrets
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


class Leases:
    """The cache entries that this invocation holds, and a view of those that other invocations hold.

    Each invocation lists its entries in ID.held, and keeps ID.alive locked. The system releases that lock however the
    process ends, so a list whose lock is free belongs to a killed invocation.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own_list = folder / f"{secrets.token_hex(8)}.held"
        self._alive_lock = FileLock(self._own_list.with_suffix(".alive"), thread_local=False)
        self._guard = threading.Lock()
        self._own_entries: set[str] = set()
        self._has_ended = False

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Keep every invocation from taking a new lease. The block must be short."""
        with self._guard, FileLock(self._folder / "leases", poll_interval=0.002):
            yield

    def hold(self, entries: Iterable[str]) -> None:
        new_entries = set(entries) - self._own_entries
        if not new_entries:
            return
        with self.frozen():
            if self._has_ended:
                return
            if not self._alive_lock.is_locked:
                self._alive_lock.acquire()
            with self._own_list.open("a", encoding="utf-8") as file:
                file.writelines(f"{entry}\n" for entry in new_entries)
            self._own_entries |= new_entries

    def end(self) -> None:
        """Release this invocation's leases. Later calls of `hold` do nothing."""
        with self._guard:
            self._has_ended = True
            self._alive_lock.release()
            for path in (self._own_list, Path(self._alive_lock.lock_file)):
                with suppress(OSError):
                    path.unlink()

    def held(self) -> set[str]:
        """Return the entries that any invocation holds, and delete the lists of killed ones. Call it while `frozen`."""
        entries: set[str] = set()
        if not self._has_ended:
            entries.update(self._own_entries)
        for other_list in set(self._folder.glob("*.held")) - {self._own_list}:
            alive_lock = other_list.with_suffix(".alive")
            try:
                with FileLock(alive_lock, blocking=False):
                    other_list.unlink(missing_ok=True)
                alive_lock.unlink(missing_ok=True)
            except Timeout:
                with suppress(FileNotFoundError):
                    entries.update(other_list.read_text("utf-8").splitlines())
        return entries

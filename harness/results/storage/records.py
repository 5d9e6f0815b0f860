"""Keep a record on disk: one cell at a time, safe against crashes and against other invocations.

A small record is rewritten for each cell. For a large one that would take quadratic time, so cells are appended to a
journal, which is folded in as it grows and at the end. Whoever opens the record reads the journal too.
"""

import os
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from harness.base.errors import RecordError, as_machine_error
from harness.base.host.disk import write_atomically
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock
from harness.base.model.record import Entry, Record
from harness.base.model.values import from_json, to_json
from harness.base.model.verdict import Verdict
from harness.judge.claims import with_claims
from harness.judge.pooling import can_pool, pooled

from .locks import LockFolder
from .record_file import checked_entry, load_record, serialise

RECORD_FILE = "results.json"
_JOURNAL_FILE = "results.journal"
_SMALL = 512 << 10


def displaces(new: Entry, old: Entry) -> bool:
    """Say whether `new` replaces `old`.

    With the same fingerprint, `untestable` and fewer runs replace no verdict, and only a sighting replaces a sighting.
    """
    if new.verdict is None:
        return old.verdict is None
    if not old.was_run:
        return True
    if new.verdict == Verdict.UNTESTABLE:
        return new.reason != "no-gpu" and (old.stale or new.recipe_part != old.recipe_part)
    if old.stale or new.fingerprint != old.fingerprint:
        return True
    return new.has_sighting if new.has_sighting != old.has_sighting else new.total >= old.total


def _without_runs_of(new: Entry, old: Entry) -> Entry:
    """Return the old entry for the history. Runs that were pooled into the new one are not stored twice."""
    if old.evidence and new.evidence and new.evidence.runs[: len(old.evidence.runs)] == old.evidence.runs:
        return replace(old, evidence=replace(old.evidence, runs=()))
    return old


class RecordStore:
    def __init__(self, folder: Path, blank: Record | None = None) -> None:
        """Open the record in a folder. `blank` stands in while the folder has no record."""
        self.folder = folder
        self._path, self._journal = folder / RECORD_FILE, folder / _JOURNAL_FILE
        self.locks = LockFolder(folder / "locks")
        self._guard = threading.RLock()
        self._file_lock = FileLock(folder / ".lock")
        self._signature: tuple[int, int, int] | None = None
        self._journal_read = 0
        self._adopt(blank)
        with as_machine_error():
            self._catch_up()

    def _adopt(self, record: Record | None) -> None:
        self._head = record
        self._cells: dict[Hashable, Entry] = {entry.key: entry for entry in record.cells} if record else {}
        self._history: list[Entry] = []
        self._sightings: dict[Hashable, Entry] = {}
        for entry in record.history if record else ():
            self._retire(entry)
        self._journal_read = 0

    def _retire(self, entry: Entry) -> None:
        self._history.append(entry)
        if entry.has_sighting and entry.evidence and entry.evidence.runs:
            self._sightings[entry.key, entry.fingerprint] = entry

    def _stat(self) -> tuple[int, int, int] | None:
        with suppress(FileNotFoundError):
            status = self._path.stat()
            return status.st_ino, status.st_mtime_ns, status.st_size
        return None

    def _catch_up(self) -> None:
        """Take in what another invocation wrote."""
        if (signature := self._stat()) != self._signature and signature:
            self._adopt(load_record(self._path))
        self._signature = signature
        with suppress(FileNotFoundError), self._journal.open("rb") as journal:
            journal.seek(self._journal_read)
            for line in journal:
                self._journal_read += len(line)
                # A crash may have cut the last line short; that cell was never reported as finished.
                with suppress(ValueError, KeyError):
                    if self._head:
                        self._apply(checked_entry(from_json(Entry, line), self._head.subject))

    @contextmanager
    def locked(self) -> Iterator[None]:
        with as_machine_error(), self._guard:
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._file_lock:
                self._catch_up()
                yield

    @property
    def exists(self) -> bool:
        return self._signature is not None

    @property
    def record(self) -> Record:
        with self._guard:
            if not self._head:
                raise RecordError(f"{self._path}: there is no record yet; run `repro matrix` first")
            record = replace(self._head, cells=tuple(self._cells.values()), history=tuple(self._history))
        return with_claims(record)

    def get(self, cell: Cell) -> Entry | None:
        return self._cells.get(cell.key)

    def lock_of(self, entry: Entry) -> Lock | None:
        """Return the lock that an entry was run with, unless it has been deleted."""
        return self.locks.read(entry.evidence.lock) if entry.evidence and self.locks.has(entry.evidence.lock) else None

    def _apply(self, new: Entry) -> None:
        old = self._cells.get(key := new.key)
        if old and old.when == new.when and replace(old, stale=new.stale) == new:
            self._cells[key] = new
            return
        if old and not displaces(new, old):
            if new.was_run:
                self._retire(new)
            return
        if old and old.verdict and (old.was_run or old.detail != new.detail):
            self._retire(_without_runs_of(new, old))
        self._cells[key] = new

    def _write(self) -> None:
        for leftover in self.folder.glob(f".{RECORD_FILE}.*.tmp"):
            leftover.unlink(missing_ok=True)
        write_atomically(self._path, serialise(self.record))
        self._journal.unlink(missing_ok=True)
        self._signature, self._journal_read = self._stat(), 0

    def add_runs(self, new: Entry) -> Entry:
        """Pool a result with the earlier runs of its fingerprint, record it, and return it."""
        with self.locked():
            current, earlier = self.get(new), self._sightings.get((new.key, new.fingerprint))
            if current and can_pool(current, new):
                new = pooled(current, new)
            if earlier and not new.has_sighting and can_pool(earlier, new):
                new = pooled(earlier, new)
            self.add([new])
        return new

    def add(self, entries: Iterable[Entry]) -> None:
        with self.locked():
            lines = b""
            for entry in entries:
                self._apply(entry)
                lines += b"\n" + to_json(entry) + b"\n"
            size = self._signature[2] if self._signature else 0
            if size < _SMALL or self._journal_read + len(lines) > size / 2:
                self._write()
                return
            with self._journal.open("ab") as journal:
                journal.write(lines)
                journal.flush()
                os.fsync(journal.fileno())
            self._journal_read += len(lines)

    def update(self, change: Callable[[Record], Record]) -> None:
        """Rewrite the record as `change` returns it. No other invocation writes in between."""
        with self.locked():
            self._adopt(change(self.record))
            self._write()

    def revise(self, **fields: Any) -> None:
        self.update(lambda record: replace(record, **fields))

    def retire(self, goes: Callable[[Entry], bool]) -> None:
        """Move cells to the history."""

        def without(record: Record) -> Record:
            gone = (replace(entry, stale=True) for entry in record.cells if goes(entry) and entry.verdict)
            kept = tuple(entry for entry in record.cells if not goes(entry))
            return replace(record, cells=kept, history=(*record.history, *gone))

        self.update(without)


def forget_record(folder: Path) -> None:
    """Remove a record and its journal. Its locks stay."""
    for path in folder.glob(RECORD_FILE.replace(".json", ".*")):
        path.unlink()


def record_folders(results: str | Path) -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(Path(results).glob(f"*/{RECORD_FILE}"))}

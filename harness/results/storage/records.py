"""Store a record on disk, one cell at a time, safely against crashes and against other invocations.

A small record is rewritten for each cell. For a large one that would take quadratic time, so cells are appended to a
journal. The journal is merged into the record when it has grown, and at the end. Opening a record reads both.
"""

import os
import shlex
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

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
from .record_file import load_record, serialise, validate_entry

RECORD_FILE = "results.json"
_JOURNAL_FILE = "results.journal"
# A smaller record is always rewritten whole.
_MIN_BYTES_FOR_JOURNAL = 512 << 10


def _replaces(new: Entry, old: Entry) -> bool:
    """Say whether a new entry takes the place of the cell's current one.

    While the fingerprint stays the same, weaker evidence never replaces stronger: `untestable` and fewer runs do not
    replace a verdict, and runs without the bug do not replace runs that showed it.
    """
    if new.verdict is None:
        return old.verdict is None
    if not old.was_run:
        return True
    if new.verdict == Verdict.UNTESTABLE:
        is_outdated = old.stale or new.recipe_part != old.recipe_part
        # A machine without a GPU must never erase the result of one that has a GPU.
        return is_outdated and new.reason != "no-gpu"
    if old.stale or new.fingerprint != old.fingerprint:
        return True
    if new.has_sighting != old.has_sighting:
        return new.has_sighting
    return new.total >= old.total


def _without_pooled_runs(old: Entry, *, pooled_into: Entry) -> Entry:
    """Return an entry for the history. If its runs were pooled into its successor, they are not stored twice."""
    if not old.evidence or not pooled_into.evidence:
        return old
    old_runs = old.evidence.runs
    if pooled_into.evidence.runs[: len(old_runs)] != old_runs:
        return old
    return replace(old, evidence=replace(old.evidence, runs=()))


class _FileVersion(NamedTuple):
    """Enough of a file's status to notice that it was rewritten."""

    inode: int
    modified_ns: int
    size: int


class RecordStore:
    """The record in one folder of the results. Several threads and processes may write to it at once.

    Example:
        store = RecordStore(Path("results/bug"), blank=Record(recipe="bug", subject="widget"))
        store.add_runs(entry)
        print(store.record.fixed_in)
    """

    def __init__(self, folder: Path, blank: Record | None = None) -> None:
        """Open the record in a folder. If the folder has none yet, start from `blank`."""
        self.folder = folder
        self.locks = LockFolder(folder / "locks")
        self._path = folder / RECORD_FILE
        self._journal = folder / _JOURNAL_FILE
        self._thread_lock = threading.RLock()
        self._file_lock = FileLock(folder / ".lock")
        self._file_version: _FileVersion | None = None
        self._reset(blank)
        with as_machine_error():
            self._read_changes()

    @property
    def exists(self) -> bool:
        """Whether the record was on disk when it was last read or written."""
        return self._file_version is not None

    @property
    def record(self) -> Record:
        """The record as it was last read or written, with its claims up to date."""
        with self._thread_lock:
            if not self._header:
                command = shlex.join(["repro", "matrix", self.folder.name])
                raise RecordError(f"{self._path}: there is no record yet; run `{command}` first")
            record = replace(self._header, cells=tuple(self._cells.values()), history=tuple(self._history))
        return with_claims(record)

    def get(self, cell: Cell) -> Entry | None:
        return self._cells.get(cell.key)

    def lock_of(self, entry: Entry) -> Lock | None:
        """Return the lock that an entry was run with. None if it was not run, or the lock has been deleted."""
        return self.locks.lock_of(entry)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other threads and processes from writing, and first read what they have written. Calls may nest."""
        with as_machine_error(), self._thread_lock:
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._file_lock:
                self._read_changes()
                yield

    def add_runs(self, new: Entry) -> Entry:
        """Pool a result with the earlier runs that have its fingerprint, store it, and return it."""
        with self.locked():
            current = self.get(new)
            if current and can_pool(current, new):
                new = pooled(current, new)
            # A run that showed the bug still counts after the recipe was edited and the edit was undone.
            affected = self._affected_in_history.get((new.key, new.fingerprint))
            if affected and not new.has_sighting and can_pool(affected, new):
                new = pooled(affected, new)
            self.add([new])
        return new

    def add(self, entries: Iterable[Entry]) -> None:
        """Store entries without pooling them."""
        with self.locked():
            journal_lines = b""
            for entry in entries:
                self._apply(entry)
                # The first newline ends any line that a crash has left incomplete.
                journal_lines += b"\n" + to_json(entry) + b"\n"
            if self._fits_in_journal(journal_lines):
                self._append_to_journal(journal_lines)
            else:
                self._write()

    def update(self, change: Callable[[Record], Record]) -> None:
        """Replace the record with what `change` returns for it. No other invocation writes in between."""
        with self.locked():
            self._reset(change(self.record))
            self._write()

    def set_fields(self, **fields: Any) -> None:
        """Set fields of the record."""
        self.update(lambda record: replace(record, **fields))

    def move_to_history(self, is_obsolete: Callable[[Entry], bool]) -> None:
        """Remove the matching cells. Those that have a verdict go to the history."""

        def without_obsolete(record: Record) -> Record:
            kept = []
            history = list(record.history)
            for entry in record.cells:
                if not is_obsolete(entry):
                    kept.append(entry)
                elif entry.verdict:
                    history.append(replace(entry, stale=True))
            return replace(record, cells=tuple(kept), history=tuple(history))

        self.update(without_obsolete)

    def _reset(self, record: Record | None) -> None:
        """Replace what is in memory with this record."""
        # Of `_header`, only the fields other than `cells` and `history` stay up to date.
        self._header = record
        self._cells: dict[Hashable, Entry] = {}
        self._history: list[Entry] = []
        self._affected_in_history: dict[Hashable, Entry] = {}
        self._journal_offset = 0
        if record:
            self._cells = {entry.key: entry for entry in record.cells}
            for entry in record.history:
                self._add_to_history(entry)

    def _add_to_history(self, entry: Entry) -> None:
        self._history.append(entry)
        if entry.has_sighting and entry.evidence and entry.evidence.runs:
            self._affected_in_history[entry.key, entry.fingerprint] = entry

    def _apply(self, new: Entry) -> None:
        """Put an entry into the record in memory. Of it and the cell's current entry, the loser goes to the history."""
        key = new.key
        old = self._cells.get(key)
        if not old:
            self._cells[key] = new
            return
        is_same_result = old.when == new.when and replace(old, stale=new.stale) == new
        if is_same_result:
            self._cells[key] = new
        elif _replaces(new, old):
            is_worth_keeping = old.was_run or old.detail != new.detail
            if old.verdict and is_worth_keeping:
                self._add_to_history(_without_pooled_runs(old, pooled_into=new))
            self._cells[key] = new
        elif new.was_run:
            self._add_to_history(new)

    def _version_on_disk(self) -> _FileVersion | None:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        return _FileVersion(status.st_ino, status.st_mtime_ns, status.st_size)

    def _read_changes(self) -> None:
        """Read what other invocations have written since the last call."""
        version = self._version_on_disk()
        if version and version != self._file_version:
            self._reset(load_record(self._path))
        self._file_version = version
        with suppress(FileNotFoundError), self._journal.open("rb") as journal:
            journal.seek(self._journal_offset)
            for line in journal:
                self._journal_offset += len(line)
                # A crash may have cut a line short. That cell was never reported as finished, so it can be skipped.
                with suppress(ValueError, KeyError):
                    if self._header:
                        self._apply(validate_entry(from_json(Entry, line), self._header.subject))

    def _fits_in_journal(self, lines: bytes) -> bool:
        """Say whether the record is large, and the journal would stay within half its size."""
        if not self._file_version or self._file_version.size < _MIN_BYTES_FOR_JOURNAL:
            return False
        return self._journal_offset + len(lines) <= self._file_version.size / 2

    def _append_to_journal(self, lines: bytes) -> None:
        with self._journal.open("ab") as journal:
            journal.write(lines)
            journal.flush()
            os.fsync(journal.fileno())
        self._journal_offset += len(lines)

    def _write(self) -> None:
        """Write the whole record, and remove the journal and any temporary file that a crash has left."""
        for leftover in self.folder.glob(f".{RECORD_FILE}.*.tmp"):
            leftover.unlink(missing_ok=True)
        write_atomically(self._path, serialise(self.record))
        self._journal.unlink(missing_ok=True)
        self._file_version = self._version_on_disk()
        self._journal_offset = 0


def delete_record(folder: Path) -> None:
    """Delete a record and its journal. Its locks are kept."""
    for path in folder.glob(f"{Path(RECORD_FILE).stem}.*"):
        path.unlink()


def record_folders(results: str | Path) -> dict[str, Path]:
    """Return each folder of the results that has a record, by name."""
    paths = sorted(Path(results).glob(f"*/{RECORD_FILE}"))
    return {path.parent.name: path.parent for path in paths}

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
from packaging.version import Version
from pydantic import ValidationError

from ..errors import RecordError, as_machine_error
from ..host.disk import write_atomically
from ..judge.claims import claims, findings
from ..model.cell import Cell
from ..model.record import FORMAT, Entry, Record
from ..model.values import from_json, to_json
from ..model.verdict import Verdict
from ..recipe import spelling
from .formats import check_format

RECORD_FILE = "results.json"
_JOURNAL_FILE = "results.journal"
_SMALL = 512 << 10
_LISTS = ("cells", "history")


def displaces(new: Entry, old: Entry) -> bool:
    """With the same fingerprint, fewer runs or `untestable` never displace a verdict."""
    if new.verdict is None:
        return old.verdict is None
    if not old.was_run:
        return True
    if new.verdict == Verdict.UNTESTABLE:
        return new.reason != "no-gpu" and (old.stale or new.recipe_part != old.recipe_part)
    return new.fingerprint != old.fingerprint or new.total >= old.total


def serialise(record: Record) -> Iterator[bytes]:
    """JSON with one line for each cell, so that a large record is never held twice."""
    head = to_json(replace(record, cells=(), history=()), 1)
    yield head[: head.rindex(b',\n "cells"')]
    for name in _LISTS:
        yield b',\n "%s": [' % name.encode()
        for place, entry in enumerate(getattr(record, name)):
            yield (b",\n" if place else b"\n") + to_json(entry)
        yield b"\n ]"
    yield b"\n}\n"


def _parse(text: bytes) -> Record:
    """Line by line where the file is as we wrote it, which takes a fraction of the memory."""
    head, *parts = text.split(b',\n "cells": [\n', 1)
    with suppress(ValueError):
        (rest,) = parts
        lists = (b"\n" + rest).removesuffix(b"\n ]\n}\n").split(b'\n ],\n "history": [')
        cells, history = ([from_json(Entry, line.rstrip(b",")) for line in part.split(b"\n") if line] for part in lists)
        if text.endswith(b"\n ]\n}\n"):
            return replace(from_json(Record, head + b"}"), cells=tuple(cells), history=tuple(history))
    return from_json(Record, text)


def _checked(entry: Entry, subject: str) -> Entry:
    """A record may be a stranger's, and its axes end up in paths and requirements. Raises ValueError or KeyError."""
    for name, version in (entry.versions | (entry.held or {})).items():
        if spelling.package(name) != name or not Version(version):
            raise ValueError(name)
    for axis in ("python", "launcher", "variant", "as_of"):
        if getattr(spelling, axis)(getattr(entry, axis)) != getattr(entry, axis):
            raise ValueError(axis)
    # Tools that sort a file's keys must not change which package a cell is about.
    versions = {subject: entry.versions[subject], **entry.versions}
    return entry if entry.subject == subject else replace(entry, versions=versions)


def _load(path: Path) -> Record:
    text = path.read_bytes()
    check_format(path, text, FORMAT)
    try:
        record = _parse(text)
        for version in (*record.releases, *record.seen_releases):
            Version(version)
        return replace(record, cells=tuple(_checked(entry, record.subject) for entry in record.cells))
    except (ValueError, KeyError, StopIteration) as error:
        first = error.errors()[0] if isinstance(error, ValidationError) else None
        cause = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip() if first else "a cell's axes are wrong"
        raise RecordError(f"{path} is damaged ({cause}). It was left as it is; restore it or move it away") from None


class Ledger:
    def __init__(self, folder: Path, blank: Record | None = None) -> None:
        """`blank` stands in while the folder has no record."""
        self.folder = folder
        self._path, self._journal = folder / RECORD_FILE, folder / _JOURNAL_FILE
        self._guard = threading.RLock()
        self._signature: tuple[int, int, int] | None = None
        self._journal_read = 0
        self._adopt(blank)
        with as_machine_error():
            self._catch_up()

    def _adopt(self, record: Record | None) -> None:
        self._head = record
        self._cells: dict[Hashable, Entry] = {entry.key: entry for entry in record.cells} if record else {}
        self._history = list(record.history) if record else []
        self._journal_read = 0

    def _stat(self) -> tuple[int, int, int] | None:
        with suppress(FileNotFoundError):
            status = self._path.stat()
            return status.st_ino, status.st_mtime_ns, status.st_size
        return None

    def _catch_up(self) -> None:
        """Take in what another invocation wrote."""
        if (signature := self._stat()) != self._signature and signature:
            self._adopt(_load(self._path))
        self._signature = signature
        with suppress(FileNotFoundError), self._journal.open("rb") as journal:
            journal.seek(self._journal_read)
            for line in journal:
                self._journal_read += len(line)
                # A crash may have cut the last line short; that cell was never reported as finished.
                with suppress(ValueError, KeyError):
                    if self._head:
                        self._apply(_checked(from_json(Entry, line), self._head.subject))

    @contextmanager
    def locked(self) -> Iterator[None]:
        with as_machine_error(), self._guard:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock"):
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
            introduced, fixed = claims(findings(self._cells.values(), self._head.releases))
            cells, history = tuple(self._cells.values()), tuple(self._history)
            return replace(self._head, introduced_in=introduced, fixed_in=fixed, cells=cells, history=history)

    def get(self, cell: Cell) -> Entry | None:
        return self._cells.get(cell.key)

    def _apply(self, new: Entry) -> None:
        old = self._cells.get(key := new.key)
        if old and old.when == new.when and replace(old, stale=new.stale) == new:
            self._cells[key] = new
            return
        if old and not displaces(new, old):
            if new.was_run:
                self._history.append(new)
            return
        if old and old.verdict and (old.was_run or old.detail != new.detail):
            self._history.append(old)
        self._cells[key] = new

    def _write(self) -> None:
        for leftover in self.folder.glob(f".{RECORD_FILE}.*.tmp"):
            leftover.unlink(missing_ok=True)
        write_atomically(self._path, serialise(self.record))
        self._journal.unlink(missing_ok=True)
        self._signature, self._journal_read = self._stat(), 0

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

    def revise(self, review: Callable[[Entry], Entry | None] | None = None, **head: Any) -> None:
        """Change the fields around the cells, and pass each cell through `review`; None retires it to the history."""
        with self.locked():
            assert self._head
            self._head = replace(self._head, **head)
            for key, entry in list(self._cells.items()):
                if kept := review(entry) if review else entry:
                    self._cells[key] = kept
                    continue
                del self._cells[key]
                if entry.verdict:
                    self._history.append(replace(entry, stale=True))
            self._write()

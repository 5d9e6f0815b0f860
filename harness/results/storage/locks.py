"""The locks of a recipe on disk."""

import codecs
import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from harness.base.errors import RecordError
from harness.base.host.disk import write_if_changed
from harness.base.model.lock import LOCK_FORMAT, Lock
from harness.base.model.record import Entry
from harness.base.model.values import from_json, to_json

from .formats import check_format

# What `lock_name` returns, such as "widget-1.0-0123456789ab-0123456789abcdef.json". Hidden files do not match.
_LOCK_NAME = re.compile(r"[^.].*-(?P<inputs>[0-9a-f]{12})-[0-9a-f]{16}\.json")


def lock_name(label: str, lock: Lock) -> str:
    """Return a lock's file name: a label for people, the digest of its request, and its id."""
    safe_label = re.sub(r"[^A-Za-z0-9_.+-]", "_", label)
    return f"{safe_label}-{lock.inputs}-{lock.id}.json"


class LockFolder:
    """The folder results/NAME/locks. A lock that is replaced is kept, because the record's history may name it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names_by_inputs: defaultdict[str, set[str]] = defaultdict(set)
        if not folder.is_dir():
            return
        for name in os.listdir(folder):
            match = _LOCK_NAME.fullmatch(name)
            if match:
                self._names_by_inputs[match["inputs"]].add(name)

    def _path(self, name: str) -> Path:
        # The name may come from an untrusted record, and must not lead out of the folder.
        return self._folder / Path(name).name

    def has(self, name: str) -> bool:
        return self._path(name).is_file()

    def read(self, name: str) -> Lock:
        """Read a lock. Raises RecordError if it is missing or damaged, or no longer has the id in its name."""
        path = self._path(name)
        try:
            text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
            check_format(path, text, LOCK_FORMAT)
            lock = from_json(Lock, text)
        except OSError as error:
            raise RecordError(f"{path}: {error.strerror}. Restore it, or run the matrix again") from None
        except ValueError:
            lock = None
        if not lock or not name.endswith(f"-{lock.id}.json"):
            raise RecordError(f"{path} is damaged or was edited. Restore it, or delete it to have it resolved again")
        return lock

    def lock_of(self, entry: Entry) -> Lock | None:
        """Return the lock that an entry was run with. None if it was not run, or the lock has been deleted."""
        if entry.evidence and self.has(entry.evidence.lock):
            return self.read(entry.evidence.lock)
        return None

    def find(self, inputs: str) -> Lock | None:
        """Return the newest lock for the request with this digest.

        Its `data` is empty, because the pins of the recipe's inputs have a file of their own.
        """
        names = sorted(self._names_by_inputs.get(inputs, ()))
        locks = (replace(self.read(name), data=()) for name in names)
        return max(locks, key=lambda lock: lock.resolved, default=None)

    def save(self, label: str, lock: Lock) -> str:
        """Write a lock, and return its file name."""
        name = lock_name(label, lock)
        write_if_changed(self._folder / name, to_json(lock, indent=1) + b"\n")
        self._names_by_inputs[lock.inputs].add(name)
        return name

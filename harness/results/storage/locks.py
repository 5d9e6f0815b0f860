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
from harness.base.model.values import from_json, to_json

from .formats import check_format


def lock_name(label: str, lock: Lock) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_.+-]', '_', label)}-{lock.inputs}-{lock.id}.json"


class LockFolder:
    """The folder results/NAME/locks. A lock that is replaced stays, since the record's history may name it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._by_inputs: defaultdict[str, set[str]] = defaultdict(set)
        for name in os.listdir(folder) if folder.is_dir() else []:
            if found := re.fullmatch(r"[^.].*-([0-9a-f]{12})-[0-9a-f]{16}\.json", name):
                self._by_inputs[found[1]].add(name)

    def has(self, name: str) -> bool:
        return (self._folder / Path(name).name).is_file()

    def read(self, name: str) -> Lock:
        path = self._folder / Path(name).name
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

    def find(self, inputs: str) -> Lock | None:
        """Return the newest lock of that request. It lacks the recipe's inputs, whose pins have a file of their own."""
        locks = (replace(self.read(name), data=()) for name in sorted(self._by_inputs.get(inputs, ())))
        return max(locks, key=lambda lock: lock.resolved, default=None)

    def save(self, label: str, lock: Lock) -> str:
        name = lock_name(label, lock)
        write_if_changed(self._folder / name, to_json(lock, 1) + b"\n")
        self._by_inputs[lock.inputs].add(name)
        return name

"""Store a base's files, with the accounts and mount points that every base has."""

import hashlib
import json
import os
import posixpath
import re
from dataclasses import astuple
from pathlib import Path

from harness.base.host.cache import File
from harness.base.host.hardlinks import HardlinkIndex
from harness.base.model.sandbox import HOSTNAME, USER
from harness.inside.events import HOME, PROGRAMS, SERVICES, STATE, WORK

# runc gives a tmpfs the mode of the folder under it.
_WRITABLE = ("tmp", HOME[1:], STATE[1:], WORK[1:], SERVICES[1:])
_MOUNT_POINTS = ("dev", "proc", "sys", "run", "home", PROGRAMS[1:], *_WRITABLE)
ACCOUNTS = {
    "etc/passwd": ("root:x:0:0:root:/root:/bin/sh\n", f"probe:x:{USER}:{USER}:probe:{HOME}:/bin/sh\n"),
    "etc/group": ("root:x:0:\n", f"probe:x:{USER}:\n"),
}
_HOSTS = f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n"
# The official image's pip and setuptools go: a lock names every package, and none may lie half under another.
PREINSTALLED = re.compile(r"usr/local/(lib/python[\d.]+t?/site-packages/.|bin/(pip[\d.]*|wheel)$)")
_LISTING = "listing.json"


class Rootfs:
    """Each file is stored under its hash, beside a list of the names: a base has links, and names that differ only in
    their case, which not every host can hold.
    """

    def __init__(self, root: Path, twins: HardlinkIndex) -> None:
        self._root, self._twins, self._listing = root, twins, list[File]()
        self.names: set[str] = set()

    def _add(self, file: File) -> None:
        if parent := posixpath.dirname(file.name):
            self.folder(parent)
        self.names.add(file.name)
        self._listing.append(file)

    def folder(self, name: str) -> None:
        if name not in self.names:
            self._add(File(name, "", 0, folder_mode=0o1777 if name in _WRITABLE else 0o755))

    def link(self, name: str, target: str) -> None:
        self._add(File(name, "", 0, link=target))

    def file(self, name: str, content: bytes, *, executable: bool = False) -> None:
        identity = hashlib.sha256(content).hexdigest()[:32] + "x" * executable
        if not os.path.exists(blob := f"{self._root}/{identity}"):
            self._twins.write(identity, blob, content, executable=executable)
        self._add(File(name, identity, len(content), executable))

    def finish(self, accounts: dict[str, bytes]) -> None:
        for name, (root, ours) in ACCOUNTS.items():
            self.file(name, accounts.get(name, root.encode()) + ours.encode())
        self.file("etc/hosts", _HOSTS.encode())
        for name in _MOUNT_POINTS:
            self.folder(name)
        (self._root / _LISTING).write_text(json.dumps(list(map(astuple, self._listing))))
        self._twins.save()


def stored_files(root: Path) -> list[File]:
    """List what a `Rootfs` stored, each folder before what it holds."""
    return [File(name, f"{root}/{blob}", *more) for name, blob, *more in json.loads((root / _LISTING).read_bytes())]

"""Store a base image's files in the cache, with the accounts and mount points that every base image needs."""

import hashlib
import json
import os
import posixpath
import re
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

from harness.base.host.cache import File
from harness.base.host.hardlinks import HardlinkIndex
from harness.base.model.sandbox import HOSTNAME, USER
from harness.inside.events import HOME, PROGRAMS, SERVICES, STATE, WORK


class _AccountLines(NamedTuple):
    root: str
    """Used if the image has no such file."""
    probe: str


ACCOUNT_FILES = {
    "etc/passwd": _AccountLines(
        root="root:x:0:0:root:/root:/bin/sh\n", probe=f"probe:x:{USER}:{USER}:probe:{HOME}:/bin/sh\n"
    ),
    "etc/group": _AccountLines(root="root:x:0:\n", probe=f"probe:x:{USER}:\n"),
}
# What a base image has in site-packages (pip, setuptools and wheel), and their scripts. These are left out: a lock
# names every package of a cell, and a locked version must not be mixed with the files of a preinstalled one.
PREINSTALLED = re.compile(r"usr/local/(lib/python[\d.]+t?/site-packages/.|bin/(pip[\d.]*|wheel)$)")

# runc gives a tmpfs the mode of the folder under it, so these folders must be writable in the image.
_WRITABLE_FOLDERS = tuple(path.removeprefix("/") for path in ("/tmp", HOME, STATE, WORK, SERVICES))
_MOUNT_POINTS = ("dev", "proc", "sys", "run", "home", PROGRAMS.removeprefix("/"), *_WRITABLE_FOLDERS)
_HOSTS = f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n"
_LISTING_FILE = "listing.json"


class RootfsWriter:
    """Writes a base image's files into a folder of the cache. `stored_files` reads them back.

    Each file is stored under its hash, and a listing holds the real names. An image has links, and names that differ
    only in case, which not every host's file system can hold.
    """

    def __init__(self, root: Path, hardlinks: HardlinkIndex) -> None:
        self._root = root
        self._hardlinks = hardlinks
        self._listing: list[File] = []
        self.names: set[str] = set()
        """The paths that were added so far, without a leading slash."""

    def _add(self, file: File) -> None:
        parent = posixpath.dirname(file.name)
        if parent:
            self.add_folder(parent)
        self.names.add(file.name)
        self._listing.append(file)

    def add_folder(self, name: str) -> None:
        if name not in self.names:
            mode = 0o1777 if name in _WRITABLE_FOLDERS else 0o755
            self._add(File(name, source="", size=0, folder_mode=mode))

    def add_link(self, name: str, *, target: str) -> None:
        self._add(File(name, source="", size=0, link=target))

    def add_file(self, name: str, content: bytes, *, executable: bool = False) -> None:
        stored_name = hashlib.sha256(content).hexdigest()[:32]
        if executable:
            stored_name += "x"
        stored_path = f"{self._root}/{stored_name}"
        if not os.path.exists(stored_path):
            self._hardlinks.write(stored_name, stored_path, content, executable=executable)
        self._add(File(name, source=stored_name, size=len(content), executable=executable))

    def finish(self, account_files: dict[str, bytes]) -> None:
        """Add the probe's user to the image's own `account_files`, add the mount points, and save the listing."""
        for name, lines in ACCOUNT_FILES.items():
            existing = account_files.get(name, lines.root.encode())
            self.add_file(name, existing + lines.probe.encode())
        self.add_file("etc/hosts", _HOSTS.encode())
        for name in _MOUNT_POINTS:
            self.add_folder(name)
        rows = [astuple(file) for file in self._listing]
        (self._root / _LISTING_FILE).write_text(json.dumps(rows))
        self._hardlinks.save()


def stored_files(root: Path) -> list[File]:
    """List what a `RootfsWriter` stored. Each folder comes before its content."""
    rows = json.loads((root / _LISTING_FILE).read_bytes())
    return [File(name, f"{root}/{stored_name}", *other_fields) for name, stored_name, *other_fields in rows]

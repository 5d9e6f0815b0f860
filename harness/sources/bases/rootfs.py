"""Write a base as one flat tar, with the accounts and mount points that every base has."""

import io
import posixpath
import re
import tarfile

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


class TarWriter:
    def __init__(self, archive: tarfile.TarFile) -> None:
        self.archive = archive
        self.names: set[str] = set()

    def _header(self, name: str, kind: bytes, mode: int) -> tarfile.TarInfo:
        if (parent := posixpath.dirname(name)) and parent not in self.names:
            self.folder(parent)
        self.names.add(name)
        header = tarfile.TarInfo(name)
        header.type, header.mode = kind, mode
        return header

    def folder(self, name: str) -> None:
        if name not in self.names:
            self.archive.addfile(self._header(name, tarfile.DIRTYPE, 0o1777 if name in _WRITABLE else 0o755))

    def link(self, name: str, target: str) -> None:
        header = self._header(name, tarfile.SYMTYPE, 0o777)
        header.linkname = target
        self.archive.addfile(header)

    def file(self, name: str, content: bytes, executable: bool = False) -> None:
        header = self._header(name, tarfile.REGTYPE, 0o755 if executable else 0o644)
        header.size = len(content)
        self.archive.addfile(header, io.BytesIO(content))

    def finish(self, accounts: dict[str, bytes]) -> None:
        for name, (root, ours) in ACCOUNTS.items():
            self.file(name, accounts.get(name, root.encode()) + ours.encode())
        self.file("etc/hosts", _HOSTS.encode())
        for name in _MOUNT_POINTS:
            self.folder(name)

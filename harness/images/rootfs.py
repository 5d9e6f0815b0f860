"""Write a base as one flat tar, from a registry's layers or from a conda prefix."""

import io
import os
import posixpath
import re
import stat
import tarfile
from contextlib import ExitStack
from pathlib import Path

from ..disk import walk
from ..errors import SourceError
from ..inside.events import HOME, STATE, WORK

USER = 65532
HOSTNAME = "repro"
# runc gives a tmpfs the mode of the folder under it.
_WRITABLE = ("tmp", HOME[1:], STATE[1:], WORK[1:])
_MOUNT_POINTS = ("dev", "proc", "sys", "run", "home", *_WRITABLE)
_ACCOUNTS = {
    "etc/passwd": ("root:x:0:0:root:/root:/bin/sh\n", f"probe:x:{USER}:{USER}:probe:{HOME}:/bin/sh\n"),
    "etc/group": ("root:x:0:\n", f"probe:x:{USER}:\n"),
}
_HOSTS = f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n"
# The official image's pip and setuptools go: a lock names every package, and none may lie half under another.
_PREINSTALLED = re.compile(r"usr/local/(lib/python[\d.]+/site-packages/.|bin/(pip[\d.]*|wheel)$)")
_CONDA_UNUSED = re.compile(
    r"conda-meta/|include/|compiler_compat/|share/(doc|info|man|locale)/|share/terminfo/(?![dlstvx]/)"
    r"|.*/__pycache__/|.*\.a$|(bin/)?\w+-conda\w*-linux-gnu|CACHEDIR"
)
_SYSROOT_USED = re.compile(r"lib64/|sbin/ldconfig|etc/nsswitch|usr/bin/(getconf|getent|ldd|locale)$|usr/lib64/gconv/")


class _Writer:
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
        for name, (root, ours) in _ACCOUNTS.items():
            self.file(name, accounts.get(name, root.encode()) + ours.encode())
        self.file("etc/hosts", _HOSTS.encode())
        for name in _MOUNT_POINTS:
            self.folder(name)


def from_layers(layers: list[Path], target: Path) -> None:
    """Owners and set-user-id bits are dropped, and hard links become copies: a run needs none of them."""
    with ExitStack() as stack:
        try:
            merged: dict[str, tuple[int, tarfile.TarInfo]] = {}
            archives = [stack.enter_context(tarfile.open(layer)) for layer in layers]
            for number, archive in enumerate(archives):
                for member in archive:
                    name = posixpath.normpath("/" + member.name).lstrip("/")
                    folder, leaf = posixpath.split(name)
                    if leaf.startswith(".wh."):
                        gone = posixpath.join(folder, "" if leaf == ".wh..wh..opq" else leaf[4:])
                        for other in [other for other in merged if f"{other}/".startswith(gone.rstrip("/") + "/")]:
                            if merged[other][0] < number:
                                del merged[other]
                    elif name:
                        merged[name] = number, member
            out, accounts = _Writer(stack.enter_context(tarfile.open(target, "w"))), {}
            # In the layers' own order, since going back in a compressed file means reading it again.
            for name, (number, member) in sorted(merged.items(), key=lambda item: (item[1][0], item[1][1].offset)):
                if _PREINSTALLED.match(name) or name.startswith("dev/") or name == "etc/hosts":
                    continue
                if member.isdir():
                    out.folder(name)
                elif member.issym():
                    out.link(name, member.linkname)
                elif (member.isreg() or member.islnk()) and (content := archives[number].extractfile(member)):
                    if name in _ACCOUNTS:
                        accounts[name] = content.read()
                    else:
                        out.file(name, content.read(), bool(member.mode & stat.S_IXUSR))
            out.finish(accounts)
        except (tarfile.TarError, EOFError, KeyError) as error:
            raise SourceError(
                f"a layer of the registry's base cannot be read ({error}); set REPRO_REGISTRY=none"
            ) from None


def from_conda(prefix: Path, target: Path) -> None:
    """The official image's layout: Python under /usr/local, on the sysroot's C library."""
    with tarfile.open(target, "w") as archive:
        out = _Writer(archive)
        for name, status in walk(prefix):
            if in_sysroot := re.fullmatch(r"[^/]+-conda-linux-gnu/sysroot/(.+)", name):
                placed = in_sysroot[1].replace("usr/lib64/locale/C.utf8/", "usr/lib/locale/C.utf8/")
                if placed == in_sysroot[1] and not _SYSROOT_USED.match(placed):
                    continue
            elif _CONDA_UNUSED.match(name) or _PREINSTALLED.match(placed := "usr/local/" + name):
                continue
            if stat.S_ISLNK(status.st_mode):
                out.link(placed, os.readlink(prefix / name))
            else:
                out.file(placed, (prefix / name).read_bytes(), bool(status.st_mode & stat.S_IXUSR))
        for tool in sorted(name[14:] for name in out.names if re.fullmatch(r"usr/local/bin/[^/]+", name)):
            if f"usr/bin/{tool}" not in out.names:
                out.link(f"usr/bin/{tool}", f"../local/bin/{tool}")
        for shell in ("bash", "dash"):
            if "usr/bin/sh" not in out.names and f"usr/bin/{shell}" in out.names:
                out.link("usr/bin/sh", shell)
        out.link("bin", "usr/bin")
        out.link("lib", "lib64")
        out.link("usr/share/zoneinfo", "../local/share/zoneinfo")
        out.file("etc/ld.so.conf", b"/usr/local/lib\n")
        out.file(
            "etc/os-release", b'NAME="conda-forge"\nID=conda-forge\nPRETTY_NAME="repro-harness base from conda-forge"\n'
        )
        out.finish({})

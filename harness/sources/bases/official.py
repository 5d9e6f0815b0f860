"""The official python:X.Y-slim image as a base."""

import posixpath
import re
import stat
import tarfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from harness.base.errors import SourceError, Untestable
from harness.base.model.lock import Base
from harness.base.progress import Progress
from harness.base.text import listed
from harness.sources.conda import Conda
from harness.sources.registry import Registry

from .rootfs import ACCOUNTS, PREINSTALLED, Rootfs

# The assembled base has these and the official image does not. lightgbm, for one, needs the first.
_LIBRARIES = ("libgomp", "libexpat", "libatomic")


ADDED_LIBRARY = re.compile(rf"usr/local/lib/({'|'.join(_LIBRARIES)})\.so\.\d")


def _add_libraries(out: Rootfs, prefix: Path) -> None:
    present = {posixpath.basename(name) for name in out.names}
    for path in sorted(path for name in _LIBRARIES for path in prefix.glob(f"lib/{name}.so.?")):
        if path.name not in present:
            out.file(f"usr/local/lib/{path.name}", path.read_bytes(), executable=True)


def _flatten(layers: list[Path], libraries: Path, out: Rootfs) -> None:
    """Write the official image's layers as one.

    Owners and set-user-id bits are dropped, and hard links become copies: a run needs none of them.
    """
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
            accounts = {}
            # In the layers' own order, since going back in a compressed file means reading it again.
            for name, (number, member) in sorted(merged.items(), key=lambda item: (item[1][0], item[1][1].offset)):
                if PREINSTALLED.match(name) or name.startswith("dev/") or name == "etc/hosts":
                    continue
                if member.isdir():
                    out.folder(name)
                elif member.issym():
                    out.link(name, member.linkname)
                elif (member.isreg() or member.islnk()) and (content := archives[number].extractfile(member)):
                    if name in ACCOUNTS:
                        accounts[name] = content.read()
                    else:
                        out.file(name, content.read(), executable=bool(member.mode & stat.S_IXUSR))
            _add_libraries(out, libraries)
            out.finish(accounts)
        except (tarfile.TarError, EOFError, KeyError) as error:
            raise SourceError(
                f"a layer of the registry's base cannot be read ({error}); set REPRO_REGISTRY=none"
            ) from None


class Official:
    def __init__(self, registry: Registry | None, conda: Conda, progress: Progress) -> None:
        self._configured, self._conda, self._progress = registry, conda, progress

    @property
    def _registry(self) -> Registry:
        if not self._configured:
            raise SourceError("a lock names the official Python image, and REPRO_REGISTRY is none on this machine")
        return self._configured

    def current(self, python: str, arch: str) -> Base:
        self._registry.greet()
        base = self._registry.current(python, arch)
        try:
            # libatomic is a part of libgcc.
            packages = self._conda.packages(self._conda.solve(["libgomp", "libexpat", "libgcc"], arch))
        except (SourceError, Untestable):
            self._progress.notice(f"conda-forge is out of reach, so {base.name} goes without {listed(_LIBRARIES)}.")
            return base
        return replace(base, packages=packages)

    def check(self, base: Base) -> None:
        self._registry.greet()
        self._registry.layers(base)

    def write(self, base: Base, scratch: Path, out: Rootfs) -> None:
        if base.packages:
            self._conda.install(base.packages, base.arch, scratch / "libraries", "/usr/local")
        _flatten(self._registry.pull(base, scratch), scratch / "libraries", out)

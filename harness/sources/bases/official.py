"""The official python:X.Y-slim image as a base."""

import posixpath
import stat
import tarfile
from contextlib import ExitStack
from pathlib import Path

from ...errors import SourceError
from ...model.lock import Base
from ..registry import Registry
from ..web import promptly
from .rootfs import ACCOUNTS, PREINSTALLED, TarWriter


def _flatten(layers: list[Path], target: Path) -> None:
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
            out, accounts = TarWriter(stack.enter_context(tarfile.open(target, "w"))), {}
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
                        out.file(name, content.read(), bool(member.mode & stat.S_IXUSR))
            out.finish(accounts)
        except (tarfile.TarError, EOFError, KeyError) as error:
            raise SourceError(
                f"a layer of the registry's base cannot be read ({error}); set REPRO_REGISTRY=none"
            ) from None


class Official:
    def __init__(self, registry: Registry | None) -> None:
        self._configured = registry

    @property
    def _registry(self) -> Registry:
        if not self._configured:
            raise SourceError("a lock names the official Python image, and REPRO_REGISTRY is none on this machine")
        return self._configured

    def current(self, python: str, arch: str) -> Base:
        return promptly(self._registry.url, lambda: self._registry.current(python, arch))

    def check(self, base: Base) -> None:
        promptly(self._registry.url, lambda: self._registry.layers(base))

    def write(self, base: Base, scratch: Path, target: Path) -> None:
        _flatten(self._registry.pull(base, scratch), target)

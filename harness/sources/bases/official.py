"""The official python:X.Y-slim image as a base image.

Its layers are flattened into one tree of files. bubblewrap can use that directly. Docker gets it together with torch as
one streamed import, which is much faster than adding torch as a layer.
"""

import posixpath
import re
import stat
import tarfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import SourceError, Untestable
from harness.base.model.lock import Base
from harness.base.progress import Progress
from harness.base.text import listed
from harness.sources.conda import Conda
from harness.sources.registry import Registry

from .rootfs import ACCOUNT_FILES, PREINSTALLED, RootfsWriter

# The base image from conda-forge has these, and the official image does not. For example, lightgbm needs libgomp.
_ADDED_LIBRARIES = ("libgomp", "libexpat", "libatomic")
# Their packages on conda-forge. libatomic is a part of libgcc.
_LIBRARY_PACKAGES = ("libgomp", "libexpat", "libgcc")
# `usr/local/lib/libgomp.so.1`
ADDED_LIBRARY = re.compile(rf"usr/local/lib/({'|'.join(_ADDED_LIBRARIES)})\.so\.\d")

# In an OCI layer, the file `.wh.NAME` deletes NAME from the layers below. The opaque one deletes its whole folder.
_WHITEOUT_PREFIX = ".wh."
_OPAQUE_WHITEOUT = ".wh..wh..opq"


class _LayerMember(NamedTuple):
    layer_number: int
    info: tarfile.TarInfo


def _apply_whiteout(members: dict[str, _LayerMember], whiteout: str, layer_number: int) -> None:
    folder, filename = posixpath.split(whiteout)
    deleted = folder
    if filename != _OPAQUE_WHITEOUT:
        deleted = posixpath.join(folder, filename.removeprefix(_WHITEOUT_PREFIX))
    prefix = deleted.rstrip("/") + "/"
    for name, member in list(members.items()):
        if member.layer_number < layer_number and f"{name}/".startswith(prefix):
            del members[name]


def _merge_layers(archives: list[tarfile.TarFile]) -> dict[str, _LayerMember]:
    """Return the topmost member for each path that no layer above has deleted."""
    members: dict[str, _LayerMember] = {}
    for layer_number, archive in enumerate(archives):
        for info in archive:
            # Normalising from the root removes any `..` that would lead outside.
            name = posixpath.normpath("/" + info.name).lstrip("/")
            if posixpath.basename(name).startswith(_WHITEOUT_PREFIX):
                _apply_whiteout(members, name, layer_number)
            elif name:
                members[name] = _LayerMember(layer_number, info)
    return members


def _copy_layers(archives: list[tarfile.TarFile], rootfs: RootfsWriter) -> dict[str, bytes]:
    """Write the merged layers, except for the account files, which are returned.

    Owners and set-user-id bits are dropped, and hard links become copies: a run needs none of them.
    """
    members = _merge_layers(archives)
    # Going back in a compressed file means reading it again from the start.
    in_archive_order = sorted(members, key=lambda name: (members[name].layer_number, members[name].info.offset))
    account_files = {}
    for name in in_archive_order:
        if PREINSTALLED.match(name) or name.startswith("dev/") or name == "etc/hosts":
            continue
        layer_number, info = members[name]
        if info.isdir():
            rootfs.add_folder(name)
        elif info.issym():
            rootfs.add_link(name, target=info.linkname)
        elif info.isreg() or info.islnk():
            stream = archives[layer_number].extractfile(info)
            if not stream:
                continue
            if name in ACCOUNT_FILES:
                account_files[name] = stream.read()
            else:
                rootfs.add_file(name, stream.read(), executable=bool(info.mode & stat.S_IXUSR))
    return account_files


def _add_missing_libraries(conda_prefix: Path, rootfs: RootfsWriter) -> None:
    present = {posixpath.basename(name) for name in rootfs.names}
    libraries = [path for name in _ADDED_LIBRARIES for path in conda_prefix.glob(f"lib/{name}.so.?")]
    for path in sorted(libraries):
        if path.name not in present:
            rootfs.add_file(f"usr/local/lib/{path.name}", path.read_bytes(), executable=True)


def _flatten(layers: list[Path], conda_prefix: Path, rootfs: RootfsWriter) -> None:
    with ExitStack() as stack:
        try:
            archives = [stack.enter_context(tarfile.open(layer)) for layer in layers]
            account_files = _copy_layers(archives, rootfs)
        except (tarfile.TarError, EOFError, KeyError) as error:
            message = (
                f"a layer of the registry's Python image cannot be read ({error}); "
                "set REPRO_REGISTRY=none to use a Python from conda-forge instead"
            )
            raise SourceError(message) from None
    _add_missing_libraries(conda_prefix, rootfs)
    rootfs.finish(account_files)


class OfficialImageSource:
    """The `BaseSource` for python:X.Y-slim. It adds a few libraries from conda-forge that wheels expect."""

    def __init__(self, registry: Registry | None, conda: Conda, progress: Progress) -> None:
        self._registry_if_set = registry
        self._conda = conda
        self._progress = progress

    @property
    def _registry(self) -> Registry:
        if not self._registry_if_set:
            raise SourceError("a lock names the official Python image, and REPRO_REGISTRY is none on this machine")
        return self._registry_if_set

    def current(self, python: str, arch: str) -> Base:
        self._registry.ping()
        base = self._registry.current(python, arch)
        try:
            records = self._conda.solve(list(_LIBRARY_PACKAGES), arch)
        except (SourceError, Untestable):
            libraries = listed(_ADDED_LIBRARIES)
            self._progress.notice(f"Could not get {libraries} from conda-forge, so {base.name} is used without them.")
            return base
        return replace(base, packages=self._conda.packages(records))

    def check_available(self, base: Base) -> None:
        self._registry.ping()
        self._registry.layers(base)

    def write(self, base: Base, scratch: Path, rootfs: RootfsWriter) -> None:
        conda_prefix = scratch / "libraries"
        if base.packages:
            self._conda.install(base.packages, base.arch, conda_prefix, "/usr/local")
        layers = self._registry.pull(base, scratch)
        _flatten(layers, conda_prefix, rootfs)

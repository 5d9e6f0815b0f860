"""Wheels, each downloaded once, checked against its lock, and unpacked for the image's layout. None of it is run."""

import hashlib
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

from installer import install
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.records import Hash, RecordEntry
from installer.sources import WheelFile as WheelSource
from installer.utils import Scheme
from packaging.version import Version

from harness.base.errors import MachineError, SourceError
from harness.base.host.cache import Cache, File, Tree
from harness.base.host.disk import SMALL_FILES
from harness.base.host.hardlinks import HardlinkIndex
from harness.base.model.lock import Wheel, WheelFile
from harness.base.model.release import Download

from .index import Index
from .metadata import is_metadata, record_hash
from .web import Web

# A wheel is stored once for every Python that it fits; the version goes into the path on the way into an image.
_ANY_SITE = "lib/python/site-packages"
# The time for a larger wheel goes into decompressing it, which threads can do side by side.
_LARGE = 20 << 20
# A smaller file is hashed before it is written, so one that has a twin is never written at all.
_PIECE = 4 << 20
_LINK = ".repro-link"


def site_packages(abi: str) -> str:
    return f"usr/local/lib/python{abi}/site-packages"


def placed(tree: Tree, abi: str) -> Iterator[File]:
    """Yield a stored wheel's files under their names in an image."""
    for file in tree.files():
        if file.name.startswith(_ANY_SITE):
            yield replace(file, name=site_packages(abi) + file.name.removeprefix(_ANY_SITE))
        else:
            yield replace(
                file, name="usr/local/" + file.name, executable=file.executable or file.name.startswith("bin/")
            )


@dataclass
class _Destination(SchemeDictionaryDestination):
    """Unpacks a file that another release has too as a link to that one."""

    twins: HardlinkIndex = field(kw_only=True)

    def write_to_fs(self, scheme: Scheme, path: str, stream: BinaryIO, is_executable: bool) -> RecordEntry:
        # Paths are plain strings here: with thousands of files, pathlib takes longer than the system calls.
        folder = os.path.normpath(self.scheme_dict[scheme])
        if not (target := os.path.normpath(os.path.join(folder, path))).startswith(folder + os.sep):
            raise ValueError(f"{path} lies outside of the package")
        if os.path.lexists(target):
            self.twins.forget(target)
        hashed = hashlib.sha256(content := stream.read(_PIECE))
        if (size := len(content)) < _PIECE:
            sha256 = record_hash(hashed.digest())
            self.twins.write(sha256 + "x" * is_executable, target, content, executable=is_executable)
            return RecordEntry(path, Hash("sha256", sha256), size)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(target, "xb") as file:
            file.write(content)
            while content := stream.read(_PIECE):
                hashed.update(content)
                size += file.write(content)
        os.chmod(target, 0o755 if is_executable else 0o644)
        sha256 = record_hash(hashed.digest())
        if self.twins.link(identity := sha256 + "x" * is_executable, target + _LINK):
            os.replace(target + _LINK, target)
        self.twins.note(identity, target)
        return RecordEntry(path, Hash("sha256", sha256), size)


def _unpack(wheel: Wheel, path: Path, root: Path, twins: HardlinkIndex) -> None:
    folders = {
        "purelib": _ANY_SITE,
        "platlib": _ANY_SITE,
        "scripts": "bin",
        "data": "",
        "headers": f"include/{wheel.name}",
    }
    destination = _Destination(
        {scheme: str(root / folder) for scheme, folder in folders.items()},
        interpreter="/usr/local/bin/python",
        script_kind="posix",
        overwrite_existing=True,
        twins=twins,
    )
    # Some wheels ship __pycache__ by accident. It is left out, and the user can do nothing about it.
    warnings.filterwarnings("ignore", "Skip installing", RuntimeWarning)
    try:
        with WheelSource.open(path) as source, SMALL_FILES if path.stat().st_size < _LARGE else nullcontext():
            install(source, destination, {"INSTALLER": b"repro-harness\n"})
    except (InstallerError, ValueError, KeyError, AssertionError, zipfile.BadZipFile, zlib.error) as error:
        raise MachineError(f"{wheel.filename} cannot be unpacked: {str(error).replace(str(root), '')}") from None


class WheelStore:
    def __init__(self, index: Index, web: Web, cache: Cache) -> None:
        self._index, self._web, self._cache = index, web, cache
        self._attached: dict[str, WheelFile] = {}

    def attach(self, key: str, wheel: WheelFile) -> None:
        """Offer a wheel that no index has."""
        self._attached[key] = wheel

    def has(self, wheel: Wheel) -> bool:
        return wheel.key in self._attached or self._cache.has("wheels", wheel.key)

    def filenames(self, name: str, version: Version) -> list[str]:
        """Return the wheels of a release that are stored, PyTorch's CPU builds among them."""
        releases = [self._index.releases(name).get(version)]
        with suppress(SourceError):
            releases.append(self._index.cpu_builds(name).get(Version(f"{version.public}+cpu")))
        files = (file for release in releases if release for file in release.files)
        return [file.filename for file in files if file.sha256 and self._cache.has("wheels", file.sha256)]

    def _locate(self, wheel: Wheel) -> Download | None:
        offered = (
            self._index.cpu_builds(wheel.name) if wheel.source == "cpu-index" else self._index.releases(wheel.name)
        )
        release = offered.get(Version(wheel.version))
        named = [file for file in release.files if file.filename == wheel.filename] if release else []
        return max(named, key=lambda file: file.sha256 == wheel.sha256, default=None)

    def obtainable(self, wheel: Wheel) -> bool:
        try:
            return self.has(wheel) or self._locate(wheel) is not None
        except SourceError:
            if wheel.source == "cpu-index":
                return False
            raise

    def size(self, wheel: Wheel) -> int:
        """Return the bytes to download. An index that does not list sizes is asked for them."""
        if wheel.size is None and (file := self._locate(wheel)):
            headers = self._web.request(file.url, method="HEAD", allow=(403, 404, 405, 501)).headers
            return int(headers.get("Content-Length", 0))
        return wheel.size or 0

    def download(self, wheel: Wheel, folder: Path) -> Path:
        """Return the file that the lock names: a wheel, or an sdist."""
        if not (file := self._locate(wheel)):
            raise SourceError(f"the package index does not have {wheel.filename}, which a lock names")
        self._web.download(file.url, folder / wheel.filename, wheel.sha256)
        return folder / wheel.filename

    def fetch(self, wheel: Wheel, folder: Path) -> Path:
        """Return the wheel as a file. One that is built must have been attached."""
        if not (attached := self._attached.get(wheel.key)):
            return self.download(wheel, folder)
        (folder / attached.filename).write_bytes(attached.content)
        return folder / attached.filename

    def metadata(self, wheel: Wheel) -> bytes:
        files = self.unpacked(wheel).files()
        return next((file.read() for file in files if is_metadata(file.name.removeprefix(_ANY_SITE + "/"))), b"")

    def unpacked(self, wheel: Wheel) -> Tree:
        def fill(root: Path) -> None:
            with self._cache.scratch() as scratch:
                path = self.fetch(wheel, scratch)
                _unpack(wheel, path, root, twins := HardlinkIndex(self._cache, "wheels", wheel.name, wheel.key, root))
                twins.save()

        return self._cache.tree("wheels", wheel.key, fill)

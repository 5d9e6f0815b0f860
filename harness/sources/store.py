"""Download each wheel once, check it against its lock, and unpack it for use in images. None of its code runs."""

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
from harness.base.host.disk import SMALL_FILES_LOCK
from harness.base.host.hardlinks import HardlinkIndex
from harness.base.model.lock import Wheel, WheelFile
from harness.base.model.release import Download

from .index import Index
from .metadata import is_metadata, record_hash
from .web import Web

# A wheel is stored once for all Pythons that it fits. `files_in_image` puts the Python's version into this path.
_STORED_SITE_PACKAGES = "lib/python/site-packages"
# For a wheel of this size, most of the time goes into decompressing, which threads can do in parallel.
_LARGE_WHEEL_BYTES = 20 << 20
# A file smaller than this is hashed before it is written, so a duplicate is never written at all.
_CHUNK_BYTES = 4 << 20
_TEMPORARY_LINK_SUFFIX = ".repro-link"


def site_packages(abi: str) -> str:
    """Return the path of site-packages in an image, without the leading slash."""
    return f"usr/local/lib/python{abi}/site-packages"


def files_in_image(tree: Tree, abi: str) -> Iterator[File]:
    """Yield an unpacked wheel's files, with the paths that they have in an image."""
    for file in tree.files():
        if file.name.startswith(_STORED_SITE_PACKAGES):
            yield replace(file, name=site_packages(abi) + file.name.removeprefix(_STORED_SITE_PACKAGES))
        else:
            is_script = file.name.startswith("bin/")
            yield replace(file, name="usr/local/" + file.name, executable=file.executable or is_script)


def _hardlink_key(sha256: str, *, executable: bool) -> str:
    """Return what two files must have in common to be hard links, which share their mode too."""
    return sha256 + "x" if executable else sha256


@dataclass
class _DeduplicatingDestination(SchemeDictionaryDestination):
    """Writes a wheel's files. A file that another release also has becomes a hard link to that one."""

    hardlinks: HardlinkIndex = field(kw_only=True)

    def write_to_fs(self, scheme: Scheme, path: str, stream: BinaryIO, is_executable: bool) -> RecordEntry:  # noqa: FBT001
        # Paths are plain strings here: with thousands of files, pathlib takes longer than the system calls.
        folder = os.path.normpath(self.scheme_dict[scheme])
        target = os.path.normpath(os.path.join(folder, path))
        if not target.startswith(folder + os.sep):
            raise ValueError(f"{path} lies outside of the package")
        if os.path.lexists(target):
            self.hardlinks.unlink(target)

        first_chunk = stream.read(_CHUNK_BYTES)
        if len(first_chunk) < _CHUNK_BYTES:
            sha256, size = self._write_small_file(target, first_chunk, executable=is_executable)
        else:
            sha256, size = self._write_large_file(target, first_chunk, stream, executable=is_executable)
        return RecordEntry(path, Hash("sha256", sha256), size)

    def _write_small_file(self, target: str, content: bytes, *, executable: bool) -> tuple[str, int]:
        sha256 = record_hash(hashlib.sha256(content).digest())
        self.hardlinks.write(_hardlink_key(sha256, executable=executable), target, content, executable=executable)
        return sha256, len(content)

    def _write_large_file(self, target: str, chunk: bytes, stream: BinaryIO, *, executable: bool) -> tuple[str, int]:
        """Write a file while hashing it. If it turns out to be a duplicate, replace it by a link."""
        hasher = hashlib.sha256()
        size = 0
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(target, "xb") as file:
            while chunk:
                hasher.update(chunk)
                size += file.write(chunk)
                chunk = stream.read(_CHUNK_BYTES)
        os.chmod(target, 0o755 if executable else 0o644)

        sha256 = record_hash(hasher.digest())
        key = _hardlink_key(sha256, executable=executable)
        link = target + _TEMPORARY_LINK_SUFFIX
        if self.hardlinks.link(key, link):
            os.replace(link, target)
        self.hardlinks.add(key, target)
        return sha256, size


def _unpack(wheel: Wheel, wheel_file: Path, root: Path, hardlinks: HardlinkIndex) -> None:
    """Unpack a wheel with `installer`, so that one unpacked copy serves every image.

    uv would write scripts and bytecode for the host's Python.
    """
    folders = {
        "purelib": _STORED_SITE_PACKAGES,
        "platlib": _STORED_SITE_PACKAGES,
        "scripts": "bin",
        "data": "",
        "headers": f"include/{wheel.name}",
    }
    destination = _DeduplicatingDestination(
        {scheme: str(root / folder) for scheme, folder in folders.items()},
        interpreter="/usr/local/bin/python",
        script_kind="posix",
        overwrite_existing=True,
        hardlinks=hardlinks,
    )
    # Some wheels ship __pycache__ by accident. It is left out, and the user can do nothing about it.
    warnings.filterwarnings("ignore", "Skip installing", RuntimeWarning)
    is_large = wheel_file.stat().st_size >= _LARGE_WHEEL_BYTES
    lock = nullcontext() if is_large else SMALL_FILES_LOCK
    try:
        # The standard library's zlib does the decompressing. ISA-L and zlib-ng would save about a quarter of a second
        # on a 38 MB wheel, and `zipfile` can use them only if it is patched.
        with WheelSource.open(wheel_file) as source, lock:
            install(source, destination, {"INSTALLER": b"repro-harness\n"})
    except (InstallerError, ValueError, KeyError, AssertionError, zipfile.BadZipFile, zlib.error) as error:
        cause = str(error).replace(str(root), "")
        raise MachineError(f"{wheel.filename} cannot be unpacked: {cause}") from None


class WheelStore:
    """Gets the wheels that locks name: from the cache, from an index, or from memory if we built them."""

    def __init__(self, index: Index, web: Web, cache: Cache) -> None:
        self._index = index
        self._web = web
        self._cache = cache
        self._attached: dict[str, WheelFile] = {}

    def attach(self, key: str, wheel: WheelFile) -> None:
        """Add a wheel that no index has, such as one that we built. `key` is its `Wheel.key`."""
        self._attached[key] = wheel

    def has(self, wheel: Wheel) -> bool:
        """Say whether a wheel can be used without a download."""
        return wheel.key in self._attached or self._cache.has("wheels", wheel.key)

    def cached_filenames(self, name: str, version: Version) -> list[str]:
        """Return the file names of a release's cached wheels, including PyTorch's CPU builds."""
        releases = [self._index.releases(name).get(version)]
        with suppress(SourceError):
            releases.append(self._index.cpu_builds(name).get(Version(f"{version.public}+cpu")))
        files = [file for release in releases if release for file in release.files]
        return [file.filename for file in files if file.sha256 and self._cache.has("wheels", file.sha256)]

    def cached_versions(self, name: str) -> list[Version]:
        """Return the releases of a package of which the cache has a wheel, the newest first."""
        newest_first = sorted(self._index.releases(name), reverse=True)
        return [version for version in newest_first if self.cached_filenames(name, version)]

    def _find_on_index(self, wheel: Wheel) -> Download | None:
        if wheel.source == "cpu-index":
            releases = self._index.cpu_builds(wheel.name)
        else:
            releases = self._index.releases(wheel.name)
        release = releases.get(Version(wheel.version))
        if not release:
            return None
        # Several indexes may have a file of this name. Prefer one with the lock's hash.
        same_name = [file for file in release.files if file.filename == wheel.filename]
        return max(same_name, key=lambda file: file.sha256 == wheel.sha256, default=None)

    def is_available(self, wheel: Wheel) -> bool:
        """Say whether we have a wheel or can download it."""
        try:
            return self.has(wheel) or self._find_on_index(wheel) is not None
        except SourceError:
            # PyTorch's index is optional, but a failure of the user's own index is an error.
            if wheel.source == "cpu-index":
                return False
            raise

    def size(self, wheel: Wheel) -> int:
        """Return the number of bytes to download, or 0 if unknown. If the lock has no size, the server is asked."""
        if wheel.size is not None:
            return wheel.size
        file = self._find_on_index(wheel)
        if not file:
            return 0
        response = self._web.request(file.url, method="HEAD", allow=(403, 404, 405, 501))
        return int(response.headers.get("Content-Length", 0))

    def download(self, wheel: Wheel, folder: Path) -> Path:
        """Download the file that the lock names, which is a wheel or an sdist."""
        file = self._find_on_index(wheel)
        if not file:
            raise SourceError(f"the package index does not have {wheel.filename}, which a lock names")
        path = folder / wheel.filename
        self._web.download(file.url, path, wheel.sha256)
        return path

    def fetch(self, wheel: Wheel, folder: Path) -> Path:
        """Put a wheel's file into a folder. A wheel that is built from source must have been attached."""
        attached = self._attached.get(wheel.key)
        if not attached:
            return self.download(wheel, folder)
        path = folder / attached.filename
        path.write_bytes(attached.content)
        return path

    def metadata(self, wheel: Wheel) -> bytes:
        """Return the content of a wheel's METADATA file, or nothing if it has none."""
        for file in self.unpacked(wheel).files():
            if is_metadata(file.name.removeprefix(_STORED_SITE_PACKAGES + "/")):
                return file.read()
        return b""

    def unpacked(self, wheel: Wheel) -> Tree:
        """Return a wheel's files in the cache. If they are not there yet, fetch and unpack the wheel."""

        def fill(root: Path) -> None:
            with self._cache.scratch() as scratch:
                wheel_file = self.fetch(wheel, scratch)
                hardlinks = HardlinkIndex(self._cache, "wheels", wheel.name, wheel.key, root)
                _unpack(wheel, wheel_file, root, hardlinks)
                hardlinks.save()

        return self._cache.tree("wheels", wheel.key, fill)

"""The cache folder. An entry appears whole or not at all, and a damaged entry is built again."""

import hashlib
import json
import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from filelock import FileLock, Timeout

from harness.base.errors import as_machine_error

from .disk import SMALL_FILES_LOCK, allocated_bytes, walk
from .leases import Leases
from .threads import Stop

# The sections whose entries `Cache.tree` builds. They hold most of the files, so their size is kept as a running total.
TREE_SECTIONS = ("wheels", "built", "system", "inputs", "bytecode", "bases", "roots", "tools")
# The caches of uv, conda and cargo.
TOOL_CACHES = "tool-caches"

_HEX_16 = "[0-9a-f]{16}"
_HEX_64 = "[0-9a-f]{64}"
# For example "0123456789abcdef.json", "conda-forge-3.12-aarch64-1.json" and "mounts-01ab".
_TREE_SECTION_ENTRY = (
    rf"({_HEX_16}|{_HEX_64}|(registry|conda-forge)-[\w.]+-\w+64-\d+)\.json"
    r"|(mounts|objects)-[0-9a-f]+"
)
# Each section, with a pattern for the names of our entries in it. The cache folder may hold the user's files too.
# In TREE_SECTIONS, every entry that `Cache.tree` built is ours as well, whatever its name.
SECTIONS = {
    **dict.fromkeys(TREE_SECTIONS, _TREE_SECTION_ENTRY),
    TOOL_CACHES: "uv|conda|cargo",
    "repositories": _HEX_16,
    "objects": _HEX_16,
    "twins": rf"{_HEX_16}\.json",
    "index": rf".+-[0-9a-f]{{12}}\.json|{_HEX_16}\.pem",
    "replies": _HEX_64,
    "github": _HEX_64,
    "upgrades": f"(runs-)?{_HEX_16}",
    "images": f"(stage|raw|base|heavy|layer|cell|shell)-{_HEX_16}",
}

_BLOCK_BYTES = 4096
# An allowance for an entry's manifest, and for its folders that hold only other folders.
_OVERHEAD_BLOCKS = 8
_SCRATCH_PREFIX = "work-"


@dataclass(frozen=True, slots=True)
class File:
    """A file to put into an image."""

    name: str
    source: str | bytes
    """The file's path on the host, or its content."""
    size: int
    executable: bool = False
    link: str | None = None
    """The target, if it is a symbolic link."""
    folder_mode: int | None = None
    """The mode, if it is a folder. Only a base image lists its folders, since it has empty ones."""

    def read(self) -> bytes:
        if isinstance(self.source, bytes):
            return self.source
        return Path(self.source).read_bytes()


def in_memory_file(name: str, content: str | bytes) -> File:
    """Return a file whose content is held in memory."""
    if isinstance(content, str):
        content = content.encode()
    return File(name, content, len(content))


class _ListedFile(NamedTuple):
    name: str
    size: int
    modified_ns: int
    mode: int


class Tree:
    """The files of a folder. They are listed only once, since a package may have tens of thousands."""

    def __init__(self, root: Path, listing: list[_ListedFile], unshared_bytes: int) -> None:
        self.root = root
        self._listing = listing
        self._unshared_bytes = unshared_bytes

    @classmethod
    def scan(cls, root: Path) -> Self:
        listing = []
        unshared_bytes = 0
        with SMALL_FILES_LOCK:
            for name, status in walk(root):
                listing.append(_ListedFile(name, status.st_size, status.st_mtime_ns, status.st_mode))
                if status.st_nlink == 1:
                    unshared_bytes += allocated_bytes(status)
        return cls(root, listing, unshared_bytes)

    def added_bytes(self) -> int:
        """Estimate the disk space that the folder takes, without the files that it shares through hard links."""
        folders = {file.name.rpartition("/")[0] for file in self._listing}
        return self._unshared_bytes + _BLOCK_BYTES * (len(folders) + _OVERHEAD_BLOCKS)

    def files(self) -> Iterator[File]:
        for name, size, _, mode in self._listing:
            if stat.S_ISLNK(mode):
                yield File(name, b"", 0, link=os.readlink(self.root / name))
            else:
                yield File(name, f"{self.root}/{name}", size, executable=bool(mode & stat.S_IXUSR))

    def manifest(self) -> bytes:
        """Return a digest of the listing, to detect damage later.

        Names, sizes and times show a truncated, edited, added or missing file without hashing gigabytes again.
        """
        listing = json.dumps([(name, size, modified_ns) for name, size, modified_ns, _ in self._listing])
        return json.dumps(hashlib.sha256(listing.encode()).hexdigest()).encode()


class Cache:
    """One invocation's access to the cache folder, which other threads and processes use at the same time.

    An entry is a file or folder at SECTION/KEY. Reach it through `tree` or `path`: both take out a lease, which keeps
    the entry from being evicted until this invocation ends.

        tree = cache.tree("wheels", wheel.key, fill=unpack_into)
    """

    def __init__(self, folder: Path, stop: Stop) -> None:
        self.folder = folder
        self.leases = Leases(folder / "locks")
        self._stop = stop
        with as_machine_error():
            (folder / "scratch").mkdir(parents=True, exist_ok=True)
        self._sweep_scratch()

    def _sweep_scratch(self) -> bool:
        """Remove the scratch folders of killed invocations. Return whether any scratch folder is still in use.

        Each folder has a file lock. The system releases it however its process ends, and under whatever host name.
        """
        is_in_use = False
        for lock_file in (self.folder / "scratch").glob(f"{_SCRATCH_PREFIX}*.lock"):
            folder = lock_file.with_suffix("")
            try:
                with FileLock(lock_file, blocking=False):
                    # A folder is created only under its lock. With no folder, the owner may be about to take the lock.
                    if folder.exists():
                        shutil.rmtree(folder)
                        lock_file.unlink()
            except Timeout:
                is_in_use = True
            except OSError:
                continue
        return is_in_use

    @property
    def name(self) -> str:
        """A short id that distinguishes this cache from others that use the same engine."""
        return hashlib.sha256(os.fsencode(self.folder.resolve())).hexdigest()[:10]

    def file_lock(self, name: str) -> FileLock:
        """Return the lock with that name, not yet acquired."""
        (self.folder / "locks").mkdir(exist_ok=True)
        return FileLock(self.folder / "locks" / name, thread_local=False)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Hold a lock against other threads and processes. An interrupt ends the wait for it."""
        lock = self.file_lock(name)
        while not lock.is_locked:
            self._stop.check()
            with suppress(Timeout):
                lock.acquire(timeout=0.2, poll_interval=0.02)
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yield a temporary folder on the cache's file system."""
        (self.folder / "scratch").mkdir(parents=True, exist_ok=True)
        folder = self.folder / "scratch" / f"{_SCRATCH_PREFIX}{secrets.token_hex(8)}"
        lock_file = folder.with_suffix(".lock")
        try:
            with FileLock(lock_file, thread_local=False):
                folder.mkdir(mode=0o700)
                try:
                    yield folder
                finally:
                    shutil.rmtree(folder, ignore_errors=True)
        finally:
            with suppress(OSError):
                lock_file.unlink()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep `repro prune` from running. If files vanished under a probe, that would look like its own failure."""
        with ExitStack() as stack:
            with as_machine_error(), self.lock("prune"):
                stack.enter_context(self.scratch())
            yield

    @contextmanager
    def exclusive(self) -> Iterator[bool]:
        """Keep other invocations from starting. Yield True if none is running already."""
        with self.lock("prune"):
            is_in_use = self._sweep_scratch()
            yield not is_in_use

    def hold(self, *entries: str) -> None:
        """Mark entries, named SECTION/KEY, as just used, and keep them from eviction until this invocation ends.

        Check whether an entry exists after this call, and not before it.
        """
        with as_machine_error():
            self.leases.hold(entries)
        for entry in entries:
            with suppress(OSError):
                os.utime(f"{self.folder}/{entry}")

    def path(self, *parts: str) -> Path:
        """Hold an entry that the caller reads and writes directly, and return its path."""
        self.hold("/".join(parts))
        return self.folder.joinpath(*parts)

    def running_total(self) -> int | None:
        """Return the running total of the bytes in TREE_SECTIONS, or None if they were never counted."""
        try:
            numbers = (self.folder / "tally").read_text().split()
            return sum(map(int, numbers))
        except (OSError, ValueError):
            return None

    def add_to_total(self, change: int) -> None:
        with self.leases.frozen():
            total = self.running_total()
            if total is not None:
                self._write_total(total + change)

    def recount(self, count_bytes: Callable[[], int]) -> int:
        """Replace the running total by an exact count, plus whatever is added during the count. Return the count."""
        total_before = self.running_total()
        counted = count_bytes()
        with self.leases.frozen():
            added_meanwhile = 0
            if total_before is not None:
                total_after = self.running_total() or 0
                added_meanwhile = max(0, total_after - total_before)
            self._write_total(counted + added_meanwhile)
        return counted

    def _write_total(self, total: int) -> None:
        temporary = self.folder / "locks/tally"
        temporary.write_text(str(total))
        temporary.replace(self.folder / "tally")

    def has(self, section: str, key: str) -> bool:
        """Return whether `tree` has built this entry. This neither holds the entry nor checks it for damage."""
        return (self.folder / section / key / "manifest.json").exists()

    def intact_tree(self, section: str, key: str) -> Tree | None:
        """Return the entry's files, or None if it is missing or damaged."""
        entry = self.path(section, key)
        try:
            stored_manifest = (entry / "manifest.json").read_bytes()
            tree = Tree.scan(entry / "files")
        except OSError:
            return None
        if tree.manifest() != stored_manifest:
            return None
        return tree

    def tree(self, section: str, key: str, fill: Callable[[Path], None]) -> Tree:
        """Return the entry's files. If it is missing or damaged, first call `fill` with an empty folder to build it."""
        entry = self.path(section, key)
        with as_machine_error(), self.lock(f"{section}-{key}"):
            existing = self.intact_tree(section, key)
            if existing:
                return existing
            with self.scratch() as scratch:
                new_entry = scratch / "new"
                (new_entry / "files").mkdir(parents=True)
                fill(new_entry / "files")
                tree = Tree.scan(new_entry / "files")
                (new_entry / "manifest.json").write_bytes(tree.manifest())
                self.add_to_total(tree.added_bytes())
                entry.parent.mkdir(exist_ok=True)
                if os.path.lexists(entry):
                    entry.rename(scratch / "damaged")
                new_entry.rename(entry)
        tree.root = entry / "files"
        return tree

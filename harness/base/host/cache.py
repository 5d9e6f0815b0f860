"""The cache folder. Entries appear whole or not at all, and a damaged one is made again."""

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

from filelock import FileLock, Timeout

from harness.base.errors import as_machine_error

from .disk import SMALL_FILES, blocks, walk
from .leases import Leases
from .threads import Stop

# The sections whose entries `Cache.tree` makes. Their size is kept as a tally, since they hold most of the files.
TREES = ("wheels", "built", "system", "inputs", "bytecode", "bases", "roots", "tools")
# The caches of uv, conda and cargo.
TOOL_CACHES = "tool-caches"
# Everything that we keep in the cache folder, which may hold other things too: each section, with the names of our
# entries in it. In TREES, any entry that `Cache.tree` made is ours as well.
_16, _64 = "[0-9a-f]{16}", "[0-9a-f]{64}"
SECTIONS = {
    **dict.fromkeys(TREES, rf"({_16}|{_64}|(registry|conda-forge)-[\w.]+-\w+64-\d+)\.json|(mounts|objects)-[0-9a-f]+"),
    TOOL_CACHES: "uv|conda|cargo",
    "repositories": _16,
    "objects": _16,
    "twins": rf"{_16}\.json",
    "index": rf".+-[0-9a-f]{{12}}\.json|{_16}\.pem",
    "replies": _64,
    "github": _64,
    "upgrades": f"(runs-)?{_16}",
    "images": f"(stage|raw|base|heavy|layer|cell|shell)-{_16}",
}
_BLOCK = 4096
_SCRATCH = "work-"


@dataclass(frozen=True, slots=True)
class File:
    """A file on its way into an image: its content, or where that lies on the host."""

    name: str
    source: str | bytes
    size: int
    executable: bool = False
    link: str | None = None
    """Where it points, if it is a symbolic link."""
    folder_mode: int | None = None
    """Its mode, if it is a folder. Only a base lists those, since it has empty ones."""

    def read(self) -> bytes:
        return self.source if isinstance(self.source, bytes) else Path(self.source).read_bytes()


def literal(name: str, content: str | bytes) -> File:
    data = content.encode() if isinstance(content, str) else content
    return File(name, data, len(data))


class Tree:
    """A folder's files. They are listed once, since a package may have tens of thousands."""

    def __init__(self, root: Path) -> None:
        self.root, self._listing, own = root, list[tuple[str, int, int, int]](), 0
        with SMALL_FILES:
            for name, one in walk(root):
                self._listing.append((name, one.st_size, one.st_mtime_ns, one.st_mode))
                own += blocks(one) if one.st_nlink == 1 else 0
        self._own_bytes = own

    def own_bytes(self) -> int:
        """Return about how much disk it takes beyond the files that it shares with other folders."""
        folders = {name.rpartition("/")[0] for name, *_ in self._listing}
        return self._own_bytes + _BLOCK * (len(folders) + 8)

    def files(self) -> Iterator[File]:
        for name, size, _, mode in self._listing:
            if stat.S_ISLNK(mode):
                yield File(name, b"", 0, link=os.readlink(self.root / name))
            else:
                yield File(name, f"{self.root}/{name}", size, bool(mode & stat.S_IXUSR))

    def manifest(self) -> bytes:
        """Sum the files up in a digest, to notice damage later.

        Sizes and times show a truncated, edited, added or missing file without hashing gigabytes again.
        """
        listing = json.dumps([entry[:3] for entry in self._listing]).encode()
        return json.dumps(hashlib.sha256(listing).hexdigest()).encode()


class Cache:
    def __init__(self, folder: Path, stop: Stop) -> None:
        self.folder, self._stop = folder, stop
        self.leases = Leases(folder / "locks")
        with as_machine_error():
            (folder / "scratch").mkdir(parents=True, exist_ok=True)
        self._sweep_scratch()

    def _sweep_scratch(self) -> bool:
        """Remove the scratch folders of killed invocations, and say whether any is still in use.

        Each folder has a lock, which the system releases however its process ends, and under whatever host name.
        """
        is_in_use = False
        for lock_file in (self.folder / "scratch").glob(f"{_SCRATCH}*.lock"):
            try:
                with FileLock(lock_file, blocking=False):
                    # The folder is made only under its lock. Without one, the owner may be about to take that.
                    if lock_file.with_suffix("").exists():
                        shutil.rmtree(lock_file.with_suffix(""))
                        lock_file.unlink()
            except Timeout:
                is_in_use = True
            except OSError:
                continue
        return is_in_use

    @property
    def name(self) -> str:
        """Tells this cache from the others that use the same engine."""
        return hashlib.sha256(os.fsencode(self.folder.resolve())).hexdigest()[:10]

    def file_lock(self, name: str) -> FileLock:
        (self.folder / "locks").mkdir(exist_ok=True)
        return FileLock(self.folder / "locks" / name, thread_local=False)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Hold a lock against other threads and other processes."""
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
        (self.folder / "scratch").mkdir(parents=True, exist_ok=True)
        folder = self.folder / "scratch" / f"{_SCRATCH}{secrets.token_hex(8)}"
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
        """Keep `repro prune` away: files that vanish under a running probe would look like its own failure."""
        with ExitStack() as stack:
            with as_machine_error(), self.lock("prune"):
                stack.enter_context(self.scratch())
            yield

    @contextmanager
    def alone(self) -> Iterator[bool]:
        """Say whether no other invocation is at work. None starts meanwhile."""
        with self.lock("prune"):
            yield not self._sweep_scratch()

    def hold(self, *entries: str) -> None:
        """Mark entries, named SECTION/KEY, as used just now, and keep them until this invocation ends.

        Whether one is there must be asked afterwards.
        """
        with as_machine_error():
            self.leases.hold(entries)
        for entry in entries:
            with suppress(OSError):
                os.utime(f"{self.folder}/{entry}")

    def path(self, *parts: str) -> Path:
        """Return the place of an entry that its user reads and writes directly, and hold it."""
        self.hold("/".join(parts))
        return self.folder.joinpath(*parts)

    def tally(self) -> int | None:
        """Return the bytes in the TREES sections; None if they were never counted."""
        with suppress(OSError, ValueError):
            return sum(map(int, (self.folder / "tally").read_text().split()))
        return None

    def add_to_tally(self, change: int) -> None:
        with self.leases.frozen():
            if (known := self.tally()) is not None:
                self._write_tally(known + change)

    def recount(self, count: Callable[[], int]) -> int:
        """Replace the tally by a count. What is added while that is under way counts on top."""
        before = self.tally()
        exact = count()
        with self.leases.frozen():
            self._write_tally(exact + (max(0, (self.tally() or 0) - before) if before is not None else 0))
        return exact

    def _write_tally(self, number: int) -> None:
        (draft := self.folder / "locks/tally").write_text(str(number))
        draft.replace(self.folder / "tally")

    def has(self, section: str, key: str) -> bool:
        return (self.folder / section / key / "manifest.json").exists()

    def sound(self, section: str, key: str) -> Tree | None:
        """Return the entry's files, or None if it is missing or damaged."""
        entry = self.path(section, key)
        with suppress(OSError):
            if (entry / "manifest.json").read_bytes() == (tree := Tree(entry / "files")).manifest():
                return tree
        return None

    def tree(self, section: str, key: str, fill: Callable[[Path], None]) -> Tree:
        """Return a folder of files, which `fill` makes unless a sound one is there."""
        entry = self.path(section, key)
        with as_machine_error(), self.lock(f"{section}-{key}"):
            if tree := self.sound(section, key):
                return tree
            with self.scratch() as scratch:
                (scratch / "new/files").mkdir(parents=True)
                fill(scratch / "new/files")
                tree = Tree(scratch / "new/files")
                (scratch / "new/manifest.json").write_bytes(tree.manifest())
                self.add_to_tally(tree.own_bytes())
                entry.parent.mkdir(exist_ok=True)
                if os.path.lexists(entry):
                    entry.rename(scratch / "damaged")
                (scratch / "new").rename(entry)
        tree.root = entry / "files"
        return tree

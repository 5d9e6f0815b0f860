"""The cache folder. Entries appear whole or not at all, and a damaged one is made again."""

import json
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from harness.base.errors import as_machine_error

from . import owner
from .disk import SMALL_FILES, walk
from .threads import Stop

# Everything that we put into the cache folder, which may hold other things too.
SECTIONS = (
    "wheels",
    "built",
    "repositories",
    "system",
    "cargo",
    "inputs",
    "bytecode",
    "bases",
    "roots",
    "conda",
    "tools",
    "index",
    "uv",
    "images",
    "replies",
    "github",
    "upgrades",
    "scratch",
)


@dataclass(frozen=True, slots=True)
class File:
    """A file on its way into an image: its content, or where that lies on the host."""

    name: str
    source: str | bytes
    size: int
    executable: bool = False
    link: str | None = None
    """Where it points, if it is a symbolic link."""

    def read(self) -> bytes:
        return self.source if isinstance(self.source, bytes) else Path(self.source).read_bytes()


def literal(name: str, content: str | bytes) -> File:
    data = content.encode() if isinstance(content, str) else content
    return File(name, data, len(data))


class Tree:
    """A folder's files. They are listed once, since a package may have tens of thousands."""

    def __init__(self, root: Path) -> None:
        self.root = root
        with SMALL_FILES:
            self._listing = [(name, one.st_size, one.st_mtime_ns, one.st_mode) for name, one in walk(root)]

    def files(self) -> Iterator[File]:
        for name, size, _, mode in self._listing:
            if stat.S_ISLNK(mode):
                yield File(name, b"", 0, link=os.readlink(self.root / name))
            else:
                yield File(name, f"{self.root}/{name}", size, bool(mode & stat.S_IXUSR))

    def manifest(self) -> bytes:
        """Describe the files, to notice damage later.

        Sizes and times show a truncated, edited, added or missing file without hashing gigabytes again.
        """
        return json.dumps([entry[:3] for entry in self._listing]).encode()


class Cache:
    def __init__(self, folder: Path, stop: Stop) -> None:
        self.folder, self._stop = folder, stop
        with as_machine_error():
            (folder / "scratch").mkdir(parents=True, exist_ok=True)
        for leftover in (folder / "scratch").iterdir():
            if owner.is_dead(leftover.name.partition(".")[0]):
                shutil.rmtree(leftover, ignore_errors=True)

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
        folder = tempfile.mkdtemp(prefix=owner.name() + ".", dir=self.folder / "scratch")
        try:
            yield Path(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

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
            yield not any((self.folder / "scratch").iterdir())

    def clear(self, sections: Iterable[str]) -> None:
        with as_machine_error(), self.scratch() as scratch:
            # Moved away first, so that an interrupt leaves no half of an entry.
            for section in sections:
                if section != "scratch" and (self.folder / section).is_dir():
                    (self.folder / section).rename(scratch / section)

    def has(self, section: str, key: str) -> bool:
        return (self.folder / section / key / "manifest.json").exists()

    def sound(self, section: str, key: str) -> Tree | None:
        """Return the entry's files, or None if it is missing or damaged."""
        entry = self.folder / section / key
        with suppress(OSError):
            if (entry / "manifest.json").read_bytes() == (tree := Tree(entry / "files")).manifest():
                return tree
        return None

    def tree(self, section: str, key: str, fill: Callable[[Path], None]) -> Tree:
        """Return a folder of files, which `fill` makes unless a sound one is there."""
        entry = self.folder / section / key
        with as_machine_error(), self.lock(f"{section}-{key}"):
            if tree := self.sound(section, key):
                return tree
            with self.scratch() as scratch:
                (scratch / "new/files").mkdir(parents=True)
                fill(scratch / "new/files")
                tree = Tree(scratch / "new/files")
                (scratch / "new/manifest.json").write_bytes(tree.manifest())
                entry.parent.mkdir(exist_ok=True)
                if os.path.lexists(entry):
                    entry.rename(scratch / "damaged")
                (scratch / "new").rename(entry)
        tree.root = entry / "files"
        return tree

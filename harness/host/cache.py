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

from ..errors import as_machine_error
from . import owner
from .disk import walk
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


@dataclass(frozen=True)
class Tree:
    root: Path

    def files(self) -> Iterator[File]:
        for name, status in walk(self.root):
            if stat.S_ISLNK(status.st_mode):
                yield File(name, b"", 0, link=os.readlink(self.root / name))
            else:
                yield File(name, f"{self.root}/{name}", status.st_size, bool(status.st_mode & stat.S_IXUSR))


def _manifest(root: Path) -> bytes:
    """Sizes and times show a truncated, edited, added or missing file without hashing gigabytes again."""
    return json.dumps([(name, status.st_size, status.st_mtime_ns) for name, status in walk(root)]).encode()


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
        """Held against other threads and other processes."""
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
        """Keeps `repro prune` away: files that vanish under a running probe would look like its own failure."""
        with ExitStack() as stack:
            with as_machine_error(), self.lock("prune"):
                stack.enter_context(self.scratch())
            yield

    @contextmanager
    def alone(self) -> Iterator[bool]:
        """Whether no other invocation is at work. None starts meanwhile."""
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

    def is_sound(self, section: str, key: str) -> bool:
        entry = self.folder / section / key
        with suppress(OSError):
            return (entry / "manifest.json").read_bytes() == _manifest(entry / "files")
        return False

    def tree(self, section: str, key: str, fill: Callable[[Path], None]) -> Tree:
        """A folder of files, which `fill` makes unless a sound one is there."""
        entry = self.folder / section / key
        with as_machine_error(), self.lock(f"{section}-{key}"):
            if self.is_sound(section, key):
                return Tree(entry / "files")
            with self.scratch() as scratch:
                (scratch / "new/files").mkdir(parents=True)
                fill(scratch / "new/files")
                (scratch / "new/manifest.json").write_bytes(_manifest(scratch / "new/files"))
                entry.parent.mkdir(exist_ok=True)
                if os.path.lexists(entry):
                    entry.rename(scratch / "damaged")
                (scratch / "new").rename(entry)
        return Tree(entry / "files")

"""Store a file once, however many releases of a package have it: the later ones get a hard link."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from .cache import Cache


class HardlinkIndex:
    """The files that one family of entries has in the cache, by what they hold. Losing this list only costs room."""

    def __init__(self, cache: Cache, section: str, family: str, key: str, root: Path) -> None:
        """Prepare to fill `root`, which will become the entry `key`."""
        name = hashlib.sha256(f"{section} {family}".encode()).hexdigest()[:16]
        self._list, self._section = cache.path("twins", f"{name}.json"), cache.folder / section
        self._root, self._home, self._new = root, f"{key}/files", dict[str, tuple[str, int, int]]()
        self._known, self._folders = self._read(), set[str]()

    def _read(self) -> dict[str, tuple[str, int, int]]:
        with suppress(OSError, ValueError):
            return dict(json.loads(self._list.read_bytes()))
        return {}

    def _source(self, identity: str) -> str | None:
        if identity in self._new:
            return f"{self._root}/{self._new[identity][0].split('/', 2)[2]}"
        with suppress(KeyError, OSError):
            name, size, modified = self._known[identity]
            status = os.lstat(source := f"{self._section}/{name}")
            return source if (status.st_size, status.st_mtime_ns) == (size, modified) else None
        return None

    def _make_folder_for(self, target: str) -> None:
        if (folder := os.path.dirname(target)) not in self._folders:
            os.makedirs(folder, exist_ok=True)
            self._folders.add(folder)

    def link(self, identity: str, target: str = "") -> bool:
        """Link to the file that was noted under that identity, if it is there and undamaged.

        The link is made at `target`, or else under the name that the file has in its own entry.
        """
        if source := self._source(identity):
            target = target or f"{self._root}/{self._known[identity][0].split('/', 2)[2]}"
            with suppress(OSError):
                self._make_folder_for(target)
                os.link(source, target)
                return True
        return False

    def write(self, identity: str, target: str, content: bytes, *, executable: bool) -> None:
        """Make a file, as a link if it has a twin."""
        if not self.link(identity, target):
            self._make_folder_for(target)
            with open(target, "xb") as file:
                file.write(content)
            os.chmod(target, 0o755 if executable else 0o644)
        self.note(identity, target)

    def note(self, identity: str, target: str) -> None:
        status = os.lstat(target)
        self._new[identity] = self._home + target.removeprefix(str(self._root)), status.st_size, status.st_mtime_ns

    def forget(self, target: str) -> None:
        """Remove a file that is about to be written again. It may be a link, which must not be written through."""
        os.unlink(target)
        self._new.clear()

    def save(self) -> None:
        self._list.parent.mkdir(exist_ok=True)
        # Written beside the entry's files, and then moved, so that a reader never sees half of it.
        (draft := self._root.with_name("twins.json")).write_text(json.dumps(self._read() | self._new))
        draft.replace(self._list)

"""Store a file only once, however many releases of a package contain it. Later releases get a hard link."""

import hashlib
import json
import os
from pathlib import Path

from .cache import Cache

# A file's path within its section (KEY/files/NAME), its size, and its modification time in nanoseconds.
_IndexedFile = tuple[str, int, int]


class HardlinkIndex:
    """An index, by content, of the files in a family of cache entries, such as the wheels of one package.

    An `identity` is any text that is equal only for equal files, such as a hash. Losing the index only costs space.

        def fill(root: Path) -> None:
            index = HardlinkIndex(cache, "wheels", "numpy", key, root)
            index.write(sha256, f"{root}/numpy/core.py", content, executable=False)
            index.save()
    """

    def __init__(self, cache: Cache, section: str, family: str, key: str, root: Path) -> None:
        """Prepare to fill `root`, which will become the entry `key`."""
        index_name = hashlib.sha256(f"{section} {family}".encode()).hexdigest()[:16]
        self._index_path = cache.path("twins", f"{index_name}.json")
        self._section_folder = cache.folder / section
        self._root = root
        self._key = key
        self._stored = self._read_index()
        self._added: dict[str, _IndexedFile] = {}
        self._created_folders: set[str] = set()

    def _read_index(self) -> dict[str, _IndexedFile]:
        try:
            return dict(json.loads(self._index_path.read_bytes()))
        except (OSError, ValueError):
            return {}

    def _path_under_root(self, indexed_file: _IndexedFile) -> str:
        """Return the path in the new entry that has the same name as an indexed file has in its own entry."""
        _key, _files, name = indexed_file[0].split("/", 2)
        return f"{self._root}/{name}"

    def _find_source(self, identity: str) -> str | None:
        """Return the path of an undamaged file with that identity, if there is one."""
        if identity in self._added:
            return self._path_under_root(self._added[identity])
        if identity not in self._stored:
            return None
        name, size, modified_ns = self._stored[identity]
        source = f"{self._section_folder}/{name}"
        try:
            status = os.lstat(source)
        except OSError:
            return None
        if status.st_size != size or status.st_mtime_ns != modified_ns:
            return None
        return source

    def _create_folder_for(self, target: str) -> None:
        folder = os.path.dirname(target)
        if folder not in self._created_folders:
            os.makedirs(folder, exist_ok=True)
            self._created_folders.add(folder)

    def link(self, identity: str, target: str = "") -> bool:
        """Link to the file with that identity, if it exists and is undamaged. Return whether that worked.

        Without a `target`, the link gets the name that the file has in its own entry.
        """
        source = self._find_source(identity)
        if not source:
            return False
        target = target or self._path_under_root(self._stored[identity])
        try:
            self._create_folder_for(target)
            os.link(source, target)
        except OSError:
            return False
        return True

    def write(self, identity: str, target: str, content: bytes, *, executable: bool) -> None:
        """Create a file and add it to the index. It is a hard link if an equal file is stored already."""
        if not self.link(identity, target):
            self._create_folder_for(target)
            with open(target, "xb") as file:
                file.write(content)
            os.chmod(target, 0o755 if executable else 0o644)
        self.add(identity, target)

    def add(self, identity: str, target: str) -> None:
        """Add a file of the new entry to the index."""
        status = os.lstat(target)
        name = target.removeprefix(str(self._root))
        self._added[identity] = (f"{self._key}/files{name}", status.st_size, status.st_mtime_ns)

    def unlink(self, target: str) -> None:
        """Remove a file that is about to be written again. If it is a link, a write would change other entries too."""
        os.unlink(target)
        self._added.clear()

    def save(self) -> None:
        self._index_path.parent.mkdir(exist_ok=True)
        # The index is written beside the entry's files and then moved, so that a reader never sees half of it.
        temporary = self._root.with_name("twins.json")
        temporary.write_text(json.dumps(self._read_index() | self._added))
        temporary.replace(self._index_path)

"""A copy of the project's files. It is made once, so that an edit during the search changes no result."""

import hashlib
import re
import stat
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import InputError
from harness.sources import checkout
from harness.sources.clients import Sources

_MOST_BYTES = 500 << 20
_MOST_FILES = 100_000
# Every file gets this modification time, so that the same content gives the same archive.
_FIXED_MTIME = 1_600_000_000
_FOLDER_MADE_BY_TOOLS = re.compile(r"[._].*|build|dist|v?env|node_modules|.*\.egg-info")


@dataclass(frozen=True)
class Snapshot(Mapping[str, bytes]):
    """A tar file of the project, which is also a mapping from paths to contents. A file is read only on demand."""

    archive: Path
    digest: str
    """The SHA-256 of the archive."""
    offsets: dict[str, range]
    """Where each file's content is in the archive."""
    secrets: list[str]
    """The files that were left out because they look like secrets."""

    def __getitem__(self, name: str) -> bytes:
        offsets = self.offsets[name]
        with self.archive.open("rb") as file:
            file.seek(offsets.start)
            return file.read(len(offsets))

    def __contains__(self, name: object) -> bool:
        return name in self.offsets

    def __iter__(self) -> Iterator[str]:
        return iter(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets)


def _empty_folders(root: Path, copied_files: list[str]) -> list[str]:
    """List the top-level folders that have no file in the copy. Tests often write to a folder that git ignores."""
    with_files = {name.partition("/")[0] for name in copied_files}
    folders = [path.name for path in root.iterdir() if path.is_dir() and not path.is_symlink()]
    return sorted(name for name in folders if name not in with_files and not _FOLDER_MADE_BY_TOOLS.fullmatch(name))


def _add_file(archive: tarfile.TarFile, name: str, path: Path) -> range:
    """Add a file to the archive, and return where its content is."""
    status = path.stat()
    member = tarfile.TarInfo(name)
    member.size = status.st_size
    member.mtime = _FIXED_MTIME
    with path.open("rb") as file:
        # Windows has no executable bit, so a shebang counts too.
        is_executable = status.st_mode & stat.S_IXUSR or file.read(2) == b"#!"
        member.mode = 0o755 if is_executable else 0o644
        file.seek(0)
        archive.addfile(member, file)
    padding = -member.size % tarfile.BLOCKSIZE
    end = archive.offset - padding
    return range(end - member.size, end)


def _add_folder(archive: tarfile.TarFile, name: str) -> None:
    member = tarfile.TarInfo(name)
    member.type = tarfile.DIRTYPE
    member.mode = 0o755
    archive.addfile(member)


def take_snapshot(sources: Sources, root: Path, scratch: Path) -> Snapshot:
    """Copy the files that git does not ignore into an archive in `scratch`."""
    listing = checkout.list_folder(sources, root, _MOST_BYTES)
    names = sorted(listing.paths)
    if not 0 < len(names) <= _MOST_FILES:
        raise InputError(f"{root.name} has {len(names)} files that git does not ignore; the limit is {_MOST_FILES}")
    path = scratch / "project.tar"
    offsets = {}
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as archive:
        for name in names:
            offsets[name] = _add_file(archive, name, listing.paths[name])
        for name in _empty_folders(root, names):
            _add_folder(archive, name)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return Snapshot(path, digest, offsets, listing.secrets)

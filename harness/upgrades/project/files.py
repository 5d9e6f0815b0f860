"""A copy of the project's files, made once, so that an edit during the search changes no result."""

import hashlib
import re
import tarfile
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from harness.base.errors import InputError
from harness.recipes.document import Fault, decode
from harness.sources import checkout
from harness.sources.clients import Sources

MOST_BYTES = 500 << 20
MOST_FILES = 100_000
# Every file gets this time, so that the same content gives the same archive.
_SOME_TIME = 1_600_000_000
_MADE_BY_TOOLS = re.compile(r"[._].*|build|dist|v?env|node_modules|.*\.egg-info")


def text_of(label: str, content: bytes) -> str:
    try:
        return decode(content)
    except Fault as fault:
        raise InputError(f"{label}:{fault.line}: {fault}") from None


def toml_of(label: str, content: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(text_of(label, content))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{label} cannot be read: {error}") from None


def requirement_of(label: str, line: object) -> Requirement:
    try:
        return Requirement(str(line))
    except InvalidRequirement:
        raise InputError(f'{label}: "{line}" is not a requirement') from None


@dataclass(frozen=True)
class Snapshot(Mapping[str, bytes]):
    """A tar file of the project. As a mapping, it reads each file only when that is asked for."""

    archive: Path
    digest: str
    places: dict[str, range]
    """Where each file's content lies in the archive."""
    secrets: list[str]
    """The files that were left out because they look like secrets."""

    def __getitem__(self, name: str) -> bytes:
        place = self.places[name]
        with self.archive.open("rb") as file:
            file.seek(place.start)
            return file.read(len(place))

    def __contains__(self, name: object) -> bool:
        return name in self.places

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


def _empty_folders(root: Path, names: list[str]) -> list[str]:
    """List the folders at the top that have no file in the copy. Tests often write to one that git ignores."""
    with_files = {name.partition("/")[0] for name in names}
    folders = (path for path in root.iterdir() if path.is_dir() and not path.is_symlink())
    return sorted(
        path.name for path in folders if path.name not in with_files and not _MADE_BY_TOOLS.fullmatch(path.name)
    )


def _add_file(archive: tarfile.TarFile, name: str, path: Path) -> range:
    """Add a file, and return where its content lies."""
    status = path.stat()
    member = tarfile.TarInfo(name)
    member.size = status.st_size
    member.mtime = _SOME_TIME
    with path.open("rb") as file:
        # Windows has no such bit.
        is_program = status.st_mode & 0o100 or file.read(2) == b"#!"
        member.mode = 0o755 if is_program else 0o644
        file.seek(0)
        archive.addfile(member, file)
    padding = -member.size % tarfile.BLOCKSIZE
    end = archive.offset - padding
    return range(end - member.size, end)


def take_snapshot(sources: Sources, root: Path, scratch: Path) -> Snapshot:
    """Copy the files that git does not ignore into an archive in `scratch`."""
    listing = checkout.list_folder(sources, root, MOST_BYTES)
    names = sorted(listing.paths)
    if not 0 < len(names) <= MOST_FILES:
        raise InputError(f"{root.name} has {len(names)} files that git does not ignore; the limit is {MOST_FILES}")
    path = scratch / "project.tar"
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as archive:
        places = {name: _add_file(archive, name, listing.paths[name]) for name in names}
        for name in _empty_folders(root, names):
            member = tarfile.TarInfo(name)
            member.type = tarfile.DIRTYPE
            member.mode = 0o755
            archive.addfile(member)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return Snapshot(path, digest, places, listing.secrets)

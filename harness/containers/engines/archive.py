"""Stream files as a tar, without holding it in memory or on disk."""

import posixpath
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.base.errors import MachineError, as_machine_error
from harness.base.host.cache import File

_CHUNK_BYTES = 1 << 20


def _header(name: str, kind: bytes, mode: int, *, size: int = 0, link: str = "") -> bytes:
    header = tarfile.TarInfo(name)
    header.type = kind
    header.mode = mode
    header.size = size
    header.linkname = link
    return header.tobuf(tarfile.GNU_FORMAT)


def _read_exactly(path: str | Path, size: int) -> Iterator[bytes]:
    remaining = size
    with open(path, "rb", buffering=0) as file:
        while remaining:
            chunk = file.read(min(remaining, _CHUNK_BYTES))
            if not chunk:
                raise MachineError(f"{path} changed while it was read; run the command again")
            remaining -= len(chunk)
            yield chunk


def _missing_parents(name: str, folders: set[str]) -> list[str]:
    """List the parents of a path that are not in `folders`, outermost first."""
    missing: list[str] = []
    folder = posixpath.dirname(name)
    # The parent of "/" is "/", so an absolute path ends at the second check.
    while folder not in folders and folder not in missing:
        missing.append(folder)
        folder = posixpath.dirname(folder)
    return missing[::-1]


def _tar_pieces(files: Iterable[File]) -> Iterator[bytes]:
    # Links are added too, so that a link to a folder is not replaced by a folder.
    folders = {""}
    for file in files:
        for parent in _missing_parents(file.name, folders):
            folders.add(parent)
            yield _header(parent, tarfile.DIRTYPE, 0o755)
        if file.folder_mode is not None:
            folders.add(file.name)
            yield _header(file.name, tarfile.DIRTYPE, file.folder_mode)
        elif file.link is not None:
            folders.add(file.name)
            yield _header(file.name, tarfile.SYMTYPE, 0o777, link=file.link)
        else:
            mode = 0o755 if file.executable else 0o644
            yield _header(file.name, tarfile.REGTYPE, mode, size=file.size)
            if isinstance(file.source, bytes):
                yield file.source
            else:
                yield from _read_exactly(file.source, file.size)
            padding = -file.size % tarfile.BLOCKSIZE
            yield bytes(padding)
    # Two empty blocks end a tar.
    yield bytes(2 * tarfile.BLOCKSIZE)


def stream(files: Iterable[File]) -> Iterator[bytes]:
    """Yield the files as a tar, in pieces of about a megabyte."""
    pending: list[bytes] = []
    pending_size = 0
    # The HTTP library would report an OSError from our own disk as a broken connection.
    with as_machine_error():
        for piece in _tar_pieces(files):
            pending.append(piece)
            pending_size += len(piece)
            if pending_size >= _CHUNK_BYTES:
                yield b"".join(pending)
                pending = []
                pending_size = 0
    if pending_size:
        yield b"".join(pending)

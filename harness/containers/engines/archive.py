"""Stream files as a tar, without holding it in memory or on disk."""

import posixpath
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.base.errors import MachineError, as_machine_error
from harness.base.host.cache import File

_CHUNK = 1 << 20


def _header(name: str, kind: bytes, mode: int, size: int = 0, link: str = "") -> bytes:
    header = tarfile.TarInfo(name)
    header.type, header.mode, header.size, header.linkname = kind, mode, size, link
    return header.tobuf(tarfile.GNU_FORMAT)


def _read(path: str | Path, size: int) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as file:
        while size:
            if not (chunk := file.read(min(size, _CHUNK))):
                raise MachineError(f"{path} changed while it was read; run the command again")
            size -= len(chunk)
            yield chunk


def _pieces(files: Iterable[File]) -> Iterator[bytes]:
    folders = {""}
    for file in files:
        missing, folder = [], posixpath.dirname(file.name)
        while folder not in folders:
            folders.add(folder)
            missing.append(folder)
            folder = posixpath.dirname(folder)
        yield from (_header(folder, tarfile.DIRTYPE, 0o755) for folder in reversed(missing))
        if file.folder_mode is not None:
            folders.add(file.name)
            yield _header(file.name, tarfile.DIRTYPE, file.folder_mode)
            continue
        if file.link is not None:
            folders.add(file.name)
            yield _header(file.name, tarfile.SYMTYPE, 0o777, link=file.link)
            continue
        yield _header(file.name, tarfile.REGTYPE, 0o755 if file.executable else 0o644, file.size)
        yield from [file.source] if isinstance(file.source, bytes) else _read(file.source, file.size)
        yield bytes(-file.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def stream(files: Iterable[File]) -> Iterator[bytes]:
    """Yield the files as a tar, in pieces of about a megabyte."""
    pending: list[bytes] = []
    size = 0
    # Otherwise the HTTP library would take a full disk of ours for a broken connection.
    with as_machine_error():
        for piece in _pieces(files):
            pending.append(piece)
            size += len(piece)
            if size >= _CHUNK:
                yield b"".join(pending)
                pending, size = [], 0
    if size:
        yield b"".join(pending)

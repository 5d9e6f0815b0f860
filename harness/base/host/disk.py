"""Write files so that a crash leaves either the old content or the new, and measure folders."""

import os
import secrets
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from harness.base.errors import disk_error

# Hold this lock while working through many small files. Threads that do so at the same time pass the GIL back and
# forth at each system call, which doubles their processor time.
SMALL_FILES_LOCK = threading.RLock()
BACKUP_SUFFIX = ".original"
# The unit of `st_blocks`, on every file system.
_STAT_BLOCK_BYTES = 512


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Write a file, and create its folder if necessary. Raise MachineError if that fails."""
    if isinstance(content, bytes):
        content = [content]
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as file:
            file.writelines(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise disk_error(error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_if_changed(path: Path, content: bytes) -> None:
    with suppress(OSError):
        if path.read_bytes() == content:
            return
    write_atomically(path, content)


def would_overwrite(path: Path, content: bytes) -> bool:
    """Return whether writing this content to the path would replace something different."""
    if not os.path.lexists(path):
        return False
    return not path.is_file() or path.read_bytes() != content


def back_up(path: Path, content: bytes, *, suffix: str = BACKUP_SUFFIX) -> Path:
    """Back up content beside the file that is about to lose it, and return the backup's path.

    The backups are NAME.original, NAME.original.2 and so on. One that has this content already is reused.
    """
    backup = path.with_name(f"{path.name}{suffix}")
    number = 1
    while backup.exists() and backup.read_bytes() != content:
        number += 1
        backup = path.with_name(f"{path.name}{suffix}.{number}")
    write_atomically(backup, content)
    return backup


def walk(root: Path | str, prefix: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """Yield the relative name and the status of every file and link below a folder, in a fixed order.

    Links are not followed.
    """
    with os.scandir(root) as entries:
        ordered = sorted(entries, key=lambda entry: entry.name)
    for entry in ordered:
        if entry.is_dir(follow_symlinks=False):
            yield from walk(entry.path, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry.stat(follow_symlinks=False)


def allocated_bytes(status: os.stat_result) -> int:
    """Return the disk space that a file takes. If the file system reports no blocks for it, return its size."""
    return status.st_blocks * _STAT_BLOCK_BYTES or status.st_size


def _walk_bottom_up(path: Path | str) -> Iterator[tuple[str, os.stat_result]]:
    """Yield a path and everything below it, each folder after its contents. Skip whatever vanishes meanwhile."""
    with suppress(FileNotFoundError):
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            for name in os.listdir(path):
                yield from _walk_bottom_up(f"{path}/{name}")
        yield str(path), status


def disk_usage(path: Path) -> int:
    """Return the disk space that a file or folder takes. A file's space is split equally among its hard links."""
    total = 0
    for _, status in _walk_bottom_up(path):
        if stat.S_ISDIR(status.st_mode):
            total += allocated_bytes(status)
        else:
            # A file that another invocation is deleting just now may have no links.
            total += allocated_bytes(status) // (status.st_nlink or 1)
    return total


def remove(path: Path) -> int:
    """Delete a file or folder, and return the disk space that this frees."""
    freed = 0
    for name, status in _walk_bottom_up(path):
        if stat.S_ISDIR(status.st_mode):
            os.rmdir(name)
            freed += allocated_bytes(status)
        else:
            os.unlink(name)
            if status.st_nlink == 1:
                freed += allocated_bytes(status)
    return freed

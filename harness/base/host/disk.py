"""Writing files so that a crash leaves the old content or the new, and measuring folders."""

import os
import secrets
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from harness.base.errors import disk_trouble

# Hold this while working through many small files. Threads that do so side by side hand the interpreter's lock
# back and forth at each system call, which doubles their processor time.
SMALL_FILES = threading.RLock()
ORIGINAL = ".original"


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise disk_trouble(error) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_if_changed(path: Path, content: bytes) -> None:
    with suppress(OSError):
        if path.read_bytes() == content:
            return
    write_atomically(path, content)


def holds_something_else(path: Path, content: bytes) -> bool:
    """Say whether writing this content there would overwrite something."""
    return os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content)


def keep_copy(path: Path, content: bytes, *, suffix: str = ORIGINAL) -> Path:
    """Keep what is about to be replaced beside its file, as NAME.original, NAME.original.2 and so on."""
    copies = (path.with_name(f"{path.name}{suffix}{f'.{number}' * (number > 1)}") for number in count(1))
    copy = next(one for one in copies if not one.exists() or one.read_bytes() == content)
    write_atomically(copy, content)
    return copy


def walk(root: Path | str, prefix: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """Yield every file and link below a folder, in a fixed order, named with forward slashes.

    Links are not followed.
    """
    with os.scandir(root) as entries:
        ordered = sorted(entries, key=lambda entry: entry.name)
    for entry in ordered:
        if entry.is_dir(follow_symlinks=False):
            yield from walk(entry.path, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry.stat(follow_symlinks=False)


def blocks(status: os.stat_result) -> int:
    """Return the disk that a file takes. Windows does not say, and has the size stand for it."""
    return int(getattr(status, "st_blocks", 0) * 512 or status.st_size)


def _statuses(path: Path | str) -> Iterator[tuple[str, os.stat_result]]:
    """Yield a path and all below it, each folder after what it holds. What vanishes meanwhile is passed over."""
    with suppress(FileNotFoundError):
        if stat.S_ISDIR((status := os.lstat(path)).st_mode):
            for name in os.listdir(path):
                yield from _statuses(f"{path}/{name}")
        yield str(path), status


def share_of(path: Path) -> int:
    """Return the disk that a file or folder takes. A file with several names counts in equal parts for each."""
    return sum(blocks(one) // (1 if stat.S_ISDIR(one.st_mode) else one.st_nlink or 1) for _, one in _statuses(path))


def remove(path: Path) -> int:
    """Delete a file or a folder, and return the disk that this frees."""
    freed = 0
    for name, status in _statuses(path):
        is_folder = stat.S_ISDIR(status.st_mode)
        (os.rmdir if is_folder else os.unlink)(name)
        freed += blocks(status) if is_folder or status.st_nlink == 1 else 0
    return freed

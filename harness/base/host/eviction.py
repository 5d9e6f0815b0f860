"""Keep the cache within its limit. What was used longest ago goes first; what a running invocation holds, never."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from .cache import SECTIONS, TREES, Cache
from .disk import remove, share_of

_USUAL_LIMIT = 20_000_000_000
# Counting exactly means visiting every file, so more is freed than must be, and the next count is some way off.
_LEFT_FULL = 0.9
_SMALL = 16 << 10


def _is_ours(entry: Path) -> bool:
    """Tell our entries from the user's files: the cache's folder may be one that has their `images` or `tools`."""
    if re.fullmatch(SECTIONS[entry.parent.name], entry.name):
        return True
    with suppress(OSError):
        return entry.parent.name in TREES and sorted(os.listdir(entry)) == ["files", "manifest.json"]
    return False


def entries(cache: Cache, sections: Iterable[str] = SECTIONS) -> Iterator[Path]:
    """Yield all that can be evicted by itself."""
    for section in sections:
        with suppress(OSError):
            yield from filter(_is_ours, list((cache.folder / section).iterdir()))


def size_of(entry: Path) -> int:
    """Return the disk that an entry takes. The mark of an image says what that takes in the engine."""
    with suppress(OSError, ValueError):
        return int(entry.read_text()) if entry.parent.name == "images" else share_of(entry)
    return 0


def _loose_size(cache: Cache) -> int:
    return sum(map(size_of, entries(cache, {*SECTIONS} - {*TREES})))


def _counted_trees(cache: Cache) -> int:
    return cache.recount(lambda: sum(map(size_of, entries(cache, TREES))))


def used(cache: Cache) -> int:
    """Return about how much disk the cache and its images take, without visiting every file."""
    tally = cache.tally()
    return (_counted_trees(cache) if tally is None else tally) + _loose_size(cache)


def limit_of(cache: Cache, wanted: int | None, taken: int) -> int:
    """Return the user's limit, or else the usual one, or half of the room that the cache has if that is less."""
    return wanted or min(_USUAL_LIMIT, (shutil.disk_usage(cache.folder).free + taken) // 2)


def _turn(entry: Path) -> tuple[bool, float]:
    """Order entries for eviction. Small files go last: they free next to nothing, and spare work such as solving."""
    with suppress(OSError):
        status = entry.lstat()
        return entry.is_file() and size_of(entry) < _SMALL, status.st_mtime
    return True, 0


def _name(cache: Cache, entry: Path) -> str:
    return entry.relative_to(cache.folder).as_posix()


def discard(cache: Cache, entry: Path, is_spared: Callable[[], bool] = lambda: False) -> int:
    """Remove an entry, and return the bytes that this frees."""
    with cache.scratch() as scratch:
        with cache.leases.frozen():
            if is_spared() or not os.path.lexists(entry):
                return 0
            # Moved away first, so that a kill leaves no half of an entry.
            entry.rename(scratch / "evicted")
        freed = remove(scratch / "evicted")
    cache.add_to_tally(-freed if entry.parent.name in TREES else 0)
    return freed


def _evict(cache: Cache, entry: Path, remove_image: Callable[[str], bool]) -> int:
    """Remove an entry, with its image if it is the mark of one, unless somebody has come to hold it.

    What cannot be removed counts as freed all the same, or else it would push everything else out.
    """

    def is_held() -> bool:
        return _name(cache, entry) in cache.leases.held()

    try:
        if entry.parent.name != "images":
            return discard(cache, entry, is_held)
        with cache.leases.frozen():
            if is_held():
                return 0
        # The engine may be slow, so nobody waits for this. Whoever wants the image just now makes it again.
        in_the_engine = size_of(entry)
        return in_the_engine + (discard(cache, entry, is_held) if remove_image(entry.name) else 0)
    except OSError:
        return size_of(entry)


def trim(cache: Cache, wanted: int | None, remove_image: Callable[[str], bool], room: int = 0) -> None:
    """Evict until the cache is under its limit, with `room` bytes to spare, or until all that is left is in use."""
    limit = limit_of(cache, wanted, taken := used(cache))
    if taken + room <= limit:
        return
    # This wait is not cut short: a call that was interrupted also leaves the cache within its limit.
    with cache.file_lock("evicting"):
        with cache.leases.frozen():
            held = cache.leases.held()
        spare = sorted((_turn(entry), entry) for entry in entries(cache) if _name(cache, entry) not in held)
        victims = [entry for (is_small, _), entry in spare if not (is_small and room)]
        if not victims or used(cache) + room <= limit:
            return
        excess = _counted_trees(cache) + _loose_size(cache) + room - int(limit * _LEFT_FULL)
        for entry in victims:
            if excess <= 0:
                break
            excess -= _evict(cache, entry, remove_image)

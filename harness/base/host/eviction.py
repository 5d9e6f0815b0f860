"""Keep the cache within its limit. The least recently used entry goes first, and an entry in use never goes.

An image lives in the engine. The cache has a marker file for it, images/TAG, whose text is the image's size in bytes.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from .cache import SECTIONS, TREE_SECTIONS, Cache
from .disk import disk_usage, remove

_DEFAULT_LIMIT = 20_000_000_000
# An exact count visits every file. So eviction frees more than it must, and the next count is not needed soon.
_FULLNESS_AFTER_EVICTION = 0.9
_SMALL_FILE_BYTES = 16 << 10


def _is_ours(entry: Path) -> bool:
    """Distinguish our entries from the user's files. The cache folder may be one with their own `images` or `tools`."""
    section = entry.parent.name
    if re.fullmatch(SECTIONS[section], entry.name):
        return True
    if section not in TREE_SECTIONS:
        return False
    try:
        return sorted(os.listdir(entry)) == ["files", "manifest.json"]
    except OSError:
        return False


def _is_image_marker(entry: Path) -> bool:
    return entry.parent.name == "images"


def entries(cache: Cache, sections: Iterable[str] = SECTIONS) -> Iterator[Path]:
    """Yield our entries in these sections. Each can be evicted by itself."""
    for section in sections:
        with suppress(OSError):
            paths = list((cache.folder / section).iterdir())
            yield from filter(_is_ours, paths)


def _size_of(entry: Path) -> int:
    """Return the disk space that an entry takes. For an image's marker, that is the image's space in the engine."""
    try:
        if _is_image_marker(entry):
            return int(entry.read_text())
        return disk_usage(entry)
    except (OSError, ValueError):
        return 0


def _size_of_sections(cache: Cache, sections: Iterable[str]) -> int:
    return sum(_size_of(entry) for entry in entries(cache, sections))


def _size_outside_trees(cache: Cache) -> int:
    return _size_of_sections(cache, set(SECTIONS) - set(TREE_SECTIONS))


def _recount_trees(cache: Cache) -> int:
    return cache.recount(lambda: _size_of_sections(cache, TREE_SECTIONS))


def estimate_usage(cache: Cache) -> int:
    """Estimate the disk space that the cache and its images take, without visiting every file."""
    tree_bytes = cache.running_total()
    if tree_bytes is None:
        tree_bytes = _recount_trees(cache)
    return tree_bytes + _size_outside_trees(cache)


def effective_limit(cache: Cache, configured_limit: int | None, used_bytes: int) -> int:
    """Return the user's limit. Without one, return the default, or half of the available space if that is less."""
    if configured_limit:
        return configured_limit
    available = shutil.disk_usage(cache.folder).free + used_bytes
    return min(_DEFAULT_LIMIT, available // 2)


def _eviction_order(entry: Path) -> tuple[bool, float]:
    """Return whether an entry is a small file, and when it was last used.

    Small files go last: they free almost nothing, and they save work such as resolving dependencies.
    """
    try:
        last_used = entry.lstat().st_mtime
        is_small = entry.is_file() and _size_of(entry) < _SMALL_FILE_BYTES
    except OSError:
        return True, 0
    return is_small, last_used


def _lease_name(cache: Cache, entry: Path) -> str:
    return str(entry.relative_to(cache.folder))


def _evictable_entries(cache: Cache, *, include_small_files: bool) -> list[Path]:
    """Return the entries that no invocation holds, in the order in which to evict them."""
    with cache.leases.frozen():
        held = cache.leases.held()
    unheld = [entry for entry in entries(cache) if _lease_name(cache, entry) not in held]
    ordered = sorted((_eviction_order(entry), entry) for entry in unheld)
    return [entry for (is_small, _), entry in ordered if include_small_files or not is_small]


def discard(cache: Cache, entry: Path, must_keep: Callable[[], bool] = lambda: False) -> int:
    """Remove an entry, and return the bytes that this frees. `must_keep` is called while no lease can be taken."""
    with cache.scratch() as scratch:
        with cache.leases.frozen():
            if must_keep() or not os.path.lexists(entry):
                return 0
            # The entry is moved away first, so that a kill cannot leave half of it in place.
            entry.rename(scratch / "evicted")
        freed = remove(scratch / "evicted")
    if entry.parent.name in TREE_SECTIONS:
        cache.add_to_total(-freed)
    return freed


def _evict(cache: Cache, entry: Path, remove_image: Callable[[str], bool]) -> int:
    """Remove an entry, and its image if it is a marker, unless an invocation holds it by now. Return the bytes freed.

    What cannot be removed counts as freed all the same. Otherwise it would push everything else out.
    """

    def is_held() -> bool:
        return _lease_name(cache, entry) in cache.leases.held()

    try:
        if not _is_image_marker(entry):
            return discard(cache, entry, must_keep=is_held)
        with cache.leases.frozen():
            if is_held():
                return 0
        # The engine may be slow, so no lock is held here. An invocation that needs the image just now builds it again.
        freed = _size_of(entry)
        if remove_image(entry.name):
            freed += discard(cache, entry, must_keep=is_held)
        return freed
    except OSError:
        return _size_of(entry)


def trim(cache: Cache, configured_limit: int | None, remove_image: Callable[[str], bool], room: int = 0) -> None:
    """Evict until the cache is under its limit with `room` bytes to spare, or until all that is left is in use.

    `remove_image` takes a tag, and returns whether the engine has removed that image.
    """
    used_bytes = estimate_usage(cache)
    limit = effective_limit(cache, configured_limit, used_bytes)
    if used_bytes + room <= limit:
        return
    # An interrupt does not end this wait: an interrupted invocation must also leave the cache within its limit.
    with cache.file_lock("evicting"):
        evictable = _evictable_entries(cache, include_small_files=not room)
        if not evictable or estimate_usage(cache) + room <= limit:
            return
        exact_bytes = _recount_trees(cache) + _size_outside_trees(cache)
        excess = exact_bytes + room - int(limit * _FULLNESS_AFTER_EVICTION)
        for entry in evictable:
            if excess <= 0:
                break
            excess -= _evict(cache, entry, remove_image)

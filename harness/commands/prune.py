"""Show and free what the harness has stored in its cache and in Docker. Nothing else is touched."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.base.errors import EngineUnavailable, MachineError, as_machine_error
from harness.base.host.cache import Cache
from harness.base.host.disk import disk_usage
from harness.base.host.eviction import discard, entries
from harness.base.host.settings import Settings
from harness.base.host.threads import Stop
from harness.base.progress import Progress
from harness.containers.engines.daemon import Daemon
from harness.containers.engines.image_store import ImageStore

_PARALLEL_REMOVALS = 4


def prune(*, dry_run: bool, everything: bool, progress: Progress) -> dict[str, int]:
    """Empty the cache and remove its images. Return the bytes freed, by labels such as "cache: wheels".

    `everything` also removes the images that another cache folder uses.
    """
    cache = Cache(Settings.read().cache, Stop())
    image_store, images = _find_images(cache, progress, everything=everything)
    cache_entries = list(entries(cache))
    if not image_store:
        # The files in images/ say which images are ours, so they stay for as long as those images do.
        cache_entries = [entry for entry in cache_entries if entry.parent.name != "images"]
    if dry_run:
        sizes = [disk_usage(entry) for entry in cache_entries]
        return _sum_by_image_kind(images) | _sum_by_section(cache, cache_entries, sizes)

    with cache.exclusive() as is_alone, as_machine_error():
        if not is_alone:
            raise MachineError("another repro command is using the cache; run `repro prune` again when it has ended")
        if image_store:
            with progress.activity("Removing the images"):
                image_store.remove(images, everything=everything)
        sizes = _empty_cache(cache, cache_entries, progress)
    return _sum_by_image_kind(images) | _sum_by_section(cache, cache_entries, sizes)


def _find_images(cache: Cache, progress: Progress, *, everything: bool) -> tuple[ImageStore | None, dict[str, int]]:
    """Return Docker's image store, and the size of each image to remove. Without Docker, there is neither."""
    try:
        image_store = ImageStore(Daemon(()), cache, Stop())
        return image_store, image_store.removable_sizes(everything=everything)
    except EngineUnavailable as error:
        if (cache.folder / "images").exists():
            progress.notice(f"{error}, so its images are not removed.")
        return None, {}


def _empty_cache(cache: Cache, cache_entries: Sequence[Path], progress: Progress) -> list[int]:
    """Remove the entries, and return the bytes that each one freed."""
    progress.notice("Emptying the cache.")
    with (
        progress.transfer("Emptying the cache", cache.running_total()) as advance,
        ThreadPoolExecutor(_PARALLEL_REMOVALS) as pool,
    ):

        def remove(entry: Path) -> int:
            freed = discard(cache, entry)
            advance(freed)
            return freed

        sizes = list(pool.map(remove, cache_entries))
    (cache.folder / "tally").unlink(missing_ok=True)
    return sizes


def _sum_by_image_kind(images: Mapping[str, int]) -> dict[str, int]:
    sizes_by_kind: dict[str, list[int]] = {}
    for name, size in images.items():
        # The kind of "repro-harness:cell-0123abcd" is "cell".
        tag = name.partition(":")[2]
        kind = tag.partition("-")[0]
        sizes_by_kind.setdefault(kind, []).append(size)
    return {f"images: {len(sizes)} {kind}": sum(sizes) for kind, sizes in sizes_by_kind.items()}


def _sum_by_section(cache: Cache, cache_entries: Sequence[Path], sizes: Iterable[int]) -> dict[str, int]:
    """Add up the sizes for each top-level folder of the cache. Folders with nothing in them are left out."""
    totals = Counter[str]()
    for entry, size in zip(cache_entries, sizes, strict=True):
        section = entry.relative_to(cache.folder).parts[0]
        totals[f"cache: {section}"] += size
    return {label: total for label, total in totals.items() if total > 0}

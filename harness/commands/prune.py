"""Show and free what the harness stored, and only that."""

from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.base.errors import EngineUnavailable, MachineError, as_machine_error
from harness.base.host.cache import Cache
from harness.base.host.disk import share_of
from harness.base.host.eviction import discard, entries
from harness.base.host.settings import Settings
from harness.base.host.threads import Stop
from harness.base.progress import Progress
from harness.containers.engines.daemon import Daemon
from harness.containers.engines.image_store import ImageStore


def _kind(image: str) -> str:
    return image.partition(":")[2].partition("-")[0]


def _by_section(cache: Cache, kept: Sequence[Path], sizes: Iterable[int]) -> dict[str, int]:
    totals = Counter[str]()
    for entry, used in zip(kept, sizes, strict=True):
        totals[f"cache: {entry.relative_to(cache.folder).parts[0]}"] += used
    return +totals


def prune(*, dry_run: bool, everything: bool, progress: Progress) -> dict[str, int]:
    """Free the cache and its images, and return the bytes by what held them.

    `everything` takes in the images that another cache folder uses.
    """
    cache = Cache(Settings.read().cache, Stop())
    images: dict[str, int] = {}
    try:
        engine: ImageStore | None = ImageStore(Daemon(()), cache, Stop())
        images = engine.stored(everything=everything) if engine else {}
    except EngineUnavailable as error:
        engine = None
        if (cache.folder / "images").exists():
            progress.notice(f"{error}, so its images stay.")
    numbers, sizes = Counter(map(_kind, images)), Counter[str]()
    for name, used in images.items():
        sizes[_kind(name)] += used
    stored = {f"images: {numbers[kind]} {kind}": used for kind, used in sizes.items()}
    # The marks stay for as long as the images that they name.
    kept = [entry for entry in entries(cache) if engine or entry.parent.name != "images"]
    if dry_run:
        return stored | _by_section(cache, kept, map(share_of, kept))
    with cache.alone() as alone, as_machine_error():
        if not alone:
            raise MachineError("another invocation is using the cache; prune when it has ended")
        if engine:
            with progress.activity("Removing the images"):
                engine.remove(images, everything=everything)
        progress.notice("Emptying the cache.")
        with progress.transfer("Emptying the cache", cache.tally()) as advance, ThreadPoolExecutor(4) as pool:

            def free(entry: Path) -> int:
                advance(freed := discard(cache, entry))
                return freed

            stored |= _by_section(cache, kept, pool.map(free, kept))
        (cache.folder / "tally").unlink(missing_ok=True)
    return stored

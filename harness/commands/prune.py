"""Show and free what the harness stored, and only that."""

from collections import Counter

from harness.base.errors import EngineUnavailable, MachineError
from harness.base.host.cache import SECTIONS, Cache
from harness.base.host.disk import usage
from harness.base.host.settings import Settings
from harness.base.host.threads import Stop
from harness.base.progress import Progress
from harness.containers.engines.daemon import Daemon
from harness.containers.engines.image_store import ImageStore


def _kind(image: str) -> str:
    return image.partition(":")[2].partition("-")[0]


def prune(*, dry_run: bool, everything: bool, progress: Progress) -> dict[str, int]:
    """Free the cache and its images, and return the bytes by what held them.

    `everything` takes in the images that were made under another cache folder.
    """
    cache = Cache(Settings.read().cache, Stop())
    images: dict[str, int] = {}
    try:
        engine: ImageStore | None = ImageStore(Daemon(()), cache, Stop())
        images = engine.stored(everything) if engine else {}
    except EngineUnavailable as error:
        engine = None
        if (cache.folder / "images").exists():
            progress.notice(f"{error}, so its images stay.")
    numbers, sizes = Counter(map(_kind, images)), Counter[str]()
    for name, used in images.items():
        sizes[_kind(name)] += used
    # The marks stay for as long as the images that they name.
    sections = [name for name in SECTIONS if engine or name != "images"]
    stored = {f"images: {numbers[kind]} {kind}": used for kind, used in sizes.items()}
    folders = zip(sections, usage(cache.folder / name for name in sections), strict=True)
    stored |= {f"cache: {name}": used for name, used in folders if used}
    if not dry_run:
        with cache.alone() as alone:
            if not alone:
                raise MachineError("another invocation is using the cache; prune when it has ended")
            if engine:
                engine.remove(images)
            cache.clear(sections)
    return stored

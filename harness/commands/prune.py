"""Show and free what the harness stored, and only that."""

from collections import Counter

from ..engines.daemon import Daemon
from ..engines.image_store import ImageStore
from ..errors import EngineUnavailable, MachineError
from ..host.cache import SECTIONS, Cache
from ..host.disk import usage
from ..host.settings import Settings
from ..host.threads import Stop
from ..progress import Progress


def _kind(image: str) -> str:
    return image.partition(":")[2].partition("-")[0]


def prune(*, dry_run: bool, everything: bool, progress: Progress) -> dict[str, int]:
    """Bytes, by what held them. `everything` takes in the images that were made under another cache folder."""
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

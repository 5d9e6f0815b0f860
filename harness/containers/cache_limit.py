"""Keep the cache, and the images that were made from it, within REPRO_CACHE_LIMIT."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from harness.base.errors import MachineError
from harness.base.host import eviction
from harness.base.host.settings import image_repository
from harness.base.host.threads import Stop
from harness.sources.clients import Sources


def make_room(sources: Sources, room: int = 0) -> None:
    """Evict unused entries until `room` more bytes fit. A cache that cannot be changed is left as it is."""

    @cache
    def connect_remover() -> Callable[[list[str]], None] | None:
        """Return the function that removes images, or None if Docker does not answer."""
        from .engines.daemon import Daemon
        from .engines.image_store import ImageStore

        try:
            return ImageStore(Daemon(()), sources.cache, Stop()).remove
        except MachineError:
            return None

    def remove_image(tag: str) -> bool:
        remove = connect_remover()
        if not remove:
            return False
        try:
            remove([f"{image_repository()}:{tag}"])
        except MachineError:
            return False
        return True

    with suppress(OSError):
        eviction.trim(sources.cache, sources.settings.cache_limit, remove_image, room)


def release_cache(sources: Sources) -> None:
    """Release the cache entries that this invocation holds, and bring the cache back under its limit."""
    sources.cache.leases.end()
    make_room(sources)

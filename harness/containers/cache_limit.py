"""Keep the cache, with the images that were made from it, within REPRO_CACHE_LIMIT."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from harness.base.errors import MachineError
from harness.base.host import eviction
from harness.base.host.settings import image_repository
from harness.base.host.threads import Stop
from harness.sources.clients import Sources


def make_room(sources: Sources, room: int = 0) -> None:
    """Evict what nobody uses, until that many bytes more fit. A cache that cannot be changed is left as it is."""

    @cache
    def remover() -> Callable[[list[str]], None] | None:
        from .engines.daemon import Daemon
        from .engines.image_store import ImageStore

        with suppress(MachineError):
            return ImageStore(Daemon(()), sources.cache, Stop()).remove
        return None

    def remove_image(tag: str) -> bool:
        with suppress(MachineError):
            if remove := remover():
                remove([f"{image_repository()}:{tag}"])
                return True
        return False

    with suppress(OSError):
        eviction.trim(sources.cache, sources.settings.cache_limit, remove_image, room)


def leave(sources: Sources) -> None:
    """End an invocation's use of the cache, and bring the cache back under its limit."""
    sources.cache.leases.end()
    make_room(sources)

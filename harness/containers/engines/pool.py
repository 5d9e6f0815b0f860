"""Reuse containers between requests, since starting one often takes longer than the run itself."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from typing import NamedTuple

from harness.base.host.threads import in_background, run_after
from harness.base.model.sandbox import Sandbox

from .container import Container, NoReply
from .protocol import Engine, Image

_IDLE_SECONDS = 30


class Reply(NamedTuple):
    """A container's answer to one request, and the image that it ran."""

    line: bytes
    image_id: str
    mounted: bool
    """Whether the image held only the base's operating system, and the rest was mounted from the cache."""


class _PooledContainer(NamedTuple):
    key: tuple[Hashable, ...] | None
    """Requests with this key may use it. With None, it is not reused."""
    container: Container
    cleanup: ExitStack
    """Removes the container when it is closed."""


class Pool:
    """Sends requests to containers, and keeps up to `most_idle` of them for a while, for later requests.

    Example:
        reply = pool.ask(image, sandbox, command, [request], seconds=60, group="compiler")
    """

    def __init__(self, engine: Engine, most_idle: int) -> None:
        self._engine = engine
        self._most_idle = most_idle
        self._guard = threading.Lock()
        # The oldest first, each with the timer that will remove it.
        self._idle: dict[_PooledContainer, threading.Timer] = {}

    def ask(
        self,
        image: Image,
        sandbox: Sandbox,
        command: Sequence[str],
        request: Iterable[bytes],
        *,
        seconds: float,
        group: str = "",
    ) -> Reply:
        """Send a request to a program in a container. The request may be iterated twice.

        Only requests of the same `group` share a container. Without a group, the container is removed afterwards.
        """
        key = None
        if group:
            key = (group, image.name, sandbox, tuple(command))
        reused = self._take_first(lambda idle: idle.key == key)
        if reused:
            # It may have been killed while it was idle. If the request itself killed it, a new one will die too.
            with suppress(NoReply):
                return self._ask(reused, request, seconds)
        cleanup = ExitStack()
        container = cleanup.enter_context(self._engine.start(image, sandbox, command))
        return self._ask(_PooledContainer(key, container, cleanup), request, seconds)

    def _take_first(self, matches: Callable[[_PooledContainer], bool]) -> _PooledContainer | None:
        """Take the oldest matching container out of the pool. `matches` is called under the lock."""
        with self._guard:
            for idle in self._idle:
                if matches(idle):
                    timer = self._idle.pop(idle)
                    timer.cancel()
                    return idle
            return None

    def _remove_first(self, matches: Callable[[_PooledContainer], bool]) -> None:
        taken = self._take_first(matches)
        if taken:
            taken.cleanup.close()

    def remove_group(self, group: str) -> None:
        """Remove the idle containers of a group that will send no more requests."""
        for _ in range(len(self._idle)):
            self._remove_first(lambda idle: bool(idle.key and idle.key[0] == group))

    def _remove_oldest(self) -> None:
        self._remove_first(lambda _: True)

    def _ask(self, pooled: _PooledContainer, request: Iterable[bytes], seconds: float) -> Reply:
        container = pooled.container
        with pooled.cleanup:
            line = container.ask(request, seconds)
            if pooled.key and container.is_ready:
                self._put_back(_PooledContainer(pooled.key, container, pooled.cleanup.pop_all()))
        return Reply(line, container.image_id, container.mounted)

    def _put_back(self, pooled: _PooledContainer) -> None:
        def expire() -> None:
            self._remove_first(lambda idle: idle is pooled)

        with self._guard:
            self._idle[pooled] = run_after(_IDLE_SECONDS, expire)
        # If the pool is now over its size, the oldest goes.
        self._remove_first(lambda _: len(self._idle) > self._most_idle)

    def close(self) -> None:
        """Remove the idle containers, all at once. A busy one is removed when it has answered."""
        self._most_idle = 0
        removals = [in_background(self._remove_oldest) for _ in range(len(self._idle))]
        wait(removals)

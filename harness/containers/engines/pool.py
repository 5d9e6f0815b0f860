"""Keeps containers that are ready for another request, since starting one takes longer than many a run."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from typing import NamedTuple

from harness.base.host.threads import after, in_background
from harness.base.model.sandbox import Sandbox

from .container import Container, NoReply
from .protocol import Engine, Image

_IDLE_SECONDS = 30


class Reply(NamedTuple):
    line: bytes
    image_id: str
    mounted: bool
    """Whether the image held only the base's system, and the rest came from the cache."""


class _Held(NamedTuple):
    key: Hashable
    container: Container
    removal: ExitStack


class Pool:
    def __init__(self, engine: Engine, most_idle: int) -> None:
        self._engine, self._most_idle = engine, most_idle
        self._guard = threading.Lock()
        # The oldest first, each with the timer that will remove it.
        self._idle: dict[_Held, threading.Timer] = {}

    def ask(
        self,
        image: Image,
        sandbox: Sandbox,
        command: Sequence[str],
        request: Iterable[bytes],
        seconds: float,
        group: str = "",
    ) -> Reply:
        """Send a request to a program in a container.

        Only requests of one `group` share a container. Without a group, it is removed afterwards.
        """
        key = (group, image.name, sandbox, tuple(command)) if group else None
        if held := self._take(lambda one: one.key == key):
            # It may have been killed while it waited. If the request did that, it will in a fresh one too.
            with suppress(NoReply):
                return self._ask(held, request, seconds)
        removal = ExitStack()
        container = removal.enter_context(self._engine.start(image, sandbox, command))
        return self._ask(_Held(key, container, removal), request, seconds)

    def _take(self, is_wanted: Callable[[_Held], bool]) -> _Held | None:
        with self._guard:
            if held := next(filter(is_wanted, self._idle), None):
                self._idle.pop(held).cancel()
            return held

    def _remove(self, is_wanted: Callable[[_Held], bool]) -> None:
        if held := self._take(is_wanted):
            held.removal.close()

    def _ask(self, held: _Held, request: Iterable[bytes], seconds: float) -> Reply:
        with held.removal:
            line = held.container.ask(request, seconds)
            if held.key and held.container.is_ready:
                self._keep(held._replace(removal=held.removal.pop_all()))
        return Reply(line, held.container.image_id, held.container.mounted)

    def _keep(self, held: _Held) -> None:
        with self._guard:
            self._idle[held] = after(_IDLE_SECONDS, lambda: self._remove(lambda one: one is held))
        self._remove(lambda _: len(self._idle) > self._most_idle)

    def close(self) -> None:
        self._most_idle = 0
        wait([in_background(lambda: self._remove(lambda _: True)) for _ in range(len(self._idle))])

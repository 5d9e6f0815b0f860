"""Keeps containers that are ready for another request, since starting one takes longer than a light run."""

import threading
from collections.abc import Hashable, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from typing import NamedTuple

from ..host.threads import in_background
from ..model.sandbox import Sandbox
from .container import Container, Silent
from .protocol import Engine, Image


class Answer(NamedTuple):
    line: bytes
    image_id: str
    mounted: bool
    """Whether the image held only the base's system, and the rest came from the cache."""


class _Held(NamedTuple):
    key: Hashable
    container: Container
    removal: ExitStack


class Pool:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._most = engine, 4 + 2 * engine.machine.cpus
        self._guard = threading.Lock()
        self._idle: list[_Held] = []

    def ask(
        self, image: Image, sandbox: Sandbox, command: Sequence[str], request: bytes, seconds: float, owner: str = ""
    ) -> Answer:
        """Only requests of one `owner` share a container. Without an owner, it is removed afterwards."""
        key = (owner, image.name, sandbox, tuple(command)) if owner else None
        if held := self._take(key):
            # It may have been killed while it waited.
            with suppress(Silent):
                return self._ask(held, request, seconds)
        removal = ExitStack()
        container = removal.enter_context(self._engine.start(image, sandbox, command))
        return self._ask(_Held(key, container, removal), request, seconds)

    def _take(self, key: Hashable) -> _Held | None:
        with self._guard:
            held = next((one for one in self._idle if one.key == key), None)
            if held:
                self._idle.remove(held)
            return held

    def _ask(self, held: _Held, request: bytes, seconds: float) -> Answer:
        with held.removal:
            line = held.container.ask(request, seconds)
            if held.key and held.container.is_ready:
                self._keep(held._replace(removal=held.removal.pop_all()))
        return Answer(line, held.container.image_id, held.container.mounted)

    def _keep(self, held: _Held) -> None:
        with self._guard:
            self._idle.append(held)
            oldest = self._idle.pop(0) if len(self._idle) > self._most else None
        if oldest:
            oldest.removal.close()

    def close(self) -> None:
        with self._guard:
            idle, self._idle, self._most = self._idle, [], 0
        wait([in_background(held.removal.close) for held in idle])

"""How the hooks in any process of a rank report what they see. Each distinct thing is sent once."""

from __future__ import annotations

from ..events import Writer, read_request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Channel:
    def __init__(self, folder: str) -> None:
        self.writer = Writer(folder)
        self._sent: set[str] = set()
        self._clues: list[str] | None = None

    @property
    def clues(self) -> list[str]:
        if self._clues is None:
            self._clues = read_request()["clues"]
        return self._clues

    def send_once(self, kind: str, value: dict[str, Any], *key: object) -> None:
        name = repr((kind, key))
        if name not in self._sent:
            self._sent.add(name)
            self.writer.send(kind, value)

    def forget(self) -> None:
        self._sent.clear()

"""How the hooks in any process of a rank report what they see."""

from __future__ import annotations

from ..events import EventWriter, read_request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Channel:
    """Sends the hooks' events to the supervisor, without repeating any."""

    def __init__(self, folder: str) -> None:
        self.move_to(folder)

    def move_to(self, folder: str) -> None:
        """Report to the rank with this folder from now on, as a new process would."""
        self.writer = EventWriter(folder)
        self._sent: set[str] = set()
        self._criteria: list[str] | None = None

    @property
    def criteria(self) -> list[str]:
        """What the recipe's symptom looks for. It is read on first use, since most child processes never need it."""
        if self._criteria is None:
            self._criteria = read_request()["clues"]
        return self._criteria

    def send_once(self, kind: str, value: dict[str, Any], *, key: tuple[object, ...]) -> None:
        """Send an event, unless one of this kind and key has been sent."""
        identity = repr((kind, key))
        if identity not in self._sent:
            self._sent.add(identity)
            self.writer.send(kind, value)

    @property
    def sent_count(self) -> int:
        return len(self._sent)

    def forget_sent(self) -> None:
        self._sent.clear()

"""How the library tells its caller what is going on. This one says nothing; the command line's prints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .model.record import Entry


class Progress:
    """Hears what an invocation is doing. Methods are called from several threads."""

    def notice(self, text: str) -> None:
        """Hear something that the user should know: a fallback, or a download to come."""

    def planned(self, cells: int) -> None:
        """Hear that this many more cells are about to be run."""

    def finished(self, entry: Entry | None) -> None:
        """Hear that a cell has a new result. It is None if the cell needed none, or met trouble."""

    @contextmanager
    def transfer(self, name: str, size: int | None) -> Iterator[Callable[[int], None]]:
        """Follow a download. What this gives is called with the size of each piece."""
        yield lambda piece: None

    @contextmanager
    def activity(self, text: str) -> Iterator[None]:
        """Follow a slow step that is not a run."""
        yield

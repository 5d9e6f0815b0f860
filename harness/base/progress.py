"""How the library reports progress to its caller."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .model.record import Entry


class Progress:
    """Receives progress events, and ignores them. Subclass it to show them, as the command line does.

    The methods are called from several threads.
    """

    def notice(self, text: str) -> None:
        """Report something that the user should know, such as a fallback or a coming download."""

    def confirm(self, question: str) -> bool:
        """Ask the user a question that takes yes or no. If nobody can be asked, the answer is no."""
        return False

    def planned(self, cells: int) -> None:
        """Report that this many more cells are about to be run."""

    def finished(self, entry: Entry | None) -> None:
        """Report that a cell is done. `entry` is None if it needed no new result, or met an infrastructure error."""

    @contextmanager
    def transfer(self, name: str, size: int | None) -> Iterator[Callable[[int], None]]:
        """Track a download. The caller passes the size of each chunk to the function that this yields."""
        yield lambda chunk_size: None

    @contextmanager
    def activity(self, text: str) -> Iterator[None]:
        """Track a slow step that is not a run."""
        yield

"""Show progress on stderr: with live bars on a terminal, and as plain lines in a log."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from harness.base.model.record import Entry
from harness.base.progress import Progress
from harness.base.text import one_line
from harness.results.pages.grid import label

_MAX_LINE_LENGTH = 1000


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(stream: TextIO) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR")


class LogProgress(Progress):
    """Prints each distinct notice, and a line for each finished cell.

    Only the first batch of cells is counted, as in "[2/9]". A search then plans more cells one step at a time, so its
    total cannot be known, and those lines have no counter.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._printed_notices: set[str] = set()
        self._first_batch_size = 0
        self._planned = 0
        self._finished = 0
        self.fraction_done = 0.0
        """How full a progress bar is. It never falls, and never reaches 1."""

    def write(self, line: str) -> None:
        # A closed pipe or a full disk under the log must not cost a result.
        with suppress(OSError):
            print(line, file=sys.stderr, flush=True)

    def notice(self, text: str) -> None:
        with self._lock:
            if text not in self._printed_notices:
                self._printed_notices.add(text)
                self.write(one_line(text, _MAX_LINE_LENGTH))

    def planned(self, cells: int) -> None:
        with self._lock:
            if not self._planned:
                self._first_batch_size = cells
            self._planned += cells

    def finished(self, entry: Entry | None) -> None:
        with self._lock:
            # Each cell fills a share of what is left, since more may be planned later.
            remaining = max(self._planned - self._finished, 0)
            self.fraction_done += (1 - self.fraction_done) / (remaining + 2)
            self._finished += 1
            # The answer says once that there is no GPU.
            if entry is None or entry.reason == "no-gpu":
                return
            line = f"{entry.describe()}: {label(entry)}"
            if self._is_counting():
                line = f"[{self._finished}/{self._first_batch_size}] {line}"
            self.write(one_line(line, _MAX_LINE_LENGTH))

    def _is_counting(self) -> bool:
        return self._first_batch_size > 1 and self._finished <= self._first_batch_size

    @contextmanager
    def activity(self, text: str) -> Iterator[None]:
        self.notice(text + ".")
        yield


class TerminalProgress(LogProgress):
    """Prints the same lines above live bars for the cells, the downloads and other slow steps."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        super().__init__()
        console = Console(stderr=True, color_system="auto" if wants_colour(sys.stderr) else None)
        self.bars = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._main_bar = self.bars.add_task("Working", total=None)

    def write(self, line: str) -> None:
        self.bars.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def confirm(self, question: str) -> bool:
        from rich.prompt import Confirm
        from rich.text import Text

        if not sys.stdin.isatty():
            return False
        with self._lock:
            self.bars.stop()
            try:
                return Confirm.ask(Text(one_line(question)), console=self.bars.console, default=False)
            except EOFError:
                return False
            finally:
                self.bars.start()

    def _update_main_bar(self) -> None:
        if self._is_counting():
            description = f"{self._finished} of {self._first_batch_size} done"
        else:
            description = f"{self._finished} done"
        self.bars.update(self._main_bar, description=description, total=1, completed=self.fraction_done)

    def planned(self, cells: int) -> None:
        super().planned(cells)
        self._update_main_bar()

    def finished(self, entry: Entry | None) -> None:
        super().finished(entry)
        self._update_main_bar()

    @contextmanager
    def transfer(self, name: str, size: int | None) -> Iterator[Callable[[int], None]]:
        bar = self.bars.add_task(one_line(name), total=size)
        try:
            yield lambda piece_size: self.bars.advance(bar, piece_size)
        finally:
            self.bars.remove_task(bar)

    @contextmanager
    def activity(self, text: str) -> Iterator[None]:
        with self.transfer(text, None):
            yield


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Yield the kind of progress display that suits stderr."""
    if not is_terminal(sys.stderr):
        yield LogProgress()
        return
    progress = TerminalProgress()
    with progress.bars:
        yield progress

"""Progress on stderr: live on a terminal, plain lines in a log."""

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


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(stream: TextIO) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR")


class Lines(Progress):
    def __init__(self, result_of: Callable[[Entry], str] = label) -> None:
        self._result_of = result_of
        self._guard = threading.RLock()
        self._said: set[str] = set()
        self.total = self.done = self._shown = 0
        self.share = 0.0
        """How full the bar is."""

    def write(self, line: str) -> None:
        # A closed pipe or a full disk under the log must not cost a result.
        with suppress(OSError):
            print(line, file=sys.stderr, flush=True)

    def notice(self, text: str) -> None:
        with self._guard:
            if text not in self._said:
                self._said.add(text)
                self.write(one_line(text, 1000))

    def planned(self, cells: int) -> None:
        with self._guard:
            self.total += cells

    def finished(self, entry: Entry | None) -> None:
        with self._guard:
            self.share += (1 - self.share) / (max(self.total - self.done, 0) + 2)
            self.done += 1
            # The answer says once that there is no GPU.
            if entry and entry.reason != "no-gpu":
                self._shown += 1
                counter = f"[{self._shown}/{self._shown + self.total - self.done}]"
                self.write(one_line(f"{counter} {entry.describe()}: {self._result_of(entry)}", 1000))

    @contextmanager
    def activity(self, text: str) -> Iterator[None]:
        self.notice(text + ".")
        yield


class Live(Lines):
    def __init__(self, result_of: Callable[[Entry], str]) -> None:
        from rich import progress
        from rich.console import Console

        super().__init__(result_of)
        self.bars = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True, color_system="auto" if wants_colour(sys.stderr) else None),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._cells = self.bars.add_task("Working", total=None)

    def write(self, line: str) -> None:
        self.bars.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def _count(self) -> None:
        # A search plans more cells as it goes, so each takes a share of what is left: the bar never goes back.
        self.bars.update(self._cells, description=f"{self.done} of {self.total} cells", total=1, completed=self.share)

    def planned(self, cells: int) -> None:
        super().planned(cells)
        self._count()

    def finished(self, entry: Entry | None) -> None:
        super().finished(entry)
        self._count()

    @contextmanager
    def transfer(self, name: str, size: int | None) -> Iterator[Callable[[int], None]]:
        task = self.bars.add_task(one_line(name), total=size)
        try:
            yield lambda piece: self.bars.advance(task, piece)
        finally:
            self.bars.remove_task(task)

    @contextmanager
    def activity(self, text: str) -> Iterator[None]:
        task = self.bars.add_task(one_line(text), total=None)
        try:
            yield
        finally:
            self.bars.remove_task(task)


@contextmanager
def showing_progress(result_of: Callable[[Entry], str]) -> Iterator[Progress]:
    if not is_terminal(sys.stderr):
        yield Lines(result_of)
        return
    live = Live(result_of)
    with live.bars:
        yield live

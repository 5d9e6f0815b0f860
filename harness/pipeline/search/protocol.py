"""What a search needs of the pipeline."""

from collections.abc import Sequence
from typing import Protocol

from harness.base.model.cell import Cell
from harness.base.model.lock import Lock
from harness.base.model.record import Blame, Entry, Record
from harness.base.model.release import ReleaseMap
from harness.pipeline.tasks import CellTask


class CellRunner(Protocol):
    """The part of `Runner` that the searches use, which describes each method. A test can script it."""

    runs: int
    """The usual number of runs for a cell."""

    @property
    def record(self) -> Record: ...

    def entry(self, cell: Cell) -> Entry | None: ...

    def run_or_raise(self, tasks: Sequence[CellTask], /) -> list[Entry]: ...

    def can_run(self, cell: Cell) -> bool: ...

    def lock(self, cell: Cell) -> Lock: ...

    def likely_pythons(self, cell: Cell) -> list[str]: ...

    def releases(self, name: str) -> ReleaseMap: ...

    def save_blame(self, blame: Blame) -> None: ...

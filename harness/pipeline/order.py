"""What a command asks of the pipeline."""

from dataclasses import dataclass

from ..candidates.candidate import Candidate
from ..model.cell import Cell


@dataclass(frozen=True)
class Order:
    cell: Cell
    runs: int
    resume: bool = False
    """Whether the runs of a current entry count toward `runs`."""
    candidate: Candidate | None = None
    clean_runs_needed: int = 1
    """Before a workaround or candidate is said to work."""

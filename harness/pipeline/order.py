"""What a command asks of the pipeline."""

from collections.abc import Callable
from dataclasses import dataclass

from packaging.version import Version

from ..candidates.candidate import Candidate
from ..model.cell import Cell
from ..model.observation import Run


@dataclass(frozen=True)
class Order:
    cell: Cell
    runs: int
    resume: bool = False
    """Whether the runs of a current entry count toward `runs`."""
    candidate: Candidate | None = None
    clean_runs_needed: int = 1
    """Before a workaround or candidate is said to work."""
    quiet: bool = False
    """Its verdict would mean nothing to the user, since the symptom is not known yet."""
    predates_bug: Callable[[Version], bool] = lambda version: False
    """Whether the candidate, given its version, is older than the first affected release."""
    earlier: tuple[tuple[Run, ...], tuple[Run, ...]] = ((), ())
    """The cell's runs and its baseline's, of a comparison that needs more pairs."""

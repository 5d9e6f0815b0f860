"""What a command asks of the pipeline, and what can come of it."""

from dataclasses import dataclass
from datetime import datetime

from packaging.version import Version

from harness.base.errors import MachineError
from harness.base.model.cell import Cell
from harness.base.model.observation import Run
from harness.base.model.record import Entry
from harness.environments.candidates.candidate import Candidate


@dataclass(frozen=True)
class KnownBug:
    """What the record knows of the bug that a workaround or a candidate is tried against."""

    clean_runs_needed: int = 1
    first_affected: Version | None = None
    first_published: datetime | None = None
    before: Entry | None = None
    """The clean release before it, which printed what is right."""


@dataclass(frozen=True)
class CellTask:
    cell: Cell
    runs: int
    resume: bool = False
    """Whether the runs of a current entry count toward `runs`."""
    candidate: Candidate | None = None
    bug: KnownBug = KnownBug()
    quiet: bool = False
    """Whether to keep its verdict off the terminal, as where the symptom is not known yet."""
    is_scout: bool = False
    """Whether it only finds out which input files the probe asks for, and is not recorded."""
    earlier: tuple[tuple[Run, ...], tuple[Run, ...]] = ((), ())
    """The cell's runs and its baseline's, of a comparison that needs more pairs."""


@dataclass(frozen=True)
class Finished:
    entry: Entry
    is_new: bool = True


@dataclass(frozen=True)
class NeedsMoreRuns:
    """The cell needs more runs: a comparison is not settled, or a run `missed` input files that are not fetched yet."""

    order: CellTask
    missed: frozenset[str] = frozenset()


@dataclass(frozen=True)
class InfrastructureFailure:
    error: MachineError

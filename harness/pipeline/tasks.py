"""What a command asks of the pipeline, and the three results that it can get."""

from dataclasses import KW_ONLY, dataclass
from datetime import datetime

from packaging.version import Version

from harness.base.errors import MachineError
from harness.base.model.cell import Cell
from harness.base.model.observation import Run
from harness.base.model.record import Entry
from harness.environments.candidates.candidate import Candidate


@dataclass(frozen=True, kw_only=True)
class KnownBug:
    """What the record knows of the bug that a workaround or a candidate is tried against."""

    clean_runs_needed: int = 1
    first_affected: Version | None = None
    first_published: datetime | None = None
    """When the first affected release was published."""
    before: Entry | None = None
    """The clean release before the bug, whose output is taken to be right."""


@dataclass(frozen=True)
class CellTask:
    """A request to run one cell. For example, `CellTask(cell, 10, resume=True)` brings it up to ten runs."""

    cell: Cell
    runs: int
    _: KW_ONLY
    resume: bool = False
    """Whether the runs that the record already has count toward `runs`."""
    candidate: Candidate | None = None
    bug: KnownBug = KnownBug()
    quiet: bool = False
    """Whether to keep its verdict off the terminal, as when the symptom is not known yet."""
    discovers_inputs: bool = False
    """Whether it only finds out which input files the probe asks for, and is not recorded."""
    may_fork: bool = True
    """Whether runs may be forked, where the recipe and the user allow that."""
    needs_normal_launch: bool = True
    """Whether its verdict may support a claim. Its first run is then a normal launch, in a fresh container."""
    skips_shutdown: bool = False
    """Whether a run ends with its probe. That saves a second for each rank with torch, and supports no claim."""
    forks_disagreed: bool = False
    """Whether forking is known to change the result in the cell's series."""
    earlier_runs: tuple[Run, ...] = ()
    """The cell's runs so far, if a comparison needs more pairs or a forked run needs more normal launches."""
    earlier_baseline_runs: tuple[Run, ...] = ()


@dataclass(frozen=True)
class Finished:
    """The cell has a verdict."""

    entry: Entry
    is_new: bool = True
    """False if the record's entry was enough, so that nothing was run."""


@dataclass(frozen=True)
class NeedsMoreRuns:
    """The cell has no verdict yet: a comparison or a forked run is in doubt, or input files are missing."""

    task: CellTask
    """What to run next."""
    missed: frozenset[str] = frozenset()
    """The input files to fetch first."""


@dataclass(frozen=True)
class InfrastructureFailure:
    """The engine, the index or the disk failed. That is never a verdict."""

    error: MachineError

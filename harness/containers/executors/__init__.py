"""Executors take jobs to engines: this machine's, or those of a Dask cluster."""

from collections.abc import Sequence
from typing import Protocol

from harness.base.model.lock import Lock

from .job import Job, JobResult


class Executor(Protocol):
    """Runs jobs: on this machine (`local.py`), or on the workers of a cluster (`cluster.py`)."""

    @property
    def arch(self) -> str:
        """The architecture that jobs run on, such as "x86_64"."""

    @property
    def capacity(self) -> int:
        """About how many jobs it works on at once."""

    def lacks_gpus(self, wanted: int) -> str | None:
        """Say why no machine can give a run this many GPUs; None if one can."""

    def announce(self, locks: Sequence[Lock]) -> None:
        """Tell the user what these locks will download, and raise if there is no room for it."""

    def run(self, job: Job) -> JobResult:
        """Build the images that the job lacks, and run its steps. Many threads call this at once."""

    def close(self) -> None:
        """Stop the jobs that are still running, and release all resources."""

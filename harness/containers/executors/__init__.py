"""Executors take jobs to engines: this machine's, or those of a Dask cluster."""

from collections.abc import Sequence
from typing import Protocol

from harness.base.model.lock import Lock

from .job import Job, JobResult


class Executor(Protocol):
    @property
    def arch(self) -> str: ...

    @property
    def capacity(self) -> int:
        """About how many jobs it works on at once."""

    def lacks_gpus(self, wanted: int) -> str | None:
        """Say why no machine can give a run this many GPUs; None if one can."""

    def announce(self, locks: Sequence[Lock]) -> None:
        """Say what these locks will download, and raise if there is no room for it."""

    def run(self, job: Job) -> JobResult:
        """Build the images that the job lacks, and run its steps. Many threads call this at once."""

    def close(self) -> None: ...

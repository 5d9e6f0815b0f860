"""Run jobs on a Dask cluster.

Dask queues, places and reruns the jobs. This module decides which workers may run a job, and when to give up.
"""

import logging
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import distributed

from harness.base.errors import InputError, MachineError, Stopped
from harness.base.host.threads import in_background
from harness.base.model.lock import Lock
from harness.base.model.sandbox import Machine
from harness.base.progress import Progress
from harness.base.text import count, format_size, one_line

from . import worker
from .job import Job, JobResult

GPU_RESOURCE = "GPU"
_MOST_TRIES = 3

# What the scheduler says about each worker, by the worker's address.
_Workers = dict[str, dict[str, Any]]


@dataclass(eq=False)
class _Task:
    job: Job
    result: Future[JobResult] = field(default_factory=Future)
    failures: list[worker.WorkerFailure] = field(default_factory=list)
    allowed_workers: list[str] | None = None
    """The addresses of the workers that may run it; None allows all."""
    dask_future: Any = None
    last_runnable: float = field(default_factory=time.monotonic)
    """When a worker that could run it was last seen."""


def _connect(address: str, timeout: float) -> Any:
    for name in ("distributed", "tornado"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    client_class: Any = distributed.Client
    try:
        return client_class(address, timeout=timeout, set_as_default=False, name="repro")
    except (ValueError, TypeError) as error:
        raise InputError(f"--scheduler {address}: {one_line(str(error))}") from None
    except (OSError, RuntimeError) as error:
        raise MachineError(f"the scheduler at {address} cannot be reached: {one_line(str(error))}") from None


def _declared_gpus(worker_info: dict[str, Any]) -> int:
    return int(worker_info["resources"].get(GPU_RESOURCE, 0))


def _workers_with_gpus(workers: _Workers, gpus: int) -> list[str]:
    """Return the addresses of the workers that declare at least that many GPUs."""
    return [address for address, info in workers.items() if _declared_gpus(info) >= gpus]


class ClusterExecutor:
    """The `Executor` that sends jobs to the workers of a Dask scheduler.

    A job that fails for an infrastructure error is tried again on another worker.
    """

    task: Callable[[worker.Invocation, Job], JobResult | worker.WorkerFailure] = staticmethod(worker.run)
    """The function that a worker calls for each job. A benchmark replaces it."""

    def __init__(self, address: str, engine: str, jobs: int | None, progress: Progress, timeout: float) -> None:
        """Connect to a scheduler, and check its workers.

        The last argument is how many seconds to wait for a scheduler or a worker.
        """
        self._progress = progress
        self._timeout = timeout
        self._invocation = worker.Invocation(
            session=secrets.token_hex(8), version=worker.harness_version(), engine=engine, jobs=jobs
        )
        self._tasks: set[_Task] = set()
        self._announced: set[str] = set()
        self._closed = threading.Event()
        self._client = _connect(address, self._timeout)
        try:
            self._choose_workers(address)
        except BaseException:
            self._client.close(timeout=2)
            raise
        in_background(self._watch)

    def _workers(self) -> _Workers:
        identity = self._client.sync(self._client.scheduler.identity, n_workers=-1, callback_timeout=self._timeout)
        workers: _Workers = identity["workers"]
        return workers

    def _choose_workers(self, scheduler: str) -> None:
        """Use the workers whose engine works, and has the architecture that most of them have."""
        try:
            self._client.wait_for_workers(1, timeout=self._timeout)
        except TimeoutError:
            raise MachineError(
                f"the scheduler at {scheduler} has no worker; start one with `dask worker {scheduler}`"
            ) from None
        workers = self._workers()
        self._check_versions(workers)
        machines = self._describe_machines(workers)
        architectures = Counter(machine.arch for machine in machines.values())
        self.arch, _ = architectures.most_common(1)[0]
        usable = [address for address, machine in machines.items() if machine.arch == self.arch]
        self._usable_workers = usable
        self._excluded_workers = workers.keys() - usable
        self._most_gpus = max(min(_declared_gpus(workers[address]), len(machines[address].gpus)) for address in usable)
        self.capacity = sum(workers[address]["nthreads"] for address in usable)
        self._progress.notice(f"Running on {count(len(usable), 'worker')} ({self.arch}).")

    def _check_versions(self, workers: _Workers) -> None:
        expected = self._invocation.version
        answers = self._client.run(worker.harness_version, workers=list(workers), on_error="return")
        for address, answer in answers.items():
            if answer == expected:
                continue
            problem = f"has repro-harness {answer}"
            if not isinstance(answer, str):
                # The answer is the exception that the call raised there.
                problem = f"cannot run the harness ({answer})"
            label = worker.label(name=workers[address]["name"], address=address)
            raise MachineError(f"the worker {label} {problem}. Install this machine's version there: {expected}")

    def _describe_machines(self, workers: _Workers) -> dict[str, Machine]:
        """Return the machine of each worker whose engine works, by address. Raises if there is none."""
        answers = self._client.run(worker.describe, self._invocation, workers=list(workers), on_error="ignore")
        machines = {address: answer for address, answer in answers.items() if isinstance(answer, Machine)}
        failures = [answer for answer in answers.values() if isinstance(answer, worker.WorkerFailure)]
        if not machines:
            message = failures[0].message if failures else "no worker answered"
            raise MachineError(message)
        for failure in failures:
            self._progress.notice(f"Leaving out {failure.message}.")
        return machines

    def lacks_gpus(self, wanted: int) -> str | None:
        if wanted <= self._most_gpus:
            return None
        problem = f"it needs {count(wanted, 'GPU')}, and no worker both has and declares that many"
        return f"{problem} (`dask worker --resources GPU=N`)"

    def announce(self, locks: Sequence[Lock]) -> None:
        sizes = {wheel.key: wheel.size or 0 for lock in locks for wheel in lock.wheels}
        sizes |= {lock.base.digest: lock.base.size for lock in locks}
        download = sum(sizes[key] for key in sizes if key not in self._announced)
        if download:
            self._progress.notice(f"A worker with an empty cache downloads up to {format_size(download)}.")
        self._announced.update(sizes)

    def run(self, job: Job) -> JobResult:
        if isinstance(job.archive, Path):
            job = replace(job, archive=job.archive.read_bytes())
        task = _Task(job)
        if self._excluded_workers:
            task.allowed_workers = self._usable_workers
        self._tasks.add(task)
        self._submit(task)
        return task.result.result()

    def _submit(self, task: _Task) -> None:
        resources = {GPU_RESOURCE: task.job.gpus} if task.job.gpus else None
        try:
            task.dask_future = self._client.submit(
                self.task,
                self._invocation,
                task.job,
                key=f"cell-{secrets.token_hex(16)}",
                resources=resources,
                workers=task.allowed_workers,
            )
            task.dask_future.add_done_callback(lambda dask_future: self._on_done(task, dask_future))
        except Exception as error:
            self._finish(task, MachineError(f"the scheduler did not accept a cell: {one_line(str(error))}"))

    def _finish(self, task: _Task, outcome: JobResult | MachineError) -> None:
        """Hand the outcome to the thread that waits in `run`. Only a task's first outcome counts."""
        self._tasks.discard(task)
        task.dask_future = None
        with suppress(InvalidStateError):
            if isinstance(outcome, JobResult):
                task.result.set_result(outcome)
            else:
                task.result.set_exception(outcome)

    def _on_done(self, task: _Task, dask_future: Any) -> None:
        try:
            answer = dask_future.result(timeout=1)
        except TimeoutError:
            # The worker died after it had finished, and Dask runs the job again.
            dask_future.add_done_callback(lambda rerun: self._on_done(task, rerun))
            return
        except Exception as error:
            cause = one_line(str(error) or type(error).__name__)
            self._finish(task, MachineError(f"the cluster lost a cell: {cause}"))
            return
        if isinstance(answer, JobResult):
            self._finish(task, answer)
        else:
            self._retry_elsewhere(task, answer)

    def _retry_elsewhere(self, task: _Task, failure: worker.WorkerFailure) -> None:
        """Send a task to the workers on which it has not failed yet, or give up on it."""
        task.failures.append(failure)
        excluded = {earlier.worker for earlier in task.failures} | self._excluded_workers
        with suppress(Exception):
            candidates = _workers_with_gpus(self._workers(), task.job.gpus)
            task.allowed_workers = [address for address in candidates if address not in excluded]
            if task.allowed_workers and len(task.failures) < _MOST_TRIES:
                self._progress.notice(f"Trying another worker after an error on {failure.message}.")
                self._submit(task)
                return
        self._finish(task, MachineError(failure.message))

    def _watch(self) -> None:
        """Once a second, fail the tasks that no worker can take. Dask would keep them for ever."""
        while not self._closed.wait(1):
            workers = {}
            with suppress(Exception):
                workers = self._workers()
            self._fail_stranded_tasks(workers)

    def _fail_stranded_tasks(self, workers: _Workers) -> None:
        tasks = list(self._tasks)
        now = time.monotonic()
        gpu_counts = {task.job.gpus for task in tasks}
        workers_by_gpus = {gpus: set(_workers_with_gpus(workers, gpus)) for gpus in gpu_counts}
        for task in tasks:
            candidates = workers_by_gpus[task.job.gpus]
            if task.allowed_workers:
                candidates = candidates.intersection(task.allowed_workers)
            if candidates:
                task.last_runnable = now
            elif now - task.last_runnable > self._timeout:
                problem = f"for {self._timeout:.0f} s the cluster had no worker for a cell"
                self._finish(task, MachineError(f"{problem}. Start one, then run the command again"))

    def close(self) -> None:
        self._closed.set()
        with suppress(Exception):
            self._client.cancel([task.dask_future for task in list(self._tasks) if task.dask_future])
            self._client.run(worker.release, self._invocation.session, callback_timeout=5, on_error="ignore")
        for task in list(self._tasks):
            self._finish(task, Stopped("interrupted"))
        with suppress(Exception):
            self._client.close(timeout=2)

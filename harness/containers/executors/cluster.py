"""Hand jobs to a Dask cluster. Dask queues, places and reruns them; this adds who may run what, and when to give up."""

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
from harness.base.text import count, one_line, size

from . import worker
from .job import Job, JobResult

GPU_RESOURCE = "GPU"
_MOST_TRIES = 3


@dataclass(eq=False)
class _Task:
    job: Job
    result: Future[JobResult] = field(default_factory=Future)
    troubles: list[worker.WorkerTrouble] = field(default_factory=list)
    allowed: list[str] | None = None
    remote: Any = None
    hopeful: float = field(default_factory=time.monotonic)
    """When a worker that could run it was last seen."""


class Cluster:
    task: Callable[[worker.Call, Job], JobResult | worker.WorkerTrouble] = staticmethod(worker.run)

    def __init__(self, address: str, engine: str, jobs: int | None, progress: Progress, patience: float) -> None:
        """Connect to a scheduler, and survey its workers.

        `patience` is how many seconds to wait for a scheduler or a worker.
        """
        self._progress, self._patience = progress, patience
        self._call = worker.Call(
            session=secrets.token_hex(8), version=worker.harness_version(), engine=engine, jobs=jobs
        )
        self._tasks: set[_Task] = set()
        self._announced: set[str] = set()
        self._closed = threading.Event()
        for name in ("distributed", "tornado"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        connect: Any = distributed.Client
        try:
            self._client = connect(address, timeout=patience, set_as_default=False, name="repro")
        except (ValueError, TypeError) as error:
            raise InputError(f"--scheduler {address}: {one_line(str(error))}") from None
        except (OSError, RuntimeError) as error:
            raise MachineError(f"the scheduler at {address} cannot be reached: {one_line(str(error))}") from None
        try:
            self._survey(address)
        except BaseException:
            self._client.close(timeout=2)
            raise
        in_background(self._watch)

    def _workers(self) -> dict[str, dict[str, Any]]:
        workers: dict[str, dict[str, Any]] = self._client.sync(
            self._client.scheduler.identity, n_workers=-1, callback_timeout=self._patience
        )["workers"]
        return workers

    def _survey(self, address: str) -> None:
        try:
            self._client.wait_for_workers(1, timeout=self._patience)
        except TimeoutError:
            raise MachineError(
                f"the scheduler at {address} has no worker; start one with `dask worker {address}`"
            ) from None
        workers = self._workers()
        for where, version in self._client.run(
            worker.harness_version, workers=list(workers), on_error="return"
        ).items():
            if version != self._call.version:
                has = (
                    f"has repro-harness {version}"
                    if isinstance(version, str)
                    else f"cannot run the harness ({version})"
                )
                name = f"{workers[where]['name']} ({where})" if workers[where]["name"] != where else where
                raise MachineError(f"the worker {name} {has}, and this is {self._call.version}. Install the same there")
        answers = self._client.run(worker.describe, self._call, workers=list(workers), on_error="ignore")
        machines = {where: answer for where, answer in answers.items() if isinstance(answer, Machine)}
        troubles = [answer.message for answer in answers.values() if isinstance(answer, worker.WorkerTrouble)]
        if not machines:
            raise MachineError(troubles[0] if troubles else "no worker answered")
        for message in troubles:
            self._progress.notice(f"Leaving out {message}.")
        self.arch = Counter(machine.arch for machine in machines.values()).most_common(1)[0][0]
        usable = [where for where, machine in machines.items() if machine.arch == self.arch]
        self._left_out = workers.keys() - usable
        self._usable = usable
        self._gpus = max(min(self._declared_gpus(workers[where]), len(machines[where].gpus)) for where in usable)
        self.capacity = sum(workers[where]["nthreads"] for where in usable)
        self._progress.notice(f"Running on {count(len(usable), 'worker')} ({self.arch}).")

    @staticmethod
    def _declared_gpus(info: dict[str, Any]) -> int:
        return int(info["resources"].get(GPU_RESOURCE, 0))

    def lacks_gpus(self, wanted: int) -> str | None:
        if wanted <= self._gpus:
            return None
        return f"it needs {count(wanted, 'GPU')}, and no worker both has and declares that many (--resources GPU=N)"

    def announce(self, locks: Sequence[Lock]) -> None:
        parts = {wheel.key: wheel.size or 0 for lock in locks for wheel in lock.wheels}
        parts |= {lock.base.digest: lock.base.size for lock in locks}
        if download := sum(used for key, used in parts.items() if key not in self._announced):
            self._progress.notice(f"A worker with an empty cache downloads up to {size(download)}.")
        self._announced.update(parts)

    def run(self, job: Job) -> JobResult:
        if isinstance(job.archive, Path):
            job = replace(job, archive=job.archive.read_bytes())
        task = _Task(job, allowed=self._usable if self._left_out else None)
        self._tasks.add(task)
        self._send(task)
        return task.result.result()

    def _send(self, task: _Task) -> None:
        resources = {GPU_RESOURCE: task.job.gpus} if task.job.gpus else None
        try:
            task.remote = self._client.submit(
                self.task,
                self._call,
                task.job,
                key=f"cell-{secrets.token_hex(16)}",
                resources=resources,
                workers=task.allowed,
            )
            task.remote.add_done_callback(lambda remote: self._receive(task, remote))
        except Exception as error:
            self._end(task, MachineError(f"the scheduler took no more work: {one_line(str(error))}"))

    def _end(self, task: _Task, outcome: JobResult | MachineError) -> None:
        self._tasks.discard(task)
        task.remote = None
        with suppress(InvalidStateError):
            if isinstance(outcome, JobResult):
                task.result.set_result(outcome)
            else:
                task.result.set_exception(outcome)

    def _receive(self, task: _Task, remote: Any) -> None:
        try:
            # Its worker may have died since it finished, and then Dask runs it again.
            answer = remote.result(timeout=1)
        except TimeoutError:
            remote.add_done_callback(lambda again: self._receive(task, again))
            return
        except Exception as error:
            self._end(task, MachineError(f"the cluster lost a cell: {one_line(str(error) or type(error).__name__)}"))
            return
        if isinstance(answer, JobResult):
            self._end(task, answer)
            return
        task.troubles.append(answer)
        failed = {trouble.worker for trouble in task.troubles} | self._left_out
        with suppress(Exception):
            task.allowed = [where for where in self._able(self._workers(), task.job.gpus) if where not in failed]
            if task.allowed and len(task.troubles) < _MOST_TRIES:
                self._progress.notice(f"Trying another worker after {answer.message}.")
                self._send(task)
                return
        self._end(task, MachineError(answer.message))

    def _able(self, workers: dict[str, dict[str, Any]], gpus: int) -> list[str]:
        return [where for where, info in workers.items() if self._declared_gpus(info) >= gpus]

    def _watch(self) -> None:
        """Fail the tasks that no worker can take. Dask would keep a task for ever when no worker can take it."""
        while not self._closed.wait(1):
            workers = {}
            with suppress(Exception):
                workers = self._workers()
            tasks, now = list(self._tasks), time.monotonic()
            able = {gpus: set(self._able(workers, gpus)) for gpus in {task.job.gpus for task in tasks}}
            for task in tasks:
                if able[task.job.gpus] and (not task.allowed or able[task.job.gpus].intersection(task.allowed)):
                    task.hopeful = now
                elif now - task.hopeful > self._patience:
                    said = (
                        f"for {self._patience:.0f} s the cluster had no worker for a cell. Start one, then add --resume"
                    )
                    self._end(task, MachineError(said))

    def close(self) -> None:
        self._closed.set()
        with suppress(Exception):
            self._client.cancel([task.remote for task in list(self._tasks) if task.remote])
            self._client.run(worker.release, self._call.session, callback_timeout=5, on_error="ignore")
        for task in list(self._tasks):
            self._end(task, Stopped("interrupted"))
        with suppress(Exception):
            self._client.close(timeout=2)

"""Prepare and run jobs on this machine's engine. Each worker of a cluster does the same."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from typing import NamedTuple

from harness.base.errors import MachineError, as_machine_error
from harness.base.host.threads import Once, in_background
from harness.base.model.lock import Base, CondaPackage, Lock, Wheel
from harness.base.model.sandbox import Machine, Sandbox
from harness.base.text import count, format_size, listed
from harness.containers.cache_limit import make_room
from harness.containers.engines import Image, Pool, Reply, open_engine
from harness.containers.images.builder import ImageBuilder
from harness.inside.events import PROGRAMS
from harness.sources.clients import Sources
from harness.sources.system import system_key

from .job import EncodedRequest, Job, JobResult, JobStep
from .slots import Slots
from .watchers import broken_watchers

# Wheels grow by up to this factor when they are unpacked and compiled.
_GROWTH_FACTOR = 2
# How long a run waits for its cell's container before it gets another: with a core to spare, and without.
_SHORT_WAIT_SECONDS = 0.3
_LONG_WAIT_SECONDS = 2
# The same for a run that can be forked in that container, and would have to do all its imports in another.
_SHORT_WAIT_TO_FORK_SECONDS = 15
_LONG_WAIT_TO_FORK_SECONDS = 120
# A job starts with at most one container for this many runs. Forked runs are quick, so more of them share one.
_RUNS_PER_CONTAINER = 2
_FORKED_RUNS_PER_CONTAINER = 6
# A search downloads a little at each step. After the first notice, such downloads are not announced.
_QUIET_DOWNLOAD_BYTES = 10 << 20
# A smaller need never fails the check for free space. Two disks whose free space differs by less count as one.
_DISK_TOLERANCE_BYTES = 100 << 20
# Above this, a slow storage driver is worth a notice.
_LARGE_IMAGE_BYTES = 1 << 30


class DiskNeeds(NamedTuple):
    """What some locks will download, and put into images."""

    download_bytes: int
    description: str
    """What is downloaded, such as "12 wheels and 1 Python base image"; empty if nothing is."""
    image_bytes: int
    """The size of the wheels that must go into images, whether or not they are in the cache."""


def _require_space(purpose: str, *, needed: int, free: int) -> None:
    if needed > max(free, _DISK_TOLERANCE_BYTES):
        advice = "Free some space (`repro prune` helps), then run the command again"
        raise MachineError(
            f"this needs about {format_size(needed)} of disk for {purpose}, and {format_size(free)} is free. {advice}"
        )


def _command_for(step: JobStep) -> list[str]:
    command = ["python3"]
    if step.program == "supervisor":
        # The supervisor needs no site-packages. It starts faster without them, and no package can disturb it.
        command.append("-S")
    # Each program is a script from images/layout.py, which calls the `main` of its module in inside/.
    command.append(f"{PROGRAMS}/{step.program}.py")
    if step.may_share:
        command.append("--stay")
    if step.may_fork:
        command.append("--forks")
    return command


class LocalExecutor:
    """The `Executor` that runs jobs on this machine's engine.

    `jobs` is the most runs at once; with None, the machine's cores and memory decide. A cluster's worker passes
    `make_slots`, so that all its executors share one set of slots.
    """

    def __init__(
        self, sources: Sources, engine: str, jobs: int | None, make_slots: Callable[[Machine], Slots] | None = None
    ) -> None:
        self.sources = sources
        self.engine = open_engine(engine, sources)
        self._cache_in_use = ExitStack()
        self._cache_in_use.enter_context(sources.cache.in_use())
        machine = self.engine.machine
        self.arch = machine.arch
        self.capacity = jobs or machine.cpus
        self._containers = Pool(self.engine, most_idle=4 + 2 * self.capacity)
        self.builder = ImageBuilder(self.engine, self._containers, sources)
        self._slots = make_slots(machine) if make_slots else Slots(machine, jobs, sources.cache, sources.stop)
        self._watcher_checks: Once[tuple[str, ...]] = Once()
        self._step_threads = ThreadPoolExecutor(jobs or 2 * machine.cpus, thread_name_prefix="run")
        self._active_jobs: set[object] = set()
        # The keys of the wheels, bases and sets of system packages that have been counted.
        self._counted: set[str] = set()
        self._has_announced = False

    def lacks_gpus(self, wanted: int) -> str | None:
        machine = self.engine.machine
        if wanted <= len(machine.gpus):
            return None
        if not machine.gpus:
            return f"{machine.engine} offers no GPU here"
        return f"it needs {wanted} GPUs, and {machine.engine} offers {len(machine.gpus)} here"

    def count_disk_needs(self, locks: Sequence[Lock]) -> DiskNeeds:
        """Count what these locks will download and put into images. What an earlier call counted is left out."""
        store = self.sources.store
        wheels, bases = self._count_new_wheels_and_bases(locks)
        wheel_sizes = [store.size(wheel) for wheel in wheels if wheel.source != "candidate" and not store.has(wheel)]
        bases = [base for base in bases if not self.sources.bases.has(base) and not self.builder.has_base(base)]
        system_packages = self._count_new_system_packages(locks)
        sizes_by_noun = {
            "wheel": wheel_sizes,
            "Python base image": [base.size for base in bases],
            "system package": [package.size for package in system_packages],
        }
        return DiskNeeds(
            download_bytes=sum(sum(sizes) for sizes in sizes_by_noun.values()),
            description=listed(count(len(sizes), noun) for noun, sizes in sizes_by_noun.items() if sizes),
            image_bytes=sum(wheel.size or 0 for wheel in wheels),
        )

    def _count_new_wheels_and_bases(self, locks: Sequence[Lock]) -> tuple[list[Wheel], list[Base]]:
        """Return the wheels that are in no image yet and the bases under them, unless they were counted before."""
        wheels: dict[str, Wheel] = {}
        bases: dict[str, Base] = {}
        distinct_locks = {lock.id: lock for lock in locks}
        for lock in distinct_locks.values():
            missing = self.builder.missing_wheels(lock)
            if missing:
                wheels |= {wheel.key: wheel for wheel in missing}
                bases[lock.base.digest] = lock.base
        new_wheels = [wheel for key, wheel in wheels.items() if key not in self._counted]
        new_bases = [base for key, base in bases.items() if key not in self._counted]
        self._counted.update(wheels, bases)
        return new_wheels, new_bases

    def _count_new_system_packages(self, locks: Sequence[Lock]) -> list[CondaPackage]:
        """Return the system packages that the cache lacks, unless they were counted before."""
        missing = {system_key(lock.system): lock.system for lock in locks if not self.sources.system.has(lock.system)}
        new = [package for key, packages in missing.items() if key not in self._counted for package in packages]
        self._counted.update(missing)
        return new

    def announce(self, locks: Sequence[Lock]) -> None:
        for lock in locks:
            self.builder.hold(lock)
        needs = self.count_disk_needs(locks)
        if needs.download_bytes or needs.image_bytes:
            make_room(self.sources, needs.download_bytes * _GROWTH_FACTOR)
        self._check_free_space(needs)
        is_worth_a_notice = needs.download_bytes > _QUIET_DOWNLOAD_BYTES or not self._has_announced
        if needs.description and is_worth_a_notice:
            self._has_announced = True
            self.sources.progress.notice(f"Downloading {format_size(needs.download_bytes)}: {needs.description}.")
        if needs.image_bytes > _LARGE_IMAGE_BYTES and self.engine.slowness:
            self.sources.progress.notice(f"Note: {self.engine.slowness}.")

    def _check_free_space(self, needs: DiskNeeds) -> None:
        cache_free = shutil.disk_usage(self.sources.cache.folder).free
        engine_free = self.engine.free_space()
        _require_space("the cache", needed=needs.download_bytes * _GROWTH_FACTOR, free=cache_free)
        if engine_free is None:
            return
        on_engine_disk = needs.image_bytes
        is_same_disk = abs(engine_free - cache_free) < _DISK_TOLERANCE_BYTES
        if is_same_disk:
            on_engine_disk += needs.download_bytes
        _require_space("the images", needed=on_engine_disk * _GROWTH_FACTOR, free=engine_free)

    def run(self, job: Job) -> JobResult:
        step = job.steps[0]
        if step.program != "supervisor":
            return self._run_job(job)
        watcher_check = in_background(lambda: self._broken_watchers(step.lock))
        result = self._run_job(job)
        return replace(result, blind=watcher_check.result())

    def _broken_watchers(self, lock: Lock) -> tuple[str, ...]:
        def run_check(job: Job) -> bytes:
            return self._run_job(job).answers[0]

        return self._watcher_checks.get(lock.base.digest, lambda: broken_watchers(lock, self.sources.cache, run_check))

    def _run_job(self, job: Job) -> JobResult:
        machine_lock = self._slots.machine_lock
        with as_machine_error():
            for key, wheel in job.wheels.items():
                self.sources.store.attach(key, wheel)
            with machine_lock.shared():
                images = self._build_images(job)
                steps, set_up_answer = self._run_set_up(job, images)
            hold_machine = machine_lock.exclusive if job.alone else machine_lock.shared
            with hold_machine(), self._room_for_servers(job):
                replies = self._run_steps(job, steps, images)
                if job.is_last_of_cell:
                    self._containers.remove_group(job.cell)
        return JobResult(
            machine=self.engine.machine,
            images=tuple(reply.image_id for reply in replies),
            mounted=tuple(position for position, reply in enumerate(replies) if reply.mounted),
            answers=tuple(reply.line for reply in replies),
            first=set_up_answer,
        )

    def _room_for_servers(self, job: Job) -> AbstractContextManager[None]:
        if job.steps[0].may_fork:
            return self._slots.keep_servers(job.steps[0].sandbox)
        return nullcontext()

    def _build_images(self, job: Job) -> dict[str, Image]:
        """Build the images of a job's steps, and return them by the id of their lock."""
        locks = {step.lock.id: step.lock for step in job.all_steps}
        images = {}
        for lock_id, lock in locks.items():
            self.sources.stop.check()
            self.builder.hold(lock)
            images[lock_id] = self.builder.image(lock)
            self.builder.prefetch(lock)
            self.engine.ensure(images[lock_id])
        return images

    def _run_set_up(self, job: Job, images: dict[str, Image]) -> tuple[Sequence[JobStep], bytes | None]:
        """Run the job's set-up step, if it has one.

        Returns the other steps, with the files that it wrote added to their requests; and its answer, without them.
        """
        if not job.first:
            return job.steps, None
        set_up = replace(job.first, request=job.first.request | {"keeps_files": True})
        try:
            reply = self._run_step(job, set_up, images[set_up.lock.id])
            answer = dict(json.loads(reply.line))
        except (ValueError, TypeError):
            raise MachineError("a container's report could not be read, so its cell has no verdict") from None
        packed_files = answer.pop("parcel", None)
        steps = []
        if packed_files:
            steps = [replace(step, request=step.request | {"parcel": packed_files}) for step in job.steps]
        return steps, json.dumps(answer).encode()

    def _run_steps(self, job: Job, steps: Sequence[JobStep], images: dict[str, Image]) -> list[Reply]:
        if job.in_turn:
            return [self._run_step(job, step, images[step.lock.id]) for step in steps]
        futures: list[Future[Reply]] = []
        with self._count_as_active(), ExitStack() as cancellations:
            for step in steps:
                if step.may_share:
                    self._wait_for_a_free_container(futures, step_count=len(steps), may_fork=step.may_fork)
                self.sources.stop.check()
                future = self._step_threads.submit(self._run_step, job, step, images[step.lock.id])
                futures.append(future)
                cancellations.callback(future.cancel)
            return [future.result() for future in futures]

    def _wait_for_a_free_container(self, futures: Sequence[Future[Reply]], step_count: int, *, may_fork: bool) -> None:
        """Wait a little for one of a job's runs to end, so that the next can reuse its container.

        Runs follow each other in one container, or in as many as keep the job's share of the cores busy.
        """
        cores = self.capacity // len(self._active_jobs)
        runs_per_container = _FORKED_RUNS_PER_CONTAINER if may_fork else _RUNS_PER_CONTAINER
        most_containers = max(1, min(step_count // runs_per_container, cores))
        running = [future for future in futures if not future.done()]
        if len(running) < most_containers:
            return
        has_spare_core = len(running) < cores
        if may_fork:
            timeout: float = _SHORT_WAIT_TO_FORK_SECONDS if has_spare_core else _LONG_WAIT_TO_FORK_SECONDS
        else:
            timeout = _SHORT_WAIT_SECONDS if has_spare_core else _LONG_WAIT_SECONDS
        wait(running, timeout=timeout, return_when=FIRST_COMPLETED)

    @contextmanager
    def _count_as_active(self) -> Iterator[None]:
        token = object()
        self._active_jobs.add(token)
        try:
            yield
        finally:
            self._active_jobs.remove(token)

    def _run_step(self, job: Job, step: JobStep, image: Image) -> Reply:
        command = _command_for(step)
        group = job.cell if step.may_share else ""
        request = EncodedRequest(step, job, self.engine.machine)
        with self._slots.take(step.sandbox, step.gpus) as gpu_ids:
            sandbox = replace(step.sandbox, gpus=gpu_ids)
            return self._containers.ask(image, sandbox, command, request, seconds=step.seconds, group=group)

    def interact(self, image: Image, sandbox: Sandbox, gpus: int, command: Sequence[str]) -> int:
        """Run a command on the user's terminal, and return its exit status."""
        with self._slots.take(sandbox, gpus) as gpu_ids:
            return self.engine.interact(image, replace(sandbox, gpus=gpu_ids), command)

    def close(self) -> None:
        self.sources.stop.set()
        self._containers.close()
        self.engine.close()
        self._cache_in_use.close()

"""Prepare and run jobs on this machine's engine. A cluster's workers each hold one of these too."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from harness.base.errors import MachineError, as_machine_error
from harness.base.host.threads import Once, in_background
from harness.base.model.lock import Lock
from harness.base.model.sandbox import Machine, Sandbox
from harness.base.text import count, listed, size
from harness.containers.cache_limit import make_room
from harness.containers.engines import Image, Pool, Reply, open_engine
from harness.containers.images.builder import Builder
from harness.inside.events import PROGRAMS
from harness.sources.clients import Sources
from harness.sources.system import system_key

from .job import Encoded, Job, JobResult, JobStep
from .slots import Slots
from .watchers import blind_on

# Wheels grow by up to this much when they are unpacked and compiled.
_GROWTH = 2
# How long a run waits for its cell's container before it gets another: with a core to spare, and without.
_SHORT_WAIT, _LONG_WAIT = 0.3, 2
_WORTH_SAYING, _LARGE, _HUGE = 10 << 20, 100 << 20, 1 << 30


class Local:
    def __init__(
        self, sources: Sources, engine: str, jobs: int | None, slots: Callable[[Machine], Slots] | None = None
    ) -> None:
        self.sources = sources
        self.engine = open_engine(engine, sources)
        self._in_use = ExitStack()
        self._in_use.enter_context(sources.cache.in_use())
        machine = self.engine.machine
        self.arch, self.capacity = machine.arch, jobs or machine.cpus
        self._containers = Pool(self.engine, most_idle=4 + 2 * self.capacity)
        self.builder = Builder(self.engine, self._containers, sources)
        self._slots = slots(machine) if slots else Slots(machine, jobs, sources.cache, sources.stop)
        self._blind: Once[tuple[str, ...]] = Once()
        self._steps = ThreadPoolExecutor(jobs or 2 * machine.cpus, "run")
        self._active: set[object] = set()
        self._announced: set[str] = set()
        self._has_announced = False

    def lacks_gpus(self, wanted: int) -> str | None:
        machine = self.engine.machine
        if wanted <= len(machine.gpus):
            return None
        if not machine.gpus:
            return f"{machine.engine} offers no GPU here"
        return f"it needs {wanted} GPUs, and {machine.engine} offers {len(machine.gpus)} here"

    def needs(self, locks: Sequence[Lock]) -> tuple[int, str, int]:
        """Return the bytes to download, what they are, and bytes to put into images, beyond what was announced
        before.
        """
        store, bases = self.sources.store, self.sources.bases
        unbuilt = [
            (lock, some) for lock in {lock.id: lock for lock in locks}.values() if (some := self.builder.missing(lock))
        ]
        wheels = {wheel.key: wheel for _, some in unbuilt for wheel in some if wheel.key not in self._announced}
        fresh = {lock.base.digest: lock.base for lock, _ in unbuilt if lock.base.digest not in self._announced}
        self._announced.update(wheels, fresh)
        sizes = [store.size(one) for one in wheels.values() if one.source != "candidate" and not store.has(one)]
        absent = [base for base in fresh.values() if not bases.has(base) and not self.builder.has_base(base)]
        systems = {system_key(lock.system): lock.system for lock in locks if not self.sources.system.has(lock.system)}
        tools = [one for key, packages in systems.items() if key not in self._announced for one in packages]
        self._announced.update(systems)
        kinds = (sizes, "wheel"), (absent, "base"), (tools, "system package")
        what = listed([count(len(items), noun) for items, noun in kinds if items])
        download = sum(sizes) + sum(base.size for base in absent) + sum(tool.size for tool in tools)
        return download, what, sum(wheel.size or 0 for wheel in wheels.values())

    def announce(self, locks: Sequence[Lock]) -> None:
        for lock in locks:
            self.builder.hold(lock)
        download, what, building = self.needs(locks)
        if download or building:
            make_room(self.sources, download * _GROWTH)
        cache_free, engine_free = shutil.disk_usage(self.sources.cache.folder).free, self.engine.free_space()
        demands = [("the cache", download * _GROWTH, cache_free)]
        if engine_free is not None:
            same_disk = abs(engine_free - cache_free) < _LARGE
            demands.append(("the images", (building + (download if same_disk else 0)) * _GROWTH, engine_free))
        for name, needed, free in demands:
            if needed > max(free, _LARGE):
                advice = "Free some space (`repro prune` helps), then add --resume"
                raise MachineError(
                    f"this needs about {size(needed)} of disk for {name}, and {size(free)} is free. {advice}"
                )
        # A search fetches a little at each step, which is not worth a line.
        if what and (download > _WORTH_SAYING or not self._has_announced):
            self._has_announced = True
            self.sources.progress.notice(f"Downloading {size(download)}: {what}.")
        if building > _HUGE and self.engine.slowness:
            self.sources.progress.notice(f"Note: {self.engine.slowness}.")

    def _image(self, step: JobStep) -> Image:
        self.sources.stop.check()
        self.builder.hold(step.lock)
        image = self.builder.image(step.lock)
        self.builder.prefetch(step.lock)
        self.engine.ensure(image)
        return image

    def run(self, job: Job) -> JobResult:
        step = job.steps[0]
        if step.program != "supervisor":
            return self._run(job)
        check = partial(blind_on, step.lock, self.sources.cache, lambda provoking: self._run(provoking).answers[0])
        blind = in_background(lambda: self._blind.get(step.lock.base.digest, check))
        return replace(self._run(job), blind=blind.result())

    def _run(self, job: Job) -> JobResult:
        with as_machine_error():
            for key, wheel in job.wheels.items():
                self.sources.store.attach(key, wheel)
            with self._slots.floor.shared():
                images = {key: self._image(step) for key, step in {one.lock.id: one for one in job.all_steps}.items()}
                steps, first = self._after_first(job, images)
            with self._slots.floor.alone() if job.alone else self._slots.floor.shared():
                finished = self._run_steps(job, steps, images)
        return JobResult(
            machine=self.engine.machine,
            images=tuple(one.image_id for one in finished),
            mounted=tuple(position for position, one in enumerate(finished) if one.mounted),
            answers=tuple(one.line for one in finished),
            first=first,
        )

    def _after_first(self, job: Job, images: dict[str, Image]) -> tuple[Sequence[JobStep], bytes | None]:
        """Return the other steps, with the files that the first one wrote; and its answer, without them."""
        if not job.first:
            return job.steps, None
        step = replace(job.first, request=job.first.request | {"keeps_files": True})
        try:
            answer = dict(json.loads(self._run_step(job, step, images[step.lock.id]).line))
        except (ValueError, TypeError):
            raise MachineError("a container's report could not be read, so its cell has no verdict") from None
        parcel = answer.pop("parcel", None)
        steps = [replace(one, request=one.request | {"parcel": parcel}) for one in job.steps if parcel]
        return steps, json.dumps(answer).encode()

    def _run_steps(self, job: Job, steps: Sequence[JobStep], images: dict[str, Image]) -> list[Reply]:
        if job.in_turn:
            return [self._run_step(job, step, images[step.lock.id]) for step in steps]
        started: list[Future[Reply]] = []
        with self._counted(), ExitStack() as unfinished:
            for step in steps:
                # Runs follow each other in one container, or in as many as keep the cores busy.
                cores = self.capacity // len(self._active)
                running = [future for future in started if not future.done()]
                if step.may_share and len(running) >= max(1, min(len(steps) // 2, cores)):
                    wait(running, _SHORT_WAIT if len(running) < cores else _LONG_WAIT, FIRST_COMPLETED)
                self.sources.stop.check()
                started.append(self._steps.submit(self._run_step, job, step, images[step.lock.id]))
                unfinished.callback(started[-1].cancel)
            return [future.result() for future in started]

    @contextmanager
    def _counted(self) -> Iterator[None]:
        self._active.add(token := object())
        try:
            yield
        finally:
            self._active.remove(token)

    def _run_step(self, job: Job, step: JobStep, image: Image) -> Reply:
        # Each program is a stub from images/layout.py, which calls the `main` of its module in inside/.
        # The supervisor needs no site-packages; it starts faster without, and no package can disturb it.
        command = ["python3", *(["-S"] if step.program == "supervisor" else []), f"{PROGRAMS}/{step.program}.py"]
        command += ["--stay"] if step.may_share else []
        with self._slots.take(step.sandbox, step.gpus) as gpus:
            sandbox, request = replace(step.sandbox, gpus=gpus), Encoded(step, job, self.engine.machine)
            group = job.cell if step.may_share else ""
            return self._containers.ask(image, sandbox, command, request, step.seconds, group)

    def interact(self, image: Image, sandbox: Sandbox, gpus: int, command: Sequence[str]) -> int:
        with self._slots.take(sandbox, gpus) as taken:
            return self.engine.interact(image, replace(sandbox, gpus=taken), command)

    def close(self) -> None:
        self.sources.stop.set()
        self._containers.close()
        self.engine.close()
        self._in_use.close()

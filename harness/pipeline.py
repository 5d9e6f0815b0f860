"""cells -> locks -> jobs -> observations -> verdicts -> record. Commands differ only in the cells that they hand in."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

from . import plan
from .candidates import Candidate
from .cell import Cell
from .disk import write_if_changed
from .errors import MachineError, Stopped, Untestable, as_machine_error
from .evidence import Prepared, blank_entry, judged_entry
from .images.layout import layout
from .job import Job, Result, run_step
from .packages.lock import Lock
from .record import Entry
from .study import Study
from .threads import in_background
from .verdict import Verdict

# Cells are resolved this many at a time, so that the first are running while later ones resolve.
_BATCH = 48
# Each order's place, and a function that gives its entry or raises its trouble. None ends the recording.
_Queue = queue.SimpleQueue[tuple[int, Callable[[], Entry]] | None]


@dataclass(frozen=True)
class Order:
    cell: Cell
    runs: int
    resume: bool = False
    """Whether a current entry with as many runs will do."""
    candidate: Candidate | None = None
    clean_runs_needed: int = 1


@dataclass
class Pipeline:
    study: Study
    troubles: list[MachineError] = field(default_factory=list)
    ran: list[Entry] = field(default_factory=list)
    """What was run in this invocation, whether or not it displaced the record's entry."""

    def run(self, orders: Sequence[Order]) -> list[Entry]:
        """The result of each order, each recorded as it comes. Trouble leaves a verdict None and goes to `troubles`."""
        ledger, progress = self.study.ledger, self.study.session.progress
        if fresh := [blank_entry(self.study, order.cell) for order in orders if not ledger.get(order.cell)]:
            ledger.add(fresh)
        progress.planned(len(orders))
        done: _Queue = queue.SimpleQueue()
        room = threading.Semaphore(_BATCH + 4 * self.study.session.executor.capacity)
        # Recording has a thread of its own, so that an interrupt never lands between a result and its write.
        recorder = in_background(lambda: self._record(orders, done, room))
        feeder = in_background(lambda: self._feed(orders, done, room))
        feeder.add_done_callback(lambda feeder: done.put(None) if feeder.exception() else None)
        try:
            entries = recorder.result()
        except BaseException:
            self.study.session.sources.stop.set()
            done.put(None)
            recorder.exception()
            raise
        feeder.result()
        return entries

    def run_all(self, orders: Sequence[Order]) -> list[Entry]:
        """For searches, which cannot go on without an answer."""
        known = len(self.troubles)
        entries = self.run(orders)
        if self.troubles[known:]:
            raise self.troubles[known]
        return entries

    def _feed(self, orders: Sequence[Order], done: _Queue, room: threading.Semaphore) -> None:
        executor = self.study.session.executor
        with ThreadPoolExecutor(4, "resolve") as pool:
            for first in range(0, len(orders), _BATCH):
                batch = [pool.submit(self._prepare, order) for order in orders[first : first + _BATCH]]
                ready = [future.result() for future in batch if not future.exception()]
                locks = [step.lock for one in ready if isinstance(one, Prepared) for step in one.job.steps]
                announced = pool.submit(executor.announce, locks)
                for place, future in enumerate(batch, first):
                    while not room.acquire(timeout=0.5):
                        self.study.session.sources.stop.check()
                    if future.exception() or not isinstance(prepared := future.result(), Prepared):
                        done.put((place, cast(Callable[[], Entry], future.result)))
                    elif announced.exception():
                        # There is no room for this batch. Earlier ones run on.
                        done.put((place, cast(Callable[[], Entry], announced.result)))
                    else:
                        executor.submit(prepared.job).add_done_callback(partial(self._deliver, done, place, prepared))

    def _deliver(self, done: _Queue, place: int, prepared: Prepared, result: Future[Result]) -> None:
        done.put((place, lambda: judged_entry(self.study.recipe, prepared, result.result())))

    def _record(self, orders: Sequence[Order], done: _Queue, room: threading.Semaphore) -> list[Entry]:
        ledger, progress = self.study.ledger, self.study.session.progress
        entries: dict[int, Entry] = {}
        while len(entries) < len(orders) and (item := done.get()):
            place, outcome = item
            room.release()
            try:
                entry = outcome()
            except (MachineError, CancelledError) as trouble:
                self.troubles.append(trouble if isinstance(trouble, MachineError) else Stopped("interrupted"))
                entry = blank_entry(self.study, orders[place].cell)
            if entry.verdict and entry is not ledger.get(entry):
                ledger.add([entry])
                self.ran += [entry] if entry.was_run else []
                progress.finished(entry)
            else:
                progress.finished(None)
            entries[place] = entry
        return [entries[place] for place in sorted(entries)]

    def _prepare(self, order: Order) -> Prepared | Entry:
        study, cell = self.study, order.cell
        study.session.sources.stop.check()
        blank, known = blank_entry(study, cell), study.ledger.get(cell)
        try:
            with as_machine_error():
                prepared = self._job(order, blank)
        except Untestable as cause:
            entry = replace(blank, verdict=Verdict.UNTESTABLE, reason=cause.reason, detail=cause.detail)
            entry = entry if cell.is_plain or cell.held is not None else replace(entry, effect="inconclusive")
            return known if known and order.resume and replace(entry, when=known.when) == known else entry
        if not known or not known.verdict or not known.evidence:
            return prepared
        current = known.fingerprint == prepared.entry.fingerprint
        if current and order.resume and (known.total >= order.runs or not known.was_run):
            return replace(known, stale=False) if known.stale else known
        if current == known.stale:
            study.ledger.add([replace(known, stale=not current)])
        return prepared

    def _job(self, order: Order, blank: Entry) -> Prepared:
        study, recipe, cell = self.study, self.study.recipe, order.cell
        what = plan.trial(recipe, cell)
        study.check_gpus(cell)
        wheels: set[bytes] = set()

        def locked(trial: plan.Trial) -> Lock:
            if not order.candidate:
                return study.lock(cell, trial)
            lock, wheel = order.candidate.applied(study, cell, trial)
            wheels.add(wheel)
            return lock

        lock, sandbox = locked(what), plan.sandbox(recipe, cell, what)
        steps = [run_step(what, recipe.spec.symptom, lock, sandbox) for _ in range(order.runs)]
        controls: list[tuple[str, str | None]] = []
        for name, control in plan.controls(recipe, cell):
            try:
                steps.append(
                    run_step(control, recipe.spec.symptom, locked(control), plan.sandbox(recipe, cell, control))
                )
                controls.append((name, None))
            except Untestable as cause:
                controls.append((name, cause.detail))
        label = f"{cell.subject}-{cell.version}-py{cell.python}"
        names = {one.id: study.locks.save(label, one) for one in {step.lock.id: step.lock for step in steps}.values()}
        dockerfile = study.ledger.folder / "dockerfiles" / f"{label}-{cell.variant}-{lock.id}.Dockerfile"
        write_if_changed(dockerfile, layout(lock).dockerfile.encode())
        job = Job(steps=tuple(steps), files=recipe.files, wheels=tuple(wheels))
        entry = replace(blank, fingerprint=f"{blank.fingerprint}.{'+'.join(names)}")
        return Prepared(entry, what, names[lock.id], job, order.runs, tuple(controls), order.clean_runs_needed)

"""The threads that carry many orders through the steps at once. They know nothing of what a step does."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial
from typing import Protocol, cast

from ..errors import MachineError, Stopped
from ..executors import Executor
from ..executors.job import Result
from ..host.threads import Stop, in_background
from ..model.record import Entry
from .jobs import Prepared
from .order import Order

# Cells are prepared this many at a time, so that the first are running while later ones resolve.
_BATCH = 48


class Stages(Protocol):
    def prepare(self, order: Order) -> Prepared | Entry:
        """An entry, if the order needs no run."""

    def judge(self, prepared: Prepared, result: Result) -> Entry: ...

    def record(self, order: Order, outcome: Entry | MachineError) -> Entry: ...


class Flow:
    def __init__(self, orders: Sequence[Order], stages: Stages, executor: Executor, stop: Stop) -> None:
        self._orders, self._stages, self._executor, self._stop = orders, stages, executor, stop
        # Each order's place, and a function that gives its entry or raises its trouble. None ends the recording.
        self._done: queue.SimpleQueue[tuple[int, Callable[[], Entry]] | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(_BATCH + 4 * executor.capacity)

    def run(self) -> list[Entry]:
        # Recording has a thread of its own, so that an interrupt never lands between a result and its write.
        recorder = in_background(self._record)
        feeder = in_background(self._feed)
        feeder.add_done_callback(lambda feeder: self._done.put(None) if feeder.exception() else None)
        try:
            entries = recorder.result()
        except BaseException:
            self._stop.set()
            self._done.put(None)
            recorder.exception()
            raise
        feeder.result()
        return entries

    def _feed(self) -> None:
        with ThreadPoolExecutor(4, "resolve") as pool:
            for first in range(0, len(self._orders), _BATCH):
                batch = [pool.submit(self._stages.prepare, order) for order in self._orders[first : first + _BATCH]]
                ready = [future.result() for future in batch if not future.exception()]
                locks = [step.lock for one in ready if isinstance(one, Prepared) for step in one.job.all_steps]
                announced = pool.submit(self._executor.announce, locks)
                for place, future in enumerate(batch, first):
                    while not self._room.acquire(timeout=0.5):
                        self._stop.check()
                    self._send(place, future, announced)

    def _send(self, place: int, preparing: Future[Prepared | Entry], announced: Future[None]) -> None:
        if preparing.exception() or not isinstance(prepared := preparing.result(), Prepared):
            self._done.put((place, cast(Callable[[], Entry], preparing.result)))
        elif announced.exception():
            # There is no room on the disk for this batch. Earlier ones run on.
            self._done.put((place, cast(Callable[[], Entry], announced.result)))
        else:
            self._executor.submit(prepared.job).add_done_callback(partial(self._deliver, place, prepared))

    def _deliver(self, place: int, prepared: Prepared, result: Future[Result]) -> None:
        self._done.put((place, lambda: self._stages.judge(prepared, result.result())))

    def _record(self) -> list[Entry]:
        entries: dict[int, Entry] = {}
        while len(entries) < len(self._orders) and (item := self._done.get()):
            place, finish = item
            self._room.release()
            outcome: Entry | MachineError
            try:
                outcome = finish()
            except MachineError as trouble:
                outcome = trouble
            except CancelledError:
                outcome = Stopped("interrupted")
            entries[place] = self._stages.record(self._orders[place], outcome)
        return [entries[place] for place in sorted(entries)]

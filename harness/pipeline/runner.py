"""Runs a recipe's cells side by side. Commands and searches differ only in the orders that they hand it."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from harness.base.errors import HarnessError, MachineError, Untestable, as_machine_error
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock
from harness.base.model.record import Blame, Entry, Outcome, Record
from harness.base.model.release import ReleaseMap
from harness.base.model.ruling import Ruling
from harness.base.model.values import timestamp
from harness.judge.rulings import accepted_outcome, ruled_entry, with_ruling
from harness.recipes.load import Recipe
from harness.recipes.plan import Plan
from harness.results.pages import results_folder
from harness.results.storage.records import RecordStore
from harness.results.storage.rulings import read_ruling

from .jobs import resolve
from .preparation import make_plan, open_record_store, open_run_context, reconcile
from .run_cell import run_cell
from .run_context import RunContext
from .session import Session
from .tasks import CellTask, Finished, InfrastructureFailure, NeedsMoreRuns

# Cells are resolved this many at a time, so that the first are running while later ones resolve.
_BATCH = 48
_log = logging.getLogger(__name__)


class Runner:
    """Runs the cells of one recipe, and records them. What it returns is as the ruling makes it; the ledger is not."""

    def __init__(
        self, plan: Plan, run_context: RunContext, record_store: RecordStore, ruling: Ruling | None = None
    ) -> None:
        self._ruling = ruling
        self.accepted: Callable[[], Outcome | None] = self._accepted_here
        """Gives the outcome that a maintainer has accepted as right."""
        self.plan, self.run_context, self.record_store = plan, run_context, record_store
        self.recipe, self.runs, self.series = plan.recipe, plan.runs, list(plan.series.values())
        self.sources, self.locks, self.builds = run_context.sources, run_context.locks, run_context.builds
        self._executor, self._supply = run_context.executor, run_context.supply
        self.progress, self.stop = self.sources.progress, self.sources.stop
        self.arch, self.capacity = self._executor.arch, self._executor.capacity
        self.troubles: list[MachineError] = []
        self.ran: list[Entry] = []
        """What was run in this invocation, whether or not it displaced the record's entry."""

    def run(self, orders: Sequence[CellTask]) -> list[Entry]:
        """Carry out orders side by side, and record each result as it comes.

        Trouble leaves a verdict None and goes to `troubles`.
        """
        if fresh := [self.plan.blank_entry(order.cell) for order in orders if not self.entry(order.cell)]:
            self.record_store.add(fresh)
        self.progress.planned(len(orders))
        if orders and self._supply.is_unexplored:
            # One run learns which input files the probe asks for, instead of every run of every cell.
            self._finish(replace(orders[0], runs=1, is_scout=True))
        pool, started = ThreadPoolExecutor(self.capacity * 3 // 2 + 1, "cell"), list[Future[Entry]]()
        try:
            for first in range(0, len(orders), _BATCH):
                batch = orders[first : first + _BATCH]
                no_room = self._announce(batch)
                started += [pool.submit(self._entry_for, order, no_room) for order in batch]
            return [future.result() for future in started]
        except BaseException:
            self.stop.set()
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _announce(self, orders: Sequence[CellTask]) -> InfrastructureFailure | None:
        """Say what these cells will download. Their locks are kept, so `carry` does not resolve them again."""

        def locks_of(order: CellTask) -> list[Lock]:
            with suppress(Untestable, MachineError), as_machine_error():
                return resolve(self.recipe, order, self.run_context).locks
            return []

        def is_done(order: CellTask) -> bool:
            known = self.entry(order.cell)
            return bool(order.resume and known and not known.stale and known.total >= order.runs)

        pool, to_run = ThreadPoolExecutor(4, "resolve"), [order for order in orders if not is_done(order)]
        try:
            self._executor.announce([lock for locks in pool.map(locks_of, to_run) for lock in locks])
        except MachineError as error:
            return InfrastructureFailure(error)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return None

    def _finish(self, order: CellTask) -> Finished | InfrastructureFailure:
        """Carry an order for as long as it needs more runs."""
        while True:
            known = self._supply.fetched
            step = run_cell(order, self.plan, self.run_context, self.record_store)
            if not isinstance(step, NeedsMoreRuns):
                return step
            # Another cell may have fetched the same files meanwhile.
            if step.missed and not self._supply.fetch(step.missed) and self._supply.fetched == known:
                return InfrastructureFailure(MachineError("a run keeps asking for files that its inputs do not list"))
            order = step.order

    def _entry_for(self, order: CellTask, no_room: InfrastructureFailure | None) -> Entry:
        step = no_room or self._finish(order)
        if isinstance(step, InfrastructureFailure):
            self.troubles.append(step.error)
            self.progress.finished(None)
            return self.plan.blank_entry(order.cell)
        entry = ruled_entry(step.entry, self.accepted())
        if step.is_new and entry.was_run:
            self.ran.append(entry)
        self.progress.finished(entry if step.is_new and not order.quiet else None)
        _log.debug("%s: %s (%s)", entry.describe(), entry.verdict, entry.detail)
        return entry

    def run_all(self, orders: Sequence[CellTask]) -> list[Entry]:
        """Carry out orders as `run` does, but raise trouble: a search cannot go on without an answer."""
        known = len(self.troubles)
        entries = self.run(orders)
        if self.troubles[known:]:
            raise self.troubles[known]
        return entries

    @property
    def record(self) -> Record:
        return with_ruling(self.record_store.record, self._ruling)

    def _accepted_here(self) -> Outcome | None:
        return accepted_outcome(self.record_store.record, self.record.ruling) if self._ruling else None

    def entry(self, cell: Cell) -> Entry | None:
        entry = self.record_store.get(cell)
        return ruled_entry(entry, self.accepted()) if entry and entry.outcome else entry

    def can_run(self, cell: Cell) -> bool:
        """Say whether the recipe has this cell's series, for this machine."""
        return cell.series in self.plan.series and (cell.variant == "cpu" or not self._executor.lacks_gpus(1))

    def lock(self, cell: Cell) -> Lock:
        """Return the lock that an entry was run with, or the one that a cell would get.

        Raises Untestable if it has none.
        """
        if isinstance(cell, Entry) and cell.evidence:
            return self.record_store.locks.read(cell.evidence.lock)
        return self.locks.lock(cell)

    def likely_pythons(self, cell: Cell) -> list[str]:
        return self.locks.likely_pythons(cell)

    def releases(self, name: str) -> ReleaseMap:
        return self.sources.index.releases(name)

    @contextmanager
    def experiments_apart(self) -> Iterator[None]:
        """Move the blame experiments of this block to `record.history` when it ends."""
        known = {entry.key for entry in self.record.cells}
        try:
            yield
        finally:
            self.record_store.retire(lambda entry: entry.key not in known and entry.held is not None)

    def keep_blame(self, blame: Blame) -> None:
        others = [old for old in self.record.blames if (old.series.key, old.good) != (blame.series.key, blame.good)]
        self.record_store.revise(blames=(*others, blame))

    def saw(self, versions: Iterable[str]) -> None:
        """Note that these releases are no news to `recheck` any more."""
        self.record_store.revise(seen_releases=tuple(sorted({*self.record.seen_releases, *versions}, key=Version)))

    def close(self) -> None:
        """Date the record, and draw its pages."""
        self.record_store.revise(checked=timestamp())
        with self.record_store.locked():
            results_folder.redraw(self.record_store.folder, self.record, self.progress)


def open_runner(session: Session, recipe: Recipe, folder: Path, ruling: Ruling | None = None) -> Runner:
    """Open the work on a recipe. `folder` holds the recipe's record and locks."""
    record_store = open_record_store(folder, recipe)
    plan = make_plan(session, recipe)
    run_context = open_run_context(session, plan, record_store)
    reconcile(record_store, plan, run_context)
    return Runner(plan, run_context, record_store, ruling)


@contextmanager
def working_on(session: Session, recipe: Recipe) -> Iterator[Runner]:
    """Open the work on a recipe in the user's results.

    However the work ends, the record and the table in the user's results show what was finished.
    """
    runner = open_runner(session, recipe, session.folder_of(recipe), read_ruling(recipe.name))
    try:
        yield runner
    except BaseException:
        with suppress(HarnessError):
            runner.close()
        raise
    runner.close()

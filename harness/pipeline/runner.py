"""Run a recipe's cells side by side. Commands and searches differ only in the tasks that they give the runner."""

import logging
from collections.abc import Iterable, Iterator, Sequence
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
from harness.judge.rulings import accepted_outcome, with_accepted_outcome, with_ruling
from harness.recipes.load import Recipe
from harness.recipes.plan import Plan
from harness.results.pages import results_folder
from harness.results.storage.records import RecordStore
from harness.results.storage.rulings import read_ruling

from .jobs import lock_cell
from .preparation import make_plan, open_record_store, open_run_context, reconcile
from .run_cell import run_cell
from .run_context import RunContext
from .session import Session
from .tasks import CellTask, Finished, InfrastructureFailure, NeedsMoreRuns

# Cells are resolved this many at a time, so that the first are running while later ones resolve.
_BATCH_SIZE = 48
_RESOLVING_THREADS = 4
_log = logging.getLogger(__name__)


def _forks_disagreed(entry: Entry) -> bool:
    return bool(entry.evidence and entry.evidence.forks_disagreed and not entry.stale)


class Runner:
    """Runs the cells of one recipe, and records them.

    For example, with a runner from one of the two functions at the end of this module:

        entries = runner.run_or_raise([CellTask(cell, runner.runs) for cell in runner.plan.cells])

    A maintainer's ruling is applied to the entries and the record that it returns, and never to what it stores.
    With `ruled_like`, the entries follow that other runner's ruling.
    """

    def __init__(
        self,
        plan: Plan,
        run_context: RunContext,
        record_store: RecordStore,
        ruling: Ruling | None = None,
        *,
        ruled_like: "Runner | None" = None,
    ) -> None:
        self.plan = plan
        self.run_context = run_context
        self.record_store = record_store
        self._ruling = ruling
        self._ruled_like = ruled_like

        self.recipe = plan.recipe
        self.runs = plan.runs
        """The usual number of runs for a cell."""
        self.series = list(plan.series.values())
        """One cell of each series."""
        self.sources = run_context.sources
        self.locks = run_context.locks
        self.builds = run_context.builds
        self.progress = self.sources.progress
        self.stop = self.sources.stop
        self._executor = run_context.executor
        self._inputs = run_context.inputs
        self.arch = self._executor.arch
        self.capacity = self._executor.capacity

        self.infrastructure_errors: list[MachineError] = []
        """The infrastructure errors that have left cells unfinished."""
        self.new_entries: list[Entry] = []
        """What was run in this invocation, whether or not it replaced the record's entry."""
        self._series_without_forks = {entry.series for entry in record_store.record.cells if _forks_disagreed(entry)}

    def run(self, tasks: Sequence[CellTask]) -> list[Entry]:
        """Run tasks side by side, and record each result as it comes. Return one entry for each task.

        After an infrastructure error, the entry has no verdict, and the runner keeps the error.
        """
        entries = self._run_side_by_side(tasks)
        if not any(_forks_disagreed(entry) for entry in entries):
            return entries
        rerun = {entry.key: entry for entry in self._run_side_by_side(self._tasks_to_replace_forks())}
        return [rerun.get(entry.key, entry) for entry in entries]

    def _tasks_to_replace_forks(self) -> list[CellTask]:
        """Return a normal launch for each forked run in a series in which forking changes the result."""
        tasks = []
        for entry in self.record_store.record.cells:
            if entry.series in self._series_without_forks and entry.is_plain and entry.evidence and not entry.stale:
                forked_count = sum(run.forked for run in entry.evidence.runs)
                if forked_count:
                    tasks.append(CellTask(entry.but(), forked_count))
        return tasks

    def _run_side_by_side(self, tasks: Sequence[CellTask]) -> list[Entry]:
        blank_entries = [self.plan.blank_entry(task.cell) for task in tasks if not self.entry(task.cell)]
        if blank_entries:
            self.record_store.add(blank_entries)
        self.progress.planned(len(tasks))
        if tasks and self._inputs.awaits_first_request:
            # One run learns which input files the probe asks for, instead of every run of every cell.
            self._run_until_finished(replace(tasks[0], runs=1, discovers_inputs=True))

        pool = ThreadPoolExecutor(max_workers=self.capacity * 3 // 2 + 1, thread_name_prefix="cell")
        futures: list[Future[Entry]] = []
        try:
            for start in range(0, len(tasks), _BATCH_SIZE):
                batch = tasks[start : start + _BATCH_SIZE]
                batch_failure = self._announce_downloads(batch)
                futures += [pool.submit(self._run_task, task, batch_failure) for task in batch]
            return [future.result() for future in futures]
        except BaseException:
            self.stop.set()
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def run_or_raise(self, tasks: Sequence[CellTask]) -> list[Entry]:
        """Like `run`, but raise the first infrastructure error: a search cannot go on without an answer."""
        earlier_errors = len(self.infrastructure_errors)
        entries = self.run(tasks)
        if len(self.infrastructure_errors) > earlier_errors:
            raise self.infrastructure_errors[earlier_errors]
        return entries

    def _announce_downloads(self, tasks: Sequence[CellTask]) -> InfrastructureFailure | None:
        """Tell the executor what these cells will download. It refuses that if the disk has no room.

        The locks are cached, so `run_cell` does not resolve them again.
        """
        unfinished = [task for task in tasks if not self._has_enough_runs(task)]
        pool = ThreadPoolExecutor(max_workers=_RESOLVING_THREADS, thread_name_prefix="resolve")
        try:
            locks_by_task = pool.map(self._locks_of, unfinished)
            self._executor.announce([lock for locks in locks_by_task for lock in locks])
        except MachineError as error:
            return InfrastructureFailure(error)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return None

    def _has_enough_runs(self, task: CellTask) -> bool:
        entry = self.entry(task.cell)
        if not task.resume or not entry or entry.stale:
            return False
        return entry.total >= task.runs

    def _locks_of(self, task: CellTask) -> list[Lock]:
        try:
            with as_machine_error():
                return lock_cell(self.recipe, task, self.run_context).locks
        except (Untestable, MachineError):
            # `run_cell` resolves the cell too, and reports the error.
            return []

    def _run_task(self, task: CellTask, batch_failure: InfrastructureFailure | None) -> Entry:
        if task.cell.series in self._series_without_forks:
            task = replace(task, forks_disagreed=True)
        result = batch_failure or self._run_until_finished(task)
        if isinstance(result, InfrastructureFailure):
            self.infrastructure_errors.append(result.error)
            self.progress.finished(None)
            return self.plan.blank_entry(task.cell)
        entry = with_accepted_outcome(result.entry, self._accepted_outcome())
        if _forks_disagreed(entry):
            self._series_without_forks.add(entry.series)
        if result.is_new and entry.was_run:
            self.new_entries.append(entry)
        self.progress.finished(entry if result.is_new and not task.quiet else None)
        _log.debug("%s: %s (%s)", entry.describe(), entry.verdict, entry.detail)
        return entry

    def _run_until_finished(self, task: CellTask) -> Finished | InfrastructureFailure:
        while True:
            fetched_before = self._inputs.fetched_count
            result = run_cell(task, self.plan, self.run_context, self.record_store)
            if not isinstance(result, NeedsMoreRuns):
                return result
            if result.missed:
                has_fetched = self._inputs.fetch(result.missed)
                # Another cell may have fetched the same files meanwhile.
                if not has_fetched and self._inputs.fetched_count == fetched_before:
                    error = MachineError("a run keeps asking for files that its inputs do not list")
                    return InfrastructureFailure(error)
            task = result.task

    @property
    def record(self) -> Record:
        return with_ruling(self.record_store.record, self._ruling)

    def _accepted_outcome(self) -> Outcome | None:
        """Return the outcome that a maintainer has accepted as right."""
        if self._ruled_like:
            return self._ruled_like._accepted_outcome()
        if not self._ruling:
            return None
        # The record's `ruling` is None if ours has expired.
        return accepted_outcome(self.record_store.record, self.record.ruling)

    def entry(self, cell: Cell) -> Entry | None:
        """Return the record's entry for a cell. Nothing is run."""
        entry = self.record_store.get(cell)
        if entry and entry.outcome:
            return with_accepted_outcome(entry, self._accepted_outcome())
        return entry

    def can_run(self, cell: Cell) -> bool:
        """Say whether the recipe has this cell's series, and this machine has any GPU that it needs."""
        if cell.series not in self.plan.series:
            return False
        return cell.variant != "cuda" or not self._executor.lacks_gpus(1)

    def lock(self, cell: Cell) -> Lock:
        """Return the lock that an entry was run with, or the one that a cell would get.

        Raises Untestable if it has none.
        """
        if isinstance(cell, Entry) and cell.evidence:
            return self.record_store.locks.read(cell.evidence.lock)
        return self.locks.lock(cell)

    def likely_pythons(self, cell: Cell) -> list[str]:
        """Return the Pythons on which the cell's release can probably be installed."""
        return self.locks.likely_pythons(cell)

    def releases(self, name: str) -> ReleaseMap:
        """Return the releases of any package of the index."""
        return self.sources.index.releases(name)

    @contextmanager
    def archiving_experiments(self) -> Iterator[None]:
        """Keep the blame experiments of this block out of the table: move them to `record.history` when it ends."""
        earlier_cells = {entry.key for entry in self.record.cells}
        try:
            yield
        finally:
            self.record_store.move_to_history(lambda entry: entry.key not in earlier_cells and entry.held is not None)

    def save_blame(self, blame: Blame) -> None:
        """Store a blame, in place of an earlier one for the same boundary."""
        others = [old for old in self.record.blames if (old.series.key, old.good) != (blame.series.key, blame.good)]
        self.record_store.set_fields(blames=(*others, blame))

    def mark_releases_seen(self, versions: Iterable[str]) -> None:
        """Record that `recheck` need not treat these releases as new."""
        seen = {*self.record.seen_releases, *versions}
        self.record_store.set_fields(seen_releases=tuple(sorted(seen, key=Version)))

    def close(self) -> None:
        """Date the record, and write its pages."""
        self.record_store.set_fields(checked=timestamp())
        with self.record_store.locked():
            results_folder.update_pages(self.record_store.folder, self.record, self.progress)


def open_runner(session: Session, recipe: Recipe, folder: Path, ruling: Ruling | None = None) -> Runner:
    """Make a runner whose record and locks are in `folder`, and bring that record up to date with the recipe."""
    record_store = open_record_store(folder, recipe)
    plan = make_plan(session, recipe)
    run_context = open_run_context(session, plan, record_store)
    reconcile(record_store, plan, run_context)
    return Runner(plan, run_context, record_store, ruling)


@contextmanager
def open_results_runner(session: Session, recipe: Recipe) -> Iterator[Runner]:
    """Open a runner on the user's results folder, with the recipe's ruling, and close it at the end.

    However the block ends, the record and its pages show what was finished.
    """
    runner = open_runner(session, recipe, session.folder_of(recipe), read_ruling(recipe.name))
    try:
        yield runner
    except BaseException:
        with suppress(HarnessError):
            runner.close()
        raise
    runner.close()

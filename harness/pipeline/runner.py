"""Runs a recipe's cells. Commands and searches differ only in the orders that they hand it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from ..candidates.protocol import Workshop
from ..errors import HarnessError, InputsMissed
from ..model.cell import Cell
from ..model.lock import Lock
from ..model.record import Blame, Entry, Record
from ..model.release import ReleaseMap
from ..recipe.load import Recipe
from .comparing import Unsettled
from .flow import Flow
from .jobs import Prepared
from .order import Order
from .session import Session
from .steps import Steps
from .study import Study


class Runner:
    def __init__(self, session: Session, study: Study) -> None:
        self.study, self.runs = study, study.runs
        self.workshop = Workshop(session.sources, study.locks, study.builds, session.executor)
        self._steps = Steps(study, self.workshop)
        self.troubles, self.ran = self._steps.troubles, self._steps.ran

    def run(self, orders: Sequence[Order]) -> list[Entry]:
        """The result of each order, each recorded as it comes. Trouble leaves a verdict None and goes to `troubles`."""
        sources = self.workshop.sources
        if fresh := [self.study.blank_entry(order.cell) for order in orders if not self.entry(order.cell)]:
            self.study.ledger.add(fresh)
        sources.progress.planned(len(orders))
        if orders and self.study.supply.is_unexplored:
            self._scout(orders[0])
        return self._flow(orders)

    def _flow(self, orders: Sequence[Order]) -> list[Entry]:
        """Cells that lacked an input, and comparisons that need more pairs, go round again."""
        entries = Flow(orders, self._steps, self.workshop.executor, self.workshop.sources.stop).run()
        causes = {
            place: cause for place, order in enumerate(orders) if (cause := self._steps.again.pop(order.cell.key, None))
        }
        if missed := {place: cause for place, cause in causes.items() if isinstance(cause, InputsMissed)}:
            if not self.study.supply.fetch({name for one in missed.values() for name in one.missed}):
                raise next(iter(missed.values()))
            self._scout(orders[next(iter(missed))])
        again = [cause.order if isinstance(cause, Unsettled) else orders[place] for place, cause in causes.items()]
        for place, entry in zip(causes, self._flow(again) if again else (), strict=True):
            entries[place] = entry
        return entries

    def _scout(self, order: Order) -> None:
        """Learn which files a probe asks for with one run at a time, which counts for nothing, instead of with all."""
        while isinstance(prepared := self._steps.prepare(replace(order, runs=1)), Prepared):
            self.workshop.executor.announce(prepared.locked.locks)
            try:
                with suppress(Unsettled):
                    self._steps.judge(prepared, self.workshop.executor.submit(prepared.job).result())
                return
            except InputsMissed as error:
                if not self.study.supply.fetch(error.missed):
                    raise

    def run_all(self, orders: Sequence[Order]) -> list[Entry]:
        """For searches, which cannot go on without an answer."""
        known = len(self.troubles)
        entries = self.run(orders)
        if self.troubles[known:]:
            raise self.troubles[known]
        return entries

    @property
    def record(self) -> Record:
        return self.study.ledger.record

    def entry(self, cell: Cell) -> Entry | None:
        return self.study.ledger.get(cell)

    def lock(self, cell: Cell) -> Lock:
        """The lock that an entry was run with, or the one that a cell would get. Raises Untestable if it has none."""
        if isinstance(cell, Entry) and cell.evidence:
            return self.study.saved_locks.read(cell.evidence.lock)
        return self.study.locks.lock(cell)

    def likely_pythons(self, cell: Cell) -> list[str]:
        return self.study.locks.pythons.likely(cell)

    def releases(self, name: str) -> ReleaseMap:
        return self.workshop.sources.index.releases(name)

    @contextmanager
    def experiments_apart(self) -> Iterator[None]:
        """Those made meanwhile go to the history: programs that read a matrix expect one cell for each combination."""
        known = {entry.key for entry in self.record.cells}
        try:
            yield
        finally:
            if any(entry.key not in known and entry.held is not None for entry in self.record.cells):
                self.study.ledger.revise(lambda entry: entry if entry.key in known or entry.held is None else None)

    def keep_blame(self, blame: Blame) -> None:
        others = [old for old in self.record.blames if (old.series.key, old.good) != (blame.series.key, blame.good)]
        self.study.ledger.revise(blames=(*others, blame))


@contextmanager
def working_on(session: Session, recipe: Recipe) -> Iterator[Runner]:
    """However the work ends, the record and the table show what was finished."""
    study = Study(session, recipe)
    study.open()
    try:
        yield Runner(session, study)
    except BaseException:
        with suppress(HarnessError):
            study.close()
        raise

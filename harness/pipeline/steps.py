"""What happens to one cell: it is locked, made into a job, run by an executor, judged and recorded."""

from collections.abc import Hashable
from dataclasses import replace

from ..candidates.protocol import Workshop
from ..errors import InputsMissed, MachineError, Untestable, as_machine_error
from ..executors.job import Result
from ..host.disk import write_if_changed
from ..images.layout import layout
from ..judge.outdated import is_outdated
from ..model.cell import Cell
from ..model.record import Entry
from ..model.verdict import Effect, Verdict
from .comparing import Unsettled
from .entries import judged_entry, unprepared
from .jobs import Locked, Prepared, cell_label, check_gpus, lock_cell, make_job, with_built_wheels
from .order import Order
from .study import Study


def _remaining(order: Order, current: Entry | None) -> Order:
    """Only the runs that are missing, where they will be pooled with the current entry's."""
    if not current or not order.resume or current.verdict == Verdict.OTHER_FAILURE:
        return order
    return replace(order, runs=order.runs - current.total, clean_runs_needed=order.clean_runs_needed - current.total)


class Steps:
    def __init__(self, study: Study, workshop: Workshop) -> None:
        self._study, self._recipe, self._ledger = study, study.recipe, study.ledger
        self._workshop, self._progress = workshop, workshop.sources.progress
        self.troubles: list[MachineError] = []
        self.again: dict[Hashable, InputsMissed | Unsettled] = {}
        """The cells that must be run again, by their keys."""
        self.ran: list[Entry] = []
        """What was run in this invocation, whether or not it displaced the record's entry."""

    def prepare(self, order: Order) -> Prepared | Entry:
        workshop, supply = self._workshop, self._study.supply
        workshop.sources.stop.check()
        try:
            with as_machine_error():
                check_gpus(self._recipe, order.cell, workshop.executor)
                order = replace(order, cell=workshop.locks.settled(order.cell))
                locked = lock_cell(self._recipe, order, workshop, supply)
                entry = self._save_locks(order.cell, locked)
                current = self._current_entry(entry)
                if current and order.resume and (current.total >= order.runs or not current.was_run):
                    return current
                if locked.preparation and not locked.preparation.lock:
                    return unprepared(entry, locked.preparation.obstacle)
                locked = with_built_wheels(locked, workshop)
                return make_job(self._recipe, _remaining(order, current), entry, locked, supply)
        except Untestable as cause:
            return self._untestable(order, cause)

    def judge(self, prepared: Prepared, result: Result) -> Entry:
        return judged_entry(self._recipe, prepared, result)

    def record(self, order: Order, outcome: Entry | MachineError) -> Entry:
        if isinstance(outcome, InputsMissed | Unsettled):
            self.again[order.cell.key] = outcome
            return self._study.blank_entry(order.cell)
        if isinstance(outcome, MachineError):
            self.troubles.append(outcome)
            self._progress.finished(None)
            return self._study.blank_entry(order.cell)
        if outcome is self._ledger.get(outcome):
            self._progress.finished(None)
            return outcome
        outcome = self._ledger.add_runs(outcome, lambda earlier: not is_outdated(earlier, self._recipe))
        if outcome.was_run:
            self.ran.append(outcome)
        self._progress.finished(None if order.quiet else outcome)
        return outcome

    def _save_locks(self, cell: Cell, locked: Locked) -> Entry:
        """Returns the cell's unfinished entry, whose fingerprint now covers them."""
        label = cell_label(cell)
        locks = {lock.id: lock for lock in locked.locks}
        for lock in locks.values():
            self._study.saved_locks.save(label, lock)
        dockerfile = self._ledger.folder / "dockerfiles" / f"{label}-{cell.variant}-{locked.lock.id}.Dockerfile"
        write_if_changed(dockerfile, layout(locked.lock).dockerfile.encode())
        blank = self._study.blank_entry(cell)
        return replace(blank, fingerprint=f"{blank.fingerprint}.{'+'.join(locks)}")

    def _untestable(self, order: Order, cause: Untestable) -> Entry:
        blank, known = self._study.blank_entry(order.cell), self._ledger.get(order.cell)
        effect: Effect | None = "inconclusive" if order.cell.is_remedy else None
        entry = replace(blank, verdict=Verdict.UNTESTABLE, reason=cause.reason, detail=cause.detail, effect=effect)
        unchanged = known and order.resume and replace(entry, when=known.when) == known
        return known if known and unchanged else entry

    def _current_entry(self, unfinished: Entry) -> Entry | None:
        """The record's entry if it has this fingerprint. Either way, its `stale` is brought up to date."""
        known = self._ledger.get(unfinished)
        if not known or not known.verdict or not known.evidence:
            return None
        stale = known.fingerprint != unfinished.fingerprint or self._study.is_misjudged(known)
        if stale != known.stale:
            self._ledger.add([replace(known, stale=stale)])
        return None if stale else self._ledger.get(unfinished)

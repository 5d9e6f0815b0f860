"""What happens to one planned cell: it is resolved, built, run, judged and recorded."""

from dataclasses import replace

from harness.base.errors import MachineError, Untestable, as_machine_error
from harness.base.host.disk import write_if_changed
from harness.base.model.record import RULES, Entry
from harness.base.model.verdict import Effect, Verdict
from harness.containers.images.layout import layout
from harness.recipes.plan import Plan
from harness.results.storage.records import RecordStore

from .entries import judge_result, unprepared
from .jobs import Locked, cell_label, prepare_job, resolve
from .run_context import RunContext
from .tasks import CellTask, Finished, InfrastructureFailure, NeedsMoreRuns


def run_cell(
    order: CellTask, plan: Plan, run_context: RunContext, record_store: RecordStore
) -> Finished | NeedsMoreRuns | InfrastructureFailure:
    try:
        with as_machine_error():
            locked = resolve(plan.recipe, order, run_context)
            blank = _with_saved_locks(plan.blank_entry(locked.cell), locked, record_store)
            current = _current_entry(blank, record_store)
            if current and order.resume and (current.total >= order.runs or not current.was_run):
                return Finished(current, is_new=False)
            if locked.preparation and not locked.preparation.lock:
                return Finished(record_store.add_runs(unprepared(blank, locked.preparation.obstacle)))
            prepared = prepare_job(plan.recipe, _remaining(order, current), blank, locked, run_context)
            result = run_context.executor.run(prepared.job)
            judged = judge_result(plan.recipe, prepared, result)
            if isinstance(judged, NeedsMoreRuns) or order.is_scout:
                return judged
            return Finished(record_store.add_runs(judged.entry))
    except Untestable as cause:
        return _untestable(order, plan.blank_entry(order.cell), cause, record_store)
    except MachineError as error:
        return InfrastructureFailure(error)


def _with_saved_locks(blank: Entry, locked: Locked, record_store: RecordStore) -> Entry:
    """Store the cell's locks and its Dockerfile, and let its fingerprint cover the locks."""
    label, locks = cell_label(blank), {lock.id: lock for lock in locked.locks}
    for lock in locks.values():
        record_store.locks.save(label, lock)
    dockerfile = record_store.folder / "dockerfiles" / f"{label}-{blank.variant}-{locked.lock.id}.Dockerfile"
    write_if_changed(dockerfile, layout(locked.lock).dockerfile.encode())
    return replace(blank, fingerprint=f"{blank.fingerprint}.{'+'.join(locks)}")


def _current_entry(blank: Entry, record_store: RecordStore) -> Entry | None:
    """Return the record's entry if it has this fingerprint and today's rules. Its `stale` is brought up to date."""
    known = record_store.get(blank)
    if not known or not known.verdict or not known.evidence:
        return None
    stale = known.fingerprint != blank.fingerprint or known.evidence.rules < RULES
    if stale != known.stale:
        record_store.add([replace(known, stale=stale)])
    return None if stale else record_store.get(blank)


def _remaining(order: CellTask, current: Entry | None) -> CellTask:
    """Cut an order to the runs that are missing, where they will be pooled with the current entry's."""
    if not current or not order.resume or current.verdict == Verdict.OTHER_FAILURE:
        return order
    bug = replace(order.bug, clean_runs_needed=order.bug.clean_runs_needed - current.total)
    return replace(order, runs=order.runs - current.total, bug=bug)


def _untestable(order: CellTask, blank: Entry, cause: Untestable, record_store: RecordStore) -> Finished:
    effect: Effect | None = "inconclusive" if blank.is_remedy else None
    entry = replace(blank, verdict=Verdict.UNTESTABLE, reason=cause.reason, detail=cause.detail, effect=effect)
    known = record_store.get(blank)
    if known and order.resume and replace(entry, when=known.when) == known:
        return Finished(known, is_new=False)
    return Finished(record_store.add_runs(entry))

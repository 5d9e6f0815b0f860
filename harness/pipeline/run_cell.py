"""What happens to one cell: it is resolved, built, run, judged and recorded."""

from dataclasses import replace

from harness.base.errors import MachineError, Untestable, as_machine_error
from harness.base.host.disk import write_if_changed
from harness.base.model.record import RULES, Entry
from harness.base.model.verdict import Effect, Verdict
from harness.containers.images.layout import layout
from harness.recipes.plan import Plan
from harness.results.storage.records import RecordStore

from .entries import judge_result, with_failed_preparation
from .jobs import LockedCell, cell_label, lock_cell, prepare_job
from .run_context import RunContext
from .tasks import CellTask, Finished, InfrastructureFailure, NeedsMoreRuns


def run_cell(
    task: CellTask, plan: Plan, run_context: RunContext, record_store: RecordStore
) -> Finished | NeedsMoreRuns | InfrastructureFailure:
    """Run one cell and record its verdict. A cell that cannot exist here is recorded as untestable."""
    try:
        with as_machine_error():
            return _run_and_record(task, plan, run_context, record_store)
    except Untestable as cause:
        return _record_untestable(task, plan.blank_entry(task.cell), cause, record_store)
    except MachineError as error:
        return InfrastructureFailure(error)


def _run_and_record(
    task: CellTask, plan: Plan, run_context: RunContext, record_store: RecordStore
) -> Finished | NeedsMoreRuns:
    locked = lock_cell(plan.recipe, task, run_context)
    blank = _save_locks(plan.blank_entry(locked.cell), locked, record_store)

    current = _current_entry(blank, record_store)
    if current and task.resume:
        if current.total >= task.runs or not current.was_run:
            return Finished(current, is_new=False)
        task = _without_finished_runs(task, current)
    if locked.preparation and not locked.preparation.lock:
        failed = with_failed_preparation(blank, locked.preparation.obstacle)
        return Finished(record_store.add_runs(failed))

    prepared = prepare_job(plan.recipe, task, blank, locked, run_context)
    result = run_context.executor.run(prepared.job)
    judged = judge_result(plan.recipe, prepared, result)
    if isinstance(judged, NeedsMoreRuns) or task.discovers_inputs:
        return judged
    return Finished(record_store.add_runs(judged.entry))


def _save_locks(blank: Entry, locked: LockedCell, record_store: RecordStore) -> Entry:
    """Store the cell's locks and its Dockerfile. Return the entry with a fingerprint that covers the locks."""
    label = cell_label(blank)
    locks_by_id = {lock.id: lock for lock in locked.locks}
    for lock in locks_by_id.values():
        record_store.locks.save(label, lock)
    dockerfile = record_store.folder / "dockerfiles" / f"{label}-{blank.variant}-{locked.lock.id}.Dockerfile"
    write_if_changed(dockerfile, layout(locked.lock).dockerfile.encode())
    return replace(blank, fingerprint=f"{blank.fingerprint}.{'+'.join(locks_by_id)}")


def _current_entry(blank: Entry, record_store: RecordStore) -> Entry | None:
    """Return the record's entry if it has this fingerprint and today's rules. Its `stale` is brought up to date."""
    recorded = record_store.get(blank)
    if not recorded or not recorded.verdict or not recorded.evidence:
        return None
    stale = recorded.fingerprint != blank.fingerprint or recorded.evidence.rules < RULES
    if stale != recorded.stale:
        record_store.add([replace(recorded, stale=stale)])
    if stale:
        return None
    return record_store.get(blank)


def _without_finished_runs(task: CellTask, current: Entry) -> CellTask:
    """Reduce a task to the runs that are missing, if they will be pooled with those of the current entry."""
    if current.verdict == Verdict.OTHER_FAILURE:
        return task
    bug = replace(task.bug, clean_runs_needed=task.bug.clean_runs_needed - current.total)
    return replace(task, runs=task.runs - current.total, bug=bug)


def _record_untestable(task: CellTask, blank: Entry, cause: Untestable, record_store: RecordStore) -> Finished:
    effect: Effect | None = "inconclusive" if blank.is_remedy else None
    entry = replace(blank, verdict=Verdict.UNTESTABLE, reason=cause.reason, detail=cause.detail, effect=effect)
    recorded = record_store.get(blank)
    if recorded and task.resume and replace(entry, when=recorded.when) == recorded:
        return Finished(recorded, is_new=False)
    return Finished(record_store.add_runs(entry))

"""What happens to one planned cell: it is resolved, built, run, judged and recorded."""

from dataclasses import replace

from harness.base.errors import MachineError, Untestable, as_machine_error
from harness.base.host.disk import write_if_changed
from harness.base.model.record import RULES, Entry
from harness.base.model.verdict import Effect, Verdict
from harness.containers.images.layout import layout
from harness.recipes.plan import Plan
from harness.results.ledger.records import Ledger

from .entries import judge_result, unprepared
from .jobs import Locked, cell_label, prepare_job, resolve
from .order import Again, Done, Order, Trouble
from .workshop import Workshop


def carry(order: Order, plan: Plan, workshop: Workshop, ledger: Ledger) -> Done | Again | Trouble:
    try:
        with as_machine_error():
            locked = resolve(plan.recipe, order, workshop)
            blank = _with_saved_locks(plan.blank_entry(locked.cell), locked, ledger)
            current = _current_entry(blank, ledger)
            if current and order.resume and (current.total >= order.runs or not current.was_run):
                return Done(current, is_new=False)
            if locked.preparation and not locked.preparation.lock:
                return Done(ledger.add_runs(unprepared(blank, locked.preparation.obstacle)))
            prepared = prepare_job(plan.recipe, _remaining(order, current), blank, locked, workshop)
            result = workshop.executor.run(prepared.job)
            judged = judge_result(plan.recipe, prepared, result)
            if isinstance(judged, Again) or order.is_scout:
                return judged
            return Done(ledger.add_runs(judged.entry))
    except Untestable as cause:
        return _untestable(order, plan.blank_entry(order.cell), cause, ledger)
    except MachineError as error:
        return Trouble(error)


def _with_saved_locks(blank: Entry, locked: Locked, ledger: Ledger) -> Entry:
    """Store the cell's locks and its Dockerfile, and let its fingerprint cover the locks."""
    label, locks = cell_label(blank), {lock.id: lock for lock in locked.locks}
    for lock in locks.values():
        ledger.locks.save(label, lock)
    dockerfile = ledger.folder / "dockerfiles" / f"{label}-{blank.variant}-{locked.lock.id}.Dockerfile"
    write_if_changed(dockerfile, layout(locked.lock).dockerfile.encode())
    return replace(blank, fingerprint=f"{blank.fingerprint}.{'+'.join(locks)}")


def _current_entry(blank: Entry, ledger: Ledger) -> Entry | None:
    """Return the record's entry if it has this fingerprint and today's rules. Its `stale` is brought up to date."""
    known = ledger.get(blank)
    if not known or not known.verdict or not known.evidence:
        return None
    stale = known.fingerprint != blank.fingerprint or known.evidence.rules < RULES
    if stale != known.stale:
        ledger.add([replace(known, stale=stale)])
    return None if stale else ledger.get(blank)


def _remaining(order: Order, current: Entry | None) -> Order:
    """Cut an order to the runs that are missing, where they will be pooled with the current entry's."""
    if not current or not order.resume or current.verdict == Verdict.OTHER_FAILURE:
        return order
    bug = replace(order.bug, clean_runs_needed=order.bug.clean_runs_needed - current.total)
    return replace(order, runs=order.runs - current.total, bug=bug)


def _untestable(order: Order, blank: Entry, cause: Untestable, ledger: Ledger) -> Done:
    effect: Effect | None = "inconclusive" if blank.is_remedy else None
    entry = replace(blank, verdict=Verdict.UNTESTABLE, reason=cause.reason, detail=cause.detail, effect=effect)
    known = ledger.get(blank)
    if known and order.resume and replace(entry, when=known.when) == known:
        return Done(known, is_new=False)
    return Done(ledger.add_runs(entry))

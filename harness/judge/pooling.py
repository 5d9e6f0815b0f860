"""Count the runs of one fingerprint together, so that a run that showed the bug is never forgotten."""

from dataclasses import replace

from harness.base.model.record import Entry
from harness.base.model.verdict import Effect, Verdict

from . import confidence

_CONCLUSIVE = (Verdict.REPRODUCED, Verdict.NOT_REPRODUCED, Verdict.FLAKY)


def _has_clean_run(entry: Entry) -> bool:
    if not entry.evidence or entry.reason == "control":
        return False
    return any(run.result == "clean" for run in entry.evidence.runs)


def can_pool(old: Entry, new: Entry) -> bool:
    """Say whether the runs of two entries may be counted together.

    An entry that failed in another way is pooled only if that shows the bug to be flaky. Otherwise one day on a busy
    machine would spoil a cell for ever.
    """
    if old.fingerprint != new.fingerprint or not (old.evidence and new.evidence):
        return False
    if old.evidence.rules != new.evidence.rules:
        return False
    if old.verdict in _CONCLUSIVE and new.verdict in _CONCLUSIVE:
        return True
    if old.has_sighting and _has_clean_run(new):
        return True
    return new.has_sighting and _has_clean_run(old)


def pooled(old: Entry, new: Entry) -> Entry:
    """Return one entry with the runs of both. `can_pool` must allow that."""
    assert new.evidence
    if new.evidence.forks_disagreed:
        old = _without_forked_runs(old)
    assert old.evidence
    shown = old.reproduced + new.reproduced
    total = old.total + new.total
    # Each run of a training is compared by itself, so that bug may be flaky.
    if new.evidence.baseline and not new.errors:
        verdict, detail = _pooled_comparison(new, shown=shown, total=total)
    else:
        verdict, detail = _pooled_verdict(old, new, shown=shown, total=total)
    reason = "noise" if verdict == Verdict.OTHER_FAILURE else None
    outcome = new.outcome
    if shown and old.outcome != new.outcome:
        outcome = None
    return replace(
        new,
        verdict=verdict,
        reproduced=shown,
        total=total,
        reason=reason,
        difference=new.difference or old.difference,
        desync=new.desync or old.desync,
        divergence=new.divergence or old.divergence,
        errors=old.errors if old.divergence and not new.divergence else new.errors,
        detail=detail,
        seen=new.seen or old.seen,
        outcome=outcome,
        effect=_pooled_effect(old, new),
        remarks=tuple(dict.fromkeys(old.remarks + new.remarks)),
        crashed_at_exit=old.crashed_at_exit and new.crashed_at_exit,
        evidence=replace(new.evidence, runs=old.evidence.runs + new.evidence.runs),
    )


def _without_forked_runs(entry: Entry) -> Entry:
    assert entry.evidence
    forked = [run for run in entry.evidence.runs if run.forked]
    normal = tuple(run for run in entry.evidence.runs if not run.forked)
    return replace(
        entry,
        reproduced=entry.reproduced - sum(run.result == "symptom" for run in forked),
        total=entry.total - len(forked),
        evidence=replace(entry.evidence, runs=normal),
    )


def _pooled_comparison(new: Entry, *, shown: int, total: int) -> tuple[Verdict, str]:
    """Return the verdict and its detail. Two comparisons that disagree are noise, and never flaky."""
    if 0 < shown < total:
        return Verdict.OTHER_FAILURE, f"one comparison showed it and another did not: {new.detail}"
    return new.verdict or Verdict.OTHER_FAILURE, new.detail or ""


def _pooled_verdict(old: Entry, new: Entry, *, shown: int, total: int) -> tuple[Verdict, str]:
    """Return the verdict and its detail."""
    if not shown and new.errors:
        return Verdict.NOT_REPRODUCED, new.detail or ""
    if not shown:
        return Verdict.NOT_REPRODUCED, confidence.describe_clean_runs(total)
    if shown == total:
        return Verdict.REPRODUCED, new.detail or ""
    affected = new if new.has_sighting else old
    return Verdict.FLAKY, f"{confidence.describe_rate(shown, total)}: {affected.seen or affected.detail}"


def _pooled_effect(old: Entry, new: Entry) -> Effect | None:
    if not new.is_remedy:
        return new.effect
    if old.reproduced or new.reproduced:
        return "no-effect"
    if old.effect == "works" and not new.predates_bug:
        return "works"
    return new.effect

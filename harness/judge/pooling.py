"""Runs with one fingerprint are pooled, so that a sighting is never forgotten."""

from dataclasses import replace

from harness.base.model.record import Entry
from harness.base.model.verdict import Verdict

from . import confidence

_ANSWERS = (Verdict.REPRODUCED, Verdict.NOT_REPRODUCED, Verdict.FLAKY)


def _clean_runs(entry: Entry) -> int:
    runs = entry.evidence.runs if entry.evidence and entry.reason != "control" else ()
    return sum(run.result == "clean" for run in runs)


def can_pool(old: Entry, new: Entry) -> bool:
    """Say whether two entries' runs may be counted together.

    Runs that failed otherwise stay out of a pool unless it is flaky: one busy day must not spoil a cell for ever.
    """
    if old.fingerprint != new.fingerprint or not (old.evidence and new.evidence):
        return False
    if old.evidence.rules != new.evidence.rules:
        return False
    if old.verdict in _ANSWERS and new.verdict in _ANSWERS:
        return True
    return (old.has_sighting and _clean_runs(new) > 0) or (new.has_sighting and _clean_runs(old) > 0)


def pooled(old: Entry, new: Entry) -> Entry:
    assert old.evidence and new.evidence
    shown, total = old.reproduced + new.reproduced, old.total + new.total
    if new.evidence.baseline and 0 < shown < total:
        verdict, detail = Verdict.OTHER_FAILURE, f"one comparison showed it and another did not: {new.detail}"
    elif new.evidence.baseline:
        verdict, detail = new.verdict or Verdict.OTHER_FAILURE, new.detail or ""
    elif not shown:
        verdict, detail = Verdict.NOT_REPRODUCED, confidence.clean_sentence(total)
    elif shown == total:
        verdict, detail = Verdict.REPRODUCED, new.detail or ""
    else:
        seen = new if new.has_sighting else old
        verdict, detail = Verdict.FLAKY, f"{confidence.rate_sentence(shown, total)}: {seen.seen or seen.detail}"
    effect = new.effect
    if new.is_remedy:
        effect = "no-effect" if shown else "works" if old.effect == "works" and not new.predates_bug else new.effect
    return replace(
        new,
        verdict=verdict,
        reproduced=shown,
        total=total,
        reason="noise" if verdict == Verdict.OTHER_FAILURE else None,
        difference=new.difference or old.difference,
        detail=detail,
        seen=new.seen or old.seen,
        outcome=new.outcome if not shown or old.outcome == new.outcome else None,
        effect=effect,
        remarks=tuple(dict.fromkeys(old.remarks + new.remarks)),
        crashed_at_exit=old.crashed_at_exit and new.crashed_at_exit,
        evidence=replace(new.evidence, runs=old.evidence.runs + new.evidence.runs),
    )

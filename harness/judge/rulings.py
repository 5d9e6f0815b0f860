"""Whether a ruling still stands, and what it makes of a record. Pure.

A ruling is applied each time that a record is read. Nothing that is stored depends on it, so deleting it takes it back.
"""

from dataclasses import replace

from packaging.version import Version

from harness.base.model.record import Entry, Head, Outcome, Record, Reported
from harness.base.model.ruling import Ruling
from harness.base.model.verdict import Verdict, verdict_of_all

from .claims import with_claims
from .output_matching import same_values

_ACCEPTED = "a maintainer has accepted this outcome as the right one"


def _differ(ruled_on: str | None, today: str | None) -> bool:
    """Say whether two digests differ. One that is not known differs from none."""
    return bool(ruled_on and today and ruled_on != today)


def stands(ruling: Ruling, *, issue: str | None, reported: Reported | None, probe: str | None) -> bool:
    """Say whether the issue, its report and the probe are still those that were ruled on, as far as they are known."""
    if _differ(ruling.probe, probe):
        return False
    if ruling.issue and issue and ruling.issue.lower() != issue.lower():
        return False
    if not reported:
        return True
    if not (ruling.code or ruling.probe):
        return False
    if _differ(ruling.code, reported.code) or _differ(ruling.results, reported.results):
        return False
    # Somebody has seen the bug on the release that was accepted as its fix, or on a later one.
    return not (ruling.release and reported.last_seen and Version(reported.last_seen) >= Version(ruling.release))


def accepted_outcome(record: Record, ruling: Ruling | None) -> Outcome | None:
    """Return what the release does whose change a maintainer has accepted."""
    if not ruling or not ruling.release or ruling.is_dismissal:
        return None
    cells = (entry for entry in record.cells if entry.is_plain and entry.order == Version(ruling.release))
    return next((entry.outcome for entry in cells if entry.outcome), None)


def _is_same(outcome: Outcome, accepted: Outcome) -> bool:
    if outcome.kind == accepted.kind == "error":
        return outcome.text.partition(":")[0] == accepted.text.partition(":")[0]
    return outcome.kind == accepted.kind and same_values(outcome.text, accepted.text)


def ruled_entry(entry: Entry, accepted: Outcome | None) -> Entry:
    """Return a cell as a clean one, if its runs end as the accepted release's do."""
    if not (accepted and entry.outcome and _is_same(entry.outcome, accepted)):
        return entry
    is_a_remedy = entry.is_remedy and not entry.predates_bug
    return replace(
        entry,
        verdict=Verdict.NOT_REPRODUCED,
        reproduced=0,
        reason=None,
        detail=_ACCEPTED,
        seen=None,
        outcome=replace(entry.outcome, kind="right"),
        effect="works" if is_a_remedy else entry.effect,
    )


def _ruled_head(head: Head | None, accepted: Outcome | None) -> Head | None:
    if not head or not accepted:
        return head
    cells = tuple(ruled_entry(entry, accepted) for entry in head.cells)
    return replace(head, cells=cells, verdict=verdict_of_all(entry.verdict for entry in cells))


def with_ruling(record: Record, ruling: Ruling | None) -> Record:
    """Return the record as a ruling makes it, or as it is if the ruling has lapsed."""
    about = record.about
    if not ruling or not stands(ruling, issue=about.issue, reported=record.reported, probe=about.probe_digest):
        return record
    accepted = accepted_outcome(record, ruling)
    is_of_this_change = any(change.new.version == ruling.release for change in record.changes[:1])
    if not (ruling.is_dismissal or accepted or is_of_this_change):
        return record
    ruled = replace(
        record,
        ruling=ruling,
        cells=tuple(ruled_entry(entry, accepted) for entry in record.cells),
        main=_ruled_head(record.main, accepted),
    )
    return with_claims(ruled)

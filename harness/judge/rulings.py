"""Whether a maintainer's ruling still applies, and how it changes a record.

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


def _has_changed(ruled_on: str | None, today: str | None) -> bool:
    """Say whether a digest has changed since the ruling. If either is unknown, it has not."""
    return bool(ruled_on and today and ruled_on != today)


def ruling_applies(ruling: Ruling, *, issue: str | None, reported: Reported | None, probe: str | None) -> bool:
    """Say whether the issue, its report and the probe are still those that were ruled on, as far as they are known."""
    if _has_changed(ruling.probe, probe):
        return False
    if ruling.issue and issue and ruling.issue.lower() != issue.lower():
        return False
    if not reported:
        return True
    if not (ruling.code or ruling.probe):
        return False
    if _has_changed(ruling.code, reported.code) or _has_changed(ruling.results, reported.results):
        return False
    if ruling.release and reported.last_seen:
        # The ruling expires if somebody has seen the bug on the release that was accepted as its fix, or later.
        return Version(reported.last_seen) < Version(ruling.release)
    return True


def accepted_outcome(record: Record, ruling: Ruling | None) -> Outcome | None:
    """Return the outcome of the release whose change a maintainer has accepted as the fix."""
    if not ruling or not ruling.release or ruling.is_dismissal:
        return None
    for entry in record.cells:
        if entry.is_plain and entry.order == Version(ruling.release) and entry.outcome:
            return entry.outcome
    return None


def _is_same_outcome(outcome: Outcome, accepted: Outcome) -> bool:
    if outcome.kind != accepted.kind:
        return False
    if outcome.kind == "error":
        # Only the class counts, and not the message.
        return outcome.text.partition(":")[0] == accepted.text.partition(":")[0]
    return same_values(outcome.text, accepted.text)


def with_accepted_outcome(entry: Entry, accepted: Outcome | None) -> Entry:
    """Return the entry as a clean one if it has the accepted outcome, and otherwise as it is."""
    if not (accepted and entry.outcome and _is_same_outcome(entry.outcome, accepted)):
        return entry
    effect = entry.effect
    if entry.is_remedy and not entry.predates_bug:
        effect = "works"
    return replace(
        entry,
        verdict=Verdict.NOT_REPRODUCED,
        reproduced=0,
        reason=None,
        detail=_ACCEPTED,
        seen=None,
        outcome=replace(entry.outcome, kind="right"),
        effect=effect,
    )


def _head_with_accepted_outcome(head: Head | None, accepted: Outcome | None) -> Head | None:
    if not head or not accepted:
        return head
    cells = tuple(with_accepted_outcome(entry, accepted) for entry in head.cells)
    return replace(head, cells=cells, verdict=verdict_of_all(entry.verdict for entry in cells))


def with_ruling(record: Record, ruling: Ruling | None) -> Record:
    """Return the record with a ruling applied, or as it is if the ruling has expired."""
    about = record.about
    if not ruling or not ruling_applies(ruling, issue=about.issue, reported=record.reported, probe=about.probe_digest):
        return record
    accepted = accepted_outcome(record, ruling)
    is_about_recorded_change = bool(record.changes) and record.changes[0].new.version == ruling.release
    if not (ruling.is_dismissal or accepted or is_about_recorded_change):
        return record
    ruled = replace(
        record,
        ruling=ruling,
        cells=tuple(with_accepted_outcome(entry, accepted) for entry in record.cells),
        main=_head_with_accepted_outcome(record.main, accepted),
    )
    return with_claims(ruled)

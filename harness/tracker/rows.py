"""Fill an issue's row in the tracker's table from its record."""

from dataclasses import replace

from harness.base.model.record import Record
from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer
from harness.base.model.values import digest
from harness.base.model.verdict import AFFECTED
from harness.judge.claims import claims
from harness.judge.locations import place_of
from harness.results.pages import remarks
from harness.results.pages.answer import DISMISSED, answer, exhibit


def dismissed(row: IssueAnswer) -> IssueAnswer:
    """Return an issue's row after a maintainer has dismissed it. Nothing of its answer is left."""
    return IssueAnswer(
        number=row.number,
        title=row.title,
        labels=row.labels,
        state=State.DISMISSED,
        said=DISMISSED,
        record=row.record,
        commented=row.commented,
        comment_id=row.comment_id,
        basis=replace(row.basis, subject="", releases="", is_cut_short=False),
    )


def with_record(row: IssueAnswer, record: Record) -> IssueAnswer:
    if record.is_dismissed:
        return dismissed(row)
    claimed, shown = claims(record), exhibit(record)
    place = place_of(shown) if shown and "raises: " in record.about.symptoms[0] else None
    state, is_confirmed = claimed.of_issue, bool(shown and shown.verdict in AFFECTED)
    # Nobody knows yet what a change means for the reporter.
    is_confirmed = is_confirmed and state is not State.CHANGED
    cells = sorted(remarks.current(record), key=lambda entry: entry.has_sighting)
    told = state, record.spans, record.changed_in, claimed.on_main, record.about.symptoms, record.about.files
    return replace(
        row,
        state=state,
        introduced_in=record.introduced_in,
        fixed_in=record.fixed_in,
        changed_in=record.changed_in,
        said=answer(record).headline,
        lacks=None,
        spans=record.spans,
        place=f"{place.what} in {place.where}" if place and ".py:" in place.where else None,
        verdicts={entry.version: str(entry.verdict) for entry in cells},
        record=record.recipe,
        answer=digest(*told)[:12] if is_confirmed else None,
    )

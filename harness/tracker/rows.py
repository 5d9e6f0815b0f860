"""Fill an issue's row in the tracker's table from its record."""

from dataclasses import replace

from harness.base.model.record import Entry, Record
from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer
from harness.base.model.values import digest
from harness.base.model.verdict import AFFECTED
from harness.judge.claims import claims
from harness.judge.locations import locate_failure
from harness.results.pages import remarks
from harness.results.pages.answer import DISMISSED, build_answer, example_cell


def dismissed_row(row: IssueAnswer) -> IssueAnswer:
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


def row_from_record(row: IssueAnswer, record: Record) -> IssueAnswer:
    """Return an issue's row with what its record claims."""
    if record.is_dismissed:
        return dismissed_row(row)
    claimed = claims(record)
    state = claimed.issue_state
    example = example_cell(record)
    answer_digest = None
    # A change gets no comment, since nobody knows yet what it means for the reporter.
    if example and example.verdict in AFFECTED and state is not State.CHANGED:
        about = record.about
        answer_digest = digest(state, record.spans, record.changed_in, claimed.on_main, about.symptoms, about.files)[
            :12
        ]
    # Where a release has several cells, one that showed the bug comes last, and so gives the verdict.
    cells = sorted(remarks.current_cells(record), key=lambda entry: entry.has_sighting)
    return replace(
        row,
        state=state,
        introduced_in=record.introduced_in,
        fixed_in=record.fixed_in,
        changed_in=record.changed_in,
        said=build_answer(record).headline,
        lacks=None,
        spans=record.spans,
        place=_exception_place(record, example),
        verdicts={entry.version: str(entry.verdict) for entry in cells},
        record=record.recipe,
        answer=answer_digest,
    )


def _exception_place(record: Record, example: Entry | None) -> str | None:
    """Return the bug's exception and where in a package it is raised. Duplicate issues are found by this."""
    if not example or "raises: " not in record.about.symptoms[0]:
        return None
    place = locate_failure(example)
    if not place or ".py:" not in place.where:
        return None
    return f"{place.what} in {place.where}"

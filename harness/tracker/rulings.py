"""Apply today's rulings to what is stored. Neither records nor a tracker's rows hold anything that a ruling says."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.base.errors import RecordError
from harness.base.model.record import Reported
from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer, Tracker
from harness.reports.answering.rulings import standing_ruling
from harness.results.storage.rulings import ruled_record

from .naming import name_of
from .rows import dismissed, with_record


def ruled_row(results: Path, tracker: Tracker, row: IssueAnswer) -> IssueAnswer | None:
    """Return an issue's row as its record and its ruling make it today. None if what had answered it is gone."""
    name = row.record or name_of(tracker.name, row.number, results)
    reported = Reported(code=row.basis.code, results=row.basis.results)
    ruling = standing_ruling(results, name, f"{tracker.address}/issues/{row.number}", reported)
    if ruling and ruling.is_dismissal:
        return dismissed(row)
    if not row.record:
        return None if row.state is State.DISMISSED else row
    with suppress(RecordError):
        record = ruled_record(results / row.record)
        return with_record(row, record) if record.cells or record.changes else None
    return None


def ruled_tracker(results: Path, tracker: Tracker) -> Tracker:
    rows = (ruled_row(results, tracker, row) for row in tracker.rows)
    return replace(tracker, rows=tuple(filter(None, rows)))

"""Apply the current rulings to a stored tracker, so that a ruling takes effect or is taken back without a run."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.base.errors import RecordError
from harness.base.model.record import Reported
from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer, Tracker
from harness.reports.answering.rulings import applicable_ruling
from harness.results.storage.rulings import read_record_with_ruling

from .naming import recipe_name_for_issue
from .rows import dismissed_row, row_from_record


def ruled_tracker(results: Path, tracker: Tracker) -> Tracker:
    """Return a tracker as the current records and rulings make it."""
    rows = [_ruled_row(results, tracker, row) for row in tracker.rows]
    return replace(tracker, rows=tuple(row for row in rows if row))


def _ruled_row(results: Path, tracker: Tracker, row: IssueAnswer) -> IssueAnswer | None:
    """Return an issue's row as its record and its ruling make it now. None if what had answered the issue is gone."""
    name = row.record or recipe_name_for_issue(tracker.name, row.number, results)
    reported = Reported(code=row.basis.code, results=row.basis.results)
    ruling = applicable_ruling(results, name, f"{tracker.address}/issues/{row.number}", reported)
    if ruling and ruling.is_dismissal:
        return dismissed_row(row)
    if not row.record:
        return None if row.state is State.DISMISSED else row
    with suppress(RecordError):
        record = read_record_with_ruling(results / row.record)
        if record.cells or record.changes:
            return row_from_record(row, record)
    return None

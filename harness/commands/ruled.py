"""Apply today's rulings to what is stored. Neither records nor a tracker's rows hold anything that a ruling says."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.base.errors import RecordError
from harness.base.model.record import Reported
from harness.base.model.ruling import REPORTS_OWN, Ruling
from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer, Tracker
from harness.judge.rulings import stands
from harness.recipes.seal import probe_digest
from harness.results.ledger.rulings import read_ruling, ruled_record
from harness.results.pages.tracker import dismissed, with_record

from .drafts import saved_recipe, saved_record
from .naming import name_of


def probe_today(results: Path, name: str) -> str | None:
    """Name the probe that would answer under this name: the recipe's, the record's, or else the report's own code."""
    if recipe := saved_recipe(name):
        return probe_digest(recipe)
    record = saved_record(results, name)
    return record.about.probe_digest if record else REPORTS_OWN


def standing_ruling(results: Path, name: str, issue: str | None, reported: Reported | None) -> Ruling | None:
    """Return the ruling of that name, unless it was made on another issue, report or probe."""
    ruling = read_ruling(name)
    return (
        ruling if ruling and stands(ruling, issue=issue, reported=reported, probe=probe_today(results, name)) else None
    )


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

"""An answer that a maintainer can accept or dismiss, and what follows from that ruling."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base.errors import InputError
from harness.base.model.record import Record, Reported
from harness.base.model.ruling import Ruling
from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer
from harness.base.model.values import timestamp
from harness.base.text import one_line
from harness.judge.claims import claims
from harness.judge.rulings import stands, with_ruling
from harness.pipeline.session import Session
from harness.reports.answering.rulings import probe_today, standing_ruling
from harness.results.pages import results_folder
from harness.results.pages.answer import answer
from harness.results.pages.contrast import contrasts
from harness.results.storage.records import RECORD_FILE, RecordStore
from harness.results.storage.rulings import keep_ruling, ruling_path
from harness.results.storage.trackers import TrackerFolder
from harness.sources.github import GitHub

from .accepted_recipe import watch_accepted
from .naming import folder_of, name_of


@dataclass(frozen=True)
class ReviewItem:
    """What a ruling is made on: a record, an issue of a tracker, or both."""

    results: Path
    name: str
    record: Record | None
    """As it is stored, without any ruling."""
    reported: Reported | None = None
    issue: str | None = None
    row: IssueAnswer | None = None
    tracker: TrackerFolder | None = None

    @property
    def ruling(self) -> Ruling | None:
        """The ruling that stands on this very answer."""
        ruling = standing_ruling(self.results, self.name, self.issue, self.reported)
        if ruling and not ruling.is_dismissal:
            return with_ruling(self.record, ruling).ruling if self.record else None
        return ruling

    @property
    def has_change(self) -> bool:
        return bool(self.record and claims(self.record).state is State.CHANGED and contrasts(self.record))

    def _dismissal(self) -> Ruling:
        title = (self.record and self.record.about.title) or (self.row and self.row.title)
        said = answer(self.record).headline if self.record else self.row and self.row.said.partition("\n")[0]
        return Ruling(
            ruling="dismissed",
            issue=self.issue,
            title=title or "",
            about=said or "",
            code=self.reported.code if self.reported else "",
            results=self.reported.results if self.reported else "",
            probe=probe_today(self.results, self.name) or "",
            day=timestamp()[:10],
        )

    def dismiss(self) -> None:
        keep_ruling(self.name, self._dismissal())

    def accept(self) -> None:
        assert self.record
        change = contrasts(self.record)[0]
        old = f"{one_line(change.old, 200)} on {change.old_release}"
        new = f"{one_line(change.new, 200)} on {change.new_release}"
        ruling = replace(
            self._dismissal(),
            ruling="accepted",
            about=f"{one_line(change.statement, 200)} gives {old}, and {new}",
            release=change.new_release,
            probe=self.record.about.probe_digest or "",
        )
        if not stands(ruling, issue=self.issue, reported=self.reported, probe=ruling.probe):
            seen = self.reported and self.reported.last_seen
            raise InputError(
                f"{self.name}: the report says that {seen} still has the bug, so {ruling.release} is no fix"
            )
        if self.record.cells and ruling.probe and ruling.probe != probe_today(self.results, self.name):
            raise InputError(
                f"{self.name}: its recipe has changed since it was run; run `repro recheck {self.name}` first"
            )
        keep_ruling(self.name, ruling)


@dataclass(frozen=True)
class RulingResult:
    """A ruling that was made, and the record as that ruling makes it."""

    ruling: Path
    record: Record | None = None
    row: IssueAnswer | None = None
    is_dismissed: bool = False
    is_closed: bool = False


def _stored_record(session: Session, name: str) -> Record | None:
    folder = session.results / name
    return RecordStore(folder).record if (folder / RECORD_FILE).is_file() else None


def find_review_item(session: Session, what: str) -> ReviewItem:
    """Find what a record's name or an issue's address stands for."""
    results = session.results
    is_address = bool(re.match(r"https?://", what))
    record = None if is_address else _stored_record(session, Path(what).name.removesuffix(".yaml"))
    if not is_address and not record:
        raise InputError(f'{results} has no record "{what}"; give the name of a record, or an issue\'s address')
    if record and not record.about.issue:
        return ReviewItem(results, record.recipe, record, record.reported)
    github = GitHub(session.sources, (record and record.about.issue) or what.partition("#")[0])
    if not github.number:
        raise InputError(f"{what} is a repository; give an issue's address")
    name = name_of(github.name, github.number, results)
    issue = f"{github.page}/issues/{github.number}"
    if record and record.recipe != name:
        return ReviewItem(results, record.recipe, record, record.reported, issue)
    record = record or _stored_record(session, name)
    tracker = folder_of(github.name, results)
    row = tracker.row(github.number)
    known = record.reported if record else None
    if not known and row and row.basis.code:
        known = Reported(code=row.basis.code, results=row.basis.results)
    return ReviewItem(results, name, record, known, issue, row, tracker)


def settle(session: Session, item: ReviewItem) -> RulingResult:
    """Redraw a record's pages after a ruling and, if that accepts its change, have a recipe watch it."""
    ruling = item.ruling
    assert ruling
    record = item.record and with_ruling(item.record, ruling)
    if record and not ruling.is_dismissal:
        record = watch_accepted(session, record)
    if record:
        results_folder.redraw(session.results / item.name, record, session.progress)
    return RulingResult(ruling_path(item.name), record, item.row, ruling.is_dismissal)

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
from harness.judge.rulings import ruling_applies, with_ruling
from harness.pipeline.session import Session
from harness.reports.answering.rulings import applicable_ruling, current_probe_digest
from harness.results.pages import results_folder
from harness.results.pages.answer import build_answer
from harness.results.pages.contrast import contrasts
from harness.results.storage.records import RECORD_FILE, RecordStore
from harness.results.storage.rulings import ruling_path, write_ruling
from harness.results.storage.trackers import TrackerFolder
from harness.sources.github import GitHub

from .accepted_recipe import watch_accepted
from .naming import recipe_name_for_issue, tracker_folder_of


@dataclass(frozen=True)
class ReviewItem:
    """What a ruling is made on: a record, an issue of a tracker, or both. `find_review_item` makes one."""

    results: Path
    name: str
    record: Record | None
    """As it is stored, without any ruling applied."""
    reported: Reported | None = None
    """The digests of the report that was answered."""
    issue: str | None = None
    """The issue's address."""
    row: IssueAnswer | None = None
    tracker: TrackerFolder | None = None

    @property
    def ruling(self) -> Ruling | None:
        """The ruling that applies to this very answer."""
        ruling = applicable_ruling(self.results, self.name, self.issue, self.reported)
        if not ruling or ruling.is_dismissal:
            return ruling
        if not self.record:
            return None
        # An acceptance applies only if the record has the change that was accepted.
        return with_ruling(self.record, ruling).ruling

    @property
    def has_change(self) -> bool:
        return bool(self.record and claims(self.record).state is State.CHANGED and contrasts(self.record))

    def dismiss(self) -> None:
        """Write the ruling that the answer is not about the bug, or that there is no bug."""
        write_ruling(self.name, self._dismissal())

    def accept(self) -> None:
        """Write the ruling that the record's change is the fix. Raises InputError if that ruling would not apply."""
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
        if not ruling_applies(ruling, issue=self.issue, reported=self.reported, probe=ruling.probe):
            last_seen = self.reported.last_seen if self.reported else None
            raise InputError(
                f"{self.name}: the report says that {last_seen} still has the bug, so {ruling.release} is no fix"
            )
        if self.record.cells and ruling.probe and ruling.probe != current_probe_digest(self.results, self.name):
            raise InputError(
                f"{self.name}: its recipe has changed since it was run; run `repro recheck {self.name}` first"
            )
        write_ruling(self.name, ruling)

    def _dismissal(self) -> Ruling:
        ruling = Ruling(
            ruling="dismissed",
            issue=self.issue,
            title=self._title(),
            about=self._headline(),
            code="",
            results="",
            probe=current_probe_digest(self.results, self.name) or "",
            day=timestamp()[: len("YYYY-MM-DD")],
        )
        if self.reported:
            return replace(ruling, code=self.reported.code, results=self.reported.results)
        return ruling

    def _title(self) -> str:
        if self.record and self.record.about.title:
            return self.record.about.title
        return self.row.title if self.row else ""

    def _headline(self) -> str:
        if self.record:
            return build_answer(self.record).headline
        if self.row:
            return self.row.said.partition("\n")[0]
        return ""


@dataclass(frozen=True)
class RulingResult:
    """What `accept` or `dismiss` did."""

    ruling: Path
    """The file that has the ruling."""
    record: Record | None = None
    """With the ruling applied."""
    row: IssueAnswer | None = None
    is_dismissed: bool = False
    is_closed: bool = False


def find_review_item(session: Session, what: str) -> ReviewItem:
    """Find the answer that `what` stands for: the name of a record, or the address of an issue."""
    if re.match(r"https?://", what):
        return _item_of_issue(session, what.partition("#")[0], what=what, record=None)
    record = _stored_record(session, Path(what).name.removesuffix(".yaml"))
    if not record:
        raise InputError(f'{session.results} has no record "{what}"; give the name of a record, or an issue\'s address')
    if record.about.issue:
        return _item_of_issue(session, record.about.issue, what=what, record=record)
    return ReviewItem(session.results, record.recipe, record, record.reported)


def apply_ruling(session: Session, item: ReviewItem) -> RulingResult:
    """Redraw a record's pages after a ruling. If the ruling accepts the change, first have a recipe watch it."""
    ruling = item.ruling
    assert ruling
    record = None
    if item.record:
        record = with_ruling(item.record, ruling)
        if not ruling.is_dismissal:
            record = watch_accepted(session, record)
        results_folder.update_pages(session.results / item.name, record, session.progress)
    return RulingResult(ruling_path(item.name), record, item.row, is_dismissed=ruling.is_dismissal)


def _item_of_issue(session: Session, address: str, *, what: str, record: Record | None) -> ReviewItem:
    """Return the item of an issue. `what` is what the user gave, and `record` the record that they named, if any."""
    results = session.results
    github = GitHub(session.sources, address)
    if not github.number:
        raise InputError(f"{what} is a repository; give an issue's address")
    name = recipe_name_for_issue(github.name, github.number, results)
    issue = f"{github.page}/issues/{github.number}"
    if record and record.recipe != name:
        # The record is about this issue, but is not the one that the tracker's row comes from.
        return ReviewItem(results, record.recipe, record, record.reported, issue)

    record = record or _stored_record(session, name)
    tracker = tracker_folder_of(github.name, results)
    row = tracker.row(github.number)
    reported = record.reported if record else None
    if not reported and row and row.basis.code:
        reported = Reported(code=row.basis.code, results=row.basis.results)
    return ReviewItem(results, name, record, reported, issue, row, tracker)


def _stored_record(session: Session, name: str) -> Record | None:
    folder = session.results / name
    if not (folder / RECORD_FILE).is_file():
        return None
    return RecordStore(folder).record

"""`accept` and `dismiss`: a maintainer settles what runs cannot."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base.errors import InputError, MachineError
from harness.base.model.record import Record, Reported
from harness.base.model.ruling import Ruling
from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer
from harness.base.model.values import timestamp
from harness.base.text import one_line
from harness.judge.claims import claims
from harness.judge.rulings import stands, with_ruling
from harness.pipeline.session import Options, Session
from harness.reports.reading.parsed import parse
from harness.reports.reading.report import read_report
from harness.reports.reading.reported import reported
from harness.results.ledger.records import RECORD_FILE, Ledger
from harness.results.ledger.rulings import keep_ruling, ruling_path
from harness.results.ledger.trackers import TrackerFolder
from harness.results.pages import results_folder
from harness.results.pages.answer import answer
from harness.results.pages.contrast import contrasts
from harness.results.pages.tracker import with_record
from harness.sources.github import GitHub

from .accepting import watch_accepted
from .naming import folder_of, name_of
from .ruled import probe_today, standing_ruling
from .triage_comment import Commenting, keep_comment


@dataclass(frozen=True)
class Matter:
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
class Settled:
    """A ruling that was made, and the record as that ruling makes it."""

    ruling: Path
    record: Record | None = None
    row: IssueAnswer | None = None
    is_dismissed: bool = False
    is_closed: bool = False


def _stored_record(session: Session, name: str) -> Record | None:
    folder = session.results / name
    return Ledger(folder).record if (folder / RECORD_FILE).is_file() else None


def find_matter(session: Session, what: str) -> Matter:
    """Find what a record's name or an issue's address stands for."""
    results = session.results
    is_address = bool(re.match(r"https?://", what))
    record = None if is_address else _stored_record(session, Path(what).name.removesuffix(".yaml"))
    if not is_address and not record:
        raise InputError(f'{results} has no record "{what}"; give the name of a record, or an issue\'s address')
    if record and not record.about.issue:
        return Matter(results, record.recipe, record, record.reported)
    github = GitHub(session.sources, (record and record.about.issue) or what.partition("#")[0])
    if not github.number:
        raise InputError(f"{what} is a repository; give an issue's address")
    name = name_of(github.name, github.number, results)
    issue = f"{github.page}/issues/{github.number}"
    if record and record.recipe != name:
        return Matter(results, record.recipe, record, record.reported, issue)
    record = record or _stored_record(session, name)
    tracker = folder_of(github.name, results)
    row = tracker.row(github.number)
    known = record.reported if record else None
    if not known and row and row.basis.code:
        known = Reported(code=row.basis.code, results=row.basis.results)
    return Matter(results, name, record, known, issue, row, tracker)


def settle(session: Session, matter: Matter) -> Settled:
    """Redraw a record's pages after a ruling and, if that accepts its change, have a recipe watch it."""
    ruling = matter.ruling
    assert ruling
    record = matter.record and with_ruling(matter.record, ruling)
    if record and not ruling.is_dismissal:
        record = watch_accepted(session, record)
    if record:
        results_folder.redraw(session.results / matter.name, record, session.progress)
    return Settled(ruling_path(matter.name), record, matter.row, ruling.is_dismissal)


def _reported_today(session: Session, matter: Matter) -> Reported:
    assert matter.issue
    parsed = parse(read_report(matter.issue, session.sources))
    if not matter.record or not matter.has_change:
        return reported(parsed)
    return reported(parsed, matter.record.subject, session.releases(matter.record.subject))


def _check_closable(session: Session, matter: Matter) -> Matter:
    """Return the matter with what its issue says today. Raises InputError if that is not what was answered."""
    if not matter.issue:
        raise InputError(f"--close needs an issue, and {matter.name} is the answer to a file")
    GitHub(session.sources, matter.issue).check_token("--close")
    today = _reported_today(session, matter)
    known = matter.reported
    if known and (known.code != today.code or known.results not in ("", today.results)):
        raise InputError(f"{matter.issue} has changed since it was answered; answer it again first")
    return replace(matter, reported=today)


def _close(session: Session, matter: Matter, settled: Settled) -> Settled:
    assert matter.issue and settled.record
    github = GitHub(session.sources, matter.issue)
    if claims(settled.record).of_issue is not State.FIXED or not settled.record.cells:
        raise MachineError(f"{matter.issue} stays open, since no run confirms a fix: {answer(settled.record).headline}")
    row = settled.row or IssueAnswer(number=github.number, title="", state=State.FIXED)
    row = keep_comment(session, github, with_record(row, settled.record), Commenting())
    if github.still_open(github.number):
        github.close_issue(github.number)
    if settled.row and matter.tracker:
        matter.tracker.keep(row)
        matter.tracker.shelve([row.number])
    return replace(settled, is_closed=True)


def accept(what: str, options: Options | None = None, *, close: bool = False) -> Settled:
    """Rule that a change is the fix, and have a recipe watch it. `close` also comments on the issue and closes it."""
    with Session(options or Options()) as session:
        matter = find_matter(session, what)
        is_accepted = matter.ruling and not matter.ruling.is_dismissal
        if not (matter.has_change or is_accepted):
            said = answer(matter.record).headline if matter.record else "It has no record; run `repro try` on it."
            raise InputError(f"{what} has no change to accept. {said}")
        if close:
            matter = _check_closable(session, matter)
        if matter.has_change:
            matter.accept()
        settled = settle(session, matter)
        return _close(session, matter, settled) if close else settled


def dismiss(what: str, options: Options | None = None) -> Settled:
    """Rule that an answer is not about the bug, or that there is no bug."""
    with Session(options or Options()) as session:
        matter = find_matter(session, what)
        if matter.issue and not matter.reported:
            # Nothing stored says what the issue holds, and the ruling must lapse with that.
            matter = replace(matter, reported=reported(parse(read_report(matter.issue, session.sources))))
        matter.dismiss()
        return settle(session, matter)

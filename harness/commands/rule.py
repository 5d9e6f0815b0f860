"""`accept` and `dismiss`: a maintainer settles what runs cannot."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base.errors import InputError, MachineError
from harness.base.model.record import Record
from harness.base.model.ruling import Ruling
from harness.base.model.tracker import Basis, IssueAnswer
from harness.base.model.values import timestamp
from harness.base.text import one_line
from harness.judge.claims import claims
from harness.pipeline.session import Options, Session
from harness.reports.reading.parsed import parse
from harness.reports.reading.report import read_report
from harness.results.ledger.records import RECORD_FILE, Ledger
from harness.results.ledger.rulings import keep_ruling, ruling_path, standing_ruling
from harness.results.ledger.trackers import TrackerFolder
from harness.results.pages.answer import answer
from harness.results.pages.contrast import contrasts
from harness.results.pages.tracker import accepted, dismissed, with_record
from harness.sources.github import GitHub

from .accepting import watch_as_fixed
from .triage_comment import Commenting, keep_comment
from .triage_issue import folder_of, name_of


@dataclass(frozen=True)
class Matter:
    """What a ruling is made on: a record, an issue of a tracker, or both."""

    name: str
    record: Record | None
    issue: str | None = None
    row: IssueAnswer | None = None
    tracker: TrackerFolder | None = None

    @property
    def code(self) -> str:
        reported = self.record.reported if self.record else None
        return (self.row.basis.code if self.row else "") or (reported.code if reported else "")

    @property
    def ruling(self) -> Ruling | None:
        return standing_ruling(self.name, self.issue, self.code)

    @property
    def has_change(self) -> bool:
        return bool(self.record and claims(self.record).state == "changed" and contrasts(self.record))

    def _ruling(self) -> Ruling:
        title = (self.record.about.title if self.record else None) or (self.row.title if self.row else "")
        said = answer(self.record).headline if self.record else self.row.said.partition("\n")[0] if self.row else ""
        return Ruling(
            ruling="dismissed", issue=self.issue, title=title, about=said, code=self.code, day=timestamp()[:10]
        )

    def dismiss(self) -> None:
        keep_ruling(self.name, self._ruling())

    def accept(self) -> None:
        assert self.record
        one = contrasts(self.record)[0]
        sides = f"{one_line(one.old, 200)} on {one.old_release}, and {one_line(one.new, 200)} on {one.new_release}"
        about = f"{one_line(one.statement, 200)} gives {sides}"
        keep_ruling(self.name, replace(self._ruling(), ruling="accepted", about=about, release=one.new_release))


@dataclass(frozen=True)
class Settled:
    ruling: Path
    record: Record | None = None
    row: IssueAnswer | None = None
    is_dismissed: bool = False
    is_closed: bool = False


def _record(session: Session, name: str) -> Record | None:
    return Ledger(session.results / name).record if (session.results / name / RECORD_FILE).is_file() else None


def find_matter(session: Session, what: str) -> Matter:
    """Find what a record's name or an issue's address stands for."""
    is_address = bool(re.match(r"https?://", what))
    record = None if is_address else _record(session, Path(what).name.removesuffix(".yaml"))
    if not is_address and not record:
        raise InputError(f'{session.results} has no record "{what}"; give the name of a record, or an issue\'s address')
    address = ((record.about.source or "") if record else what).partition("#")[0]
    if record and not re.fullmatch(r"https?://[^/@\s]+/[\w.-]+/[\w.-]+/issues/\d+", address, re.A):
        return Matter(record.recipe, record)
    github = GitHub(session.sources, address)
    if not github.number:
        raise InputError(f"{what} is a repository; give an issue's address")
    name, tracker = name_of(github, github.number, session.results), folder_of(github, session.results)
    issue = f"{github.page}/issues/{github.number}"
    if record and record.recipe != name:
        return Matter(record.recipe, record, issue)
    return Matter(name, record or _record(session, name), issue, tracker.row(github.number), tracker)


def settle(session: Session, matter: Matter) -> Settled:
    """Bring the recipe, the record and the tracker's row in line with the ruling that has been written."""
    ruling, record, row = matter.ruling, matter.record, matter.row
    assert ruling
    if ruling.ruling == "dismissed":
        row = row and dismissed(row)
    elif record:
        record = watch_as_fixed(session, record) if matter.has_change else record
        row = row and with_record(row, record)
        row = accepted(row, ruling) if row and row.state == "changed" else row
    if row and matter.tracker and row.number in matter.tracker.numbers():
        matter.tracker.keep(row)
    return Settled(ruling_path(matter.name), record, row, ruling.ruling == "dismissed")


def _code_today(session: Session, issue: str) -> str:
    return parse(read_report(issue, session.sources)).code_digest


def _close(session: Session, matter: Matter, settled: Settled) -> Settled:
    assert matter.issue and settled.record
    github, record = GitHub(session.sources, matter.issue), settled.record
    if claims(record).of_issue != "fixed":
        raise MachineError(f"{matter.issue} stays open, since no run confirms a fix: {answer(record).headline}")
    blank = IssueAnswer(number=github.number, title="", state="fixed")
    row = keep_comment(session, github, with_record(settled.row or blank, record), Commenting())
    if github.still_open(github.number):
        github.close_issue(github.number)
    if settled.row and matter.tracker:
        matter.tracker.keep(row)
        matter.tracker.shelve([row.number])
    return replace(settled, is_closed=True)


def accept(what: str, options: Options | None = None, *, close: bool = False) -> Settled:
    """Rule that a change is the fix, and write and run its recipe. `close` also comments on the issue and closes it."""
    with Session(options or Options()) as session:
        matter = find_matter(session, what)
        is_accepted = matter.record and matter.ruling and matter.ruling.ruling == "accepted"
        if not (matter.has_change or is_accepted):
            said = answer(matter.record).headline if matter.record else "It has no record; run `repro try` on it."
            raise InputError(f"{what} has no change to accept. {said}")
        if close and not matter.issue:
            raise InputError(f"--close needs an issue, and {what} is the answer to a file")
        if close and matter.issue:
            GitHub(session.sources, matter.issue).check_token("--close")
            if _code_today(session, matter.issue) != matter.code:
                raise InputError(f"the code of {matter.issue} has changed since it was answered; answer it again first")
        if matter.has_change:
            matter.accept()
        settled = settle(session, matter)
        return _close(session, matter, settled) if close else settled


def dismiss(what: str, options: Options | None = None) -> Settled:
    """Rule that an answer is not about the bug, or that there is no bug."""
    with Session(options or Options()) as session:
        matter = find_matter(session, what)
        if matter.issue and not matter.code:
            # Nothing stored says what the issue's code is, and the ruling must lapse with that.
            report = read_report(matter.issue, session.sources)
            basis = replace(matter.row.basis if matter.row else Basis(), code=parse(report).code_digest)
            blank = IssueAnswer(number=int(matter.issue.rpartition("/")[2]), title=report.title, state="dismissed")
            matter = replace(matter, row=replace(matter.row or blank, basis=basis))
        matter.dismiss()
        return settle(session, matter)

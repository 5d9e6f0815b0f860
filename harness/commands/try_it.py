"""From a report, as it was filed, to the answer: confirm a reading, save it as a recipe, and search both ways."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from ..errors import HarnessError, InputError, RecipeError, Stopped
from ..host.threads import after
from ..judge.claims import claims
from ..ledger.records import Ledger
from ..model.record import Record
from ..model.report import Report
from ..model.values import timestamp
from ..model.verdict import AFFECTED
from ..pages import results_folder
from ..pages.grid import label
from ..pipeline.about import about
from ..pipeline.head import Unreleased, commits_for, open_repository, run_head
from ..pipeline.order import Order
from ..pipeline.runner import Runner, open_runner, working_on
from ..pipeline.session import Options, Session
from ..reading.draft import safe_name
from ..reading.endings import Group
from ..reading.obstacles import Declined
from ..reading.reading import Reading
from ..reading.report import is_script, read_report
from ..reading.script import read_script
from ..reading.script_draft import draft_of
from ..reading.steps import Step
from ..reading.wishes import Wishes
from ..recipe import load_recipe
from ..search.blame import explain_boundaries
from ..search.releases import find_range
from ..sources.git import Repository
from ..trying import misses
from ..trying.bench import Bench
from ..trying.case import Case, open_case
from ..trying.findings import Changed, Confirmed, Finding, NotShown
from ..trying.investigation import Investigation
from ..trying.survey import survey
from ..trying.written import Chat, written_probe
from .bisect_commits import NO_BOUNDARY, from_boundaries
from .matrix import run_matrix
from .shrink import shrink_with


@dataclass(frozen=True)
class Tried:
    record: Record
    """With no cell and no change, if nothing is claimed."""
    notes: tuple[str, ...] = ()
    recipe: Path | None = None
    note: Path | None = None
    groups: tuple[Group, ...] = ()
    """How a script's runs ended, if no symptom was given."""
    troubles: tuple[HarnessError, ...] = ()
    is_cut_short: bool = False
    """Whether the budget of time ran out."""


@contextmanager
def budgeted(session: Session, seconds: float | None) -> Iterator[None]:
    """When time is up, whatever is running raises Stopped."""
    with ExitStack() as timers:
        if seconds:
            timers.callback(after(seconds, session.sources.stop.set).cancel)
        yield


def _repository(session: Session, case: Case, folder: Path) -> Repository | None:
    if not case.wishes.main and not case.wishes.commits:
        return None
    given = case.wishes.main if isinstance(case.wishes.main, str) else case.parsed.report.repository
    blank = case.program(Reading((Step("pass"),))).draft
    return open_repository(open_runner(session, blank.recipe(), folder), given or "")


def _investigate(session: Session, case: Case, bench: Bench, commits: list[Unreleased], chat: Chat | None) -> Finding:
    try:
        found = Investigation(case, bench, commits).conclude()
    except Declined:
        if chat and (written := written_probe(case, bench, chat, session.sources)):
            return written
        raise
    may_ask = isinstance(found, NotShown) and not found.contradicted_by
    return (written_probe(case, bench, chat, session.sources) if chat and may_ask else None) or found


def _search(runner: Runner, found: Confirmed) -> None:
    entries = runner.run_all([Order(cell, runner.runs, resume=True) for cell in runner.plan.cells])
    runner.progress.notice(f"So far: {'; '.join(f'{one.subject} {one.version} {label(one)}' for one in entries)}.")
    with runner.experiments_apart():
        for start in (entry for entry in entries if entry.order == found.place and entry.verdict in AFFECTED):
            find_range(runner, start, [runner.plan.releases[one].version for one in found.hints], is_quick=True)
        explain_boundaries(runner)
    if found.changes and claims(runner.record).state == "affected":
        runner.ledger.revise(changes=found.changes)
    runner.saw(runner.plan.final_releases)


def _go_on(runner: Runner, wishes: Wishes, repository: Repository | None, seen_on: Unreleased | None = None) -> None:
    """To the head of the default branch, and to the commits, as far as the flags ask."""
    if repository and wishes.main:
        run_head(runner, repository, seen_on)
    if repository and wishes.commits and not from_boundaries(runner, repository):
        runner.progress.notice(NO_BOUNDARY)


def _shrunk(session: Session, runner: Runner, found: Confirmed | None = None) -> tuple[tuple[str, ...], Runner]:
    """Save the small probe, and run the cells again with it, so that the table is true of the probe that is shown."""
    cells = [entry.at(entry.version) for entry in runner.record.cells if entry.is_plain]
    try:
        notes = shrink_with(runner, save=True).notes
    except InputError as refusal:
        return (f"The probe was not made smaller: {refusal}.",), runner
    runner = open_runner(session, load_recipe(runner.plan.recipe.path), runner.ledger.folder)
    runner.run_all([Order(cell, runner.runs, resume=True) for cell in cells])
    if found:
        _search(runner, found)
    runner.close()
    return notes, runner


def _confirmed(session: Session, case: Case, found: Confirmed, repository: Repository | None) -> Tried:
    start = found.place if isinstance(found.place, Version) else case.starts[0]
    path = replace(found.draft, matrix=case.matrix(start)).save(case.wishes.save)
    recipe, is_cut_short, notes = load_recipe(path), True, tuple[str, ...]()
    session.progress.notice(f"A run shows the bug ({about(recipe).symptoms[0]}). Searching the releases.")
    with working_on(session, recipe) as runner, suppress(Stopped):
        _search(runner, found)
        if case.wishes.shrink:
            notes, runner = _shrunk(session, runner, found)
        _go_on(runner, case.wishes, repository, found.place if isinstance(found.place, Unreleased) else None)
        is_cut_short = False
    note = runner.ledger.folder / results_folder.write_note(runner.ledger.folder, runner.record, session.progress)
    return Tried(runner.record, notes, recipe=path, note=note, is_cut_short=is_cut_short)


def _changed(session: Session, case: Case, found: Changed) -> Tried:
    """No recipe is saved, since nothing says what the bug is. The record of an earlier answer is left alone."""
    recipe = found.draft.recipe()
    told = replace(about(recipe), path=None, home=None, symptoms=(), hangs=False)
    record = Record(recipe=recipe.name, subject=case.subject, about=told, changes=found.changes, checked=timestamp())
    ledger, address = Ledger(session.folder_of(recipe), record), shlex.quote(case.parsed.report.address)
    notes = [f"No run showed {one}." for one in case.evidence.errors[-1:] if not found.is_shown]
    notes.append(f"If what the reporter's side does is the bug: repro try {address} {misses.flag_for(found.old)}")
    if ledger.record.cells:
        return Tried(replace(record, changed_in=found.changes[0].release), tuple(notes))
    ledger.update(lambda _: record)
    results_folder.write_table(ledger.folder, ledger.record, session.progress)
    note = ledger.folder / results_folder.write_note(ledger.folder, ledger.record, session.progress)
    return Tried(ledger.record, tuple(notes), note=note)


def answer_report(session: Session, report: Report, wishes: Wishes, chat: Chat | None = None) -> Tried:
    """Raises Declined if the report has nothing to run."""
    case = open_case(report, wishes, session.sources.index.releases)
    nothing = Record(recipe=safe_name(report.name), subject=case.subject)
    try:
        with session.sources.cache.scratch() as folder:
            repository = _repository(session, case, folder)
            commits = commits_for(repository, report, case.said.unreleased) if repository and wishes.main else []
            found = _investigate(session, case, Bench(session, folder), commits, chat)
    except Stopped:
        return Tried(nothing, is_cut_short=True)
    if isinstance(found, Confirmed):
        return _confirmed(session, case, found, repository)
    if isinstance(found, Changed):
        return _changed(session, case, found)
    return Tried(nothing, tuple(misses.in_words(case, found)))


def _answer_script(session: Session, path: Path, wishes: Wishes, judge: bool, keep: bool) -> Tried:
    script = read_script(path)
    with session.sources.cache.scratch() as folder:
        found = survey(session, draft_of(script, wishes, session.sources.index.releases), wishes, folder)
        notes = (*script.notes, *found.notes)
        if found.troubles:
            return Tried(found.record, notes, troubles=found.troubles)
        saved = found.draft.save(wishes.save)
        if not (keep or wishes.shrink or wishes.main or wishes.commits or (judge and found.groups)):
            return Tried(found.record, notes, saved, groups=found.groups)
        recipe = load_recipe(saved)
        runner = open_runner(session, recipe, session.folder_of(recipe) if keep else folder / "judged")
        run_matrix(runner)
        if wishes.shrink:
            said, runner = _shrunk(session, runner)
            notes += said
        if wishes.main or wishes.commits:
            _go_on(runner, wishes, open_repository(runner, wishes.main if isinstance(wishes.main, str) else ""))
        runner.close()
        return Tried(runner.record, notes, saved, troubles=tuple(runner.troubles))


def try_it(given: str, wishes: Wishes, options: Options, *, judge: bool = False, keep: bool = False) -> Tried:
    """`given` is a file, "-" for stdin, or an issue's URL.

    For a script, `judge` gives the record of the drafted recipe, which takes a second round of runs; `keep` stores it.
    """
    try:
        with Session(options) as session, budgeted(session, wishes.budget):
            chat = Chat(wishes.model, session.sources) if wishes.model else None
            if is_script(given):
                return _answer_script(session, Path(given), wishes, judge, keep)
            if chat:
                chat.announce()
            return answer_report(session, read_report(given, session.sources), wishes, chat)
    except RecipeError as error:
        # The recipe was made from flags, and its line numbers would mean nothing.
        raise InputError(f"{given}: {error.cause}") from None

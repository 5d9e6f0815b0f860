"""From a report, as it was filed, to the answer: have the gate rule on it, and save and search what it confirms."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from harness.base.errors import InputError, RecipeError, Stopped
from harness.base.model.record import Record, Reported
from harness.base.model.report import Report
from harness.base.model.state import State
from harness.base.model.values import timestamp
from harness.base.model.verdict import AFFECTED
from harness.base.progress import Progress
from harness.judge.claims import claims
from harness.pipeline.about import about
from harness.pipeline.head import Unreleased, commits_for, open_repository, run_head
from harness.pipeline.order import Order
from harness.pipeline.runner import Runner, open_runner, working_on
from harness.pipeline.search.blame import explain_boundaries
from harness.pipeline.search.releases import find_range
from harness.pipeline.session import Options, Session, budgeted
from harness.recipes import Recipe, load_recipe, seal
from harness.reports.reading.draft import UNKNOWN, Draft, safe_name
from harness.reports.reading.flags import Flags
from harness.reports.reading.given import GivenProbe
from harness.reports.reading.obstacles import Declined
from harness.reports.reading.parsed import parse
from harness.reports.reading.reading import Reading
from harness.reports.reading.report import is_script, read_report
from harness.reports.reading.reported import reported
from harness.reports.reading.script import Script, read_script
from harness.reports.reading.steps import Step
from harness.reports.trying.bench import Bench
from harness.reports.trying.case import Case, open_case
from harness.reports.trying.conclusion import Reason
from harness.reports.trying.investigation import Writeup, investigate
from harness.reports.trying.misses import Miss
from harness.reports.trying.table import Table
from harness.reports.trying.written import Chat, ask_for_a_probe
from harness.results.ledger.records import Ledger
from harness.results.ledger.rulings import ruled_record
from harness.results.pages import results_folder
from harness.results.pages.grid import label
from harness.sources.git import Repository

from . import drafts
from .bisect_commits import NO_BOUNDARY, from_boundaries
from .recheck import recheck_one
from .ruled import standing_ruling
from .shrink import shrink_with


@dataclass(frozen=True)
class Tried:
    """What `try` found, and where it was saved."""

    record: Record
    """With no change and no affected cell, if nothing is claimed."""
    notes: tuple[str, ...] = ()
    recipe: Path | None = None
    note: Path | None = None
    state: State = State.NOT_SHOWN
    """What the gate concluded. Where the record has cells or changes, its claims count and not this."""
    reason: Reason = Reason.OUT_OF_TIME
    table: Table | None = None
    is_cut_short: bool = False
    """Whether the budget of time ran out."""
    miss: Miss | None = None


@contextmanager
def _or_without_main(progress: Progress) -> Iterator[None]:
    """Go on without main if it cannot be run.

    What is wrong with the repository takes nothing from the answer about the releases.
    """
    try:
        yield
    except InputError as error:
        progress.notice(f"Main is not run: {error}.")


def run_main(runner: Runner, address: str) -> None:
    with _or_without_main(runner.progress):
        run_head(runner, open_repository(runner, address))


def _unreleased(session: Session, case: Case, folder: Path) -> tuple[Repository | None, list[Unreleased]]:
    """Return the repository, and the commits to try where no release shows the bug."""
    if not case.flags.main and not case.flags.commits:
        return None, []
    given = case.flags.main if isinstance(case.flags.main, str) else case.parsed.report.repository
    blank = case.program(Reading((Step("pass"),))).draft
    repository = open_repository(open_runner(session, blank.recipe(), folder), given or "")
    with _or_without_main(session.progress):
        return repository, commits_for(repository, case.parsed.report, case.said.unreleased) if case.flags.main else []
    return repository, []


def _investigate(session: Session, case: Case, bench: Bench, chat: Chat | None) -> Writeup:
    """Try the report's own code and then, if that does not stand, a model's."""

    def attempt(probe: GivenProbe) -> Writeup:
        return investigate(case.reopened(replace(case.flags, probe=probe)), bench)

    try:
        answer = investigate(case, bench)
    except Declined:
        if chat and (written := ask_for_a_probe(case, chat, attempt, session.progress)):
            return written
        raise
    if not chat or answer.draft or answer.reason is Reason.GOOD_RELEASE_FAILS_TOO or answer.is_cut_short:
        return answer
    try:
        return ask_for_a_probe(case, chat, attempt, session.progress) or answer
    except Stopped:
        return replace(answer, reason=Reason.OUT_OF_TIME)


def _reported(case: Case) -> Reported | None:
    return None if case.script else reported(case.parsed, case.subject, case.releases)


def _is_sealed(case: Case) -> bool:
    """Say whether a later answer may replace the draft. One that the user's flags have steered is the user's."""
    return not case.script and (bool(case.flags.probe) or not case.flags.steer_the_draft)


def _make_way(session: Session, case: Case, draft: Draft | None) -> None:
    """Discard what an earlier `try` of the same issue or file has saved, where this answer takes its place.

    `draft` is the recipe that is about to be saved, if there is one.
    """
    name = case.name
    today = _reported(case)
    record = drafts.saved_record(session.results, name)
    recipe = drafts.saved_recipe(name)
    earlier = record.reported if record else None
    if not today or case.flags.save or (drafts.recipe_path(name).exists() and not recipe):
        return
    is_of_this_issue = recipe and case.parsed.report.repository and recipe.spec.source == case.parsed.report.address
    if not (is_of_this_issue or (today.origin and earlier and earlier.origin == today.origin)):
        return
    if not recipe:
        # Without a recipe in ./recipes, only the record of a change is surely the one that `try` wrote.
        if record and not record.cells:
            drafts.discard(session.results, name)
        return
    is_another_report = bool(earlier and (earlier.code, earlier.results) != (today.code, today.results))
    # A supplied probe gives way only to another, or with the file that it was written for.
    may_go = seal.is_guess(recipe) or case.flags.probe or (is_another_report and not case.parsed.report.repository)
    is_the_same = draft and draft.files(name, is_sealed=_is_sealed(case))[f"{name}.yaml"] == recipe.text
    if may_go and drafts.is_replaceable(recipe) and not is_the_same:
        # An issue's guess can be made again from the issue.
        is_lost = recipe.spec.supplied or (is_another_report and not case.parsed.report.repository)
        drafts.discard(session.results, name, keeps_a_copy=is_lost)


def _search(runner: Runner, answer: Writeup) -> None:
    case = answer.case
    runner.ledger.revise(reported=_reported(case), proposal=None)
    entries = runner.run_all([Order(cell, runner.runs, resume=True) for cell in runner.plan.cells])
    runner.progress.notice(f"So far: {'; '.join(f'{one.subject} {one.version} {label(one)}' for one in entries)}.")
    affected = sorted((one for one in entries if one.verdict in AFFECTED), key=lambda one: one.order == answer.start)
    with runner.experiments_apart():
        for start in {entry.series: entry for entry in affected}.values():
            hints = [runner.plan.releases[one].version for one in answer.hints]
            oldest = start.order if case.flags.forward else case.oldest
            find_range(runner, start, hints, is_quick=True, oldest=oldest)
        explain_boundaries(runner)
    if claims(runner.ledger.record).state in (State.CHANGED, State.REPRODUCED):
        runner.ledger.revise(changes=answer.changes)
    runner.saw(runner.plan.final_releases)


def _go_on(runner: Runner, flags: Flags, repository: Repository | None, seen_on: Unreleased | None = None) -> None:
    """Go on to the head of the default branch, and to the commits, as far as the flags ask."""
    with _or_without_main(runner.progress):
        if repository and flags.main:
            run_head(runner, repository, seen_on)
    if repository and flags.commits and not from_boundaries(runner, repository):
        runner.progress.notice(NO_BOUNDARY)


def _shrunk(session: Session, runner: Runner) -> tuple[tuple[str, ...], Runner]:
    """Save the small probe, and run the cells again with it, so that the table is true of the probe that is shown."""
    cells = [entry.at(entry.version) for entry in runner.record.cells if entry.is_plain]
    try:
        notes = shrink_with(runner, save=True).notes
    except InputError as refusal:
        return (f"The probe was not made smaller: {refusal}.",), runner
    runner = open_runner(session, load_recipe(runner.recipe.path), runner.ledger.folder)
    runner.run_all([Order(cell, runner.runs, resume=True) for cell in cells])
    return notes, runner


def _watched(session: Session, answer: Writeup, draft: Draft, bench: Bench, repository: Repository | None) -> Tried:
    """Save the draft as a recipe, and fill its record."""
    case = answer.case
    start = answer.start if isinstance(answer.start, Version) else case.starts[0]
    draft = replace(draft, matrix=case.matrix(start))
    _make_way(session, case, draft)
    path = draft.save(case.flags.save, is_sealed=_is_sealed(case))
    recipe = load_recipe(path)
    is_cut_short = True
    notes = answer.notes
    session.progress.notice(f"Searching the releases for this symptom: {about(recipe).symptoms[0]}.")
    with working_on(session, recipe) as runner, suppress(Stopped):
        _search(runner, answer)
        if case.flags.shrink:
            said, runner = _shrunk(session, runner)
            _search(runner, answer)
            notes += said
        _go_on(runner, case.flags, repository, bench.commits.get(str(answer.start)))
        runner.close()
        is_cut_short = False
    note = runner.ledger.folder / results_folder.write_note(runner.ledger.folder, runner.record, session.progress)
    return Tried(runner.record, notes, recipe=path, note=note, is_cut_short=is_cut_short)


def _free_name(session: Session, first: str) -> str:
    """Return the first of NAME, NAME_2 and so on that no recipe has, and no recipe's record."""
    for number in itertools.count(1):
        name = f"{first}_{number}" if number > 1 else first
        record = drafts.saved_record(session.results, name)
        if not drafts.recipe_path(name).exists() and not (
            record and record.cells and record.about.path != str(drafts.recipe_path(name))
        ):
            break
    return name


def _changed(session: Session, answer: Writeup, draft: Draft) -> Tried:
    """Record a change that is not known to be a fix. No recipe is saved, since nothing says what the bug is."""
    case = answer.case
    _make_way(session, case, None)
    name = _free_name(session, draft.name)
    is_sealed = _is_sealed(case)
    watching = replace(answer.if_accepted or draft, name=name)
    told = replace(
        about(replace(draft, name=name).recipe()),
        path=None,
        home=None,
        symptoms=(),
        hangs=False,
        # A ruling on this record must hold for the recipe that is then written.
        probe_digest=seal.probe_digest(watching.recipe(is_sealed=is_sealed)),
    )
    record = Record(
        recipe=name,
        subject=draft.subject,
        about=told,
        changes=answer.changes,
        proposal=watching.proposal(is_sealed=is_sealed) if answer.if_accepted else None,
        reported=_reported(case),
        written_by=draft.written_by,
        checked=timestamp(),
    )
    folder = session.results / name
    Ledger(folder, record).update(lambda _: record)
    record = ruled_record(folder)
    results_folder.write_table(folder, record, session.progress)
    return Tried(record, answer.notes, note=folder / results_folder.write_note(folder, record, session.progress))


def _unfinished(session: Session, answer: Writeup, draft: Draft) -> Tried:
    """Save a script that shows no bug for its user to name the symptom, with a table of how its releases end."""
    draft = replace(draft, symptoms=(UNKNOWN,), remarks=("No run showed a bug, so this symptom is a placeholder.",))
    with session.cache.scratch() as folder:
        runner = open_runner(session, draft.recipe(), folder)
        runner.run_all([Order(cell, 1) for cell in runner.plan.cells])
        return Tried(runner.record, answer.notes, draft.save(answer.case.flags.save))


def _accepted_recipe(session: Session, case: Case) -> Recipe | None:
    """Return the recipe that watches this report's accepted change, if that ruling stands."""
    report = case.parsed.report
    today = _reported(case)
    if not today or case.flags.steer_the_draft or case.flags.save:
        return None
    issue = report.address if report.repository else None
    ruling = standing_ruling(session.results, case.name, issue, today)
    return drafts.saved_recipe(case.name) if ruling and not ruling.is_dismissal else None


def _as_accepted(session: Session, case: Case, recipe: Recipe) -> Tried:
    """Answer with the recipe that a ruling rests on. A new guess must not take its place."""
    with working_on(session, recipe) as runner:
        runner.ledger.revise(reported=_reported(case))
    record = recheck_one(session, recipe.path).record
    assert record
    folder = runner.ledger.folder
    return Tried(record, recipe=recipe.path, note=folder / results_folder.write_note(folder, record, session.progress))


def _saved(session: Session, answer: Writeup, bench: Bench, repository: Repository | None) -> Tried:
    case = answer.case
    if recipe := _accepted_recipe(session, case):
        return _as_accepted(session, case, recipe)
    if answer.draft and answer.start:
        return _watched(session, answer, answer.draft, bench, repository)
    if answer.draft:
        return (_changed if answer.changes else _unfinished)(session, answer, answer.draft)
    # An attempt with a probe or with other flags says nothing against the earlier answer.
    if not (answer.is_cut_short or case.flags.steer_the_draft):
        _make_way(session, case, None)
    nothing = Record(recipe=case.name, subject=case.subject)
    return Tried(nothing, answer.notes, is_cut_short=answer.is_cut_short, miss=answer.miss)


def answer_report(
    session: Session, report: Report, flags: Flags, chat: Chat | None = None, script: Script | None = None
) -> Tried:
    """Find on which releases a report's bug shows, and save what is confirmed.

    Raises Declined if the report has nothing to run.
    """
    nothing = Record(recipe=safe_name(report.name), subject="")
    try:
        case = open_case(report, flags, session.releases, script)
        nothing = replace(nothing, subject=case.subject)
        with session.cache.scratch() as folder:
            repository, commits = _unreleased(session, case, folder)
            bench = Bench(session, folder, commits)
            answer = _investigate(session, case, bench, chat)
        tried = _saved(session, answer, bench, repository)
        return replace(tried, state=answer.state, reason=answer.reason, table=answer.table)
    except Stopped:
        return Tried(nothing, state=State.TROUBLE, is_cut_short=True)


def _with_a_name_of_its_own(session: Session, report: Report) -> Report:
    """Number a report whose name is taken by the answer to another file, as with a/issue.md and b/issue.md."""
    today = reported(parse(report))
    for number in itertools.count(1):
        name = safe_name(f"{report.name}_{number}" if number > 1 else report.name)
        record = drafts.saved_record(session.results, name)
        earlier = record.reported if record else None
        if not earlier or not earlier.origin or earlier.origin == today.origin:
            break
        # The file was moved, or is in another checkout.
        if (earlier.code, earlier.results) == (today.code, today.results):
            break
    return replace(report, name=name)


def try_it(given: str, flags: Flags, options: Options) -> Tried:
    """Answer a report, as `repro try` does. `given` is a file, "-" for stdin, or an issue's URL."""
    try:
        with Session(options) as session, budgeted(session, flags.budget):
            if flags.probe and flags.model:
                raise InputError("--probe and --model each give the program; use one")
            if not flags.probe and is_script(given):
                script = read_script(Path(given))
                tried = answer_report(session, script.report, flags.with_header(script), script=script)
                return replace(tried, notes=(*tried.notes, *script.notes))
            chat = Chat(flags.model, session.sources) if flags.model else None
            if chat:
                chat.announce()
            report = read_report(given, session.sources)
            if not report.repository:
                report = _with_a_name_of_its_own(session, report)
            return answer_report(session, report, flags, chat)
    except RecipeError as error:
        # The recipe was made from flags, and its line numbers would mean nothing.
        raise InputError(f"{given}: {error.cause}") from None

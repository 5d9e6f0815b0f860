"""One issue of a tracker, in a session of its own, so that its budget of time stops no other."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.base.errors import HarnessError, InputError, NoSuchPackage, RecipeError, RecordError, Stopped
from harness.base.model.record import Record
from harness.base.model.report import Report
from harness.base.model.tracker import Basis, IssueAnswer, IssueState
from harness.base.model.values import digest
from harness.base.progress import Progress
from harness.base.text import one_line
from harness.judge.claims import claims
from harness.pipeline.runner import working_on
from harness.pipeline.search.releases import find_range
from harness.pipeline.session import Session
from harness.recipes.load import load_recipe
from harness.reports.reading.draft import files_of, is_built_on, is_untouched, safe_name
from harness.reports.reading.flags import Flags
from harness.reports.reading.obstacles import Declined
from harness.reports.trying.written import Chat
from harness.results.ledger.records import Ledger, forget_record
from harness.results.ledger.rulings import read_ruling, standing_ruling
from harness.results.ledger.trackers import TRACKERS, TrackerFolder, trackers_with_record
from harness.results.pages import results_folder
from harness.results.pages.contrast import contrasts
from harness.results.pages.tracker import accepted, dismissed, with_record
from harness.sources.github import GitHub

from .accepting import recipe_path, watch_as_fixed
from .matrix import recorded_affected
from .recheck import recheck_one
from .try_it import answer_report, budgeted, run_main


def folder_of(github: GitHub, results: Path) -> TrackerFolder:
    return TrackerFolder(results / TRACKERS / safe_name(github.name.replace("/", "-")))


def name_of(github: GitHub, number: int, results: Path) -> str:
    """Name an issue's recipe REPO_NUMBER or, where that is the name of another repository's issue,
    OWNER_REPO_NUMBER.
    """
    short, long = safe_name(f"{github.name.partition('/')[2]}_{number}"), safe_name(f"{github.name}_{number}")
    owners = trackers_with_record(results, number, short)
    with suppress(OSError):
        owners += re.findall(r"(?m)^source: (\S+)/issues/\d+", recipe_path(short).read_text("utf-8", "replace"))
    with suppress(HarnessError):
        owners += re.findall(r"(\S+)/issues/\d+", Ledger(results / short).record.about.source or "")
    with suppress(HarnessError):
        owners += re.findall(r"(\S+)/issues/\d+", (ruling.issue or "") if (ruling := read_ruling(short)) else "")
    is_taken = any(not owner.lower().endswith("/" + github.name.lower()) for owner in owners)
    return long if is_taken or recipe_path(long).exists() else short


def recipe_digest(name: str) -> str:
    contents = [path.read_bytes().hex() for path in files_of(recipe_path(name))]
    return digest(contents)[:16] if contents else ""


def releases_digest(session: Session, subject: str) -> str:
    return digest([(one.version, one.yanked) for one in session.releases(subject).values()])[:16]


def _run_recipe(session: Session, name: str, flags: Flags, is_searched: bool) -> Record:
    """Bring the record of an issue's recipe up to date.

    A recipe that a maintainer has edited, or whose search was cut short, is searched again.
    """
    recheck_one(session, recipe_path(name))
    with working_on(session, load_recipe(recipe_path(name))) as runner:
        for start in recorded_affected(runner) if not is_searched else ():
            find_range(runner, start, is_quick=True, oldest=start.order if flags.forward else None)
        if flags.main:
            run_main(runner, str(flags.main))
    return runner.record


def _discard_draft(session: Session, name: str) -> None:
    """Remove a draft with the record that was made from it, which would otherwise go on saying what the issue no longer
    does.
    """
    forget_record(folder := session.results / name)
    results_folder.remove_pages(folder)
    for path in files_of(recipe_path(name)):
        path.unlink()


def _answer(session: Session, report: Report, flags: Flags, row: IssueAnswer, earlier: Basis) -> IssueAnswer:
    name, basis = report.name, row.basis
    ruling = standing_ruling(name, report.address, basis.code)
    if ruling and ruling.ruling == "dismissed":
        return dismissed(row)
    is_a_draft = bool(basis.recipe) and (is_untouched(recipe_path(name)) or basis.recipe == earlier.drafted)
    is_outdated = (basis.report, basis.recipe, basis.ruling) != (earlier.report, earlier.recipe, earlier.ruling)
    if is_a_draft and is_outdated and not ruling and not is_built_on(recipe_path(name)):
        _discard_draft(session, name)
    if recipe_path(name).exists():
        is_whole = not earlier.is_cut_short and (basis.is_forward or not earlier.is_forward)
        record, tried = _run_recipe(session, name, flags, basis.recipe == earlier.recipe and is_whole), None
    else:
        tried = answer_report(session, report, flags, Chat(flags.model, session.sources) if flags.model else None)
        record = tried.record
    if tried and tried.is_cut_short:
        raise Stopped("interrupted")
    is_accepted = ruling and any(one.new_release == ruling.release for one in contrasts(record)[:1])
    if is_accepted and claims(record).state == "changed":
        record = watch_as_fixed(session, record)
    releases = releases_digest(session, record.subject)
    row = replace(
        row,
        basis=replace(basis, subject=record.subject, releases=releases, recipe=recipe_digest(name), is_cut_short=False),
    )
    if tried and not (record.cells or record.changes):
        state: IssueState = "unchanged" if tried.is_unchanged else "not-shown"
        return replace(row, state=state, said="\n".join(tried.notes), lacks=tried.miss.lacks if tried.miss else None)
    row = with_record(row, record)
    return accepted(row, ruling) if ruling and is_accepted and row.state == "changed" else row


def answer_issue(parent: Session, report: Report, flags: Flags, row: IssueAnswer, earlier: Basis) -> IssueAnswer:
    """Answer one issue within its budget.

    `row` is the issue's, as trouble and with today's basis. `earlier` is what its last answer was made from.
    """
    try:
        with parent.branch(Progress()) as session, budgeted(session, flags.budget):
            return _answer(session, report, flags, row, earlier)
    except Stopped:
        parent.stop.check()
        row = replace(row, said=f"It used its {flags.budget:.0f} s. The next call goes on from there.")
    except Declined as refusal:
        ask = digest(refusal.missing)[:12]
        row = replace(row, state="declined", said=str(refusal), lacks=refusal.missing, answer=ask)
    except InputError as error:
        is_ours = isinstance(error, RecordError) or (isinstance(error, RecipeError) and recipe_digest(report.name))
        is_passing = is_ours or isinstance(error, NoSuchPackage)
        row = replace(row, state="trouble" if is_passing else "declined", said=str(error))
    except HarnessError as error:
        row = replace(row, said=str(error))
    except Exception as error:
        # A fault of ours in reading one issue must not end the others.
        row = replace(row, said=f"The harness failed on it: {type(error).__name__}: {one_line(str(error))}")
    return replace(
        row, basis=replace(row.basis, recipe=recipe_digest(report.name), is_cut_short=row.state == "trouble")
    )

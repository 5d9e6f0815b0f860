"""From a bug report as it was filed to the answer: confirm it on the reporter's version, then search both ways."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.version import Version

from ..judge import symptoms
from ..model.record import Entry, Record
from ..model.verdict import AFFECTED
from ..pages import results_folder
from ..pages.grid import label
from ..pipeline.order import Order
from ..pipeline.runner import Runner, working_on
from ..pipeline.session import Options, Session
from ..reading.confirming import Confirmation, Confirmed, NotShown
from ..reading.draft import Draft, Wishes
from ..reading.filed.fetch import read_text
from ..reading.filed.report import Report, read_report
from ..recipe.load import load_recipe
from ..search.blame import explain_boundaries
from ..search.releases import find_range
from ..text import one_line

# Older releases are seldom of interest, and many would have to be compiled.
_SEARCH_SINCE = "2017"


@dataclass(frozen=True)
class ReportResult:
    record: Record
    """Without a cell, if the reported symptom did not show."""
    not_shown: str | None = None
    recipe: Path | None = None
    note: Path | None = None


def _one_run(session: Session, draft: Draft, version: str | None = None) -> Entry:
    """Of the draft's last cell, or of another release in its place."""
    with session.unrecorded(), working_on(session, draft.recipe()) as runner:
        cell = runner.study.planned[-1]
        return runner.run_all([Order(cell.at(version) if version else cell, 1, quiet=True)])[0]


def _save(confirmed: Confirmed, report: Report, save: str | Path | None) -> Path:
    draft = confirmed.draft
    older = [one for one in confirmed.working if Version(one) < Version(confirmed.version)]
    releases = [*sorted(older, key=Version)[-1:], confirmed.version, "latest"]
    draft.keys["matrix"] = dict.fromkeys(draft.keys["matrix"], releases)
    draft.about = {key: text for key, text in (("title", report.page.title), ("source", report.filed.source)) if text}
    draft.remarks += confirmed.notes
    return draft.save(save)


def _contradiction(session: Session, confirmed: Confirmed) -> str | None:
    """If a release that the reporter calls fine prints the same, the lines that were matched are not the bug."""
    draft = confirmed.draft
    if "prints" not in draft.keys["symptom"] or not confirmed.working:
        return None
    entry = _one_run(session, draft, confirmed.working[0])
    if not entry.has_sighting:
        return None
    fine = f"{entry.subject} {entry.version}, which the report calls fine,"
    return f"{fine} prints the same as {confirmed.version}, so nothing is claimed."


def _search(runner: Runner, confirmed: Confirmed) -> None:
    study = runner.study
    entries = runner.run_all([Order(cell, study.runs, resume=True) for cell in study.planned])
    study.session.progress.notice(
        "So far: " + "; ".join(f"{entry.subject} {entry.version} {label(entry)}" for entry in entries) + "."
    )
    starts = [entry for entry in entries if entry.version == confirmed.version and entry.verdict in AFFECTED]
    with runner.experiments_apart():
        for start in starts:
            since = min(_SEARCH_SINCE, str(int(runner.record.published.get(start.version, "9999")[:4]) - 2))
            find_range(runner, start, confirmed.working, since)
        explain_boundaries(runner, study.can_run)


def try_report(given: str, wishes: Wishes, options: Options, *, save: str | Path | None = None) -> ReportResult:
    """`given` is a file, "-" for stdin, or an issue's URL. Raises InputError if the report cannot be run."""
    with Session(options) as session:
        report, progress = read_report(read_text(given, session.sources.web)), session.progress
        found = Confirmation(report, wishes, session.sources.index.releases, partial(_one_run, session)).confirm()
        if isinstance(found, Confirmed) and (why := _contradiction(session, found)):
            found = NotShown(found.draft.recipe().subject, why)
        if isinstance(found, NotShown):
            return ReportResult(Record(recipe=report.filed.name, subject=found.subject), found.why)
        path = _save(found, report, save)
        recipe = load_recipe(path)
        symptom = symptoms.in_words(recipe.spec.symptom[0])
        progress.notice(" ".join(found.notes))
        progress.notice(f"{recipe.subject} {found.version} shows what was reported ({one_line(symptom, 160)}).")
        with working_on(session, recipe) as runner:
            _search(runner, found)
        record, folder = runner.study.close(runner.study.final_releases), runner.study.ledger.folder
        return ReportResult(record, recipe=path, note=folder / results_folder.write_note(folder, record, progress))

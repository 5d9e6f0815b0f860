"""Run the cells of one recipe that are new or out of date, and list the verdicts that changed."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import HarnessError, InputError, SourceError
from harness.base.model.record import Entry, Record
from harness.environments.candidates import Candidate
from harness.judge.claims import by_series
from harness.recipes import load_recipe
from harness.results.pages.main_branch import describe_head_change
from harness.results.pages.verdict_changes import describe_verdict_changes
from harness.results.storage.records import RecordStore

from .head import open_repository, run_head
from .matrix import NOTHING_TO_FIX, recorded_affected, workaround_and_candidate_tasks
from .runner import Runner, open_results_runner
from .search.blame import explain_boundaries
from .search.changes import locate_changes
from .search.releases import run_newest
from .session import Session
from .tasks import CellTask


@dataclass(frozen=True)
class RecheckResult:
    """What a recheck of one recipe found."""

    recipe: str
    record: Record | None = None
    ran: tuple[Entry, ...] = ()
    news: tuple[str, ...] = ()
    """A sentence for each verdict that differs from the cell's last one or, for a new release, from the one before."""
    error: HarnessError | None = None
    candidates: tuple[Entry, ...] = ()
    """The cells of the candidates that were asked for, whether they were run now or before."""


def recheck_recipe(
    session: Session, name: str | Path, candidate_sources: Sequence[str] = (), *, main: str | Path | bool = False
) -> RecheckResult:
    """Recheck one recipe. `main` is a repository whose head is run too, or True for the one in the metadata."""
    recipe = load_recipe(name)
    candidates = [Candidate.read(str(source), session.sources) for source in candidate_sources]
    _check_index_is_online(session, recipe.subject)

    with open_results_runner(session, recipe) as runner:
        previous = _recheck_releases(runner)
        candidate_entries = _run_workarounds_and_candidates(runner, candidates)
        head_was_run = False
        head_error = None
        if main:
            address = "" if main is True else str(main)
            try:
                head_was_run = run_head(runner, open_repository(runner, address))
            except (InputError, SourceError) as error:
                # A problem with the repository must not hide what has changed among the releases.
                head_error = error
        runner.mark_releases_seen(runner.plan.final_releases)
        runner.record_store.set_fields(rechecking_from=None)

    record = runner.record
    ran = list(runner.new_entries)
    changes = list(describe_verdict_changes(record, previous))
    if head_was_run:
        changes += describe_head_change(record)
        if record.main:
            ran += record.main.cells
    return RecheckResult(
        recipe.name, record, ran=tuple(ran), news=tuple(changes), error=head_error, candidates=tuple(candidate_entries)
    )


def _check_index_is_online(session: Session, subject: str) -> None:
    # Only reading the releases shows whether the index answers.
    session.releases(subject)
    offline = session.sources.index.offline
    if offline:
        raise SourceError(f"the package index {offline}, so there is no telling what is new")


def _recheck_releases(runner: Runner) -> dict[Hashable, Entry]:
    """Run the new and outdated cells, and locate each change. Return the entries as they were before, by their keys."""
    record = runner.record
    new_versions = [version for version in runner.plan.final_releases if version not in record.seen_releases]

    # If an earlier recheck was interrupted, compare with the entries from before it. It has moved them to the history.
    history_start = record.rechecking_from
    if history_start is None:
        history_start = len(record.history)
    runner.record_store.set_fields(rechecking_from=history_start)
    newest_first = (*record.cells, *reversed(record.history[history_start:]))
    previous = {entry.key: entry for entry in newest_first if entry.was_run and entry.version not in new_versions}

    runner.run(_new_and_outdated_tasks(runner, new_versions))
    if runner.infrastructure_errors:
        raise runner.infrastructure_errors[0]
    run_newest(runner, runner.series)
    _locate_all_changes(runner, previous)
    explain_boundaries(runner)
    return previous


def _new_and_outdated_tasks(runner: Runner, new_versions: Sequence[str]) -> list[CellTask]:
    record = runner.record
    recorded_series = by_series(record.cells)
    cells = [cell for cell in runner.plan.cells if cell.series not in recorded_series]
    for example in runner.series:
        cells += [example.at(version) for version in new_versions]
    for entry in record.cells:
        if entry.is_plain and entry.arch == runner.arch and _may_be_outdated(entry):
            cells.append(entry.at(entry.version))
    distinct = {cell.key: cell for cell in cells}
    return [CellTask(cell, runner.runs, resume=True) for cell in distinct.values()]


def _may_be_outdated(entry: Entry) -> bool:
    # Resolving again tells whether a `latest` cell's packages have changed, or an untestable one can exist now.
    return entry.stale or not entry.was_run or entry.as_of == "latest"


def _locate_all_changes(runner: Runner, previous: Mapping[Hashable, Entry]) -> None:
    series_run_before = {entry.series for entry in previous.values()}
    for series in runner.plan.series:
        if series in series_run_before:
            locate_changes(runner, series, previous)


def _run_workarounds_and_candidates(runner: Runner, candidates: Sequence[Candidate]) -> list[Entry]:
    """Run the candidates, and the workarounds that have no current result. Return the candidates' entries."""
    affected = recorded_affected(runner)
    tasks = workaround_and_candidate_tasks(runner, affected, resume=True, candidates=candidates)
    if candidates and not affected:
        runner.progress.notice(NOTHING_TO_FIX)
    needed = [task for task in tasks if task.candidate or not _has_current_result(task, runner.record_store)]
    return [entry for entry in runner.run_or_raise(needed) if entry.candidate]


def _has_current_result(task: CellTask, record_store: RecordStore) -> bool:
    entry = record_store.get(task.cell)
    return entry is not None and not _may_be_outdated(entry)

"""Run the cells of one recipe that are new or out of date, and list the verdicts that changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import HarnessError, InputError, SourceError
from harness.base.model.cell import Cell
from harness.base.model.record import Entry, Record
from harness.environments.candidates import Candidate
from harness.judge.claims import by_series
from harness.recipes import load_recipe
from harness.results.pages.main_branch import head_news
from harness.results.pages.verdict_changes import news
from harness.results.storage.records import RecordStore

from .head import open_repository, run_head
from .matrix import NOTHING_TO_FIX, recorded_affected, remedies
from .runner import Runner, working_on
from .search.blame import explain_boundaries
from .search.changes import settle_changes
from .search.releases import run_newest
from .session import Session
from .tasks import CellTask


@dataclass(frozen=True)
class RecheckResult:
    recipe: str
    record: Record | None = None
    ran: tuple[Entry, ...] = ()
    news: tuple[str, ...] = ()
    """A sentence for each verdict that is unlike the cell's last one or, for a new release, its predecessor's."""
    error: HarnessError | None = None
    candidates: tuple[Entry, ...] = ()
    """The cells of the candidates that were asked for, whether they were run now or before."""


def _first_orders(runner: Runner, fresh: Sequence[str]) -> list[CellTask]:
    record, arch = runner.record, runner.arch
    columns = by_series(record.cells)
    wanted = {cell.key: cell for cell in runner.plan.cells if cell.series not in columns}
    for cell in runner.series:
        wanted |= {(new := cell.at(version)).key: new for version in fresh}
    for entry in record.cells:
        # Resolving again tells whether a `latest` cell's packages moved, or an untestable one can exist now.
        if entry.is_plain and entry.arch == arch and (entry.stale or not entry.was_run or entry.as_of == "latest"):
            wanted[entry.key] = entry.at(entry.version)
    return [CellTask(cell, runner.runs, resume=True) for cell in wanted.values()]


def recheck_one(
    session: Session, name: str | Path, given: Sequence[str] = (), *, main: str | Path | bool = False
) -> RecheckResult:
    recipe = load_recipe(name)
    candidates = [Candidate.read(str(one), session.sources) for one in given]
    session.releases(recipe.subject)
    if offline := session.sources.index.offline:
        raise SourceError(f"the package index {offline}, so there is no telling what is new")
    with working_on(session, recipe) as runner:
        start = runner.record
        fresh = [version for version in runner.plan.final_releases if version not in start.seen_releases]
        # What an unfinished recheck had already run is still news.
        since = len(start.history) if start.rechecking_from is None else start.rechecking_from
        runner.record_store.revise(rechecking_from=since)
        earlier = (*start.cells, *reversed(start.history[since:]))
        before = {entry.key: entry for entry in earlier if entry.was_run and entry.version not in fresh}
        runner.run(_first_orders(runner, fresh))
        if runner.troubles:
            raise runner.troubles[0]
        run_newest(runner, runner.series)
        known = {entry.series for entry in before.values()}
        for series in (one for one in runner.plan.series if one in known):
            settle_changes(runner, series, before)
        explain_boundaries(runner)
        parents = recorded_affected(runner)
        orders = remedies(runner, parents, resume=True, candidates=candidates)
        if candidates and not parents:
            session.progress.notice(NOTHING_TO_FIX)
        tried = runner.run_all(
            [one for one in orders if one.candidate or not _is_current(runner.record_store, one.cell)]
        )
        has_moved, of_main = False, None
        try:
            has_moved = bool(main) and run_head(runner, open_repository(runner, "" if main is True else str(main)))
        except (InputError, SourceError) as error:
            # What is wrong with the repository takes nothing from the news of the releases.
            of_main = error
        runner.saw(runner.plan.final_releases)
        runner.record_store.revise(rechecking_from=None)
    record = runner.record
    fixes = tuple(entry for entry in tried if entry.candidate)
    ran = (*runner.ran, *(record.main.cells if has_moved and record.main else ()))
    said = (*news(record, before), *(head_news(record) if has_moved else ()))
    return RecheckResult(recipe.name, record, ran, said, of_main, fixes)


def _is_current(record_store: RecordStore, cell: Cell) -> bool:
    entry = record_store.get(cell)
    return bool(entry and entry.was_run and not entry.stale and entry.as_of != "latest")

"""Run what is new since the last check, and say what changed."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import HarnessError, InputError, SourceError, as_machine_error
from harness.base.model.cell import Cell
from harness.base.model.record import Entry, Record
from harness.environments.candidates import Candidate
from harness.judge.claims import by_series
from harness.pipeline.head import open_repository, run_head
from harness.pipeline.order import Order
from harness.pipeline.runner import Runner, working_on
from harness.pipeline.search.blame import explain_boundaries
from harness.pipeline.search.changes import settle_changes
from harness.pipeline.search.releases import run_newest
from harness.pipeline.session import Options, Session
from harness.recipes import load_recipe, recipes_in
from harness.results.ledger.records import Ledger
from harness.results.pages.heads import head_news
from harness.results.pages.news import news

from .drafts import saved_record
from .matrix import NOTHING_TO_FIX, recorded_affected, remedies
from .publish import record_folders
from .ruled import standing_ruling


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


def _first_orders(runner: Runner, fresh: Sequence[str]) -> list[Order]:
    record, arch = runner.record, runner.arch
    columns = by_series(record.cells)
    wanted = {cell.key: cell for cell in runner.plan.cells if cell.series not in columns}
    for cell in runner.series:
        wanted |= {(new := cell.at(version)).key: new for version in fresh}
    for entry in record.cells:
        # Resolving again tells whether a `latest` cell's packages moved, or an untestable one can exist now.
        if entry.is_plain and entry.arch == arch and (entry.stale or not entry.was_run or entry.as_of == "latest"):
            wanted[entry.key] = entry.at(entry.version)
    return [Order(cell, runner.runs, resume=True) for cell in wanted.values()]


def recheck_one(
    session: Session, name: str | Path, given: Sequence[str] = (), main: str | Path | bool = False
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
        runner.ledger.revise(rechecking_from=since)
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
        orders = remedies(runner, parents, True, candidates)
        if candidates and not parents:
            session.progress.notice(NOTHING_TO_FIX)
        tried = runner.run_all([one for one in orders if one.candidate or not _is_current(runner.ledger, one.cell)])
        has_moved, of_main = False, None
        try:
            has_moved = bool(main) and run_head(runner, open_repository(runner, "" if main is True else str(main)))
        except (InputError, SourceError) as error:
            # What is wrong with the repository takes nothing from the news of the releases.
            of_main = error
        runner.saw(runner.plan.final_releases)
        runner.ledger.revise(rechecking_from=None)
    record = runner.record
    fixes = tuple(entry for entry in tried if entry.candidate)
    ran = (*runner.ran, *(record.main.cells if has_moved and record.main else ()))
    said = (*news(record, before), *(head_news(record) if has_moved else ()))
    return RecheckResult(recipe.name, record, ran, said, of_main, fixes)


def _is_current(ledger: Ledger, cell: Cell) -> bool:
    entry = ledger.get(cell)
    return bool(entry and entry.was_run and not entry.stale and entry.as_of != "latest")


def _has_recipe(folder: Path) -> bool:
    """Say whether a record can be rechecked.

    That of a mere change cannot. An unreadable one fails when its turn comes.
    """
    with suppress(HarnessError):
        record = Ledger(folder).record
        return bool(record.cells) or not record.changes
    return True


def _is_dismissed(results: Path, name: str) -> bool:
    record = saved_record(results, name)
    with suppress(HarnessError):
        ruling = standing_ruling(results, name, None, record.reported if record else None)
        return bool(ruling and ruling.is_dismissal)
    return False


def _recorded_recipe(folder: Path) -> str:
    path = Ledger(folder).record.about.path
    return path if path and Path(path).is_file() else folder.name


def recheck(
    recipes: Sequence[str | Path] = (),
    options: Options | None = None,
    *,
    candidates: Sequence[str] = (),
    main: str | Path | bool = False,
) -> list[RecheckResult]:
    """Recheck these recipes, or all that have a record or lie in ./recipes. One's error does not stop the others."""
    options = options or Options()
    recorded = {name: folder for name, folder in record_folders(options.results).items() if _has_recipe(folder)}
    names = list(recipes) or sorted({*recorded, *(path.stem for path in recipes_in(Path("recipes")))})
    if not recipes and names:
        names = [name for name in names if not _is_dismissed(Path(options.results), str(name))]
    elif not names:
        raise InputError(
            f"there is no record in {options.results} and no recipe in ./recipes; run `repro matrix` first"
        )
    results = []
    with ExitStack() as sessions:
        session = sessions.enter_context(Session(options))
        for name in names:
            if session.stop.is_set:
                # An earlier recipe's error cut its work short, and the session with it.
                sessions.close()
                session = sessions.enter_context(Session(options))
            try:
                found = _recorded_recipe(recorded[str(name)]) if str(name) in recorded else name
                with as_machine_error():
                    results.append(recheck_one(session, found, candidates, main))
            except HarnessError as error:
                results.append(RecheckResult(Path(name).stem if Path(name).is_file() else str(name), error=error))
    return results

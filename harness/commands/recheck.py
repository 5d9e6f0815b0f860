"""Run what is new since the last check, and say what changed."""

from collections.abc import Hashable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from packaging.version import Version

from ..candidates import Candidate
from ..errors import HarnessError, InputError, SourceError, as_machine_error
from ..judge.claims import by_series, findings, standing_blames
from ..ledger.records import Ledger
from ..model.cell import Cell
from ..model.record import Entry, Record
from ..model.verdict import AFFECTED, Verdict
from ..pipeline.order import Order
from ..pipeline.runner import Runner, working_on
from ..pipeline.session import Options, Session
from ..recipe import load_recipe, recipes_in
from ..reports.grid import column_names
from ..search.blame import record_blame
from ..search.bracket import Mark, next_place
from ..search.walk import Walk, telling_runs
from ..text import count
from .matrix import NOTHING_TO_FIX, recorded_affected, remedies
from .publish import record_folders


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
    study = runner.study
    record, arch = study.ledger.record, study.session.executor.arch
    columns = by_series(record.cells)
    wanted = {cell.key: cell for cell in study.planned if cell.series not in columns}
    for cell in study.series.values():
        wanted |= {(new := cell.at(version)).key: new for version in fresh}
    for entry in record.cells:
        # Resolving again tells whether a `latest` cell's packages moved, or an untestable one can exist now.
        if entry.is_plain and entry.arch == arch and (entry.stale or not entry.was_run or entry.as_of == "latest"):
            wanted[entry.key] = entry.but()
    return [Order(cell, study.runs, resume=True) for cell in wanted.values()]


def _newest_installable(runner: Runner) -> None:
    study = runner.study
    standing = [version for version in reversed(study.final_releases) if not study.releases[Version(version)].yanked]
    remaining = list(study.series.values())
    for version in standing:
        known = [study.ledger.get(cell.at(version)) for cell in remaining]
        missing = [cell.at(version) for cell, entry in zip(remaining, known, strict=True) if not entry]
        runner.run_all([Order(cell, study.runs, resume=True) for cell in missing])
        entries = [study.ledger.get(cell.at(version)) for cell in remaining]
        remaining = [entry.but() for entry in entries if entry and entry.reason in ("no-wheel", "conflict")]
        if not remaining:
            return


def _column(runner: Runner, series: Hashable) -> list[Entry]:
    current = (entry for entry in runner.study.ledger.record.cells if entry.series == series and not entry.stale)
    return by_series(entry for entry in current if entry.was_run).get(series, [])


def _settle(runner: Runner, older: Entry, newer: Entry) -> None:
    """Close the gap between two different verdicts, and confirm a boundary before anything is said of it."""
    between = [version for version in runner.study.final_releases if older.order < Version(version) < newer.order]
    cells = [older.at(version) for version in (older.version, *between, newer.version)]
    bad = next((entry for entry in (older, newer) if entry.verdict in AFFECTED), None)
    line = Walk(runner, cells)
    if bad and Verdict.NOT_REPRODUCED in (older.verdict, newer.verdict):
        line.clean_runs = telling_runs(bad)
        ends = line.confirmed(0, [1]) if bad is older else line.confirmed(len(cells) - 1, [-1])
        if ends and ends[0].good is not None:
            record_blame(runner, line.entry(ends[0].good), line.entry(ends[0].bad))
        return

    # Neither side is the bug's boundary: look for where the older verdict stops.
    def side(place: int) -> Mark | None:
        if line.marks[place] in (None, Mark.ABSENT):
            return line.marks[place]
        return Mark.BAD if line.entry(place).verdict == older.verdict else Mark.GOOD

    while (place := next_place([side(place) for place in range(len(cells))], 0, 1)) is not None:
        line.test([place])


def _changes(runner: Runner, series: Hashable, touched: set[Hashable]) -> list[tuple[Entry, Entry]]:
    pairs = pairwise(_column(runner, series))
    return [(old, new) for old, new in pairs if old.verdict != new.verdict and {old.key, new.key} & touched]


def _state(entry: Entry) -> str:
    if entry.verdict == Verdict.NOT_REPRODUCED:
        return f"not reproduced in {count(entry.total, 'run')}"
    if entry.verdict in AFFECTED:
        return f"reproduced in {entry.reproduced} of {count(entry.total, 'run')}"
    return f"{entry.verdict} ({entry.detail})"


def _release_news(record: Record, column: list[Entry], older: Entry, newer: Entry) -> str:
    said = f"{newer.subject} {newer.version}: {_state(newer)}; {older.version} "
    (finding,) = findings(column, record.releases)
    if older.verdict in AFFECTED and newer.verdict == Verdict.NOT_REPRODUCED:
        said += "still is."
        if finding.fix and finding.fix.good.key == newer.key:
            exact = finding.fix.exact
            said += f" Fixed in {newer.version}." if exact else f" Fixed after {older.version}, by {newer.version}."
    elif older.verdict == Verdict.NOT_REPRODUCED and newer.verdict in AFFECTED:
        said += "is not."
        if finding.affected[0].key != newer.key:
            said += " The bug is back."
        elif finding.start:
            exact, good = finding.start.exact, finding.start.good.version
            said += f" Introduced in {newer.version}." if exact else f" Introduced after {good}, by {newer.version}."
    else:
        said += f"is {older.verdict}."
    for blame in standing_blames(record):
        if (
            blame.changed
            and blame.series.series == newer.series
            and {blame.good, blame.bad} == {older.version, newer.version}
        ):
            said += " " + blame.detail
    return said


def _news(runner: Runner, before: dict[Hashable, Entry], new: set[Hashable]) -> list[str]:
    record = runner.study.ledger.record
    columns = {series: _column(runner, series) for series in by_series(record.cells)}
    names = column_names([column[0] for column in columns.values() if column])
    news = []
    for series, column in columns.items():
        where = f"[{names[series]}] " if column and len(names) > 1 else ""
        # In a series that was never run, there is nothing to differ from.
        if any(entry.key in before for entry in column):
            pairs = [
                (old, entry) for old, entry in pairwise(column) if entry.key in new and old.verdict != entry.verdict
            ]
            news += [where + _release_news(record, column, *pair) for pair in pairs]
    for entry in record.cells:
        if (last := before.get(entry.key)) and entry.was_run and last.verdict != entry.verdict:
            news.append(f"{entry.describe()}: now {_state(entry)}; it was {last.verdict}.")
    return news


def _recheck(session: Session, name: str | Path, given: Sequence[str]) -> RecheckResult:
    recipe = load_recipe(name)
    candidates = [Candidate.read(str(one), session.sources) for one in given]
    session.sources.index.releases(recipe.subject)
    if offline := session.sources.index.offline:
        raise SourceError(f"the package index {offline}, so there is no telling what is new")
    with working_on(session, recipe) as runner:
        study, start = runner.study, runner.study.ledger.record
        fresh = [version for version in study.final_releases if version not in start.seen_releases]
        # What an unfinished recheck had already run is still news.
        since = len(start.history) if start.rechecking_from is None else start.rechecking_from
        study.ledger.revise(rechecking_from=since)
        earlier = (*start.cells, *reversed(start.history[since:]))
        before = {entry.key: entry for entry in earlier if entry.was_run and entry.version not in fresh}
        runner.run(_first_orders(runner, fresh))
        if runner.troubles:
            raise runner.troubles[0]
        _newest_installable(runner)

        def unlike_before() -> set[Hashable]:
            ran = (entry for entry in study.ledger.record.cells if entry.was_run)
            return {entry.key for entry in ran if entry.key not in before or before[entry.key].verdict != entry.verdict}

        known, settled = {entry.series for entry in before.values()}, set[Hashable]()
        for series in (one for one in study.series if one in known):
            while pairs := [
                p for p in _changes(runner, series, unlike_before()) if (p[0].key, p[1].key) not in settled
            ]:
                _settle(runner, *pairs[0])
                settled.add((pairs[0][0].key, pairs[0][1].key))
        parents = recorded_affected(study)
        orders = remedies(study, parents, True, candidates)
        if candidates and not parents:
            session.progress.notice(NOTHING_TO_FIX)
        tried = runner.run_all([one for one in orders if one.candidate or not _is_current(study.ledger, one.cell)])
        news = _news(runner, before, unlike_before() - before.keys())
    record = study.close(study.final_releases, rechecking_from=None)
    fixes = tuple(entry for entry in tried if entry.candidate)
    return RecheckResult(recipe.name, record, tuple(runner.ran), tuple(news), candidates=fixes)


def _is_current(ledger: Ledger, cell: Cell) -> bool:
    entry = ledger.get(cell)
    return bool(entry and entry.was_run and not entry.stale and entry.as_of != "latest")


def _recorded_recipe(folder: Path) -> str:
    path = Ledger(folder).record.about.path
    return path if path and Path(path).is_file() else folder.name


def recheck(
    recipes: Sequence[str | Path] = (), options: Options | None = None, *, candidates: Sequence[str] = ()
) -> list[RecheckResult]:
    """Recheck these recipes, or all that have a record or lie in ./recipes. One's error does not stop the others."""
    options = options or Options()
    recorded = record_folders(options.results)
    names = list(recipes) or sorted({*recorded, *(path.stem for path in recipes_in(Path("recipes")))})
    if not names:
        raise InputError(
            f"there is no record in {options.results} and no recipe in ./recipes; run `repro matrix` first"
        )
    results = []
    with ExitStack() as sessions:
        session = sessions.enter_context(Session(options))
        for name in names:
            if session.sources.stop.is_set:
                # An earlier recipe's error cut its work short, and the session with it.
                sessions.close()
                session = sessions.enter_context(Session(options))
            try:
                found = _recorded_recipe(recorded[str(name)]) if str(name) in recorded else name
                with as_machine_error():
                    results.append(_recheck(session, found, candidates))
            except HarnessError as error:
                results.append(RecheckResult(Path(name).stem if Path(name).is_file() else str(name), error=error))
    return results

"""After a recheck has found a new verdict, find the exact release at which the verdict changes."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import pairwise

from packaging.version import Version

from harness.base.model.cell import Cell
from harness.base.model.record import Entry
from harness.base.model.verdict import AFFECTED, Verdict
from harness.judge.claims import by_series

from .blame import find_blame
from .bracket import BACKWARD, FORWARD, Mark, next_position
from .cell_predicate import CellPredicate, conclusive_runs
from .protocol import CellRunner
from .walk import Walk


def locate_changes(runner: CellRunner, series: Hashable, previous: Mapping[Hashable, Entry]) -> None:
    """Search one series wherever two cells in a row have different verdicts, and one of those is new.

    `previous` has the entries from before the recheck, by their keys.
    """
    searched: set[Hashable] = set()
    while True:
        # Each search adds cells, so the pairs are listed anew.
        changes = _new_changes(runner, series, previous)
        pending = [(older, newer) for older, newer in changes if (older.key, newer.key) not in searched]
        if not pending:
            return
        older, newer = pending[0]
        _search_between(runner, older=older, newer=newer)
        searched.add((older.key, newer.key))


def _new_changes(
    runner: CellRunner, series: Hashable, previous: Mapping[Hashable, Entry]
) -> Iterator[tuple[Entry, Entry]]:
    def has_new_verdict(entry: Entry) -> bool:
        return entry.key not in previous or previous[entry.key].verdict != entry.verdict

    entries = [entry for entry in runner.record.cells if entry.series == series and entry.was_run and not entry.stale]
    for older, newer in pairwise(by_series(entries).get(series, [])):
        if older.verdict != newer.verdict and (has_new_verdict(older) or has_new_verdict(newer)):
            yield older, newer


def _search_between(runner: CellRunner, *, older: Entry, newer: Entry) -> None:
    between = [version for version in runner.record.releases if older.order < Version(version) < newer.order]
    cells = [older.at(version) for version in (older.version, *between, newer.version)]
    if older.verdict in AFFECTED and newer.verdict == Verdict.NOT_REPRODUCED:
        _confirm_boundary(runner, cells, older, start=0, direction=FORWARD)
    elif newer.verdict in AFFECTED and older.verdict == Verdict.NOT_REPRODUCED:
        _confirm_boundary(runner, cells, newer, start=len(cells) - 1, direction=BACKWARD)
    else:
        _find_end_of_verdict(runner, cells, older.verdict)


def _confirm_boundary(runner: CellRunner, cells: list[Cell], bad: Entry, *, start: int, direction: int) -> None:
    """Find the bug's boundary, confirm it and find its cause, before anything is said of it."""
    predicate = CellPredicate(runner)
    walk = Walk(predicate, cells, clean_runs=runner.runs)
    # Set only now, so that the clean release which is known already keeps its mark. It is confirmed at the end.
    walk.clean_runs = max(runner.runs, conclusive_runs(bad))
    brackets = walk.search_and_confirm(start, [direction])
    if not brackets:
        return
    (side,) = brackets
    if side.good is not None:
        find_blame(runner, good=predicate.entry(cells[side.good]), bad=predicate.entry(cells[side.bad]))


def _find_end_of_verdict(runner: CellRunner, cells: list[Cell], verdict: Verdict | None) -> None:
    """Find the last of these cells that has the first one's verdict, where that is not the bug's boundary."""
    predicate = CellPredicate(runner)
    walk = Walk(predicate, cells)
    # Set only now, so that the two ends keep their marks even if they had fewer runs than usual.
    walk.clean_runs = runner.runs

    def relative_mark(position: int) -> Mark | None:
        """To this search, a cell with that verdict is bad, and one with any other is good."""
        if walk.marks[position] in (None, Mark.ABSENT):
            return walk.marks[position]
        if predicate.entry(cells[position]).verdict == verdict:
            return Mark.BAD
        return Mark.GOOD

    while True:
        marks = [relative_mark(position) for position in range(len(cells))]
        position = next_position(marks, 0, FORWARD)
        if position is None:
            return
        walk.test([position])

"""Close in on the places where a recheck found the verdict to change."""

from collections.abc import Hashable, Mapping
from itertools import pairwise

from packaging.version import Version

from harness.base.model.record import Entry
from harness.base.model.verdict import AFFECTED, Verdict
from harness.judge.claims import by_series

from .blame import find_blame
from .bracket import Mark, next_position
from .cell_predicate import CellPredicate, telling_runs
from .protocol import Cells
from .walk import Walk


def _settle(runner: Cells, older: Entry, newer: Entry) -> None:
    """Close the gap between two different verdicts, and confirm a boundary before anything is said of it."""
    between = [version for version in runner.record.releases if older.order < Version(version) < newer.order]
    cells = [older.at(version) for version in (older.version, *between, newer.version)]
    bad = next((entry for entry in (older, newer) if entry.verdict in AFFECTED), None)
    predicate = CellPredicate(runner)
    walk = Walk(predicate, cells, runner.runs)
    if bad and Verdict.NOT_REPRODUCED in (older.verdict, newer.verdict):
        walk.clean_runs = max(runner.runs, telling_runs(bad))
        found = walk.confirmed(0, [1]) if bad is older else walk.confirmed(len(cells) - 1, [-1])
        if found and found[0].good is not None:
            find_blame(runner, predicate.entry(cells[found[0].good]), predicate.entry(cells[found[0].bad]))
        return

    # Neither side is the bug's boundary: look for where the older verdict stops.
    def side(position: int) -> Mark | None:
        if walk.marks[position] in (None, Mark.ABSENT):
            return walk.marks[position]
        return Mark.BAD if predicate.entry(cells[position]).verdict == older.verdict else Mark.GOOD

    while (position := next_position([side(position) for position in range(len(cells))], 0, 1)) is not None:
        walk.test([position])


def settle_changes(runner: Cells, series: Hashable, before: Mapping[Hashable, Entry]) -> None:
    """Close in on each change in one series, wherever two verdicts differ and one of them is not what it was
    `before`.
    """
    settled: set[Hashable] = set()

    def is_open(older: Entry, newer: Entry) -> bool:
        changed = any(entry.key not in before or before[entry.key].verdict != entry.verdict for entry in (older, newer))
        return changed and older.verdict != newer.verdict and (older.key, newer.key) not in settled

    while True:
        ran = (entry for entry in runner.record.cells if entry.series == series and entry.was_run and not entry.stale)
        pair = next((pair for pair in pairwise(by_series(ran).get(series, [])) if is_open(*pair)), None)
        if not pair:
            return
        _settle(runner, *pair)
        settled.add((pair[0].key, pair[1].key))

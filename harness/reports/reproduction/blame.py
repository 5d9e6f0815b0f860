"""Whose doing is a change? This lets `search/blame.py`, which knows verdicts, experiment on one row of a table."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from harness.base.model.cell import Cell
from harness.base.model.lock import Lock
from harness.base.model.record import Blame, Entry, Record
from harness.base.model.release import ReleaseMap
from harness.base.model.verdict import Verdict
from harness.pipeline.search.blame import find_blame
from harness.pipeline.tasks import CellTask

from .columns import RowBoundary
from .equivalence import compare
from .table_builder import TableBuilder

_VERDICTS = {"same": Verdict.REPRODUCED, "changed": Verdict.NOT_REPRODUCED, "unknown": Verdict.OTHER_FAILURE}


class _RowAsCells:
    """Presents one row to the search for blame.

    A cell counts as affected where the row does what it did at the start.
    """

    runs = 1

    def __init__(self, builder: TableBuilder, row: int) -> None:
        self._sheet, self._row, self._entries = builder, row, dict[Hashable, Entry]()
        self._program, self._position = builder.step_of(row)
        self._runner = builder.probe_runner.runner(self._program.draft)

    def _run(self, cell: Cell) -> Entry:
        table, watched = self._sheet.table, self._sheet.probe_runner.watch(self._program, cell)
        did = watched.steady(self._position)
        result = self._sheet.result(self._row, did, watched.versions) if did else None
        old = table.result(self._row)
        verdict = _VERDICTS[compare(old, result, table.topic, is_typed=table.rows[self._row].is_typed)]
        self._entries[cell.key] = replace(watched.entry, verdict=verdict) if watched.runs else watched.entry
        return self._entries[cell.key]

    def run_all(self, orders: Sequence[CellTask]) -> list[Entry]:
        return [self._run(order.cell) for order in orders]

    def entry(self, cell: Cell) -> Entry | None:
        return self._entries.get(cell.key)

    @property
    def record(self) -> Record:
        return self._runner.record

    def can_run(self, cell: Cell) -> bool:
        return self._runner.can_run(cell)

    def lock(self, cell: Cell) -> Lock:
        return self._runner.lock(cell)

    def likely_pythons(self, cell: Cell) -> list[str]:
        return self._runner.likely_pythons(cell)

    def releases(self, name: str) -> ReleaseMap:
        return self._runner.releases(name)

    def keep_blame(self, blame: Blame) -> None:
        """Keep no record of these experiments."""


def is_the_subjects(builder: TableBuilder, change: RowBoundary) -> bool:
    """Say whether a change is the subject's doing: not a dependency's or the Python's, and not in doubt."""
    program, _ = builder.step_of(change.rows[0])
    old, new = (builder.probe_runner.watch(program, revision).entry for revision in (change.old, change.new))
    good, bad = replace(new, verdict=Verdict.NOT_REPRODUCED), replace(old, verdict=Verdict.REPRODUCED)
    blame = find_blame(_RowAsCells(builder, change.rows[0]), good, bad)
    return blame.package == builder.context.subject or blame.needs_subject

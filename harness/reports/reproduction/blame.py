"""Decide whether the subject causes a change, or a dependency or the Python does.

The experiments are those of `pipeline/search/blame.py`. That works on verdicts, so a row's outcomes are given as such.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from harness.base.model.cell import Cell
from harness.base.model.lock import Lock
from harness.base.model.record import Blame, Entry, Record
from harness.base.model.release import ReleaseMap
from harness.base.model.verdict import Verdict
from harness.pipeline.runner import Runner
from harness.pipeline.search.blame import find_blame
from harness.pipeline.tasks import CellTask

from .columns import RowBoundary
from .equivalence import compare
from .table_builder import TableBuilder

_VERDICTS = {"same": Verdict.REPRODUCED, "changed": Verdict.NOT_REPRODUCED, "unknown": Verdict.OTHER_FAILURE}


def is_caused_by_subject(builder: TableBuilder, change: RowBoundary) -> bool:
    """Say whether experiments show that the subject causes a change. If they leave that in doubt, it is False."""
    row = change.rows[0]
    program = builder.program_of(row)
    probe_runner = builder.probe_runner
    old = probe_runner.observe(program, change.old).entry
    new = probe_runner.observe(program, change.new).entry
    good = replace(new, verdict=Verdict.NOT_REPRODUCED)
    bad = replace(old, verdict=Verdict.REPRODUCED)
    cells = _RowAsCells(builder, row, probe_runner.runner(program.draft))
    blame = find_blame(cells, good, bad)
    return blame.package == builder.context.subject or blame.needs_subject


class _RowAsCells:
    """Presents one row to the search for blame. A cell is affected if the row does there what it did at the start."""

    runs = 1

    def __init__(self, builder: TableBuilder, row: int, runner: Runner) -> None:
        self._builder = builder
        self._row = row
        self._runner = runner
        self._entries: dict[Hashable, Entry] = {}

    def run_or_raise(self, tasks: Sequence[CellTask]) -> list[Entry]:
        return [self._run(task.cell) for task in tasks]

    def _run(self, cell: Cell) -> Entry:
        builder = self._builder
        table = builder.table
        observed = builder.probe_runner.observe(builder.program_of(self._row), cell)
        entry = observed.entry
        if observed.runs:
            outcome = observed.stable_outcome(builder.position_of(self._row))
            result = builder.compare_with_report(self._row, outcome, observed.versions) if outcome else None
            comparison = compare(table.result(self._row), result, table.topic, is_typed=table.rows[self._row].is_typed)
            entry = replace(entry, verdict=_VERDICTS[comparison])
        self._entries[cell.key] = entry
        return entry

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

    def save_blame(self, blame: Blame) -> None:
        """Keep no record of these experiments."""

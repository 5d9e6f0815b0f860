"""A recipe's cells and commits, as the predicates that the searches take."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from harness.base.model.cell import Cell
from harness.base.model.record import Entry
from harness.base.model.verdict import AFFECTED, CANNOT_BE_INSTALLED, Verdict
from harness.judge.confidence import CONFIRMING_RUNS
from harness.pipeline.tasks import CellTask

from .bracket import Mark
from .predicate import Attempt, Tally
from .protocol import CellRunner


def mark_of(entry: Entry) -> Mark | None:
    """Return an entry's verdict as a search sees it. An unfinished or stale entry has no mark."""
    if not entry.verdict or entry.stale:
        return None
    if entry.verdict == Verdict.NOT_REPRODUCED:
        return Mark.GOOD
    if entry.verdict in AFFECTED:
        return Mark.BAD
    if entry.was_run:
        return Mark.UNKNOWN
    return Mark.ABSENT


def tally_of(entry: Entry | None) -> Tally | None:
    if not entry:
        return None
    mark = mark_of(entry)
    if not mark:
        return None
    return Tally(
        mark,
        failures=entry.reproduced,
        runs=entry.total,
        crashed_at_exit=entry.crashed_at_exit,
        cannot_be_installed=entry.reason in CANNOT_BE_INSTALLED,
    )


def conclusive_runs(bad: Entry) -> int:
    """Return how many clean runs another cell needs before a search takes it to be free of this cell's bug."""
    tally = tally_of(bad)
    return tally.conclusive_runs if tally else 1


class CellPredicate:
    """Tells whether a cell shows its recipe's symptom."""

    confirming_runs = CONFIRMING_RUNS

    def __init__(self, runner: CellRunner) -> None:
        self._runner = runner
        self.runs = runner.runs

    def entry(self, cell: Cell) -> Entry:
        """Return the entry of a cell that was run."""
        entry = self._runner.entry(cell)
        assert entry
        return entry

    def known(self, point: Cell) -> Tally | None:
        return tally_of(self._runner.entry(point))

    def test(self, attempts: Sequence[Attempt[Cell]]) -> list[Tally | None]:
        tasks = [CellTask(attempt.point, attempt.runs, resume=not attempt.ignore_earlier_runs) for attempt in attempts]
        return [tally_of(entry) for entry in self._runner.run_or_raise(tasks)]


class CommitRunner(Protocol):
    """Builds and runs commits. `CommitCells` does that in containers."""

    def run(self, runs_by_commit: Mapping[str, int]) -> dict[str, Entry]:
        """Return each commit's entry, with at least that many runs if it can be run. Earlier runs count."""


class CommitPredicate:
    """Tells whether a commit of the subject shows a recipe's symptom."""

    confirming_runs = CONFIRMING_RUNS

    def __init__(self, commits: CommitRunner, runs: int) -> None:
        self._commits = commits
        self.runs = runs
        self.entries: dict[str, Entry] = {}
        """The entry of each commit that was tried."""

    def known(self, point: str) -> Tally | None:
        return tally_of(self.entries.get(point))

    def test(self, attempts: Sequence[Attempt[str]]) -> list[Tally | None]:
        self.entries |= self._commits.run({attempt.point: attempt.runs for attempt in attempts})
        return [self.known(attempt.point) for attempt in attempts]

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
from .protocol import Cells


def tally_of(entry: Entry | None) -> Tally | None:
    if not entry or not entry.verdict or entry.stale:
        return None
    if entry.verdict == Verdict.NOT_REPRODUCED:
        mark = Mark.GOOD
    elif entry.verdict in AFFECTED:
        mark = Mark.BAD
    else:
        mark = Mark.UNKNOWN if entry.was_run else Mark.ABSENT
    return Tally(mark, entry.reproduced, entry.total, entry.crashed_at_exit, entry.reason in CANNOT_BE_INSTALLED)


def mark_of(entry: Entry) -> Mark | None:
    tally = tally_of(entry)
    return tally.mark if tally else None


def telling_runs(bad: Entry) -> int:
    """Say how many runs a release needs before its being clean says something about this bug."""
    tally = tally_of(bad)
    return tally.telling_runs if tally else 1


class CellPredicate:
    """Whether a cell shows its recipe's symptom."""

    confirming_runs = CONFIRMING_RUNS

    def __init__(self, runner: Cells) -> None:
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
        orders = [CellTask(attempt.point, attempt.runs, resume=not attempt.afresh) for attempt in attempts]
        return [tally_of(entry) for entry in self._runner.run_all(orders)]


class Commits(Protocol):
    def run(self, wanted: Mapping[str, int]) -> dict[str, Entry]:
        """Return each commit's entry, with at least that many runs if it can be run. Earlier runs count."""


class CommitPredicate:
    """Whether a commit of the subject shows a recipe's symptom."""

    confirming_runs = CONFIRMING_RUNS

    def __init__(self, commits: Commits, runs: int) -> None:
        self._commits = commits
        self.runs = runs
        self.entries: dict[str, Entry] = {}

    def known(self, point: str) -> Tally | None:
        return tally_of(self.entries.get(point))

    def test(self, attempts: Sequence[Attempt[str]]) -> list[Tally | None]:
        self.entries |= self._commits.run({attempt.point: attempt.runs for attempt in attempts})
        return [self.known(attempt.point) for attempt in attempts]

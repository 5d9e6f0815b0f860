"""Search the commits between two ends, and confirm what is found."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from harness.base.model.commits import Hindrance, Turn
from harness.base.model.record import Entry
from harness.base.model.verdict import AFFECTED, Verdict
from harness.judge.counts import CONFIRMING_RUNS, MOST_CONFIRMING_RUNS, runs_to_rule_out

from .bracket import Mark
from .history import CommitSide, History
from .walk import mark, telling_runs


class Commits(Protocol):
    def run(self, wanted: Mapping[str, int]) -> dict[str, Entry]:
        """Return each commit's entry, with at least that many runs if it can be run. Earlier runs count."""


@dataclass(frozen=True)
class Found:
    commit: str | None = None
    hindrance: Hindrance | None = None
    suspects: tuple[str, ...] = ()
    """What it may be or, with "other-branch", the commit that fares as the newer end does already."""


class Bisection:
    def __init__(self, commits: Commits, turn: Turn, usual_runs: int) -> None:
        self._commits, self._usual_runs = commits, usual_runs
        self._new_mark = Mark.BAD if turn == "introduced" else Mark.GOOD
        self.entries: dict[str, Entry] = {}

    def _run(self, commits: Iterable[str], runs: int) -> None:
        self.entries |= self._commits.run(dict.fromkeys(commits, runs))

    def _telling_runs(self) -> int:
        """Say how many clean runs rule the bug out, by the lowest rate at which any commit has shown it."""
        rates = [(one.reproduced, one.total) for one in self.entries.values() if one.verdict in AFFECTED]
        return max((runs_to_rule_out(*rate) for rate in rates), default=1)

    def _sides(self) -> dict[str, CommitSide]:
        """Say on which side each commit lies. A clean commit has none until it has had enough runs."""
        needed = min(self._telling_runs(), MOST_CONFIRMING_RUNS)
        marks = {commit: mark(entry, needed) for commit, entry in self.entries.items()}
        if self._new_mark is Mark.GOOD:
            # A crash that has only moved to the exit is no fix.
            marks |= {commit: Mark.UNKNOWN for commit, entry in self.entries.items() if entry.crashed_at_exit}
        return {
            commit: CommitSide.SKIPPED
            if found in (Mark.UNKNOWN, Mark.ABSENT)
            else CommitSide.NEW
            if found is self._new_mark
            else CommitSide.OLD
            for commit, found in marks.items()
            if found
        }

    def _settle(self, commits: Sequence[str], least: int) -> list[CommitSide]:
        """Run them until each has a side, although a new sighting may raise the number of runs that this takes."""
        while True:
            self._run(commits, max(least, min(self._telling_runs(), MOST_CONFIRMING_RUNS)))
            sides = self._sides()
            if all(commit in sides for commit in commits):
                return [sides[commit] for commit in commits]

    def ends_agree(self, old: str, new: str, shown_before: Entry | None = None) -> bool:
        """Run both ends, and say whether they fare as the releases did.

        The affected end goes first, to learn the bug's rate. `shown_before` is the affected release.
        """
        good, bad = (old, new) if self._new_mark is Mark.BAD else (new, old)
        self._run([bad], max(self._usual_runs, telling_runs(shown_before) if shown_before else 1))
        if self.entries[bad].verdict == Verdict.NOT_REPRODUCED:
            self._run([bad], max(CONFIRMING_RUNS, 2 * self.entries[bad].total))
        self._run([good], self._usual_runs)
        return self._settle([old, new], 1) == [CommitSide.OLD, CommitSide.NEW]

    def search(self, history: History, branch_points: Sequence[str]) -> Found:
        """Find the commit at which the verdict turns.

        `branch_points` are where the two ends part, if the older is on a branch of its own.
        """
        for commit, side in zip(branch_points, self._settle(branch_points, 1), strict=True):
            if side is CommitSide.NEW:
                return Found(hindrance="other-branch", suspects=(commit,))
        aside: set[str] = set()
        while True:
            # One run is enough on the way: a commit that is wrongly cleared by it is caught at the end.
            while middle := history.next_commit(self._sides()):
                self._settle([middle], 1)
            suspects = history.suspects(self._sides())
            found = self._confirmed(history, suspects)
            if found and found.hindrance == "other-branch":
                # A branch that was begun before the older end got its verdict says nothing of this turn.
                aside |= set(found.suspects)
                if (rest := history.without_branches_from(aside)).parents != history.parents:
                    history, aside = rest, aside | (history.parents.keys() - rest.parents.keys())
                    continue
            if found:
                return found

    def _confirmed(self, history: History, suspects: Sequence[str]) -> Found | None:
        """Confirm the suspects with more runs of their edges. None if those have changed what is known."""
        tip, parents = suspects[-1], (parent for commit in suspects for parent in history.parents[commit])
        edges = [parent for parent in dict.fromkeys(parents) if parent not in suspects]
        needed = self._telling_runs()
        # Twice the runs that rule a bug out leave a doubt of 1 in 400.
        sides = self._settle([*edges, tip], min(max(CONFIRMING_RUNS, 2 * needed), MOST_CONFIRMING_RUNS))
        if history.suspects(self._sides()) != suspects or self._telling_runs() > needed:
            return None
        if needed > MOST_CONFIRMING_RUNS:
            return Found(hindrance="too-rare")
        if CommitSide.NEW in sides[:-1]:
            return Found(hindrance="other-branch", suspects=(edges[sides.index(CommitSide.NEW)],))
        if len(suspects) == 1 and edges and sides == [*[CommitSide.OLD] * len(edges), CommitSide.NEW]:
            return Found(commit=tip)
        # What the search took for granted of a parent is not so if that parent gives no answer.
        unknown = [edge for edge, side in zip(edges, sides, strict=False) if side is CommitSide.SKIPPED]
        return Found(hindrance="hidden", suspects=(*unknown, *suspects))

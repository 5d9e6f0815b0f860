"""Search the commits between two ends, and confirm what is found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.base.model.commits import Hindrance, Turn
from harness.judge.confidence import MOST_CONFIRMING_RUNS

from .bracket import Mark
from .history import CommitSide, History
from .predicate import Attempt, Predicate, Tally


@dataclass(frozen=True)
class Found:
    commit: str | None = None
    hindrance: Hindrance | None = None
    suspects: tuple[str, ...] = ()
    """What it may be or, with "other-branch", the commit that fares as the newer end does already."""


class Bisection:
    """Finds the commit that brought a failure, or the one that fixed it."""

    def __init__(self, predicate: Predicate[str], turn: Turn) -> None:
        self._predicate = predicate
        self._new_mark = Mark.BAD if turn == "introduced" else Mark.GOOD
        self._tallies: dict[str, Tally] = {}

    def _run(self, commits: Iterable[str], runs: int) -> None:
        attempts = [Attempt(commit, runs) for commit in dict.fromkeys(commits)]
        for attempt, tally in zip(attempts, self._predicate.test(attempts), strict=True):
            assert tally
            self._tallies[attempt.point] = tally

    def _telling_runs(self) -> int:
        """Say how many clean runs rule the bug out, by the lowest rate at which any commit has shown it."""
        return max((tally.clean_runs_needed for tally in self._tallies.values()), default=1)

    def _sides(self) -> dict[str, CommitSide]:
        """Say on which side each commit lies. A clean commit has none until it has had enough runs."""
        needed = min(self._telling_runs(), MOST_CONFIRMING_RUNS)
        sides = {}
        for commit, tally in self._tallies.items():
            mark = tally.mark_after(needed)
            # A crash that has only moved to the exit is no fix.
            if mark in (Mark.UNKNOWN, Mark.ABSENT) or (self._new_mark is Mark.GOOD and tally.crashed_at_exit):
                sides[commit] = CommitSide.SKIPPED
            elif mark:
                sides[commit] = CommitSide.NEW if mark is self._new_mark else CommitSide.OLD
        return sides

    def _settle(self, commits: Sequence[str], least: int) -> list[CommitSide]:
        """Run them until each has a side, although a new sighting may raise the number of runs that this takes."""
        while True:
            self._run(commits, max(least, min(self._telling_runs(), MOST_CONFIRMING_RUNS)))
            sides = self._sides()
            if all(commit in sides for commit in commits):
                return [sides[commit] for commit in commits]

    def ends_agree(self, old: str, new: str, telling_runs: int = 1) -> bool:
        """Run both ends, and say whether they give the results that the releases gave.

        The affected end goes first, to learn the bug's rate. `telling_runs` follows from the affected release's.
        """
        good, bad = (old, new) if self._new_mark is Mark.BAD else (new, old)
        self._run([bad], max(self._predicate.runs, telling_runs))
        if self._tallies[bad].mark is Mark.GOOD:
            self._run([bad], max(self._predicate.confirming_runs, 2 * self._tallies[bad].runs))
        self._run([good], self._predicate.runs)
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
        runs = max(self._predicate.confirming_runs, 2 * needed)
        sides = self._settle([*edges, tip], min(runs, MOST_CONFIRMING_RUNS))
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

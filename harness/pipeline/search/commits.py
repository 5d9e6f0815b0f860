"""Search the commits between two ends, and confirm what is found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.base.model.commits import CommitEffect, NoCommitReason
from harness.judge.confidence import MOST_CONFIRMING_RUNS

from .bracket import Mark
from .history import CommitSide, History
from .predicate import Attempt, Predicate, Tally


@dataclass(frozen=True)
class BisectionResult:
    """The commit at which the verdict changes, or why none can be named."""

    commit: str | None = None
    hindrance: NoCommitReason | None = None
    suspects: tuple[str, ...] = ()
    """The commits that it may be or, with "other-branch", the commit that already has the newer end's verdict."""


class Bisection:
    """Finds the commit that brought a failure, or the one that fixed it.

    Both ends must be checked before the search:

        bisection = Bisection(predicate, "introduced")
        if bisection.ends_agree(old, new):
            result = bisection.search(history, branch_points=[])
    """

    def __init__(self, predicate: Predicate[str], turn: CommitEffect) -> None:
        self._predicate = predicate
        self._looks_for_fix = turn == "fixed"
        self._tallies: dict[str, Tally] = {}

    def ends_agree(self, old: str, new: str, least_runs: int = 1) -> bool:
        """Run both ends, and say whether they give the results that the releases gave.

        The affected end goes first, to learn the bug's rate. It gets `least_runs` or more.
        """
        if self._looks_for_fix:
            bad = old
            good = new
        else:
            good = old
            bad = new
        self._run([bad], max(self._predicate.runs, least_runs))
        if self._tallies[bad].mark is Mark.GOOD:
            # The bug may be flaky, and have been missed.
            self._run([bad], max(self._predicate.confirming_runs, 2 * self._tallies[bad].runs))
        self._run([good], self._predicate.runs)
        return self._find_sides([old, new]) == [CommitSide.OLD, CommitSide.NEW]

    def search(self, history: History, branch_points: Sequence[str]) -> BisectionResult:
        """Find the commit at which the verdict changes.

        `branch_points` are where the two ends part, if the older is on a branch of its own.
        """
        for commit, side in zip(branch_points, self._find_sides(branch_points), strict=True):
            if side is CommitSide.NEW:
                return BisectionResult(hindrance="other-branch", suspects=(commit,))

        ignored: set[str] = set()
        while True:
            # One run is enough on the way: a commit that is wrongly cleared by it is caught at the end.
            while middle := history.next_commit(self._sides()):
                self._find_sides([middle])
            result = self._confirm(history, history.suspects(self._sides()))
            if not result:
                continue
            if result.hindrance != "other-branch":
                return result

            # A branch that was begun before the older end got its verdict says nothing about this change.
            ignored.update(result.suspects)
            smaller = history.without_branches_from(ignored)
            if smaller.parents == history.parents:
                return result
            ignored.update(history.parents.keys() - smaller.parents.keys())
            history = smaller

    def _confirm(self, history: History, suspects: Sequence[str]) -> BisectionResult | None:
        """Give more runs to the commits on both sides of the suspects. Return None if that changes what is known."""
        first_new = suspects[-1]
        all_parents = dict.fromkeys(parent for commit in suspects for parent in history.parents[commit])
        outer_parents = [parent for parent in all_parents if parent not in suspects]
        needed = self._clean_runs_needed()
        # Twice the runs that rule a bug out leave a doubt of 1 in 400.
        runs = min(max(self._predicate.confirming_runs, 2 * needed), MOST_CONFIRMING_RUNS)
        *parent_sides, first_new_side = self._find_sides([*outer_parents, first_new], least_runs=runs)

        if history.suspects(self._sides()) != suspects or self._clean_runs_needed() > needed:
            return None
        if needed > MOST_CONFIRMING_RUNS:
            return BisectionResult(hindrance="too-rare")
        if CommitSide.NEW in parent_sides:
            already_new = outer_parents[parent_sides.index(CommitSide.NEW)]
            return BisectionResult(hindrance="other-branch", suspects=(already_new,))
        parents_are_old = set(parent_sides) == {CommitSide.OLD}
        if len(suspects) == 1 and parents_are_old and first_new_side is CommitSide.NEW:
            return BisectionResult(commit=first_new)
        # The search assumed that these parents have the old verdict. One that gives no answer is a suspect too.
        pairs = zip(outer_parents, parent_sides, strict=True)
        skipped = [parent for parent, side in pairs if side is CommitSide.SKIPPED]
        return BisectionResult(hindrance="hidden", suspects=(*skipped, *suspects))

    def _find_sides(self, commits: Sequence[str], *, least_runs: int = 1) -> list[CommitSide]:
        """Run commits until each has a side. A new failing run may raise the number of runs that this takes."""
        while True:
            self._run(commits, max(least_runs, self._conclusive_runs()))
            sides = self._sides()
            if all(commit in sides for commit in commits):
                return [sides[commit] for commit in commits]

    def _run(self, commits: Iterable[str], runs: int) -> None:
        attempts = [Attempt(commit, runs) for commit in dict.fromkeys(commits)]
        for attempt, tally in zip(attempts, self._predicate.test(attempts), strict=True):
            assert tally
            self._tallies[attempt.point] = tally

    def _clean_runs_needed(self) -> int:
        """Return how many clean runs rule the bug out, by the lowest rate at which any commit has shown it."""
        return max((tally.clean_runs_needed for tally in self._tallies.values()), default=1)

    def _conclusive_runs(self) -> int:
        return min(self._clean_runs_needed(), MOST_CONFIRMING_RUNS)

    def _sides(self) -> dict[str, CommitSide]:
        """Say on which side each commit lies. A clean commit has none until it has had enough runs."""
        runs = self._conclusive_runs()
        new_mark = Mark.GOOD if self._looks_for_fix else Mark.BAD
        sides = {}
        for commit, tally in self._tallies.items():
            mark = tally.mark_after(runs)
            # A crash that has only moved to the exit is no fix.
            if mark in (Mark.UNKNOWN, Mark.ABSENT) or (self._looks_for_fix and tally.crashed_at_exit):
                sides[commit] = CommitSide.SKIPPED
            elif mark is new_mark:
                sides[commit] = CommitSide.NEW
            elif mark:
                sides[commit] = CommitSide.OLD
        return sides

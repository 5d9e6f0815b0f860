"""Bisect a history with merges. Nothing is run here: the results so far go in, and the next commit comes out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

MOST_COMMITS = 30_000
# After this many commits without an answer, and with no other way left to narrow it, the answer is a range.
_MOST_SKIPPED = 16


class CommitSide(Enum):
    """The result of a commit, named as `git bisect` does."""

    OLD = auto()
    """It has the verdict of the older end."""
    NEW = auto()
    """It has the verdict of the newer end."""
    SKIPPED = auto()
    """It gave no answer."""


@dataclass(frozen=True, kw_only=True)
class _Gap:
    """The untried suspects with a depth above `low` and up to `high`. Each limit is a skipped commit, or an end."""

    low: int
    high: int
    commits: list[str]


class History:
    """The commits that the newer end has and the older one does not, with their parents.

    Each commit comes after its parents, so the last is the newer end: `History({"a": ["old"], "new": ["a"]})`.
    """

    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        self.parents = parents
        self._commits = list(parents)
        # A set of commits is an integer with one bit for each position. This one holds a commit and its ancestors.
        self._ancestors: dict[str, int] = {}
        for position, commit in enumerate(self._commits):
            self._ancestors[commit] = 1 << position
            for parent in parents[commit]:
                self._ancestors[commit] |= self._ancestors.get(parent, 0)

    def without_branches_from(self, starts: Collection[str]) -> "History":
        """Return the history without the commits that descend only from `starts`. The newer end always stays."""
        removed = set(starts)
        for commit in self._commits[:-1]:
            if self.parents[commit] and removed.issuperset(self.parents[commit]):
                removed.add(commit)
        return History({commit: parents for commit, parents in self.parents.items() if commit not in removed})

    def suspects(self, sides: Mapping[str, CommitSide]) -> list[str]:
        """Return the commits at which the verdict may change. The last is the oldest that was seen on the new side."""
        new_commits = [commit for commit in self._commits if sides.get(commit) is CommitSide.NEW]
        oldest_new = min(new_commits or self._commits[-1:], key=lambda commit: self._ancestors[commit].bit_count())
        remaining = self._ancestors[oldest_new]
        for commit, side in sides.items():
            # A later commit with the old verdict has undone the change, and so clears none of its ancestors.
            if side is CommitSide.OLD and not self._descends_from(commit, ancestor=oldest_new):
                remaining &= ~self._ancestors.get(commit, 0)
        return [commit for position, commit in enumerate(self._commits) if (remaining >> position) & 1]

    def _descends_from(self, commit: str, *, ancestor: str) -> bool:
        return not self._ancestors[ancestor] & ~self._ancestors.get(commit, 0)

    def next_commit(self, sides: Mapping[str, CommitSide]) -> str | None:
        """Pick the commit that best halves the suspects, away from those that were skipped.

        Return None if no commit would tell more.
        """
        suspects = self.suspects(sides)
        depths = self._depths(suspects)
        untried = [commit for commit in suspects[:-1] if commit not in sides]
        skipped_depths = sorted(depths[commit] for commit in suspects if sides.get(commit) is CommitSide.SKIPPED)

        gaps = []
        for low, high in pairwise([0, *skipped_depths, len(suspects)]):
            commits = [commit for commit in untried if low < depths[commit] <= high]
            if commits:
                gaps.append(_Gap(low=low, high=high, commits=commits))
        if not gaps:
            return None

        # A gap next to an end narrows the answer. One between two skipped commits only might.
        outer_gaps = [gap for gap in gaps if gap.low == 0 or gap.high == len(suspects)]
        if not outer_gaps and len(skipped_depths) >= _MOST_SKIPPED:
            return None
        largest = max(outer_gaps or gaps, key=lambda gap: len(gap.commits))
        middle = (largest.low + largest.high) / 2
        return min(largest.commits, key=lambda commit: abs(depths[commit] - middle))

    def _depths(self, suspects: Sequence[str]) -> dict[str, int]:
        """Count for each suspect how many would be left if it had the new verdict: itself and its ancestors."""
        suspect_set = set(suspects)
        suspect_bits = sum(1 << position for position, commit in enumerate(self._commits) if commit in suspect_set)
        return {commit: (self._ancestors[commit] & suspect_bits).bit_count() for commit in suspects}

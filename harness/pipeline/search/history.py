"""Find the commit at which a verdict turns, in a history with merges. Pure: sides go in, the next commit comes out."""

from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from itertools import pairwise

MOST_COMMITS = 30_000
# After this many commits without an answer, and with no other way left to narrow it, the answer is a range.
_MOST_SKIPPED = 16


class CommitSide(Enum):
    OLD = auto()
    """The commit fares as the older end does."""
    NEW = auto()
    SKIPPED = auto()


class History:
    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        """Take the commits that only the newer end has, each after its parents. The last is that end."""
        self.parents, self._order = parents, list(parents)
        # For each commit, one bit for itself and one for each of its ancestors.
        self._ancestors: dict[str, int] = {}
        for position, (commit, own) in enumerate(parents.items()):
            self._ancestors[commit] = 1 << position
            for parent in own:
                self._ancestors[commit] |= self._ancestors.get(parent, 0)

    def without_branches_from(self, starts: Collection[str]) -> "History":
        """Return the history without the commits that descend from those alone. The newer end always stays."""
        gone = set(starts)
        for commit in self._order[:-1]:
            if self.parents[commit] and gone.issuperset(self.parents[commit]):
                gone.add(commit)
        return History({commit: own for commit, own in self.parents.items() if commit not in gone})

    def suspects(self, sides: Mapping[str, CommitSide]) -> list[str]:
        """Return the commits that may be the turn. The last is the oldest that was seen on the new side."""
        turned = [commit for commit in self._order if sides.get(commit) is CommitSide.NEW] or self._order[-1:]
        tip = min(turned, key=lambda commit: self._ancestors[commit].bit_count())
        left = self._ancestors[tip]
        for commit, side in sides.items():
            # One that came after the tip and fares as of old has undone it, and clears nothing.
            if side is CommitSide.OLD and not self._is_ancestor(tip, commit):
                left &= ~self._ancestors.get(commit, 0)
        return [commit for position, commit in enumerate(self._order) if left >> position & 1]

    def _is_ancestor(self, first: str, second: str) -> bool:
        return not self._ancestors[first] & ~self._ancestors.get(second, 0)

    def next_commit(self, sides: Mapping[str, CommitSide]) -> str | None:
        """Pick the commit that best halves the suspects, away from those that were skipped.

        None if none would tell more.
        """
        suspects = self.suspects(sides)
        chosen = set(suspects)
        left = sum(1 << position for position, commit in enumerate(self._order) if commit in chosen)
        depths = {commit: (self._ancestors[commit] & left).bit_count() for commit in suspects}
        untried = [commit for commit in suspects[:-1] if commit not in sides]
        skipped = sorted(depths[commit] for commit in suspects if sides.get(commit) is CommitSide.SKIPPED)
        gaps = [
            (low, high, within)
            for low, high in pairwise([0, *skipped, len(suspects)])
            if (within := [commit for commit in untried if low < depths[commit] <= high])
        ]
        # A gap beside an end narrows the answer; one among skipped commits only might.
        outer = [gap for gap in gaps if gap[0] == 0 or gap[1] == len(suspects)]
        if not gaps or (not outer and len(skipped) >= _MOST_SKIPPED):
            return None
        low, high, within = max(outer or gaps, key=lambda gap: len(gap[2]))
        return min(within, key=lambda commit: abs(2 * depths[commit] - low - high))

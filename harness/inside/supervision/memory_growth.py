"""How far the memory of a run's probes rises, with that of their children, which only the supervisor can see."""

from __future__ import annotations

import os

from ..procfs import read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .rank import Rank


def _family(firsts: set[int]) -> set[int]:
    """Return the given processes, their descendants, and orphans that are still in their process groups."""
    relatives = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        relatives[int(pid)] = set(map(int, read(f"/proc/{pid}/stat").rpartition(")")[2].split()[1:3]))
    family = set(firsts)
    while True:
        more = {pid for pid, related in relatives.items() if related & family} - family
        if not more:
            return family
        family |= more


def _share(pid: int) -> int:
    """Return a process's memory. A page that forked processes share counts once among them."""
    words = read(f"/proc/{pid}/smaps_rollup").split()
    # Before Linux 5.3 there is only the sum, with mapped files in it.
    names = ["Pss_Anon:", "Pss_Shmem:"] if "Pss_Anon:" in words else ["Pss:"]
    return sum(int(words[words.index(name) + 1]) for name in names if name in words) * 1024


class MemoryGrowth:
    def __init__(self, ranks: list[Rank]) -> None:
        self._ranks, self._sampled = ranks, 0

    def sample(self) -> None:
        """Note the memory in use, unless a rank is at an import that does not count, or has not begun."""
        floors = [rank.seen.get("floor") for rank in self._ranks]
        firsts = {rank.seen["pid"] for rank in self._ranks if "pid" in rank.seen}
        if None in floors or len(firsts) < len(floors):
            return
        used = sum(map(_share, _family(firsts)))
        for rank in self._ranks:
            rank.update()
        if floors == [rank.seen.get("floor") for rank in self._ranks]:
            self._sampled = max(self._sampled, used - sum(filter(None, floors)))

    def peak(self) -> int:
        """Return how far the memory rose. A rank's own figure is exact, and may catch what fell between two samples."""
        return max(self._sampled, sum(rank.seen.get("measured", (0, 0))[1] for rank in self._ranks))

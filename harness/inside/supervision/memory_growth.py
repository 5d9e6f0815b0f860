"""Measure how much the memory of a run's probes grows, including their children, which only the supervisor can see."""

from __future__ import annotations

from ..procfs import STAT_PARENT, STAT_PROCESS_GROUP, process_ids, read, stat_fields

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .rank import Rank


def _with_descendants(pids: set[int]) -> set[int]:
    """Return these processes, their descendants, and the orphans that are still in their process groups."""
    parent_and_group = {}
    for pid in process_ids():
        fields = stat_fields(f"/proc/{pid}")
        if fields:
            parent_and_group[int(pid)] = {int(fields[STAT_PARENT]), int(fields[STAT_PROCESS_GROUP])}
    family = set(pids)
    while True:
        children = {pid for pid, relatives in parent_and_group.items() if relatives & family}
        if children <= family:
            return family
        family |= children


def _proportional_memory(pid: int) -> int:
    """Return a process's memory in bytes. A page that forked processes share is split among them."""
    words = read(f"/proc/{pid}/smaps_rollup").split()
    labels = ["Pss_Anon:", "Pss_Shmem:"]
    if "Pss_Anon:" not in words:
        # Before Linux 5.3 there is only the total, which includes mapped files.
        labels = ["Pss:"]
    kibibytes = [int(words[words.index(label) + 1]) for label in labels if label in words]
    return sum(kibibytes) * 1024


class MemoryGrowth:
    """Samples the ranks' memory, relative to the baselines that their meters report."""

    def __init__(self, ranks: list[Rank]) -> None:
        self._ranks = ranks
        self._sampled_peak = 0

    def _baselines(self) -> list[int | None]:
        return [rank.memory_baseline for rank in self._ranks]

    def sample(self) -> None:
        """Take a sample, unless a rank has not started yet, or is in an import that does not count."""
        baselines = self._baselines()
        pids = {rank.pid for rank in self._ranks if rank.pid is not None}
        if None in baselines or len(pids) < len(self._ranks):
            return
        used = sum(map(_proportional_memory, _with_descendants(pids)))
        for rank in self._ranks:
            rank.read_events()
        # If a meter was paused meanwhile, the sample may include memory that does not count.
        if self._baselines() == baselines:
            growth = used - sum(filter(None, baselines))
            self._sampled_peak = max(self._sampled_peak, growth)

    def peak(self) -> int:
        """Return the largest growth. The ranks' own figures are exact, and may catch a spike between two samples."""
        return max(self._sampled_peak, sum(rank.measured_growth for rank in self._ranks))

"""A clock that stops while a busy machine keeps the run waiting for a processor. That wait is no hang."""

from __future__ import annotations

import os
import time

from ..procfs import STAT_CHILDREN_TICKS, STAT_OWN_TICKS, process_ids, read, stat_fields, state_of, thread_folders

_SAMPLE_SECONDS = 0.2
# The supervisor ticks many times a second. A longer gap means that the whole container was paused.
_MAX_TICK_SECONDS = 1.0
# With fewer idle processors than this, a thread that wakes may have to wait.
_MIN_IDLE_PROCESSORS = 0.5
# The position of the counters "idle" and "iowait" in a processor's line of /proc/stat.
_IDLE_TICKS = slice(3, 5)


def _processor_seconds() -> float:
    """Return the processor time of every process but ours, including that of threads and children that have ended."""
    ticks = 0
    for pid in process_ids():
        fields = stat_fields(f"/proc/{pid}")
        ticks += sum(map(int, fields[STAT_CHILDREN_TICKS]))
        if int(pid) != os.getpid():
            ticks += sum(map(int, fields[STAT_OWN_TICKS]))
    return ticks / os.sysconf("SC_CLK_TCK")


def _idle_seconds() -> float:
    """Return the total idle time of the processors that the run may use."""
    usable = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    ticks = 0
    for line in read("/proc/stat").splitlines():
        name, _, counters = line.partition(" ")
        if name in usable:
            ticks += sum(map(int, counters.split()[_IDLE_TICKS]))
    return ticks / os.sysconf("SC_CLK_TCK")


class Sample:
    """The kernel's counters for the run at one moment, without the supervisor's own work."""

    def __init__(
        self,
        *,
        threads: dict[str, tuple[float, float]],
        runnable_threads: int,
        processor_seconds: float,
        idle_seconds: float,
        last_pid: str,
        counts_waiting: bool = True,
    ) -> None:
        self.threads = threads
        """For each thread, the seconds that it has run, and the seconds that it has waited for a processor."""
        self.runnable_threads = runnable_threads
        self.processor_seconds = processor_seconds
        self.idle_seconds = idle_seconds
        self.last_pid = last_pid
        """The id of the newest process or thread."""
        self.counts_waiting = counts_waiting
        """Whether this kernel counts how long threads wait."""

    @classmethod
    def take(cls) -> Sample:
        threads = {}
        runnable_threads = 0
        for folder in thread_folders():
            if folder.startswith(f"/proc/{os.getpid()}/"):
                continue
            if state_of(folder) == "R":
                runnable_threads += 1
            nanoseconds = read(folder + "/schedstat").split()
            if len(nanoseconds) >= 2:
                threads[folder] = (int(nanoseconds[0]) / 1e9, int(nanoseconds[1]) / 1e9)
        return cls(
            threads=threads,
            runnable_threads=runnable_threads,
            processor_seconds=_processor_seconds(),
            idle_seconds=_idle_seconds(),
            last_pid=read("/proc/loadavg").rpartition(" ")[2],
            counts_waiting=bool(read("/proc/self/schedstat")),
        )


def estimate_lost_time(before: Sample, after: Sample, *, interval: float, cpus: float) -> tuple[float, float]:
    """Return the seconds between two samples that a busy machine certainly cost the run, and those that it may have.

    Waiting behind the run's own threads is not lost time.
    """
    ran = 0.0
    waited = 0.0
    for thread, (ran_after, waited_after) in after.threads.items():
        ran_before, waited_before = before.threads.get(thread, (0.0, 0.0))
        ran += ran_after - ran_before
        waited += waited_after - waited_before

    # When a thread or child ends, the count of its waiting is lost.
    has_started_threads = after.last_pid != before.last_pid
    has_ended_threads = bool(before.threads.keys() - after.threads.keys())
    is_incomplete = has_started_threads or has_ended_threads or not after.counts_waiting
    is_contended = after.idle_seconds - before.idle_seconds < _MIN_IDLE_PROCESSORS * interval
    if is_incomplete:
        ran = max(ran, after.processor_seconds - before.processor_seconds)
    if is_incomplete or is_contended:
        # The kernel counts a wait only when it ends. So assume that a thread which waits now has waited all the time.
        waited = max(waited, after.runnable_threads * interval - ran)

    # The processor time that the run would have had on an idle machine.
    deserved = min(ran + waited, interval * cpus)
    parallelism = max(deserved / interval, min(1.0, cpus))
    lost = max(0.0, deserved - ran) / parallelism
    unaccounted = 0.0
    if is_incomplete and is_contended:
        unaccounted = max(0.0, interval - lost - ran / parallelism)
    return lost, unaccounted


class FairClock:
    """Counts the seconds that a run would have had on an idle machine. Call `tick` many times a second."""

    def __init__(self, cpus: float) -> None:
        self._cpus = cpus
        self._ticked_at = time.monotonic()
        self._sampled_at = self._ticked_at
        self._sample = Sample.take()
        self.now = 0.0
        self.unaccounted = 0.0
        """The part of `now` in which the processors were contended, and the run may have been waiting for one."""

    @property
    def unsampled(self) -> float:
        """The latest part of `now`, from which no waiting has been subtracted yet."""
        return self._ticked_at - self._sampled_at

    def tick(self) -> None:
        real_time = time.monotonic()
        self.now += min(real_time - self._ticked_at, _MAX_TICK_SECONDS)
        self._ticked_at = real_time
        interval = real_time - self._sampled_at
        if interval < _SAMPLE_SECONDS:
            return
        sample = Sample.take()
        # A child that is reaped while we read /proc is missed once. Its time must not count twice when it reappears.
        sample.processor_seconds = max(sample.processor_seconds, self._sample.processor_seconds)
        lost, unaccounted = estimate_lost_time(self._sample, sample, interval=interval, cpus=self._cpus)
        self.now -= min(lost, _MAX_TICK_SECONDS)
        self.unaccounted += min(unaccounted, _MAX_TICK_SECONDS)
        self._sample = sample
        self._sampled_at = real_time

"""A clock that stands still while a busy machine keeps the run waiting for a processor."""

from __future__ import annotations

import os
import time

from ..procfs import read, threads

_SAMPLE_SECONDS = 0.2
# The supervisor ticks many times a second. A longer silence means that the whole container stood still.
_LONGEST_TICK = 1.0
# With fewer idle processors than this, a thread that wakes may have to wait.
_SPARE_PROCESSORS = 0.5


def _stat_fields(folder: str) -> list[str]:
    """Return the fields of a process or thread, from its state on."""
    return read(folder + "/stat").rpartition(")")[2].split()


def _processor_seconds() -> float:
    """Return the processor time of every process but ours, with that of threads and children that have ended."""
    ticks = 0
    for pid in filter(str.isdigit, os.listdir("/proc")):
        first = 13 if int(pid) == os.getpid() else 11
        ticks += sum(map(int, _stat_fields("/proc/" + pid)[first:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def _idle_seconds() -> float:
    """Return how long the machine's processors have been idle, of those that the run may use."""
    usable = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    ticks = 0
    for line in read("/proc/stat").splitlines():
        name, _, counters = line.partition(" ")
        if name in usable:
            ticks += sum(map(int, counters.split()[3:5]))
    return ticks / os.sysconf("SC_CLK_TCK")


class Sample:
    """The kernel's counters for the run at one moment. The supervisor's own work is not the run's, and is left out."""

    def __init__(
        self,
        *,
        threads: dict[str, tuple[float, float]],
        runnable: int,
        used: float,
        idle: float,
        last_pid: str,
        has_waits: bool = True,
    ) -> None:
        self.threads = threads
        """For each thread, the seconds that it has run, and those that it has waited for a processor."""
        self.runnable = runnable
        self.used = used
        self.idle = idle
        self.last_pid = last_pid
        self.has_waits = has_waits
        """Whether this kernel counts the waiting of threads."""

    @classmethod
    def take(cls) -> Sample:
        counters = {}
        runnable = 0
        for thread in threads():
            if thread.startswith(f"/proc/{os.getpid()}/"):
                continue
            runnable += _stat_fields(thread)[:1] == ["R"]
            fields = read(thread + "/schedstat").split()
            if len(fields) >= 2:
                counters[thread] = int(fields[0]) / 1e9, int(fields[1]) / 1e9
        return cls(
            threads=counters,
            runnable=runnable,
            used=_processor_seconds(),
            idle=_idle_seconds(),
            last_pid=read("/proc/loadavg").rpartition(" ")[2],
            has_waits=bool(read("/proc/self/schedstat")),
        )


def split_span(before: Sample, after: Sample, span: float, cpus: float) -> tuple[float, float]:
    """Return the seconds of a span that an idle machine would have saved, and those that it may have saved.

    Waiting behind the run's own threads is not lost time.
    """
    ran = waited = 0.0
    for thread, (total_ran, total_waited) in after.threads.items():
        ran_before, waited_before = before.threads.get(thread, (0.0, 0.0))
        ran += total_ran - ran_before
        waited += total_waited - waited_before
    # A thread or child that has ended takes the count of its waiting along.
    has_turnover = after.last_pid != before.last_pid or bool(before.threads.keys() - after.threads.keys())
    is_incomplete = has_turnover or not after.has_waits
    is_contended = after.idle - before.idle < _SPARE_PROCESSORS * span
    if is_incomplete:
        ran = max(ran, after.used - before.used)
    if is_incomplete or is_contended:
        # The kernel counts a wait only when it ends. So whoever waits now is taken to have waited all the while.
        waited = max(waited, after.runnable * span - ran)
    deserved = min(ran + waited, span * cpus)
    parallelism = max(deserved / span, min(1.0, cpus))
    lost = max(0.0, deserved - ran) / parallelism
    if is_incomplete and is_contended:
        return lost, max(0.0, span - lost - ran / parallelism)
    return lost, 0.0


class FairClock:
    """Counts the seconds that a run would have had on an idle machine."""

    def __init__(self, cpus: float) -> None:
        self._cpus = cpus
        self._last_tick = self._sampled_at = time.monotonic()
        self._sample = Sample.take()
        self.now = 0.0
        self.unaccounted = 0.0
        """The part of `now` in which the processors were contended, and the run may have been waiting for one."""

    @property
    def unsampled(self) -> float:
        """The latest part of `now`, from which no waiting has been taken yet."""
        return self._last_tick - self._sampled_at

    def tick(self) -> None:
        moment = time.monotonic()
        self.now += min(moment - self._last_tick, _LONGEST_TICK)
        self._last_tick = moment
        span = moment - self._sampled_at
        if span < _SAMPLE_SECONDS:
            return
        sample = Sample.take()
        # A child that is reaped while /proc is read is missed once. Its time must not then count twice.
        sample.used = max(sample.used, self._sample.used)
        lost, unaccounted = split_span(self._sample, sample, span, self._cpus)
        self.now -= min(lost, _LONGEST_TICK)
        self.unaccounted += min(unaccounted, _LONGEST_TICK)
        self._sample = sample
        self._sampled_at = moment

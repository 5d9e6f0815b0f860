"""A clock that stands still while a busy machine keeps the run waiting for a processor."""

from __future__ import annotations

import os
import time

from ..procfs import read, threads

_SAMPLE_SECONDS = 0.2
# The supervisor ticks many times a second. A longer silence means that the whole container stood still.
_LONGEST_TICK = 1.0


def _state(folder: str) -> list[str]:
    """Return the fields of a process or thread, from its state on."""
    return read(folder + "/stat").rpartition(")")[2].split()


def _all_used() -> float:
    """Return the processor time of every process, with that of its threads and children that have ended."""
    ticks = (_state("/proc/" + pid)[11:15] for pid in os.listdir("/proc") if pid.isdigit())
    return sum(int(one) for some in ticks for one in some) / os.sysconf("SC_CLK_TCK")


class FairClock:
    def __init__(self, cpus: float) -> None:
        self._cpus = cpus
        self._last_tick = self._last_sample = time.monotonic()
        self._counters: dict[str, tuple[float, float]] = {}
        self._last_id, self._used = read("/proc/loadavg").split()[-1:], _all_used()
        self.now = 0.0

    def tick(self) -> None:
        moment = time.monotonic()
        self.now += min(moment - self._last_tick, _LONGEST_TICK)
        self._last_tick = moment
        span = moment - self._last_sample
        if span >= _SAMPLE_SECONDS:
            self._last_sample = moment
            self.now -= min(self._lost(span), _LONGEST_TICK)

    def _lost(self, span: float) -> float:
        """Return the seconds that an idle machine would have saved.

        Waiting behind the run's own threads is not lost time.
        """
        ran = waited = runnable = 0.0
        counters = {}
        for thread in threads():
            fields = read(thread + "/schedstat").split()
            if len(fields) >= 2:
                counters[thread] = int(fields[0]) / 1e9, int(fields[1]) / 1e9
                before = self._counters.get(thread, (0.0, 0.0))
                ran += counters[thread][0] - before[0]
                waited += counters[thread][1] - before[1]
                runnable += _state(thread)[:1] == ["R"] and not thread.startswith(f"/proc/{os.getpid()}/")
        # A thread or child that has ended takes its waiting along. So where some came or went, those that want a
        # processor now are taken to have wanted one all the while, and all that the container ran is set against that.
        last_id, used = read("/proc/loadavg").split()[-1:], _all_used()
        if last_id != self._last_id or self._counters.keys() - counters.keys():
            ran = max(ran, used - self._used)
            waited = max(waited, runnable * span - ran)
        self._counters, self._last_id, self._used = counters, last_id, used
        deserved = min(ran + waited, span * self._cpus)
        return max(0.0, deserved - ran) / max(deserved / span, min(1.0, self._cpus))

"""What the meter counts, with made-up clocks and memory figures."""

from types import SimpleNamespace

import pytest

from harness.inside.probing import meter


@pytest.fixture
def machine(monkeypatch):
    state = SimpleNamespace(now=0.0, waiting=0.0, processor=0.0, memory=100, peak=100)
    monkeypatch.setattr(meter, "_waiting_seconds", lambda: state.waiting)
    monkeypatch.setattr(meter, "_processor_seconds", lambda: state.processor)
    monkeypatch.setattr(meter, "_memory_bytes", lambda label: state.peak if label == "VmHWM:" else state.memory)
    monkeypatch.setattr(meter, "_reset_peak_memory", lambda: setattr(state, "peak", state.memory))
    return state


def start_meter(machine):
    events = {}
    stopwatch = meter.Meter(events.__setitem__, cpus=1, now=lambda: machine.now)
    stopwatch.resume()
    return stopwatch, events


@pytest.mark.parametrize(
    ("waiting", "processor", "seconds"),
    [
        pytest.param(0, 0, 10, id="sleeping"),
        pytest.param(6, 4, 4, id="behind other programs"),
        pytest.param(6, 10, 10, id="behind its own threads"),
        pytest.param(0, 30, 10, id="on more processors than it was promised"),
    ],
)
def test_only_waiting_behind_other_programs_is_subtracted(machine, waiting, processor, seconds):
    stopwatch, events = start_meter(machine)
    vars(machine).update(now=10, waiting=waiting, processor=processor)
    stopwatch.finish()
    assert events["measured"] == (seconds, 0)


def test_time_and_memory_during_a_pause_do_not_count(machine):
    stopwatch, events = start_meter(machine)
    vars(machine).update(now=1, memory=110, peak=110)
    stopwatch.pause()
    vars(machine).update(now=50, memory=1110, peak=5000)
    stopwatch.resume()
    vars(machine).update(now=52, peak=1115)
    stopwatch.finish()
    assert events["measured"] == (3, 15)

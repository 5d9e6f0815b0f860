"""How one second of a run is split, from the kernel's counters before and after it."""

import pytest

from harness.inside.supervision.clock import Sample, split_span

BEFORE = Sample(threads={"main": (0, 0)}, runnable=0, used=0, idle=0, last_pid="7")


def split(ran=0.0, waited=0.0, *, runnable=0, used=0.0, idle=0.0, last_pid="7", has_waits=True):
    threads = {"main": (ran, waited)}
    after = Sample(threads=threads, runnable=runnable, used=used, idle=idle, last_pid=last_pid, has_waits=has_waits)
    return pytest.approx(split_span(BEFORE, after, 1.0, 1))


def test_a_run_that_sleeps_loses_nothing_however_busy_the_machine_is():
    assert split() == (0, 0)


def test_waiting_for_a_processor_is_lost_time():
    assert split(0.2, 0.8) == (0.8, 0)


def test_a_wait_that_has_not_ended_is_lost_time_too():
    assert split(runnable=1) == (1, 0)


def test_with_short_children_on_a_busy_machine_only_their_work_is_certain():
    assert split(used=0.1, last_pid="90") == (0, 0.9)


def test_with_short_children_on_an_idle_machine_all_time_is_certain():
    assert split(used=0.1, last_pid="90", idle=1.5) == (0, 0)


def test_on_a_busy_machine_whose_kernel_counts_no_waiting_only_work_is_certain():
    assert split(used=0.3, has_waits=False) == (0, 0.7)

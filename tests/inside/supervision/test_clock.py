"""How much of one second a run has lost, from the kernel's counters before and after it."""

import pytest

from harness.inside.supervision.clock import Sample, estimate_lost_time


def sample(*, ran=0.0, waited=0.0, **counters):
    defaults = {"runnable_threads": 0, "processor_seconds": 0.0, "idle_seconds": 0.0, "last_pid": "7"}
    return Sample(**{"threads": {"main": (ran, waited)}, **defaults, **counters})


def lost_and_unaccounted(**counters):
    return pytest.approx(estimate_lost_time(sample(), sample(**counters), interval=1.0, cpus=1))


def test_a_run_that_sleeps_loses_nothing_however_busy_the_machine_is():
    assert lost_and_unaccounted() == (0, 0)


def test_waiting_for_a_processor_is_lost_time():
    assert lost_and_unaccounted(ran=0.2, waited=0.8) == (0.8, 0)


def test_a_wait_that_has_not_ended_is_lost_time_too():
    assert lost_and_unaccounted(runnable_threads=1) == (1, 0)


def test_waiting_behind_the_runs_own_threads_is_not_lost_time():
    assert lost_and_unaccounted(threads={"main": (0.5, 0.5), "other": (0.5, 0.5)}) == (0, 0)


def test_with_short_children_on_a_busy_machine_only_their_work_is_certain():
    assert lost_and_unaccounted(processor_seconds=0.1, last_pid="90") == (0, 0.9)


def test_with_short_children_on_an_idle_machine_all_time_is_certain():
    assert lost_and_unaccounted(processor_seconds=0.1, last_pid="90", idle_seconds=1.5) == (0, 0)


def test_on_a_busy_machine_whose_kernel_counts_no_waiting_only_work_is_certain():
    assert lost_and_unaccounted(processor_seconds=0.3, counts_waiting=False) == (0, 0.7)

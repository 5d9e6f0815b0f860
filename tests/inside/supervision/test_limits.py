"""Limits and memory growth, from a made-up /proc. The run may use 1024 kB."""

import os
from types import SimpleNamespace

import pytest

from harness.inside.supervision.limits import LimitMonitor
from harness.inside.supervision.memory_growth import MemoryGrowth

KB = 1024


@pytest.fixture
def add_process(kernel_files):
    def add(pid, *, parent=1, group=1, session=1, anonymous=0, proportional=None, mapped=0, peak=0):
        if proportional is None:
            proportional = anonymous
        kernel_files[f"/proc/{pid}/stat"] = f"{pid} (a name) with spaces) S {parent} {group} {session}"
        kernel_files[f"/proc/{pid}/status"] = f"VmHWM: {peak} kB\nRssAnon: {anonymous} kB\nRssFile: {mapped} kB\n"
        kernel_files[f"/proc/{pid}/smaps_rollup"] = f"Pss: 99999 kB\nPss_Anon: {proportional} kB\n"

    add(1, parent=0)
    return add


@pytest.fixture
def free_blocks(monkeypatch):
    """For each folder, how many of its 1000 blocks are free."""
    free = {}
    monkeypatch.setattr(os, "statvfs", lambda folder: SimpleNamespace(f_blocks=1000, f_bavail=free.get(folder, 1000)))
    return free


@pytest.fixture
def finish(run_request, add_process, free_blocks):
    """Return the name of the limit that was hit, and the peak memory."""

    def finish_run(*, services=(), largest_rank=0, had_bus_error=False, had_no_space_error=False):
        monitor = LimitMonitor(run_request, set(services))
        peak = monitor.finish(
            largest_rank=largest_rank, had_bus_error=had_bus_error, had_no_space_error=had_no_space_error
        )
        limit = monitor.hit and monitor.hit.partition(":")[0]
        return SimpleNamespace(limit=limit, peak=peak)

    return finish_run


@pytest.mark.parametrize(
    ("file", "text", "limit"),
    [
        ("memory.events", "oom 1\noom_kill 0\n", None),
        ("memory.events", "oom 1\noom_kill 1\n", "memory"),
        ("memory/memory.oom_control", "oom_kill_disable 0\noom_kill 2\n", "memory"),
        ("pids.events", "max 3\n", "pids"),
        ("pids/pids.events", "max 3\n", "pids"),
    ],
)
def test_the_counters_of_either_cgroup_version_show_a_hit(finish, kernel_files, file, text, limit):
    kernel_files[f"/sys/fs/cgroup/{file}"] = text
    assert finish().limit == limit


@pytest.mark.parametrize(("folder", "free", "limit"), [("/dev/shm", 5, "shm"), ("/work", 0, "tmp"), ("/tmp", 6, None)])
def test_a_folder_is_full_with_half_a_percent_free(finish, free_blocks, folder, free, limit):
    free_blocks[folder] = free
    assert finish().limit == limit


def test_the_first_limit_that_is_hit_is_reported(finish, kernel_files):
    kernel_files["/sys/fs/cgroup/memory.events"] = "oom_kill 1\n"
    assert finish(had_no_space_error=True).limit == "memory"


@pytest.mark.parametrize(("proportional", "limit"), [(600, "memory"), (300, None)])
def test_without_a_cgroup_shared_pages_count_once(finish, add_process, run_request, proportional, limit):
    run_request["unenforced"] = ["memory"]
    for pid in (2, 3):
        add_process(pid, anonymous=600, proportional=proportional)
    assert finish().limit == limit


@pytest.mark.parametrize(("mapped", "limit"), [(0, "memory"), (1500, None)])
def test_without_a_cgroup_a_past_spike_counts_unless_it_was_mapped_files(
    finish, add_process, run_request, mapped, limit
):
    run_request["unenforced"] = ["memory"]
    add_process(2, peak=2000, mapped=mapped)
    assert finish().limit == limit


def test_the_memory_of_a_service_and_its_workers_is_not_the_probes(finish, add_process, kernel_files):
    kernel_files["/sys/fs/cgroup/memory.peak"] = "99999999\n"
    add_process(5, session=5, anonymous=5000)
    add_process(6, parent=5, session=6, anonymous=5000)
    add_process(7, anonymous=100)
    result = finish(services=[5])
    assert (result.limit, result.peak) == (None, 100 * KB)


@pytest.mark.parametrize(("is_reused", "peak"), [(False, 9000), (True, 4000)])
def test_the_cgroups_peak_counts_only_for_a_containers_first_run(finish, kernel_files, run_request, is_reused, peak):
    kernel_files["/sys/fs/cgroup/memory.peak"] = "9000\n"
    run_request["is_reused_container"] = is_reused
    assert finish(largest_rank=4000).peak == peak


@pytest.mark.parametrize(("largest_rank", "limit"), [(1024 * KB, "shm or tmp"), (1023 * KB, None)])
def test_a_bus_error_is_a_limit_only_in_a_process_that_could_fill_a_tmpfs(finish, largest_rank, limit):
    assert finish(largest_rank=largest_rank, had_bus_error=True).limit == limit


@pytest.fixture
def measured_rank(add_process):
    add_process(10, group=10, anonymous=300)
    return SimpleNamespace(pid=10, memory_baseline=100 * KB, measured_growth=0, read_events=lambda: None)


def sampled_growth(rank):
    growth = MemoryGrowth([rank])
    growth.sample()
    return growth.peak()


def test_growth_includes_descendants_and_orphans_and_no_other_process(measured_rank, add_process):
    add_process(12, parent=11, group=11, anonymous=1)
    add_process(11, parent=10, group=11, anonymous=2)
    add_process(13, parent=1, group=10, anonymous=4)
    add_process(14, anonymous=8000)
    assert sampled_growth(measured_rank) == 207 * KB


def test_a_sample_is_dropped_if_the_meter_was_paused_meanwhile(measured_rank):
    measured_rank.read_events = lambda: setattr(measured_rank, "memory_baseline", None)
    assert sampled_growth(measured_rank) == 0


def test_a_spike_that_only_the_rank_saw_counts_as_growth(measured_rank):
    measured_rank.measured_growth = 900 * KB
    assert sampled_growth(measured_rank) == 900 * KB

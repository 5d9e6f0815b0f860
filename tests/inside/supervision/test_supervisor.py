"""The supervisor's loop, without a container. A delay that a busy machine causes at random comes at a chosen moment."""

from types import SimpleNamespace

import pytest

from harness.inside.events import EventWriter
from harness.inside.servers.run_servers import RunServers
from harness.inside.supervision import shim, supervisor

RUNNING = ("checked_in", "started")


def do_nothing(*_):
    pass


@pytest.fixture
def start_run(state_folder, run_request, monkeypatch):
    """Return a function that takes the kinds of event that each rank has sent, and returns their run."""
    monkeypatch.setattr(supervisor, "STATE", str(state_folder))
    monkeypatch.setattr(supervisor, "RELEASE", str(state_folder / "release"))
    monkeypatch.setattr(shim, "SURPLUS", str(state_folder / "surplus"))
    monkeypatch.setattr(shim, "DISMISS", str(state_folder / "dismiss"))
    # The children of this process are not the run's.
    monkeypatch.setattr(supervisor.Run, "_reap_children", do_nothing)
    clock = SimpleNamespace(now=0.0, unaccounted=0.0, unsampled=0.0, tick=do_nothing)
    limits = SimpleNamespace(hit=None, check_file_space=do_nothing, check_memory_and_processes=do_nothing)
    monkeypatch.setattr(supervisor, "FairClock", lambda *_: clock)
    monkeypatch.setattr(supervisor, "LimitMonitor", lambda *_: limits)

    def start(*kinds_by_rank):
        run = supervisor.Run(run_request | {"ranks": len(kinds_by_rank)}, RunServers())
        for rank, kinds in zip(run.ranks, kinds_by_rank, strict=True):
            for kind in kinds:
                send(rank, kind)
        return run

    return start


def send(rank, kind, value=None):
    EventWriter(rank.folder).send(kind, value)


def ending_after(run, seconds):
    assert run.poll() is None
    run.clock.now += seconds
    return run.poll()


def test_a_probe_that_starts_and_hits_a_limit_while_the_supervisor_is_delayed_counts_as_started(start_run):
    run = start_run(())

    def during_the_delay():
        for kind in RUNNING:
            send(run.ranks[0], kind)
        run.limits.hit = "memory"

    run.limits.check_file_space = during_the_delay
    assert run.poll() == "limit"
    assert run.ranks[0].has_started


def test_a_probe_that_returns_while_the_supervisor_is_delayed_is_no_hang(start_run):
    run = start_run(RUNNING)
    assert run.poll() is None

    def during_the_delay():
        send(run.ranks[0], "returned")
        send(run.ranks[0], "ended", (0, 0))
        run.clock.now += 11

    run.clock.tick = during_the_delay
    assert run.poll() == "finished"


@pytest.mark.parametrize(
    ("seconds", "unaccounted", "ending"),
    [(11, 0, "deadline"), (11, 2, None), (13, 2, "deadline"), (31, 25, "starved")],
)
def test_waiting_that_cannot_be_accounted_for_never_makes_a_hang(start_run, seconds, unaccounted, ending):
    run = start_run(RUNNING)
    run.poll()
    run.clock.now += seconds
    run.clock.unaccounted += unaccounted
    assert run.poll() == ending


def test_doubt_from_before_the_probes_start_does_not_extend_its_deadline(start_run):
    run = start_run(RUNNING)
    run.clock.unaccounted = 5
    assert ending_after(run, 11) == "deadline"


@pytest.mark.parametrize(("import_seconds", "deadline"), [(4, 14), (1000, 40)])
def test_imports_extend_the_deadline_by_at_most_the_startup_timeout(start_run, import_seconds, deadline):
    run = start_run(RUNNING)
    send(run.ranks[0], "imported", import_seconds)
    assert ending_after(run, deadline) is None
    assert ending_after(run, 1) == "deadline"


@pytest.mark.parametrize(
    ("kinds_by_rank", "patience", "ending"),
    [
        pytest.param([["checked_in"]], 30, "startup", id="the probe never starts"),
        pytest.param([RUNNING, []], 20, "launcher", id="a rank never checks in"),
        pytest.param([[*RUNNING, "returned"]], 5, "finished", id="the interpreter never shuts down"),
        pytest.param([[*RUNNING, "raised"], RUNNING], 5, "failed", id="one rank fails and the other continues"),
        pytest.param([[*RUNNING, "raised"], ["checked_in"]], 30, "startup", id="one fails while the other imports"),
        pytest.param([["checked_in", "raised"], ["checked_in"]], 5, "failed", id="one fails in its import"),
    ],
)
def test_each_wait_has_its_own_limit(start_run, kinds_by_rank, patience, ending):
    run = start_run(*kinds_by_rank)
    assert ending_after(run, patience) is None
    assert ending_after(run, 1) == ending


def test_a_run_ends_without_waiting_for_shutdown_once_the_traceback_is_printed(start_run):
    assert start_run([*RUNNING, "raised", "traceback_printed"]).poll() == "finished"


def test_a_run_waits_for_shutdown_if_the_symptom_may_still_be_printed(start_run, run_request):
    run_request["clues"] = ["output:late"]
    assert start_run([*RUNNING, "raised", "traceback_printed"]).poll() is None


def test_ranks_are_released_only_when_every_probe_has_ended(start_run, state_folder):
    run = start_run([*RUNNING, "returned"], RUNNING)
    run.poll()
    assert not (state_folder / "release").exists()
    send(run.ranks[1], "returned")
    run.poll()
    assert (state_folder / "release").exists()


def test_a_failed_service_ends_the_run(start_run):
    run = start_run(RUNNING)
    run.servers.failure = "the service redis died"
    assert run.poll() == "service"


def test_a_surplus_rank_ends_the_run(start_run, state_folder):
    run = start_run(RUNNING)
    (state_folder / "surplus").mkdir()
    assert run.poll() == "surplus"


def test_a_launcher_that_exits_before_its_ranks_ends_the_run(start_run):
    run = start_run(RUNNING)
    run.launcher_status = 2
    assert run.poll() == "launcher"


@pytest.mark.parametrize(("ending", "outcome"), [("deadline", "running"), ("failed", "stopped")])
def test_only_the_deadline_leaves_a_rank_as_running(start_run, ending, outcome):
    run = start_run(RUNNING, [])
    run.limits.finish = lambda **_: 0
    run.poll()
    envelope = run.envelope(ending)
    assert [rank["outcome"] for rank in envelope["ranks"]] == [outcome]
    assert envelope["expected_ranks"] == 2

"""The supervisor's loop, without a container: what a busy machine does by chance is done here at a chosen moment."""

from types import SimpleNamespace

import pytest

from harness.inside.events import Writer
from harness.inside.supervision import rank, shim, supervisor


@pytest.fixture
def run(tmp_path, monkeypatch):
    for module in (rank, supervisor):
        monkeypatch.setattr(module, "STATE", str(tmp_path))
    monkeypatch.setattr(shim, "SURPLUS", str(tmp_path / "surplus"))
    monkeypatch.setattr(supervisor, "RELEASE", str(tmp_path / "release"))
    monkeypatch.setattr(supervisor.Run, "_reap", lambda self: None)
    monkeypatch.setattr(supervisor, "Limits", lambda *_: SimpleNamespace(hit=None, glance=list, inspect=list))
    request = {"ranks": 1, "probe": {"kind": "function"}, "limits": {"cpus": 1}, "clues": [], "compares": None}
    request |= {"warns": False, "timeout": 10, "startup_timeout": 10, "wall_seconds": 3600}
    return supervisor.Run(request, SimpleNamespace(sessions=set(), failure=None, lacks_an_input=False, inspect=list))


def test_a_probe_that_starts_and_hits_a_limit_while_the_supervisor_is_held_up_counts_as_started(run):
    def meanwhile():
        for kind in ("checked_in", "started"):
            Writer(run.ranks[0].folder).send(kind)
        run.limits.hit = "memory"

    run.limits.glance = meanwhile
    assert run.look() == "limit"
    assert "started" in run.ranks[0].seen


def test_a_probe_that_returns_while_the_supervisor_is_held_up_is_no_hang(run):
    events = Writer(run.ranks[0].folder)
    for kind in ("checked_in", "started"):
        events.send(kind)
    assert run.look() is None

    def meanwhile():
        events.send("returned")
        events.send("ended", (0, 0))
        run.clock.now += 11

    run.clock.tick = meanwhile
    assert run.look() == "finished"


@pytest.mark.parametrize(
    ("seconds", "unaccounted", "ending"),
    [(11, 0, "deadline"), (11, 2, None), (13, 2, "deadline"), (31, 25, "starved")],
)
def test_waiting_that_cannot_be_accounted_for_never_makes_a_hang(run, seconds, unaccounted, ending):
    for kind in ("checked_in", "started"):
        Writer(run.ranks[0].folder).send(kind)
    run.clock.tick = list
    run.look()
    run.clock.now += seconds
    run.clock.unaccounted += unaccounted
    assert run.look() == ending
